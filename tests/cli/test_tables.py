"""--tables, from CSV files to features."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fetchfe import Plan, Related
from fetchfe._cli.demo_shop import LINKS, monthly_rows, shop_log

FORMULAS = ['sum(orders.products.price, last="30D")', "latest(history.churn, by=customer)"]
HISTORY = '[history]\nkeys = ["customer"]\nfile = "customers.csv"\n'
QUICK = "--model linear --jobs 1 --policy random --epochs 0"
TRANSFORM = "transform plan.json data/new.csv --tables data/tables.toml"


@pytest.fixture
def tables(linked_plan):
    """The demo's files in a folder of their own, and a plan of known formulas."""
    tables = shop_log(seed=0)
    tables["orders"] = tables["orders"].query("customer <= 700")
    tables |= monthly_rows(tables["orders"])
    Path("data").mkdir()
    for name, table in tables.items():
        table.to_csv(f"data/{name}.csv", index=False)
    Path("data/tables.toml").write_text(LINKS + HISTORY)
    related = {
        "orders": Related(tables["orders"], "customer", "placed_at"),
        "products": Related(tables["products"], "product", parent="orders"),
    }
    X = tables["customers"].copy()
    options = {"time_order": "date", "horizon": "28D", "history": ["customer"], "related": related}
    linked_plan(X, X.pop("churn"), FORMULAS, **options)[0].save("plan.json")
    return tables


def test_transform_reads_the_files_that_the_tables_file_names(run, tables):
    result = run(TRANSFORM).table()
    orders = tables["orders"].merge(tables["products"])
    age = tables["new"].date.iloc[0] - orders.placed_at
    recent = orders[(age > pd.Timedelta(0)) & (age <= pd.Timedelta("30D"))]
    spent = recent.groupby("customer").price.sum().reindex(result.customer, fill_value=0)
    np.testing.assert_allclose(result.sum_orders_price_30D, spent)
    latest = tables["customers"].groupby("customer").churn.last().reindex(result.customer)
    np.testing.assert_array_equal(result.latest_customer_churn, latest)


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same(run, tables):
    expected = run(TRANSFORM).table()
    tables["products"].to_csv(
        "data/products.csv", index=False, sep=";", decimal=",", encoding="utf-16"
    )
    tables["orders"].to_csv("data/orders.csv", index=False, date_format="%d.%m.%Y %H:%M")
    links = LINKS.replace(
        '"placed_at"\n', '"placed_at"\ndate_format.placed_at = "%d.%m.%Y %H:%M"\n'
    )
    Path("data/tables.toml").write_text(
        f'\ufeff{links}encoding = "utf-16"\n{HISTORY}', "utf-8", newline="\r\n"
    )
    pd.testing.assert_frame_equal(run(TRANSFORM).table(), expected)


def test_names_in_another_case_give_the_same(run, tables):
    expected = run(TRANSFORM).table()
    for name, table in tables.items():
        table.rename(columns=str.upper).to_csv(f"data/{name}.csv", index=False)
    pd.testing.assert_frame_equal(run(TRANSFORM).table(), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINKS, "must name a file under [history]"),
        (LINKS.replace("orders.csv", "gone.csv"), "gone.csv: there is no such file"),
        (LINKS.replace("time =", "tim ="), "Unknown key 'tim'. Did you mean 'time'"),
        (LINKS.replace("time =", "header_rows = 0\ntime ="), "header_rows at 1"),
        (LINKS.replace('"28D"', "[28]"), "got `array`"),
        (LINKS.replace("placed_at", "paid_at"), "`time` under [related.orders] differs"),
        ("[related.orders", "not a usable tables file"),
    ],
)
def test_a_faulty_tables_file_is_refused(run, tables, text, message):
    Path("data/tables.toml").write_text(text)
    assert message in run(TRANSFORM).error


def test_a_plan_says_which_table_it_lacks(run, tables):
    assert "--tables" in run("transform plan.json data/new.csv").error
    assert "orders, products, history" in run("show plan.json").out


def test_no_output_may_replace_a_linked_file(run, tables):
    assert "same file as the table 'orders'" in run(f"{TRANSFORM} --output data/orders.csv").error


def test_export_takes_the_databases_names(run, tables):
    assert '"shop"."sales"' in run("export plan.json --to sql --table-name orders=shop.sales").out
    assert "TABLE=NAME" in run("export plan.json --to sql --table-name sales").error


def test_fit_writes_training_rows_that_transform_would(run, tables):
    fit = "fit data/customers.csv --target churn --time-order date --tables data/tables.toml"
    assert run(f"{fit} --epochs 0 --operators past_mean,past_count --output train.csv").status == 0
    assert Plan.load("plan.json").tables
    again = run("transform plan.json data/customers.csv --tables data/tables.toml").table()
    train, plan = pd.read_csv("train.csv"), Plan.load("plan.json")
    assert set(train) == {*plan.columns, "churn"}
    assert set(again) == {*train, *tables["customers"]}
    pd.testing.assert_frame_equal(train, again[list(train)])


def test_further_files_are_tables_whose_links_are_inferred(run, tables):
    files = "data/orders.csv data/products.csv"
    fit = f"fit data/customers.csv {files} --target churn --horizon 28D --exclude orders.channel"
    result = run(f"{fit} {QUICK} --operators past_count", f"--require={FORMULAS[0]}")
    assert "orders belongs to the main table by customer, with the time placed_at." in result.err
    assert Plan.load("plan.json").record["excluded"] == ["orders.channel"]
    stated = run(TRANSFORM).table()
    pd.testing.assert_frame_equal(run(f"transform plan.json data/new.csv {files}").table(), stated)


@pytest.mark.parametrize("unknown", [0, 30])
def test_fit_and_refit_read_the_file_of_earlier_rows(run, tables, unknown):
    """The last month but one is in both files. So are its rows without a target, if any."""
    rows = tables["customers"].reset_index(drop=True).astype({"churn": float})
    last = rows[rows.date >= "2025-02-01"]
    rows.loc[[*last.index[:unknown], *last.index[last.date == "2025-03-01"][:unknown]], "churn"] = (
        None
    )
    rows[rows.date <= "2025-02-01"].to_csv("data/customers.csv", index=False)
    rows.loc[last.index].to_csv("last.csv", index=False)
    given = "last.csv --tables data/tables.toml --drop-missing-target --passthrough customer"
    fit = f"fit {given} --target churn --time-order date {QUICK} --max-features 1 --output a.csv"
    fit += " --operators square --folds 2"
    assert run(fit, "--require=n=count(history, by=customer)").status == 0
    assert run(f"refit plan.json {given} --output b.csv").status == 0
    expected = rows.groupby("customer").cumcount()[last.index][rows.churn.notna()]
    assert pd.read_csv("a.csv").n.tolist() == pd.read_csv("b.csv").n.tolist() == expected.tolist()


def test_a_linked_plan_is_protected_recorded_refitted_and_measured(run, tables):
    tables["products"].assign(organic=lambda t: t.price > 9, note="x").to_csv(
        "data/products.csv", index=False
    )
    tables["customers"][-1000:].to_csv("data/last.csv", index=False)
    Path("data/tables.toml").write_text(f'{LINKS}exclude = ["note"]\n{HISTORY}')
    rows = "data/last.csv --tables data/tables.toml"
    result = run(
        f"fit {rows} --target churn --time-order date --model linear --jobs 1 --policy random "
        "--epochs 0 --max-features 2 --protected products.organic --output a.csv",
        *(f"--require={formula}" for formula in FORMULAS),
    )
    assert "products.organic is protected. There is no figure: its table is aggre" in result.out
    assert Plan.load("plan.json").record["excluded"] == ["products.note"]
    assert run(f"refit plan.json {rows} --output b.csv").status == 0
    assert Path("refitted.json").read_bytes() == Path("plan.json").read_bytes()
    assert Path("b.csv").read_bytes() == Path("a.csv").read_bytes()
    assert "latest_customer_churn" in run(f"evaluate plan.json {rows} --folds 2 --jobs 1").out
    assert "--tables" in run("refit plan.json data/last.csv").error
