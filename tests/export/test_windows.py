"""Exports read a window from running totals. Those must hold its events, and no trace of others."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import Related

from .engines import CHOSEN

pytestmark = pytest.mark.filterwarnings("ignore::fetchfe.FetchWarning")

START, HOUR = pd.Timestamp("1969-11-20"), pd.Timedelta("1h")
BY_PANDAS = {"sum": "sum", "mean": "mean", "std": "std", "max": "max", "distinct": "nunique"}


def planned(linked_plan, rows, events, formulas):
    related = {"log": Related(events, "key", "at")}
    y = np.random.default_rng(0).normal(size=len(rows))
    return linked_plan(rows, y, formulas, time_order="date", related=related)[0]


def rows_at(hours):
    return pd.DataFrame({"id": range(len(hours)), "key": 1, "date": START + hours * HOUR})


@pytest.mark.parametrize("runtime", ["python", *CHOSEN])
def test_a_busy_key_gets_each_window_whole(linked_plan, run_linked, runtime):
    """Rows and events share a grid, so events lie on the windows' limits and the blocks' cuts."""
    rng = np.random.default_rng(0)
    rows, at = rows_at(6 * rng.integers(600, size=150)), 6 * rng.integers(600, size=400) * HOUR
    events = pd.DataFrame({"key": 1, "at": START + at, "x": rng.integers(60, size=400) / 4})
    spans = {"3D": pd.Timedelta("3D"), "P1M": pd.DateOffset(months=1)}
    formulas = [f'{name}(log.x, last="{span}")' for span in spans for name in BY_PANDAS]
    windows = (
        events.x[events["at"].between(date - span, date, "left")]
        for date in rows.date
        for span in spans.values()
    )
    expected = [[getattr(x, method)() for method in BY_PANDAS.values()] for x in windows]
    plan = planned(linked_plan, rows, events, formulas)
    actual = run_linked(runtime, plan, rows, {"log": events})
    np.testing.assert_allclose(actual, np.reshape(expected, actual.shape), 1e-12)


@pytest.mark.parametrize("window", ['"5h"', "5"])
def test_sql_loses_no_digit_to_huge_values_around_a_window(
    linked_plan, run_linked, dialect, window
):
    hours, rows = np.arange(300), rows_at(np.arange(6, 300, 6))
    x = np.where(hours % 6, 1e9 + np.random.default_rng(0).integers(99, size=300) / 64, 1e30)
    events = pd.DataFrame({"key": 1, "at": START + hours * HOUR, "x": x})
    formulas = [f"{name}(log.x, last={window})" for name in ("sum", "std", "trend")]
    actual = run_linked(
        dialect, planned(linked_plan, rows, events, formulas), rows, {"log": events}
    )
    small = x.reshape(-1, 6)[:-1, 1:] - 1e9
    slopes = np.polyfit(np.arange(5) / 24, small.T, 1)[0]
    expected = np.column_stack([small.sum(1) + 5e9, small.std(1, ddof=1), slopes])
    np.testing.assert_allclose(actual, expected, 1e-12, 1e-12)


def test_decay_carries_over_the_cuts_and_long_pauses(linked_plan, run_linked, runtime):
    rng = np.random.default_rng(0)
    hours = np.cumsum(rng.choice([1, 2, 5_000], 600, p=[0.6, 0.39, 0.01]))
    events = pd.DataFrame({"key": 1, "at": START + hours * HOUR, "x": rng.normal(size=600)})
    rows, formulas = rows_at(hours + 1), ['decayed_mean(log.x, half_life="1h")']
    plan = planned(linked_plan, rows, events, [*formulas, "decayed_mean(log.x, half_life=1)"])
    expected = [events.x.ewm(halflife="1h", times=events["at"]), events.x.ewm(halflife=1)]
    actual = run_linked(runtime, plan, rows, {"log": events})
    np.testing.assert_allclose(actual.T, [each.mean() for each in expected], 1e-9)


@pytest.mark.parametrize("dialect", [name for name in CHOSEN if name in ("sqlite", "mariadb")])
def test_there_may_be_more_windows_than_a_select_can_join(linked_plan, run_linked, dialect):
    hours, rows = np.arange(1, 71), rows_at(np.arange(70, 90))
    events = pd.DataFrame({"key": 1, "at": START + np.arange(90) * HOUR})
    plan = planned(linked_plan, rows, events, [f'count(log, last="{n}h")' for n in hours])
    assert (run_linked(dialect, plan, rows, {"log": events}) == hours).all()
