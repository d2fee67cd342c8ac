"""What a plan stores per key: inside the query, or in tables beside it."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Plan
from fetchfe._plan.contents import Category

from .engines import run_sql

FORMULAS = ["target_mean(shop)", "count(cross(shop, size))", "group_rank(x, size)"]
FORMULAS += ["group_mean(gaps, shop)", "group_diff(gaps, shop)", "linear(shop, x)"]


def sales(rows, shops, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"shop": [f"O'{i}\\" for i in rng.integers(shops, size=rows)]})
    frame = frame.assign(size=rng.integers(5, size=rows) / 10, x=rng.normal(size=rows))
    return frame.assign(gaps=frame.x.where(frame.x > 0)).reset_index(names="id")


def test_joined_tables_give_what_transform_does(dialect, make_plan, check_export):
    plan = make_plan(sales(300, 12), FORMULAS)
    check_export(dialect, plan, sales(80, 15, seed=1), lookups="join")


def test_the_joining_query_does_not_grow_with_the_keys(make_plan):
    small, large = (make_plan(sales(15 * shops, shops), FORMULAS) for shops in (10, 400))
    assert sum(map(len, large.lookup_tables().values())) > 3_000
    lengths = [len(plan.to_sql(lookups="join")) for plan in (small, large)]
    assert lengths[1] < 1.05 * lengths[0]


def test_a_scorecard_stays_short_with_its_lookups_inside(make_plan):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2_000, 8)), columns=[*"abcdefgh"])
    through = " ".join(f"({x / 3}, {x % 3 / 7})" for x in range(8))
    texts = [f"target_mean(bin({name}, bins=16))" for name in "abcd"]
    texts += [f'curve({name}, through="{through}")' for name in "efgh"]
    texts += [f"target_mean(cross(bin(a, bins=4), bin({name}, bins=4)))" for name in "bc"]
    lines = make_plan(frame, texts, layout="new").to_sql().splitlines()
    assert len(lines) < 250
    assert max(map(len, lines)) < 250


def test_tables_load_with_pandas_under_any_name(make_plan):
    frame = sales(100, 5)
    plan = make_plan(frame, ["count(shop)"], layout="new")
    ((name, lookup),) = plan.lookup_tables().items()
    assert dict(lookup.to_numpy()) == frame.shop.value_counts().to_dict()
    query = plan.to_sql(dialect="sqlite", lookups="join", tables={name: "main.shops"})
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database)
        lookup.to_sql("shops", database, index=False)
        pd.testing.assert_frame_equal(pd.read_sql(query, database), plan.transform(frame))


def test_a_table_is_named_for_its_rows(make_plan, tmp_path):
    plan, other = (make_plan(sales(100, 5, seed), ["count(shop)"]) for seed in (0, 1))
    plan.save(tmp_path / "plan.json")
    assert list(Plan.load(tmp_path / "plan.json").lookup_tables()) == list(plan.lookup_tables())
    with pytest.raises(Exception, match=r"fetchfe_lookup_.* does not exist"):
        run_sql("duckdb", plan.to_sql(lookups="join"), {"t": sales(9, 5)} | other.lookup_tables())


def test_bad_arguments(make_plan):
    plan = make_plan(sales(100, 5), ["count(shop)"])
    with pytest.raises(FetchError, match=r"lookups 'joins'\. Did you mean 'join'"):
        plan.to_sql(lookups="joins")
    with pytest.raises(FetchError, match="Unknown table 'fetchfe_lookup_1'"):
        plan.to_sql(lookups="join", tables={"fetchfe_lookup_1": "shops"})


@pytest.mark.parametrize("lookups", ["inline", "join"])
def test_a_category_outside_its_levels_is_null(lookups, dialect, make_plan):
    columns = {"id": range(5), "kind": ["a", " a ", "A", "b'", None], "code": [1, 2, 3, 1, 2]}
    frame = pd.DataFrame(columns).assign(other="z")
    contents = make_plan(frame, ["count(kind)"], categorical=["code"])._contents
    levels = (Category("kind", ("a", "b'")), Category("code", (1.0, 3.0)), Category("other", ()))
    plan = Plan(replace(contents, categories=levels))
    query = plan.to_sql(dialect=dialect, lookups=lookups)
    result = run_sql(dialect, query, {"t": frame} | plan.lookup_tables())
    assert result.to_dict("list") == {
        "id": [0, 1, 2, 3, 4],
        "kind": ["a", "a", None, "b'", None],
        "code": [1, None, 3, 1, None],
        "other": [None] * 5,
        "count_kind": [2, 2, 1, 1, 0],
    }
