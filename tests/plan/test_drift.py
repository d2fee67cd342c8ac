"""What `plan.check` finds, and what `transform` warns of."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchWarning, Plan, Related
from fetchfe._plan import summaries
from fetchfe._plan.contents import Record
from fetchfe._plan.drift import compare

pytestmark = pytest.mark.filterwarnings("error")

FORMULAS = [
    "weight / height",
    "hinge(weight, at=60)",
    "target_mean(town)",
    "group_rank(weight, customer)",
    "count(customer)",
    "month(day)",
    "day_number(day)",
    "row / 2",
]


def people(rows, seed, first=0):
    """Row numbers, customers, years and days go on from `first`."""
    random, numbers = np.random.default_rng(seed), np.arange(first, first + rows)
    return pd.DataFrame(
        {
            "row": random.permutation(numbers),
            "customer": [f"c{n}" for n in first + random.integers(5_000, size=rows)],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(numbers * 4, unit="h"),
            "year": 2010 + (first + random.integers(rows, size=rows)) // 500,
            "weight": random.lognormal(4.3, 0.2, rows).round(1),
            "height": random.normal(1.7, 0.1, rows).round(2),
            "balance": random.standard_t(3, rows),
            "claims": np.where(random.random(rows) < 0.9, 0, random.lognormal(5, 1, rows)),
            "score": np.where(random.random(rows) < 0.8, np.nan, random.integers(1, 6, rows)),
            "town": random.choice(["Oslo", "Rome", "Bern"], rows, p=[0.6, 0.3, 0.1]),
            "member": random.random(rows) < 0.3,
        }
    )


TRAIN, NEW = people(2_000, 0), people(600, 1, first=2_000)
QUANTITIES = ["weight", "height", "balance", "claims", "score"]


@pytest.fixture(scope="module")
def plan(fitted):
    return fitted(TRAIN).plan(*FORMULAS, layout="all")


def found(plan, rows, tables=None, role="input"):
    """The sentences that `check` returns, by column and by the kind of change."""
    columns = compare(plan._contents, rows, tables or {}).columns
    changes = [(each, change) for each in columns for change in each.found]
    said = plan.check(rows, tables).to_numpy().tolist()
    assert said == [[each.column, change.sentence] for each, change in changes]
    return {(each.column, kind): text for each, (kind, text) in changes if each.role == role}


def test_later_rows_with_new_ids_and_dates_have_no_finding(plan, as_table):
    findings = plan.check(as_table(NEW))
    assert findings.empty
    assert list(findings.columns) == ["column", "finding"]
    plan.transform(as_table(NEW))


@pytest.mark.parametrize("rows", [1, 2, 5, 29, 30, 100])
def test_small_batches_raise_no_alarm(plan, rows):
    for start in range(0, 300, 100):
        assert plan.check(NEW[start : start + rows]).empty
    assert plan.check(TRAIN.sort_values("row")[:rows]).empty


def test_no_rows_do_not_pass(plan):
    with pytest.raises(FetchError, match="no rows to check"):
        plan.check(NEW[:0])


@pytest.mark.parametrize("column", QUANTITIES)
@pytest.mark.parametrize(
    ("factor", "words"),
    [(1000, "1,000 times as large"), (10, "10 times as large"), (0.01, "100 times as small")],
)
def test_a_changed_unit_is_named(plan, column, factor, words):
    findings = found(plan, NEW.assign(**{column: NEW[column] * factor}))
    assert list(findings) == [(column, "unit")]
    assert f"about {words}" in findings[column, "unit"]


def test_pounds_for_kilograms_and_a_single_row_in_grams(plan):
    pounds = found(plan, NEW.assign(weight=NEW.weight * 2.2046))
    assert "about 2.2 times as large" in pounds["weight", "unit"]
    assert list(found(plan, NEW[:1].assign(weight=75_000))) == [("weight", "unit")]


@pytest.mark.parametrize("column", TRAIN)
def test_any_emptied_column_is_found(plan, column):
    assert list(found(plan, NEW.assign(**{column: None}))) == [(column, "empty")]


@pytest.mark.parametrize(
    ("column", "change", "kind", "words"),
    [
        ("town", lambda c: c.str.upper(), "case", "'OSLO' is unseen, and does not count as 'Oslo'"),
        ("town", lambda c: c.mask(c.index < 12, "bern"), "case", "2% of values differ"),
        ("customer", lambda c: c.str.upper(), "case", "100% of texts are in upper case"),
        ("town", lambda c: c.mask(c.index < 60, "Lima"), "unseen", "10% of values"),
        ("town", lambda c: c.mask(c.index < 300, "Bern"), "shift", "are 'Bern'"),
        ("town", lambda c: "Rome", "constant", "every value is 'Rome'"),
        ("height", lambda c: c.mask(c.index < 120), "sparse", "20% of rows are empty, against 0%"),
        (
            "height",
            lambda c: c.mask(c.index < 30, -999),
            "range",
            "-999 stands for a",
        ),
        ("height", lambda c: c.mask(c.index < 18, -999), "range", "3% of values are below"),
        (
            "row",
            lambda c: c.mask(c.index < 200, -999),
            "range",
            "33% of values other than 0 are below",
        ),
        ("height", lambda c: c.mask(c.index < 300, c * 100), "range", "50% of values are above"),
        ("height", lambda c: c.mask(c.index < 60, 0), "shift", "10% of values are 0, against 0%"),
        ("height", lambda c: c + 0.08, "shift", "of values are above"),
        ("score", lambda c: c.fillna(c.index.to_series() % 5 + 1), "filled", "been filled in"),
        ("member", lambda c: True, "constant", "every value is true"),
        ("day", lambda c: c - pd.DateOffset(years=50), "range", "values are before 2019"),
        ("height", lambda c: c.astype(str) + " m", "unreadable", "should hold numbers"),
        ("town", lambda c: c.map(list), "unreadable", "such as lists"),
    ],
)
def test_other_faults(plan, column, change, kind, words):
    findings = found(plan, NEW.assign(**{column: change(NEW[column])}))
    assert list(findings) == [(column, kind)]
    assert words in findings[column, kind]


def test_a_missing_column_hides_no_other_finding(plan):
    rows = NEW.drop(columns="weight").assign(height=NEW.height * 100)
    assert list(found(plan, rows)) == [("weight", "missing"), ("height", "unit")]


def test_a_constant_feature_is_found_under_its_new_name_with_its_cause(plan):
    renamed = plan.rename({"target_mean_town": "risk"})
    findings = found(renamed, NEW.assign(town=NEW.town.str.lower()), role="feature")
    assert "It reads 'town'" in findings["risk", "constant"]


def test_a_difference_must_be_sure_and_large(fitted):
    def flags(share, rows):
        return pd.DataFrame({"x": np.where(np.arange(rows) < share * rows, np.nan, 1.0)})

    plan = fitted(flags(0.1, 10_000)).plan(layout="all")
    assert plan.check(flags(0.13, 50_000)).empty
    assert plan.check(flags(0.3, 20)).empty
    assert not plan.check(flags(0.3, 500)).empty


def test_numbers_that_tell_the_time_may_rise(fitted):
    weeks = np.arange(400) % 20
    rows = pd.DataFrame({"week": weeks, "signed_at": 1.7e9 + weeks * 604_800})
    later = rows + np.array([20, 2e7])
    contents = fitted(rows).contents("square(week)", layout="all")
    assert list(Plan(contents).check(later)["column"]) == ["week", "square_week"]
    record = Record(options={"time_order": "week"})
    assert Plan(replace(contents, record=record)).check(later).empty


@pytest.mark.parametrize(
    "values",
    [
        (0.1, 0.2, 0.3),
        (0.1, 0.2, 0.3, 1 / 3),
        (-0.5, 0, 0.5),
        (0.001, 0.002, 0.003),
        (1000.1, 1000.2, 1000.3),
        (0, 1),
        (2.5,),
    ],
    ids=str,
)
def test_rounding_is_no_change(fitted, values):
    rows = pd.DataFrame({"x": np.tile(np.array(values, float), 200)})
    plan = fitted(rows).plan("x * 3", layout="all")
    noise = np.random.default_rng(0).normal(0, 1e-6, rows.shape)
    for moved in (rows + 1e-6, rows - 1e-6, rows * (1 + 1e-6), rows + noise, rows.round(6)):
        assert plan.check(moved).empty
        assert plan.check(moved.astype("float32")).empty
    assert fitted(rows + 1e-6).plan(layout="all").check(rows).empty
    assert not plan.check(rows + (np.ptp(values) or 1) / 2).empty


def test_a_shared_end_that_was_rounded_inward_hides_no_unit(fitted):
    rows = pd.DataFrame(
        {"x": np.r_[[-0.7844] * 300, np.random.default_rng(0).exponential(size=700)]}
    )
    plan = fitted(rows).plan(layout="all")
    assert "2.2 times" in plan.check(rows * 2.2).finding[0]


def test_a_profile_that_counted_without_a_margin_gives_no_finding_on_its_rows(fitted, monkeypatch):
    rows = pd.DataFrame({"x": [0.1, 1 / 3, 1 / 3, 0.7] * 100})
    with monkeypatch.context() as older:
        older.setattr(summaries, "_NEAR", 0.0)
        plan = fitted(rows).plan(layout="all")
    assert plan.check(rows).empty
    assert plan.check(rows + 1e-6).empty


def test_transform_warns_once_of_gross_changes_in_a_large_batch(plan):
    rows = NEW.assign(weight=NEW.weight * 1000, town=NEW.town.str.upper(), height=np.nan)
    with pytest.warns(FetchWarning) as caught:
        plan.transform(rows)
    (message,) = (str(warning.message) for warning in caught)
    for words in ("unit in 'weight'", "case in 'town'", "no values in 'height'", "plan.check"):
        assert words in message
    assert caught[0].filename == __file__
    plan.transform(rows[:50])


def test_transform_is_silent_on_a_batch_of_one_kind(plan):
    plan.transform(NEW[NEW.town == "Oslo"])
    plan.transform(NEW.nlargest(250, "weight"))


@pytest.mark.parametrize("value", [1e308, -1e308, 5e-324])
def test_extreme_numbers_cost_no_features(plan, value):
    with pytest.warns(FetchWarning, match="in 'weight'"):
        assert len(plan.transform(NEW.assign(weight=value))) == len(NEW)


def test_an_older_plan_says_that_it_has_no_profile(plan):
    older = Plan(replace(plan._contents, profile=None))
    with pytest.raises(FetchError, match=r"holds no profile.*refit"):
        older.check(NEW)
    older.transform(NEW.assign(weight=np.nan))


def shop(days):
    """A visit by each of 60 customers every 10 days, and 20 orders a day."""
    random, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    names = np.array([f"c{n}" for n in range(60)])
    visits = pd.DataFrame(
        {
            "who": np.tile(names, days // 10),
            "at": start + pd.to_timedelta(np.repeat(np.arange(0, days, 10), 60), unit="D"),
        }
    )
    orders = pd.DataFrame(
        {
            "who": random.choice(names, days * 20),
            "at": start + pd.to_timedelta(np.arange(days * 20) / 20, unit="D"),
            "amount": random.lognormal(3, 0.5, days * 20),
            "item": random.integers(100, size=days * 20),
            "unread": 1.0,
        }
    )
    items = pd.DataFrame({"item": np.arange(100), "kind": ["food", "toys"] * 50})
    return visits, orders, items


@pytest.fixture(scope="module")
def linked(linked_plan):
    visits, orders, items = shop(410)
    early = visits[visits["at"] < "2025-02-01"]
    related = {
        "orders": Related(orders[orders["at"] < "2025-02-01"], "who", "at"),
        "items": Related(items, "item", parent="orders"),
    }
    formulas = [
        "count(orders)",
        "count(orders, last=10)",
        "days_since_first(orders)",
        'sum(orders.amount, last="30D")',
        'share(orders, where items.kind = "toys", last="30D")',
    ]
    plan, _ = linked_plan(early, early.index / 7, formulas, time_order="at", related=related)
    return plan, visits[len(early) :], {"orders": orders, "items": items}


def test_a_longer_past_is_no_finding(linked):
    plan, rows, tables = linked
    assert plan.check(rows, tables).empty
    assert plan.check(rows, tables | {"orders": tables["orders"].assign(unread="?")}).empty


@pytest.mark.parametrize(
    ("table", "change", "role", "expected"),
    [
        ("orders", lambda t: t.assign(amount=t.amount * 100), "linked", ("orders.amount", "unit")),
        (
            "orders",
            lambda t: t.assign(amount=t.amount.mask(t["at"] > "2025-02-01", t.amount * 100)),
            "linked",
            ("orders.amount", "unit"),
        ),
        ("orders", lambda t: t.drop(columns="amount"), "linked", ("orders.amount", "missing")),
        ("orders", lambda t: t.assign(who="x" + t.who), "input", ("who", "unmatched")),
        ("orders", lambda t: t[:4_000], "feature", ("sum_orders_amount_30D", "constant")),
        ("items", lambda t: t.assign(kind=t.kind.str.title()), "linked", ("items.kind", "case")),
        ("items", lambda t: t[:80], "linked", ("orders.item", "unmatched")),
        ("items", None, "linked", ("items", "missing")),
    ],
)
def test_faults_in_linked_tables(linked, table, change, role, expected):
    plan, rows, tables = linked
    others = {name: each for name, each in tables.items() if name != table}
    changed = {table: change(tables[table])} if change else {}
    with warnings.catch_warnings(action="ignore", category=FetchWarning):  # those of `transform`
        assert expected in found(plan, rows, others | changed, role)


def test_an_edited_plan_checks_only_the_tables_that_it_still_reads(linked, tmp_path):
    plan, rows, tables = linked
    plan.keep("count_orders").save(tmp_path / "plan.json")
    assert '"tables":{"orders":{"at"' in (tmp_path / "plan.json").read_text()
    orders = tables["orders"][["who", "at"]]
    assert Plan.load(tmp_path / "plan.json").check(rows, {"orders": orders}).empty


def test_a_year_may_rise_but_not_change_its_unit(linked_plan):
    rows = pd.DataFrame({"who": np.arange(400) % 20, "season": 1990 + np.arange(400) // 20})
    options = {"time_order": "season", "history": ["who"]}
    plan, _ = linked_plan(rows, rows.index / 7, ["count(history)"], **options)
    later, tables = rows[:40].assign(season=rows.season + 20), {"history": rows}
    assert plan.check(later, tables).empty
    findings = found(plan, later.assign(season=later.season * 1000), tables)
    assert "1,000 times as large" in findings["season", "unit"]
    findings = found(plan, later.assign(season=1950), tables)
    assert "below 1990" in findings["season", "range"]


def test_a_linked_time_in_numbers_is_checked_and_shown_as_numbers(linked_plan):
    seconds = 1_700_000_000 + 3_600 * np.arange(800)
    orders = pd.DataFrame({"who": np.arange(800) % 20, "at": seconds})
    rows = pd.DataFrame({"who": np.arange(200) % 20, "when": seconds[:400:2]})
    options = {"time_order": "when", "related": {"orders": Related(orders[:400], "who", "at")}}
    plan, _ = linked_plan(rows, rows.index / 7, ["count(orders)"], **options)
    later = rows.assign(when=seconds[400::2])
    assert plan.check(later, {"orders": orders}).empty
    findings = plan.check(later, {"orders": orders.assign(at=seconds * 1000)})
    (finding,) = findings.finding[findings.column == "orders.at"]
    assert "1,000 times as large" in finding
    assert "against 1,700,000,000" in finding
