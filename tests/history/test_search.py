"""Whole fits over linked tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from fetchfe import FetchError, FetchTransformer
from fetchfe._expr.linked_actions import bare_aggregates
from fetchfe._expr.parsing import parse
from fetchfe._fit.options import search_config
from fetchfe._fit.reading import read_problem

QUICK = {"time_budget": None, "max_epochs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def planted(make_shop):
    shop, rng = make_shop(400, 3_000, 16_000), np.random.default_rng(1)
    shop.orders[[f"other_{i}" for i in range(20)]] = rng.normal(size=(16_000, 20))
    share = (shop.earlier(30).size() / shop.earlier().size()).reindex(shop.X.index).fillna(0)
    shop.y = share + rng.normal(0, 0.5 * share.std(), len(share))
    search = FetchTransformer(**shop.options(horizon="7D", history=["customer"]), **QUICK)
    return shop, search, search.fit_transform(shop.X, shop.y)


def test_a_planted_share_of_recent_orders_is_the_first_formula(planted):
    _, search, _ = planted
    assert search.summary_.formula[0] == 'count(orders, last="30D") / count(orders)'
    assert "orders in the 30 days before" in search.summary_.description[0]
    assert search.gain_.low > 5


def test_a_key_and_a_date_that_only_mislead_the_model_are_dropped(planted):
    assert {"customer", "date"} <= set(planted[1].plan_.dropped)


def test_a_transformer_falls_back_on_the_tables_that_it_was_fitted_on(planted):
    shop, search, train = planted
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(search)).transform(shop.X), train)
    fewer = search.transform(shop.X, tables={"orders": shop.orders[::2]})
    assert not fewer.equals(train)
    with pytest.raises(FetchError, match="'orders', but it was not given"):
        search.plan_.transform(shop.X)
    assert clone(search).related["orders"].frame.equals(shop.orders)


def test_the_report_draws_the_tables(planted):
    page = planted[1].report()
    diagram = page[page.index("Tables and their links") :]
    assert diagram.index("<strong>orders") < diagram.index("<code>product = id</code>")
    readers = planted[1].summary_.formula.str.contains("orders").sum()
    assert f"rows with an earlier at; read by {readers} feature" in diagram
    assert "target known 7 days later" in diagram


@pytest.mark.parametrize("seed", range(3))
def test_a_noise_target_gives_an_empty_plan(make_shop, seed):
    shop = make_shop(200, 1_500, 6_000, seed)
    search = FetchTransformer(**shop.options(horizon="7D", history=["customer"]), **QUICK)
    assert search.fit(shop.X, shop.y).formulas_ == {}


def test_a_table_is_its_own_past_for_a_linear_model():
    rng = np.random.default_rng(0)
    sales = rng.normal(size=(150, 16))
    for day in range(7, 150):
        sales[day] += 0.9 * sales[day - 7]
    days = np.repeat(pd.date_range("2024-01-01", periods=150), 16)
    X = pd.DataFrame({"store": np.tile(list("abcdefghijklmnop"), 150), "day": days})
    search = FetchTransformer("linear", time_order="day", horizon="1D", history=["store"], **QUICK)
    search.fit(X, pd.Series(sales.ravel(), name="sales"))
    assert search.summary_.formula[0] == 'latest(history.sales, by=store, back="7D")'


@pytest.mark.parametrize("horizon", [None, "1D"])
def test_only_with_a_horizon_does_the_search_read_targets(shop, horizon):
    problem = read_problem(shop.X, shop.y, model="linear", **shop.options(horizon=horizon))
    assert ("target_mean" in search_config(problem).operators) == bool(horizon)


def test_a_formula_gives_way_to_its_bare_aggregates(shop):
    problem = read_problem(shop.X, shop.y, model="linear", **shop.options())
    text = 'age / sum(orders.amount, where status = "paid") + share(orders, where status = "paid")'
    bare = bare_aggregates(parse(text, problem.kinds, problem.schema))
    assert {e.text for e in bare} == {"sum(orders.amount)", 'share(orders, where status = "paid")'}


def test_operators_choose_the_statistics(planted):
    shop = planted[0]
    search = FetchTransformer(**shop.options(operators=["past_days_since"]), **QUICK)
    formulas = search.fit(shop.X, shop.y).formulas_.values()
    assert formulas
    assert all(text.startswith("days_since(") for text in formulas)


def test_a_checkpoint_resumes_only_with_the_same_tables(planted, make_shop, tmp_path):
    shop = make_shop(100, 600, 3_000)
    shop.y += shop.earlier(90).size().reindex(shop.X.index, fill_value=0)
    options = QUICK | {"checkpoint": tmp_path / "search"}
    whole = FetchTransformer(**shop.options(), **QUICK).fit(shop.X, shop.y)
    FetchTransformer(**shop.options(), **options | {"max_epochs": 0}).fit(shop.X, shop.y)
    resumed = FetchTransformer(**shop.options(), **options).fit(shop.X, shop.y)
    assert resumed.formulas_ == whole.formulas_ != {}
    shop.orders["amount"] += 1
    with pytest.raises(FetchError, match="related"):
        FetchTransformer(**shop.options(), **options).fit(shop.X, shop.y)
