"""One record at a time, against the same rows as a table."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError
from fetchfe._expr.nodes import Call, Column, Constant, Date, Text
from fetchfe._expr.operator import REGISTRY
from fetchfe._expr.operators.holidays import valid_country
from fetchfe._expr.operators.keys import valid_share
from fetchfe._expr.operators.parts import valid_count, valid_position, valid_separator
from fetchfe._expr.operators.shaping import valid_points
from fetchfe._expr.operators.units import valid_units
from fetchfe._expr.operators.words import valid_word
from fetchfe._table.values import Kind

pytestmark = pytest.mark.filterwarnings("error", "ignore::fetchfe.FetchWarning")

MOMENTS = pd.date_range("2021-03-27 22:30", periods=40, freq="37min")
TRAIN = pd.DataFrame(
    {
        "x": np.random.default_rng(0).normal(0, 3, 40),
        "y": np.resize([0, 1, 2, -1, 0.5, np.nan], 40),
        "price": np.resize(np.float32([9.99, 0.1, 3]), 40),
        "flag": np.resize([True, False], 40),
        "code": np.resize([7, 12, 30], 40),
        "city": np.resize(np.array(["a b", "12 kg", "é", "1", None], object), 40),
        "when": MOMENTS,
        "zoned": MOMENTS.tz_localize("UTC").tz_convert("Europe/Rome"),
    }
)
NUMBERS = [0, -0.0, 2, -1, 0.5, 9.99, 7, 12.0, 1e308, -1e200, 5e-324, 10**400, 2**60 + 1, np.inf]
NUMBERS += [None, np.nan, pd.NA, "n/a", " 12 ", b"3", "TRUE", np.True_, np.float32(0.1), np.int8(7)]
NUMBERS += [Decimal("0.1"), Fraction(1, 3), timedelta(hours=1)]
TEXTS = ["a b", " a b ", "12 kg", "e\u0301", b"a b", 1, 1.0, "new", "", " ", "a b\0", None, pd.NA]
DATES = ["2021-03-28", "2021-03-28 02:30:00.25", "1970-01-01", "9999-12-31 23:59:59.123456", "-"]
DATES += ["2021-03-28T01:30Z", "2021-10-31T02:30:00-05:30", "0001-01-02T00:30Z", "28 March 2021"]
DATES += [date(1969, 12, 31), datetime(2021, 3, 28, 0, 59, 59, tzinfo=UTC), None, pd.NaT, np.nan]
DATES += [datetime(2050, 7, 1, tzinfo=timezone(timedelta(hours=9))), pd.Period("2021-03")]
DATES += [np.datetime64("2021-03"), np.datetime64("NaT"), np.datetime64(-1_500, "ns"), MOMENTS[3]]
DATES += [pd.Timestamp("2021-10-31 01:30", tz="UTC").tz_convert("Europe/Rome")]
CELLS = dict.fromkeys(TRAIN, NUMBERS) | {"city": TEXTS, "when": DATES, "zoned": DATES}
CONSTANTS = [*map(Constant, [0, 2, 0.5, -1]), Text("a b"), Text("2021-03-28"), Date("2021-03-28")]
OPTIONS = {
    int: [2, 7],
    float: [0.0, 0.5, 2.0, -1.0, 1e300],
    object: ["a b", "1", 1.0, 7.0],
    valid_country: ["US"],
    valid_share: [0.3],
    valid_units: ["kg, cc=0.5"],
    valid_word: ["b", "kg"],
    valid_count: [2],
    valid_separator: [" "],
    valid_position: [2, -1],
    valid_points: ["(-1, 2) (0.5, 0) (3, 1e9)"],
}


def random_records(rng, count):
    """Half of the cells are like those at fit."""
    rows = [rng.choice(TRAIN.to_dict("records")) | {"x": rng.gauss(0, 3)} for _ in range(count)]
    return [
        {name: rng.choice(CELLS[name]) if rng.random() < 0.5 else row[name] for name in row}
        for row in rows
    ]


def random_formulas(rng, kinds):
    """Each operator several times on inputs, where like calls share a step, and then nested."""
    pool = [Column(name, kind) for name, kind in kinds.items()]
    for _ in range(2):
        usable = [expr for expr in pool if expr.size < 6]
        for operator in list(REGISTRY.values()) * 3:
            count = len(operator.inputs) + rng.randint(0, 1) * bool(operator.most_operands)
            allowed = [e for e in usable if not (operator.fit and e.reads_target)]
            args = []
            for i in range(count):
                choices = [
                    e for e in allowed + CONSTANTS * (i > 0) if e.kind in operator.slot(i).value
                ]
                if operator.alike_from is not None and i > operator.alike_from:
                    choices = [e for e in choices if e.kind is args[-1].kind]
                args.append(rng.choice(choices))
            options = {name: rng.choice(OPTIONS[kind]) for name, kind in operator.options.items()}
            if not any(isinstance(arg, Date) for arg in args) or args[0].kind is Kind.DATE:
                pool.append(Call(operator, args, options))
    return [e.text for e in dict.fromkeys(pool) if e.args and e.kind not in (Kind.TEXT, Kind.DATE)]


@pytest.mark.parametrize(("seed", "layout"), [(0, "new"), (1, "numeric")])
def test_every_operator_agrees_with_a_table_to_the_last_bit(fitted, seed, layout):
    rng, train = random.Random(seed), fitted(TRAIN, categorical=["code"])
    plan = train.plan(*random_formulas(rng, train.kinds), layout=layout)
    records = random_records(rng, 60)
    expected = plan.transform(pd.DataFrame(records, dtype=object))
    results = [plan.transform_record(record) for record in records]
    assert {type(value) for result in results for value in result.values()} == {float}
    for name, values in pd.DataFrame(results).items():
        np.testing.assert_array_equal(values, expected[name], err_msg=plan.formulas.get(name, name))


def test_powers_agree_where_numpy_has_a_shortcut_for_one_exponent(fitted):
    table = pd.DataFrame({"x": np.random.default_rng(0).lognormal(0, 9, 3_000)})
    for formula in ["x ** 0.5", "x ** 2", "x ** -1"]:
        plan = fitted(table).plan(formula)
        singly = pd.DataFrame(map(plan.transform_record, table.to_dict("records")))
        np.testing.assert_array_equal(singly, plan.transform(table))


def test_threads_share_a_plan(fitted):
    plan = fitted(TRAIN).plan("log(x) / y", "count(city) * x", "coalesce(city, 'z') == 'a b'")
    records = TRAIN.to_dict("records") * 10
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(plan.transform_record, records))
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_array_equal(pd.DataFrame(results), plan.transform(pd.DataFrame(records)))


def test_a_category_comes_back_as_its_label_or_as_none(fitted):
    table = TRAIN[["city", "code", "y", "x"]]
    plan = fitted(table, categorical=["code", "y"]).plan(layout="categorical")
    known = plan.transform_record({"city": " a b", "code": "12.0", "y": 1, "x": "2"})
    assert list(map(repr, known.values())) == ["'a b'", "12", "'1.0'", "2.0"]
    for other in (99, None):
        result = plan.transform_record(dict.fromkeys(table, other))
        assert [result[name] for name in ("city", "code", "y")] == [None] * 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": "heavy"}, "'x' has the value 'heavy'"),
        ({"x": [1]}, "'x' has cells such as lists"),
        ({"city": np.zeros(2)}, "'city' has cells such as lists"),
        ({"when": "2021-02-30T00:00Z"}, "'when' has the value"),
        ({"when": 5}, "'when' has the value"),
    ],
)
def test_a_bad_cell_names_its_column(fitted, change, message):
    plan = fitted(TRAIN).plan("x * length(city) * hour(when)")
    with pytest.raises(FetchError, match=message):
        plan.transform_record(TRAIN.iloc[0].to_dict() | change)
