"""Spans of time: their spellings, and their meaning in horizons, windows, folds and older plans."""

import json
from datetime import timedelta

import msgspec
import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Plan, Related
from fetchfe._fit.reading import read_problem
from fetchfe._history.spans import Span, read_horizon
from fetchfe._plan.file import FORMAT, checksum

SPELLINGS = {
    Span(months=1): ["P1M", "1 month", "1mo"],
    Span(months=18): ["P1Y6M", "1 year, 6 months", "1.5 years"],
    Span(months=12): ["P1Y", "1Y", "12 Months"],
    Span(days=28): ["28D", "28d", "P28D", "4W", "P4W", " 28 days ", "3 weeks 7 days"],
    Span(seconds=60): ["PT1M", "1min", "1 minute", "00:01:00", np.timedelta64(1, "m")],
    Span(seconds=86_400): ["24h", "PT24H", timedelta(1), pd.Timedelta("1D"), "1 days 00:00:00"],
    Span(seconds=129_600): ["1.5D", "P1DT12H", "1 day 12 hours"],
    Span(seconds=0.25): ["0.25s", timedelta(milliseconds=250)],
    Span(): ["0D", timedelta(0)],
}


@pytest.mark.parametrize("span", SPELLINGS, ids=lambda span: span.written)
def test_every_spelling_gives_its_span_which_reads_back(span):
    assert {read_horizon(given) for given in [*SPELLINGS[span], span.written]} == {span}


@pytest.mark.parametrize(
    "given",
    [
        *["1M", "1m", "3MS", "30", 30, "P", "", "-1D", "P1M15D", "0.5 months", pd.NaT, "9e9Y"],
        *[timedelta(-1), np.timedelta64(1), np.timedelta64(1, "M"), pd.DateOffset(months=1)],
    ],
)
def test_an_ambiguous_spelling_is_refused_with_those_to_use(given):
    with pytest.raises(FetchError, match=r'"3 months".*"15min"'):
        read_horizon(given)


def rows_at(times, zone=None):
    dates = pd.DatetimeIndex(times).tz_localize(zone)
    return pd.DataFrame({"id": 1, "date": dates}), pd.Series(np.arange(len(dates)) + 0.5, name="y")


def test_a_month_end_knows_the_target_of_the_month_end_before(linked_plan):
    X, y = rows_at(pd.date_range("2023-01-31", periods=14, freq="ME"))
    options = {"time_order": "date", "history": ["id"], "horizon": "P1M"}
    latest = linked_plan(X, y, ["latest(history.y)"], **options)[1][:, 0]
    np.testing.assert_array_equal(latest, y.shift())


@pytest.mark.parametrize(
    ("horizon", "offset"),
    [
        ("P1M", pd.DateOffset(months=1)),
        ("1D", pd.DateOffset(days=1)),
        (pd.Timedelta("1D"), pd.Timedelta("24h")),
    ],
)
def test_folds_wait_for_the_horizon_on_the_calendar(horizon, offset):
    X, y = rows_at(pd.date_range("2024-01-20", "2024-11-05"), "Europe/Rome")
    problem = read_problem(X, y, model="linear", time_order="date", horizon=horizon)
    expected = [(X.date < date + offset).sum() for date in X.date]
    assert problem.sample.splitter.known_from.tolist() == expected


def older(plan, path, horizon, seconds):
    """The plan as version 2 stored it, where a day was 24 hours."""
    plan.save(path)
    body = json.loads(path.read_text())["plan"]
    body["record"] = {"options": {"horizon": horizon, "time_order": "date"}}
    body["schema"] |= {"horizon": seconds}
    body["schema"].pop("zone", None)
    for table in body["schema"]["tables"]:
        table.pop("by_day", None)
    text = msgspec.json.encode(body)
    file = {"format": FORMAT, "version": 2, "sha256": checksum(text), "plan": msgspec.Raw(text)}
    path.write_bytes(msgspec.json.encode(file))
    return Plan.load(path)


def test_an_older_plan_keeps_its_days_of_24_hours_and_says_so(linked_plan, tmp_path):
    X, y = rows_at(pd.date_range("2024-10-15 10:00", periods=20), "Europe/Rome")
    events = X.assign(note='last="1D"')
    options = {"time_order": "date", "related": {"e": Related(events, "id", "date")}}
    formulas = [
        'bin(count(e, last="1D") + count(e, last="1h"), bins=2)',
        'count(e, where note = "last=\\"1D\\"", last="1D")',
    ]
    plan, values = linked_plan(X, y, formulas, **options)
    assert values[:, 1].tolist() == [0] + [1] * 19
    plan = older(plan, tmp_path / "plan.json", "2D", 172_800)
    assert list(plan.formulas.values()) == [
        'bin(count(e, last="1h") + count(e, last="24h"), bins=2)',
        'count(e, where note = "last=\\"1D\\"", last="24h")',
    ]
    assert plan.record["options"]["horizon"] == "48h"
    counts = plan.transform(X, {"e": events}).iloc[:, -1]
    assert counts.tolist() == (X.date.diff() <= pd.Timedelta("24h")).tolist()


def test_an_older_plan_gets_the_month_that_was_read_as_a_minute(linked_plan, tmp_path):
    X, y = rows_at(pd.date_range("2024-01-01", periods=60))
    options = {"time_order": "date", "history": ["id"], "horizon": "1min"}
    plan = linked_plan(X, y, ["latest(history.y)"], **options)[0]
    plan = older(plan, tmp_path / "plan.json", "P1M", 60)
    assert plan.transform(X[45:46], {"history": X.assign(y=y)}).iloc[0, -1] == y[14]
    assert "Fit again" in plan.warnings[-1]


@pytest.mark.parametrize("zone", [None, "America/Lima"])
@pytest.mark.parametrize(("hour", "expected"), [(0, 4), (9, 5)])
def test_an_older_plan_tells_days_from_times_by_the_table(
    linked_plan, tmp_path, zone, hour, expected
):
    X, y = rows_at(pd.date_range("2024-01-01 10:00", periods=20), zone)
    events = X.assign(date=X.date.dt.normalize() + pd.Timedelta(hours=hour))
    options = {"time_order": "date", "related": {"e": Related(events, "id", "date")}}
    plan = older(linked_plan(X, y, ["count(e)"], **options)[0], tmp_path / "plan.json", None, 0)
    module = {"__name__": __name__}
    exec(plan.to_python(), module)
    for transform in (plan.transform, module["transform"]):
        assert transform(X[4:5], {"e": events}).iloc[0, -1] == expected
