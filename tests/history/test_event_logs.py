"""Long horizons, categories that change, and rows that share a time."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer, Related
from fetchfe._confirm.folds import outer_folds
from fetchfe._expr.describing import sentence
from fetchfe._expr.parsing import parse
from fetchfe._fit.reading import read_problem
from fetchfe._rows.splits import Splitter
from fetchfe._search.config import Config
from fetchfe._search.linked import Links

QUICK = {"time_budget": None, "max_epochs": 1, "random_state": 0}


def answered(shop, formula, **options):
    problem = read_problem(shop.X, shop.y, model="linear", **shop.options(**options))
    leaf = parse(formula, problem.kinds, problem.schema)
    return leaf, problem.sample.past


def latest(shop, column):
    pairs = shop.earlier().obj.dropna(subset=column).sort_values(["at", column])
    return pairs.groupby("index")[column].last().reindex(shop.X.index)


def test_a_horizon_longer_than_most_rows_have_behind_them_still_gives_features(make_shop):
    shop, rng = make_shop(300, 1_200, 6_000), np.random.default_rng(0)
    days = np.where(
        rng.random(1_200) < 0.9, rng.integers(85, size=1_200), rng.integers(210, size=1_200)
    )
    shop.X["date"] = pd.Timestamp("2024-06-01") + pd.to_timedelta(days, "D")
    shop.y += shop.earlier(30).size().reindex(shop.X.index, fill_value=0)
    options = shop.options(horizon="90D", exclude=["customer"], operators=["past_count"])
    search = FetchTransformer(**options, **QUICK)
    assert 'count(orders, last="30D")' in search.fit(shop.X, shop.y).formulas_.values()
    assert search.gain_.low > 0


@pytest.mark.parametrize(
    ("sizes", "has_entities", "kind"),
    [
        ([100] * 9, True, "later rows"),
        ([300, 300, 300], True, "later rows of other entities"),
        ([300, 300, 250, 50], False, "later rows"),
        ([20, 880], True, "other entities"),
    ],
)
def test_folds_take_the_best_split_that_the_horizon_leaves(sizes, has_entities, kind):
    times, horizon = np.repeat(np.arange(len(sizes)), sizes), 1 if len(sizes) == 9 else 3
    entities = np.arange(900) % 100 if has_entities else None
    splitter = Splitter(np.arange(900), times=times, known_from=times + horizon, entities=entities)
    folds = outer_folds(splitter, np.ones(900), 0)
    assert {splitter.tested_on(*fold) for fold in folds} == {kind}
    for train, test in folds:
        if kind == "later rows":
            assert times[train].max() + horizon <= times[test].min()
        else:
            assert not set(entities[train]) & set(entities[test])


def test_one_series_with_no_settled_row_has_no_fold():
    times = np.arange(200)
    splitter = Splitter(times, times=times, known_from=times + 300, entities=np.zeros(200, int))
    assert splitter.scoring_folds(5, 0) == []


@pytest.mark.parametrize("column", ["status", "product"])
def test_latest_gives_a_category_as_of_the_rows_time(shop, column):
    shop.orders["at"] = shop.orders["at"].dt.floor("20D")  # so that many share a time
    shop.orders.loc[::5, "status"] = None
    orders = Related(shop.orders, {"customer": "buyer"}, "at", categorical=["product"])
    leaf, past = answered(shop, f"latest(orders.{column})", more={"orders": orders})
    values = past.values(leaf.query)
    values = np.append(values.levels, None)[values.codes] if column == "status" else values
    expected = latest(shop, column)
    assert expected.isna().any()
    assert pd.isna(values).tolist() == expected.isna().tolist()
    assert values[expected.notna()].tolist() == expected.dropna().tolist()


def test_the_search_finds_the_latest_category(make_shop):
    shop, rng = make_shop(200, 1_000, 4_000), np.random.default_rng(0)
    shop.orders["tier"] = rng.choice(list("abcdef"), 4_000)
    shop.y += (
        latest(shop, "tier").map(dict(zip("abcdef", [0, 3, -2, 2, -3, 1], strict=True))).fillna(0)
    )
    options = shop.options(horizon="1D", operators=["past_latest", "past_count", "target_mean"])
    search = FetchTransformer(**options, **QUICK).fit(shop.X, shop.y)
    assert search.summary_.formula[0] == "target_mean(latest(orders.tier))"


def test_a_window_of_rows_is_said_to_count_times(shop):
    shop.orders = pd.concat([shop.orders] * 3, ignore_index=True)
    leaf, past = answered(shop, "count(orders, last=2)")
    assert past.values(leaf.query).max() == 6
    assert sentence(leaf, "spend") == "The number of the orders at the last 2 distinct times."


@pytest.mark.parametrize(("apart", "is_offered"), [("1min", False), ("20D", True)])
def test_no_trend_is_offered_through_times_that_nearly_coincide(shop, apart, is_offered):
    first = shop.orders.drop_duplicates("buyer").assign(at=pd.Timestamp("2024-01-01 09:30"))
    second = first.assign(at=first["at"] + pd.Timedelta(apart), amount=first["amount"] + 1)
    shop.orders = pd.concat([first, second], ignore_index=True)
    leaf, past = answered(shop, "trend(orders.amount)")
    assert Links(past, Config(), 1).is_steady(leaf.query) == is_offered
