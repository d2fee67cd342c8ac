"""From a raw log, a database builds the same training table as `Labels` and a plan do."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Labels, Related

from .engines import ENGINES

pytestmark = pytest.mark.filterwarnings("ignore::fetchfe.FetchWarning")

HOURS = np.random.default_rng(0).integers(24 * 150, size=300) // 6 * 6
DATES = pd.Timestamp("2024-01-10") + pd.to_timedelta(HOURS, "h")
CASES = {
    "churn": (DATES, "count(orders) == 0", "14D", {"where": 'count(orders, last="30D") > 0'}),
    "days": (DATES.normalize(), "mean(orders.products.price)", "1 month", {"every": "20D"}),
    "zone": (DATES.tz_localize("Europe/Rome"), "distinct(orders.product)", "10D", {}),
    "steps": (HOURS // 24, 'sum(orders.amount, where product = "p1") - count(orders)', 20, {}),
    "milliseconds": (DATES.as_unit("ms").asi8, "max(orders.amount) > 5", "252h", {}),
}


def log(times):
    rng = np.random.default_rng(1)
    orders = pd.DataFrame({"customer": rng.geometric(0.1, 300), "at": times})
    orders["customer"] = orders.customer.mask(rng.random(300) < 0.03)
    orders["product"] = [f"p{i}" for i in rng.integers(6, size=300)]
    orders["amount"] = rng.integers(40, size=300) / 4
    products = pd.DataFrame({"product": [f"p{i}" for i in range(5)], "price": np.arange(5) * 1.5})
    return {"orders": orders, "products": products}


def labelled(name):
    times, question, within, options = CASES[name]
    tables = log(times)
    related = tables | {"orders": Related(tables["orders"], "customer", "at")}
    return Labels(question, per="customer", within=within, tables=related, **options), tables


@pytest.mark.parametrize("name", CASES)
def test_the_query_gives_the_rows_and_their_labels(name, dialect):
    labels, tables = labelled(name)
    if name == "zone" and dialect in ("sqlite", "mysql", "mariadb"):
        with pytest.raises(FetchError, match="no time zones"):
            labels.to_sql(dialect)
        return
    query = labels.to_sql(dialect, tables={"orders": "sales"})
    names, rows = ENGINES[dialect].run(query, {"sales": tables.pop("orders"), **tables})
    actual, expected = pd.DataFrame(rows, columns=names), labels.X.assign(label=labels.y)
    if expected.cutoff.dtype.kind == "M":
        if dialect == "spark" and name == "zone":  # its driver returns this machine's wall time
            actual["cutoff"] = [each.to_pydatetime().astimezone() for each in actual.cutoff]
        for table in (actual, expected):
            table["cutoff"] = pd.to_datetime(table.cutoff, utc=True).dt.as_unit("us")
    actual = actual.sort_values(["cutoff", "customer"], ignore_index=True)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-13)


def test_a_plans_query_reads_the_labels_query(dialect, linked_plan):
    labels, tables = labelled("churn")
    options = {name: labels.options[name] for name in ("time_order", "horizon", "related")}
    formulas = ["days_since(orders)", 'sum(orders.products.price, last="30D")']
    plan, features = linked_plan(labels.X, labels.y, formulas, **options)
    names, rows = ENGINES[dialect].run(labels.to_sql(dialect), tables)
    query = plan.to_sql("labels", dialect, passthrough="label")
    names, rows = ENGINES[dialect].run(
        query, tables | {"labels": pd.DataFrame(rows, columns=names)}
    )
    actual = pd.DataFrame(rows, columns=names).sort_values(["cutoff", "customer"])
    expected = np.column_stack([labels.y, features])
    np.testing.assert_allclose(actual[["label", *plan.formulas]].astype(float), expected)


@pytest.fixture(scope="module")
def shared(linked_plan):
    """A table without a key, and a lookup under both the main rows and their events."""
    tables = log(DATES)
    orders, products = tables.values()
    rows = orders[:40].rename(columns={"at": "date"}).reset_index(names="id")
    related = {
        "orders": Related(orders, [], "at"),
        "products": Related(products, "product", parent=[None, "orders"]),
    }
    formulas = [
        "products.price",
        'sum(orders.products.price, last="3D")',
        "max(orders.amount, last=2)",
    ]
    y = np.random.default_rng(0).normal(size=40)
    return *linked_plan(rows, y, formulas, time_order="date", related=related), rows, tables


def test_links_without_a_key_and_shared_lookups_export(shared, run_linked, runtime):
    plan, expected, rows, tables = shared
    np.testing.assert_allclose(run_linked(runtime, plan, rows, tables), expected)


@pytest.mark.parametrize("name", ["steps", "milliseconds"])
def test_times_that_are_numbers_export(name, linked_plan, run_linked, runtime):
    labels, tables = labelled(name)
    options = {name: labels.options[name] for name in ("time_order", "horizon", "related")}
    rows, formulas = (
        labels.X.reset_index(names="id"),
        ["days_since(orders)", 'count(orders, last="9D")'],
    )
    plan, expected = linked_plan(rows, labels.y, formulas, **options)
    np.testing.assert_allclose(run_linked(runtime, plan, rows, tables), expected)


def test_the_latest_category_is_the_greatest_of_its_time(linked_plan, run_linked, runtime):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 2, 2, 2, 4, 6], "D")
    tiers = pd.DataFrame({"id": 1, "at": days, "tier": ["gold", "Zinc", "tin", "a", None, "é"]})
    tiers["code"] = [7, 10, 9, 2, None, 3]
    rows = pd.DataFrame({"id": 1, "date": pd.date_range("2024-01-01", periods=8)})
    related = {"tiers": Related(tiers, "id", "at", categorical=["code"])}
    formulas = ["length(latest(tiers.tier))", "latest(tiers.code, back=2) == 10"]
    fitted = pd.concat([rows] * 5, ignore_index=True)
    plan, _ = linked_plan(fitted, np.arange(40.0), formulas, time_order="date", related=related)
    for row, expected in [(0, [np.nan, np.nan]), (1, [4, np.nan]), (5, [3, 0]), (7, [1, 1])]:
        actual = run_linked(runtime, plan, rows[row : row + 1], {"tiers": tiers})
        np.testing.assert_array_equal(actual[0], expected)
