"""The Python export as a module of its own."""

import ast
import sys
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from fetchfe import Related
from fetchfe._export.python_source import Excerpt
from fetchfe._expr.operator import REGISTRY
from fetchfe._expr.states import AnyState
from fetchfe._history.statistics import STATISTICS

FRAME = pd.DataFrame(
    {
        "weight": [60.0, 80.0, 72.5, 90.0],
        "height": [1.6, 1.8, 0.0, 1.9],
        "smoker": [True, False, True, False],
        "zip": ["01", "02", "01", "10"],
        "town": ["a", "1", "b", "1"],
        "born": ["31/01/1990", "01/02/1991", "15/03/1992", "28/02/1993"],
    },
    index=[7, 7, 3, 1],
)
EVERY_READER = ["weight + smoker", "count(zip)", "count(town)", "month(born)"]


def loaded(plan):
    module = {"__name__": __name__}
    exec(plan.to_python(), module)
    return module


def imported(source):
    """The packages beyond the standard library."""
    nodes = list(ast.walk(ast.parse(source)))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {node.names[0].name for node in nodes if isinstance(node, ast.Import)}
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names


def test_holds_only_what_the_plan_uses(make_plan):
    plan = make_plan(FRAME, ["weight / square(height)"])
    tree = ast.parse(plan.to_python())
    defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    assert {"read_number", "square", "transform"} <= set(defined)
    assert not {"read_text", "read_date", "log", "Lookup"} & set(defined)
    assert loaded(plan)["FORMULAS"] == plan.formulas


def test_a_state_comes_without_what_only_a_fit_needs(make_plan):
    state = loaded(make_plan(FRAME, ["count(town)"]))["Lookup"]
    assert [hasattr(state, name) for name in ("find", "check", "compact")] == [True, False, False]


def test_any_operators_and_statistics_fit_in_one_module():
    """No two of the definitions that they need have one name, and none needs another library."""
    excerpt = Excerpt()
    copied = [operator.apply for operator in REGISTRY.values()] + list(get_args(AnyState))
    for each in copied + [statistic.compute for statistic in STATISTICS.values()]:
        excerpt.add(each.__name__, each.__module__)
    excerpt.add("aggregate")
    source = "\n".join([excerpt.imports(), *excerpt.definitions.values()])
    exec(source, {"__name__": __name__})
    assert imported(source) == {"numpy", "pandas"}


def test_imports_only_pandas_and_numpy(make_plan):
    texts = [*EVERY_READER, "neighbours(weight, height, k=2)", "number_in(town)"]
    assert imported(make_plan(FRAME, texts).to_python()) == {"numpy", "pandas"}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"weight": [" 61.5", "n/a", None, "inf"], "smoker": ["TRUE", "false", "", 1]},
        {"weight": pd.to_timedelta([1, 2, None, 4], unit="h")},
        {"town": [1.0, np.nan, 1.0, 2.5]},
        {"town": pd.Categorical(["a", "", None, "new"]), "zip": [None] * 4},
        {"born": ["1990-05-31T23:30+02:00", " 01/02/1991", "-", None]},
        {"born": pd.to_datetime(["1990-05-31", None, "1960-01-01", "2000-12-31"]).date},
        {"born": [None] * 4},
    ],
)
def test_reads_columns_as_the_plan_does(changes, make_plan, check_export):
    check_export("python", make_plan(FRAME, EVERY_READER), FRAME.assign(**changes))


def test_text_dates_with_offsets(make_plan, check_export):
    frame = pd.DataFrame({"at": ["2024-01-01 23:30+02:00", "2024-07-01 01:00-05:00"] * 2})
    plan = make_plan(frame, ["hour(at)"])
    check_export("python", plan, frame.assign(at=[*frame["at"][:3], "2024-01-01 05:00"]))


def test_dates_as_whole_numbers_with_a_gap(make_plan, check_export):
    frame = pd.DataFrame({"sold": [20210304, None, 20211231]})
    plan = make_plan(frame, ["month(sold)"], date_format={"sold": "%Y%m%d"})
    np.testing.assert_array_equal(check_export("python", plan, frame).month_sold, [3, np.nan, 12])


def test_no_rows(make_plan, check_export):
    texts = [*EVERY_READER, "neighbours(weight, height, k=2)", "linear(town, weight)"]
    check_export("python", make_plan(FRAME, texts), FRAME.iloc[:0])


def test_names_that_python_could_not_use(make_plan, check_export):
    names = [0, "a\u0bf0", "\uff76", "\u30ab", "square", "len", "nan", "a long name " * 9 + "!"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 8)), columns=names)
    plan = make_plan(frame, [f"row_mean(square(`{name}`), 1)" for name in names])
    check_export("python", plan, frame)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weight": "heavy"}, "'weight' has the value 'heavy', but should hold numbers"),
        ({"born": "soon"}, "'born' has the value 'soon', but should hold dates"),
        ({"zip": 1}, "'zip' has the value 1, but should hold codes with leading zeros"),
    ],
)
def test_bad_cells_name_their_column(changes, message, make_plan):
    with pytest.raises(ValueError, match=message):
        loaded(make_plan(FRAME, EVERY_READER))["transform"](FRAME.assign(**changes))


@pytest.mark.parametrize("rows", [4, 0])
def test_categories_have_the_levels_of_the_fit(rows, make_plan, check_export):
    train = FRAME.assign(floor=[3, 1, 3, 2], size=[0.5, 1, 0.5, 1], blank=[None] * 4)
    plan = make_plan(train, ["count(town)"], "categorical", categorical=["floor", "size", "blank"])
    new = train.assign(town=[" b", "new", None, 1.0], floor=["2", 7, None, 1.0], blank="1")[:rows]
    result = check_export("python", plan, new)
    assert result.town.cat.categories.tolist() == ["1", "a", "b"]
    assert result.town.cat.codes.tolist() == [2, -1, -1, 0][:rows]
    assert result.floor.cat.codes.tolist() == [1, -1, -1, 0][:rows]


def test_a_table_or_a_column_that_is_not_given_is_named(linked_plan):
    rows = pd.DataFrame({"shop": np.resize(["a", "b", "c"], 30)})
    orders = pd.DataFrame({"shop": ["a", "a", "b"], "paid": [1.0, 2.0, 4.0]})
    related = {"orders": Related(orders, on="shop")}
    plan, _ = linked_plan(rows, np.arange(30) / 7, ["sum(orders.paid)"], related=related)
    transform = loaded(plan)["transform"]
    for tables in [(), (None,), ({},), ({"order": orders},)]:
        with pytest.raises(ValueError, match="read the table 'orders'"):
            transform(rows, *tables)
    with pytest.raises(KeyError, match="table 'orders' lacks the column 'paid'"):
        transform(rows, {"orders": orders[["shop"]]})
