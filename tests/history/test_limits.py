import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchTransformer, Related
from fetchfe._fit.reading import read_problem
from fetchfe._search.config import Config
from fetchfe._search.linked import Links

QUICK = {"model": "linear", "max_epochs": 0, "time_budget": None, "n_jobs": 1, "random_state": 0}


def test_protected_columns_of_related_tables_reach_no_formula(shop):
    people = pd.DataFrame({"id": range(60), "sex": np.resize(["f", "m"], 60)})
    people["height"] = np.where(people.sex == "f", 1.6, 1.8)
    options = shop.options(more={"people": Related(people, {"customer": "id"})})
    options |= QUICK | {
        "protected": ["sex", "orders.amount"],
        "operators": ["past_mean", "past_sum"],
    }
    y = shop.earlier()["amount"].mean().reindex(shop.X.index).fillna(0)
    search = FetchTransformer(**options, required={"tall": "people.height"}).fit(shop.X, y)
    assert "amount" not in str(search.formulas_)
    assert search.plan_.record["protected"] == ["orders.amount", "people.sex"]
    assert search.protected_.iloc[0].tolist() == ["tall", "people.sex", "AUC", 1.0]
    with pytest.raises(FetchError, match="amount"):
        FetchTransformer(**options, required=["mean(orders.amount)"]).fit(shop.X, y)


@pytest.mark.parametrize("name", ["customer", "buyer", "date", "orders.at"])
def test_a_key_or_a_time_that_links_tables_cannot_be_protected(shop, name):
    with pytest.raises(FetchError, match="is protected, but it is a key or a time"):
        FetchTransformer(**shop.options(), protected=name).fit(shop.X, shop.y)


def test_a_formula_on_a_protected_column_of_a_related_table_is_refused_as_such(shop):
    options = {"protected": "orders.amount", "required": ["sum(orders.amount)"]}
    with pytest.raises(FetchError, match=r"reads 'orders\.amount', which is protected"):
        FetchTransformer(**shop.options(), **options).fit(shop.X, shop.y)


@pytest.mark.parametrize(("floor", "named"), [(1, True), (61, False)])
def test_no_filter_names_a_level_that_too_few_rows_have(shop, floor, named):
    shop.orders.loc[:59, "status"] = "disputed"
    past = read_problem(shop.X, shop.y, model="linear", **shop.options()).sample.past
    levels = {query.where.level for query in Links(past, Config(), floor)._series if query.where}
    assert ("disputed" in levels, "paid" in levels) == (named, True)
