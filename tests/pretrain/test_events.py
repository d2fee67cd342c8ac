import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from fetchfe._pretrain import events


def test_planted_aggregates_read_only_the_entitys_earlier_events():
    past = events.Events(
        entity=np.array([0, 0, 0, 0, 1]),
        time=np.array([1.0, 17, 19, 21, 30]),
        value=np.array([100.0, 2, 4, 100, 100]),
        flagged=np.array([True, True, False, True, True]),
        columns={},
    )
    found = events.aggregates(past, np.array([0, 1]), np.array([20.0, 20.0]), 7)
    expected = {
        "count": [2, 0],
        "sum": [6, 0],
        "mean": [3, np.nan],
        "share": [0.5, np.nan],
        "since": [1, np.nan],
    }
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected, dtype=float))


@pytest.fixture(scope="module")
def drawn():
    rng = np.random.default_rng(0)
    return [events.event_task(rng) for _ in range(30)]


def test_event_tasks_vary_in_their_links_and_their_clock(drawn):
    histories = {tuple(task.options.get("history", ())) for task in drawn}
    assert histories == {(), ("entity",), ("home", "away")}
    assert any(each.parent for task in drawn for each in task.options["related"].values())
    spans = [np.ptp(task.features.time) for task in drawn]
    assert min(spans) < pd.Timedelta("3D") < pd.Timedelta("300D") < max(spans)


def test_an_entitys_events_tell_of_its_target(drawn):
    explained = []
    for task in (task for task in drawn if "entity" in task.features):
        log = next(iter(task.options["related"].values())).frame.drop(columns="at")
        by_entity = pd.get_dummies(log).groupby("entity")
        summary = by_entity.mean().assign(count=by_entity.size())
        X = summary.reindex(task.features.entity.astype(int)).fillna(summary.mean())
        explained.append(LinearRegression().fit(X, task.target).score(X, task.target))
    assert np.median(explained) > 0.15
