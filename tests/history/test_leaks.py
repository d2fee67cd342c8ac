"""Tables that could hand a row its future: dated by their day, undated, or holding targets."""

import warnings

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchWarning, Related
from fetchfe._fit.reading import read_problem

DAYS = pd.date_range("2024-03-15", periods=30)
TEN = pd.Timedelta("10h")
Y = pd.Series(np.arange(30) % 7 + 0.5, name="y")
IN_ROME = DAYS.tz_localize("Europe/Rome")


@pytest.fixture
def fit(linked_plan):
    def make(rows, events, formulas=("count(e)",), **options):
        X = pd.DataFrame({"id": 1, "date": rows})
        related = {"e": Related(events, "id", "at")}
        return X, *linked_plan(X, Y, formulas, time_order="date", related=related, **options)

    return make


@pytest.mark.parametrize(
    ("rows", "days"),
    [
        (DAYS, DAYS),
        (DAYS + TEN, DAYS),
        (DAYS + TEN, DAYS.strftime("%d/%m/%Y")),
        (DAYS + TEN, [DAYS[0] + TEN / 2, *DAYS[1:]]),
        (IN_ROME + TEN, IN_ROME),
        (IN_ROME + TEN, IN_ROME.tz_convert("UTC")),
        (IN_ROME + TEN, DAYS.tz_localize("UTC")),
        ((IN_ROME + TEN).tz_convert("UTC"), IN_ROME),
        ((IN_ROME + TEN).astype(str), IN_ROME.astype(str)),
    ],
)
def test_an_event_known_by_its_day_counts_from_the_next(fit, rows, days):
    events = pd.DataFrame({"id": 1, "at": days})
    X, plan, values = fit(rows, events, ["count(e)", 'count(e, last="1D")'])
    assert values.T.tolist() == [list(range(30)), [0] + [1] * 29]
    assert plan.transform(X[20:21], {"e": events[20:21]}).iloc[0, -2:].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("starts", "written"),
    [
        ("MS", lambda days: days.strftime("%Y-%m")),
        ("MS", lambda days: days.strftime("%B %Y")),
        ("QS", lambda days: days.to_period("Q").astype(str)),
        ("W-MON", lambda days: days.to_period("W")),
    ],
)
def test_events_known_by_their_period_are_read_only_from_its_start(fit, starts, written):
    days = pd.date_range("2020-01-01", periods=30, freq=starts)
    events = pd.DataFrame({"id": 1, "at": written(days)})
    for rows in days, days + TEN:
        assert fit(rows, events)[2][:, 0].tolist() == list(range(30))
    with pytest.raises(FetchError, match="'at' of 'e' names periods"):
        fit(days + pd.Timedelta("1D"), events)


def test_a_fit_on_days_keeps_later_rows_with_times_from_their_own_day(fit):
    events = pd.DataFrame({"id": 1, "at": DAYS})
    X, plan, _ = fit(DAYS, events)
    later = X.assign(date=DAYS + TEN * (X.index % 2))
    assert plan.transform(later, {"e": events}).iloc[:, -1].tolist() == list(range(30))


def test_a_midnight_among_times_of_day_counts_at_once(fit):
    events = pd.DataFrame({"id": 1, "at": pd.date_range(DAYS[0], periods=60, freq="12h")})
    X, plan, values = fit(DAYS + TEN, events)
    assert values[:, 0].tolist() == list(range(1, 60, 2))
    assert plan.transform(X[:1], {"e": events[:1]}).iloc[0, -1] == 1
    with pytest.raises(FetchError, match=r"'e'.*'at' had times of day at fit"):
        plan.transform(X, {"e": events[::2]})


def test_dated_events_under_dated_rows_need_their_times(shop, linked_plan):
    def fit(unchanging=False, **options):
        related = {"orders": Related(shop.orders, {"customer": "buyer"}, unchanging=unchanging)}
        return linked_plan(shop.X, shop.y, ["count(orders)"], related=related, **options)[1][:, 0]

    with pytest.raises(FetchError, match=r"dates in 'at'.*times in 'date'.*time=.*unchanging"):
        fit(time_order=False)
    earlier = shop.earlier().size().reindex(shop.X.index, fill_value=0).tolist()
    for options in {"time_order": "date"}, {}, {"exclude": ["date"]}:
        assert fit(**options).tolist() == earlier
    shop.X["date"] = "03/04/2024"
    with pytest.raises(FetchError, match="'date' has one value"):
        fit(date_format="%d/%m/%Y")
    shop.X["date"] = DAYS.repeat(7)[:200]
    counts = shop.orders.buyer.value_counts().reindex(shop.X.customer, fill_value=0).tolist()
    assert fit(unchanging=True, time_order="date").tolist() == counts
    del shop.X["date"]
    assert fit().tolist() == counts


def test_a_child_without_a_time_must_belong_to_one_event(shop, linked_plan):
    def fit(child, on, parent="orders"):
        options = shop.options(more={"child": Related(child, on, parent=parent)})
        return linked_plan(shop.X, shop.y, ["count(child)"], **options)[1][:, 0]

    shop.orders["order"] = shop.orders.index
    parts = pd.concat([shop.orders[["order", "product"]]] * 2).assign(stars=range(1_800))
    expected = 2 * shop.earlier().size().reindex(shop.X.index, fill_value=0)
    assert fit(parts, "order").tolist() == expected.tolist()
    assert not fit(parts.assign(shipped=pd.Timestamp("2030-01-01")), "order").any()
    for link in (["product"], [{"id": "product"}, "products"]):
        with pytest.raises(FetchError, match="'child' has repeated keys in 'product' but no time"):
            fit(parts, *link)


@pytest.mark.parametrize(("parent", "key"), [(None, "customer"), ("lines", "article")])
def test_a_lookup_lends_no_date_that_is_later_than_its_rows(shop, parent, key):
    def fit(date, **said):
        things = pd.DataFrame({key: range(60), "on": pd.Timestamp(date), "size": 2})
        more = {"lines": Related(lines, "order", parent="orders")}
        more["things"] = Related(things, key, parent=parent, **said)
        problem = read_problem(shop.X, shop.y, model="linear", **shop.options(more=more))
        return [field.name for field in problem.schema.table("things").fields]

    shop.orders["order"] = shop.orders.index
    lines = pd.DataFrame({"order": np.arange(1_800) // 2, "article": np.arange(1_800) % 60})
    with warnings.catch_warnings(action="error"):
        assert fit("1980-01-01") == fit("2025-01-01", unchanging=True) == ["on", "size"]
    with pytest.warns(FetchWarning, match="'things' has dates in 'on' that are later"):
        assert fit("2025-01-01") == ["size"]


@pytest.mark.parametrize("zones", [(None, None), ("Asia/Tokyo", "America/Lima")])
def test_a_lookups_date_is_later_even_by_a_minute(zones):
    def fields(minutes):
        paid = (at + pd.Timedelta(minutes, "min")).tz_localize(zones[0])
        paid = paid.tz_convert(zones[1]) if zones[1] else paid
        related = {"paid": Related(pd.DataFrame({"id": range(30), "at": paid}), "id")}
        problem = read_problem(rows, rows.id / 7, model="linear", time_order="at", related=related)
        return [field.name for field in problem.schema.table("paid").fields]

    at = pd.date_range("2024-01-01 10:00", periods=30)
    rows = pd.DataFrame({"id": range(30), "at": at.tz_localize(zones[0]), "x": np.arange(30) % 4})
    assert fields(0) == ["at"]
    with pytest.warns(FetchWarning, match="'paid' has dates in 'at' that are later"):
        assert fields(1) == []


def test_targets_in_a_related_table_wait_for_the_horizon(fit):
    events, formulas = pd.DataFrame({"id": 1, "at": DAYS, "y": Y}), ["latest(e.y)"]
    np.testing.assert_array_equal(fit(DAYS, events, formulas, horizon="3D")[2][:, 0], Y.shift(3))
    with pytest.warns(FetchWarning, match="'y' of 'e' is left out"), pytest.raises(FetchError):
        fit(DAYS, events, formulas)
    others = events.assign(y=-Y)
    np.testing.assert_array_equal(fit(DAYS, others, formulas, horizon="3D")[2][:, 0], -Y.shift())


def test_a_lookup_never_lends_a_column_named_as_the_target(shop, linked_plan):
    people = Related(pd.DataFrame({"customer": range(60), "spend": 1.0}), "customer")
    with (
        pytest.warns(FetchWarning, match="'spend' of 'people' is left out"),
        pytest.raises(FetchError, match="Unknown column of people 'spend'"),
    ):
        linked_plan(shop.X, shop.y, ["people.spend"], related={"people": people})
