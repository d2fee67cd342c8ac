"""From an event log's files and a question to a plan, and on to today's rows."""

import json
import shlex
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fetchfe import Plan
from fetchfe._cli import demo_shop, main
from fetchfe._cli.demo_shop import shop_log

QUICK = "--model linear --jobs 1 --policy random --epochs 0 --max-features 1 --operators square"
ASK = '--per customer --predict "count(orders) == 0" --within 30D'
SPENT = '--require "spent=sum(orders.products.price)"'
FILES = "orders.csv products.csv"
SHOP = shop_log(seed=1)
ORDERS, PRODUCTS = SHOP["orders"].query("customer <= 200"), SHOP["products"]
END = pd.Timestamp("2025-01-01")  # of the log at fit


@pytest.fixture
def shell(run):
    return lambda command: run("", *shlex.split(command))


@pytest.fixture(autouse=True)
def _files(_in_an_empty_folder):
    ORDERS.to_csv("orders.csv", index=False)
    PRODUCTS.to_csv("products.csv", index=False)


@pytest.fixture(scope="module")
def fitted_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    ORDERS[ORDERS.placed_at < END].to_csv(folder / "orders.csv", index=False)
    PRODUCTS.to_csv(folder / "products.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        output = "--output train.csv --passthrough customer,cutoff"
        assert main(shlex.split(f"fit {FILES} {ASK} {SPENT} {QUICK} {output}")) == 0
    return folder


@pytest.fixture
def train(fitted_folder):
    """The fit's training rows. Its plan is here, beside a log that has grown since."""
    Path("plan.json").write_bytes((fitted_folder / "plan.json").read_bytes())
    return pd.read_csv(fitted_folder / "train.csv", parse_dates=["cutoff"])


def by_hand(cutoffs):
    orders, parts = ORDERS.merge(PRODUCTS), []
    for cutoff in pd.to_datetime(cutoffs):
        spent = orders[orders.placed_at < cutoff].groupby("customer").price.sum()
        ahead = orders.placed_at.between(cutoff, cutoff + pd.Timedelta("30D"), "left")
        label = ~spent.index.isin(orders.customer[ahead])
        parts.append(pd.DataFrame({"spent": spent, "label": label * 1}).reset_index())
    return pd.concat(parts, ignore_index=True)


def assert_as_by_hand(rows):
    expected = by_hand(rows.cutoff.unique()).filter(rows.columns)
    assert len(expected.columns) > 1
    pd.testing.assert_frame_equal(rows[expected.columns], expected, check_dtype=False)


def test_the_training_rows_are_those_of_a_loop_over_the_cutoffs(train):
    assert list(train) == ["customer", "cutoff", "label", "spent"]
    assert END - pd.Timedelta("32D") < train.cutoff.max() <= END - pd.Timedelta("30D")
    assert_as_by_hand(train)


@pytest.mark.parametrize(("at", "day"), [("", "2025-06-24"), ("--at 2025-03-01", "2025-03-01")])
def test_transform_writes_a_row_for_each_customer(shell, train, at, day):
    Path("orders.csv").rename("june.csv")
    assert (
        shell(f"transform plan.json orders=june.csv products.csv {at} --output a.csv").status == 0
    )
    rows = pd.read_csv("a.csv", parse_dates=["cutoff"])
    assert list(rows) == ["customer", "cutoff", "spent"]
    assert rows.customer.dtype == np.int64
    assert set(rows.cutoff) == {pd.Timestamp(day)}
    assert_as_by_hand(rows)


def test_evaluate_refit_and_check_need_only_the_newer_log(shell, train):
    refit = f"refit plan.json {FILES} --output b.csv --passthrough customer,cutoff"
    assert shell(refit).status == 0
    rows = pd.read_csv("b.csv", parse_dates=["cutoff"])
    assert_as_by_hand(rows)
    result = json.loads(shell(f"evaluate plan.json {FILES} --json --jobs 1").out)
    assert result["gain"]
    assert 0 < result["rows"] <= (rows.cutoff >= train.cutoff.max() + pd.Timedelta("30D")).sum()
    PRODUCTS.assign(price=PRODUCTS.price * 100).to_csv("products.csv", index=False)
    checked = shell(f"check plan.json {FILES}")
    assert checked.status == 3
    assert "price" in checked.out


def test_the_two_queries_give_the_training_rows(shell, train):
    database = duckdb.connect()
    database.register("sales", ORDERS)
    database.register("products", PRODUCTS)
    export = "export plan.json --to sql --table-name orders=sales"
    database.sql(f"CREATE TABLE t AS {shell(f'{export} --labels').out}")
    query = shell(f"{export} --passthrough customer --passthrough cutoff --passthrough label").out
    rows = database.sql(query).df().sort_values(["cutoff", "customer"], ignore_index=True)
    pd.testing.assert_frame_equal(rows[list(train)], train, check_dtype=False)


def test_show_says_the_question_and_the_links(shell, train):
    shown = shell("show plan.json").out
    assert "count(orders) == 0, per customer, within 30D" in shown
    assert "products is looked up from orders by product." in shown


def test_a_tables_file_wins_and_options_reach_the_tables_columns(shell):
    long_ids = ORDERS.customer.where(ORDERS.customer < 9, ORDERS.customer + 10**17)
    orders = ORDERS.assign(customer=long_ids, paid_at=ORDERS.placed_at + pd.Timedelta("2D"))
    orders.to_csv("sales.csv", index=False, sep="|", date_format="%d/%m/%Y %H:%M")
    Path("t.toml").write_text('[related.orders]\nfile = "sales.csv"\ntime = "paid_at"\n')
    columns = '--exclude placed_at --date-format "orders.paid_at=%d/%m/%Y %H:%M"'
    fit = shell(f"fit sales.csv products.csv --tables t.toml {ASK} {SPENT} {QUICK} {columns}")
    assert "with the time paid_at" in fit.err
    assert "mean label" in fit.err
    assert "orders.placed_at" in Plan.load("plan.json").record["excluded"]
    today = shell("transform plan.json products.csv --tables t.toml").table()
    assert set(today.customer) == set(long_ids)


@pytest.mark.parametrize(("unit", "within"), [("1s", "30D"), ("1D", "30 --time orders.time")])
def test_times_may_be_numbers(shell, unit, within):
    start = pd.Timestamp("1970-01-01" if unit == "1s" else "2024-01-01")
    time = (ORDERS.placed_at - start) // pd.Timedelta(unit)
    ORDERS.drop(columns="placed_at").assign(time=time).to_csv("orders.csv", index=False)
    fit = shell(f"fit {FILES} {ASK.replace('30D', within)} {SPENT} {QUICK}")
    assert fit.status == 0, fit.err
    at = (END - start) // pd.Timedelta(unit)
    rows = shell(f"transform plan.json {FILES} --at {at}").table()
    assert set(rows.cutoff) == {at}
    assert_as_by_hand(rows.assign(cutoff=END))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"fit {FILES} {ASK} --target quantity", "--target cannot go with --predict"),
        (f"fit {FILES} --target quantity --within 30D", "--within needs --predict"),
        (f"fit {FILES} --predict x --within 30D", "Missing option '--per'"),
        (f"fit {FILES} --predict x --per customer", "as in --within 30D"),
        (f"fit {FILES} {ASK} --output orders.csv", "same file as the table 'orders'"),
        (f"fit {FILES} old/orders.csv {ASK}", "Two files give the table 'orders'"),
        (f"fit {FILES} {ASK} --date-format %d/%m/%Y", "COLUMN=FORMAT"),
        ("transform plan.json orders.csv", "Add products=FILE"),
        ("transform plan.json june.csv products.csv", "no table 'june'"),
        ("transform plan.json", "Missing argument 'DATA'"),
        (f"evaluate plan.json {FILES} --weight quantity", "--weight has no use"),
        ("export plan.json --to python --labels", "--labels applies only to --to sql"),
        ("export plan.json --to sql --labels --table x", "--table cannot go with --labels"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(shell, train, command, message):
    assert message in shell(command).error


def test_the_demo_finds_what_it_planted_and_its_scores_foretell_the_future(shell):
    outcome = shell("demo --related")
    plan = Plan.load("fetchfe-demo/plan.json")
    assert "latest(orders.products.rating)" in " ".join(plan.formulas.values())
    assert plan.gain.over_plain.low > 0
    for line in outcome.out.split("Next, try:\n")[1].splitlines():
        assert shell(line.strip().removeprefix("fetchfe ")).status == 0

    scores, end = pd.read_csv("fetchfe-demo/scores.csv"), demo_shop.DAYS
    orders = shop_log(seed=0, days=end + 30)["orders"]
    buyers = orders.customer[orders.placed_at >= demo_shop.OPENING + pd.Timedelta(days=end)]
    assert roc_auc_score(~scores.customer.isin(buyers), scores.risk) > 0.8
