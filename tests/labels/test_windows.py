"""Labels against a naive loop, on logs whose events crowd the edges of the windows."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import Labels, Related
from fetchfe._expr.parsing import parse
from fetchfe._fit.reading import read_problem

SPANS = {
    "7D": pd.DateOffset(days=7),
    "10D": pd.DateOffset(days=10),
    "1 month": pd.DateOffset(months=1),
    "2 months": pd.DateOffset(months=2),
    "90h": pd.Timedelta(hours=90),
}
QUESTIONS = {
    "count(log)": len,
    "count(log) < 3": lambda rows: len(rows) < 3,
    'sum(log.x, where kind = "a")': lambda rows: sum(r.x for r in rows if r.kind == "a"),
    "mean(log.x)": lambda rows: np.mean([r.x for r in rows]) if rows else None,
    "max(log.x) > 6": lambda rows: max(r.x for r in rows) > 6 if rows else None,
    "min(log.x) + distinct(log.kind)": lambda rows: (
        min(r.x for r in rows) + len({r.kind for r in rows}) if rows else None
    ),
}
CALENDARS = [
    (zone, days, within, every)
    for zone in (None, "America/New_York")
    for days in (False, True)
    for within, every in [("7D", None), ("1 month", None), ("1 month", "10D"), ("10D", "2 months")]
] + [(None, False, "90h", None), ("America/New_York", False, "7D", "90h")]


def make_log(rng, zone, days):
    """Over both changes of the clocks and a leap day. Half of the times are midnights."""
    size = 400
    at = pd.Timestamp("2023-10-01") + pd.to_timedelta(rng.integers(220, size=size), "D")
    if not days:
        at += pd.to_timedelta(rng.choice([0, 0, 0, 1, 43_200, 86_399], size), "s")
    columns = {"who": rng.integers(12, size=size), "at": at.tz_localize(zone)}
    columns |= {"x": rng.integers(10, size=size), "kind": rng.choice(["a", "b"], size)}
    return pd.DataFrame(columns)


def ask(question, log, within, every, **more):
    tables = {"log": Related(log, "who", "at")}
    return Labels(question, per="who", within=within, every=every, tables=tables, **more)


def as_dict(labels):
    return dict(zip(labels.X.itertuples(index=False, name=None), labels.y, strict=True))


@pytest.mark.parametrize(("seed", "calendar"), list(enumerate(CALENDARS)))
def test_labels_equal_a_naive_loops(seed, calendar):
    zone, days, within, every = calendar
    log = make_log(np.random.default_rng(seed), zone, days)
    events = {who: list(rows.itertuples()) for who, rows in log.groupby("who")}
    for question in list(QUESTIONS)[seed % 2 :: 2]:
        labels, expected = ask(question, log, within, every), {}
        cutoffs = labels.X["cutoff"].drop_duplicates().tolist()
        for cutoff in cutoffs:
            end = cutoff + SPANS[within]
            for who, rows in events.items():
                answer = QUESTIONS[question]([r for r in rows if cutoff <= r.at < end])
                if answer is not None and any(r.at < cutoff for r in rows):
                    expected[who, cutoff] = float(answer)
        assert as_dict(labels) == pytest.approx(expected)

    # The cutoffs are evenly spaced, and reach as far as the log does.
    cutoffs = ask("count(log)", log, within, every).X["cutoff"].drop_duplicates().tolist()
    step, end = SPANS[every or within], log["at"].max() + pd.DateOffset(days=int(days))
    assert [cutoff + step for cutoff in cutoffs[:-1]] == cutoffs[1:]
    assert cutoffs[0] - step <= log["at"].min() < cutoffs[0]
    assert cutoffs[-1] + SPANS[within] <= end < cutoffs[-1] + step + SPANS[within]


@pytest.mark.parametrize(("seed", "calendar"), list(enumerate(CALENDARS)))
def test_each_event_is_in_the_features_or_the_label_or_later(seed, calendar):
    zone, days, within, every = calendar
    log = make_log(np.random.default_rng(seed), zone, days)
    labels = ask("count(log)", log, within, every)
    options = {name: value for name, value in labels.options.items() if name != "question"}
    problem = read_problem(labels.X, labels.y, model="linear", **options)
    past = problem.sample.past.values(parse("count(log)", {}, problem.schema).query)

    pairs = labels.X.reset_index().merge(log, on="who")
    ends = {cutoff: cutoff + SPANS[within] for cutoff in labels.X["cutoff"].unique()}
    by_the_end = (pairs["at"] < pairs["cutoff"].map(ends)).groupby(pairs["index"]).sum()
    before = (pairs["at"] < pairs["cutoff"]).groupby(pairs["index"]).sum()
    np.testing.assert_array_equal(past, before)
    np.testing.assert_array_equal(past + labels.y, by_the_end)


@pytest.mark.parametrize(("seed", "calendar"), list(enumerate(CALENDARS))[::2])
def test_events_after_a_window_change_nothing(seed, calendar):
    zone, days, within, every = calendar
    rng = np.random.default_rng(seed)
    log = make_log(rng, zone, days)
    where = 'count(log, last="20D") > 1'
    first = ask("sum(log.x)", log, within, every, where=where)
    cutoff = first.X["cutoff"].iloc[len(first.X) // 2]
    later = log["at"] >= cutoff + SPANS[within]
    others = log[later].assign(who=rng.integers(20, size=later.sum()), x=100)
    second = ask("sum(log.x)", pd.concat([log[~later], others, others]), within, every, where=where)

    early = [{k: v for k, v in as_dict(each).items() if k[1] <= cutoff} for each in (first, second)]
    assert early[0] == early[1] != {}
    assert as_dict(first) != as_dict(second)


def test_a_table_of_days_in_another_zone_hands_each_day_to_one_label():
    rng = np.random.default_rng(0)
    log, daily = make_log(rng, "America/New_York", False), make_log(rng, "Asia/Tokyo", True)
    tables = {"log": Related(log, "who", "at"), "daily": Related(daily, "who", "at")}
    labels = Labels("count(daily)", per="who", within="7D", tables=tables)

    def known(who, moment):
        return ((daily["who"] == who) & (daily["at"] + pd.Timedelta("1D") <= moment)).sum()

    for (who, cutoff), label in list(as_dict(labels).items())[::7]:
        assert label == known(who, cutoff + SPANS["7D"]) - known(who, cutoff)


def test_blocks_of_rows_give_the_same_labels(monkeypatch):
    log = make_log(np.random.default_rng(0), None, False)
    whole = ask("mean(log.x)", log, "1 month", "7D", where="sum(log.x) > 9")
    monkeypatch.setattr("fetchfe._labels.log._BLOCK", 30)
    assert as_dict(ask("mean(log.x)", log, "1 month", "7D", where="sum(log.x) > 9")) == as_dict(
        whole
    )
