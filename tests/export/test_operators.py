"""Every operator in the registry, in every runtime, against `Plan.transform`."""

import ctypes
from itertools import product

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError
from fetchfe._export.dialects import dialect_named
from fetchfe._expr import printing
from fetchfe._expr.operator import REGISTRY
from fetchfe._expr.operators.holidays import valid_country
from fetchfe._expr.operators.keys import valid_share
from fetchfe._expr.operators.parts import valid_count, valid_position, valid_separator
from fetchfe._expr.operators.shaping import valid_points
from fetchfe._expr.operators.units import valid_units
from fetchfe._expr.operators.words import valid_word
from fetchfe._table.values import Kind

OPERANDS = {
    Kind.NUMBER: ['`the "whole" number`', "`it's real`", "count", "empty", "3"],
    Kind.BOOLEAN: ["flag"],
    Kind.CODE: ["code", "bin(`it's real`, bins=4)"],
    Kind.TEXT: ["`a ``label```", "first_word(`a ``label```)", "note", "blank"],
    Kind.DATE: ["start", "end"],
}
# Operands that can be compared with each other, and what makes a feature of a text or a date.
ALIKE = {
    Kind.NUMBER: [*OPERANDS[Kind.NUMBER], "flag", "code"],
    Kind.TEXT: [*OPERANDS[Kind.TEXT], '"a b"', '"O\'Hara"', '"back\\\\"'],
    Kind.DATE: [*OPERANDS[Kind.DATE], 'coalesce(end, "2024-02-29 13:30")'],
}
AS_NUMBERS = {Kind.TEXT: ["length({})", "count({})"], Kind.DATE: ["day_number({})"]}
OPTIONS = {
    int: [5, 1],
    float: [2.5, 0, -1],
    object: ["O'Hara", 2, -0.1],
    valid_country: ["US", "GB-SCT"],
    valid_share: [0.25, 1],
    valid_word: ["A", "o'hara", "naïve", "1"],
    valid_units: ["kg, cc=0.5"],
    valid_count: [2],
    valid_separator: [" "],
    valid_position: [2, -1],
    valid_points: [
        "(-0.1, 3) (1, -2) (2.5, 1e-7) (missing, 4)",
        " ".join(f"({x}, {x % 3})" for x in range(32)),
    ],
}
LABELS = ["O'Hara", 'say "hi"', "back\\", "a b", "A b", " lead", "  ", "", None, "naïve 🙂", "a\nb"]
NOTES = [
    "1248 CC",
    "-3.5 kg",
    "A-12",
    "1,200.50",
    "12.",
    "1e5",
    "2.E3x",
    ".5",
    "-",
    "-,7",
    "x",
    None,
]
MOMENTS = ["1969-12-31 23:59:59.5", "1970-01-01", "2024-02-29 13:30", "1900-03-01 01:00", None]


def table(seed, rows, unseen):
    rng = np.random.default_rng(seed)

    def some(values, dtype):
        return pd.Series([values[i] for i in rng.integers(len(values), size=rows)], dtype=dtype)

    moments = [pd.Timestamp(text) for text in [*MOMENTS, "2020-12-31 23:59:59", "2021-01-03"]]
    reals = [0.0, -0.0, 1.0, -0.1, 2.5, 0.25, np.nan, np.inf, -np.inf, *rng.normal(0, 9, 6)]
    columns = {
        "id": np.arange(rows),
        'the "whole" number': some([0, 1, 2, -7, 7, None, *[2**40] * unseen], "Int64"),
        "it's real": some(reals, float),
        "count": some([0, 2, 3, -2, None, *[9] * unseen], "Int64"),
        "empty": some([np.nan, *[1.5] * unseen], float),
        "flag": some([True, False, None], "boolean"),
        "code": some([10, 2, 30, None, *[40] * unseen], "Int64"),
        "a `label`": some([*LABELS, *["unseen", "o'hara", " a b ", "\xa0a b"] * unseen], object),
        "note": some([*NOTES, *["٣ or 4"] * unseen], object),
        "blank": some([None, *["filled"] * unseen], object),
        "start": some(moments, "datetime64[us]"),
        "end": some(moments, "datetime64[us]"),
    }
    return pd.DataFrame(columns)


TRAIN, NEW = table(0, 300, unseen=False), table(1, 120, unseen=True)


def formulas(operator):
    """Each possible operand in each position, with each choice of options, narrow and wide."""
    rng = np.random.default_rng(0)
    settings = list(product(*(OPTIONS[kind] for kind in operator.options.values())))
    found = []
    for width in {len(operator.inputs), operator.most_operands or len(operator.inputs)}:
        pools = [
            [text for kind in Kind if kind in operator.slot(i).value for text in OPERANDS[kind]]
            for i in range(width)
        ]
        drafts = [[pool[rng.integers(len(pool))] for pool in pools] for _ in range(2)]
        if width == len(operator.inputs):
            drafts += [
                [*draft[:i], operand, *draft[i + 1 :]]
                for i, pool in enumerate(pools)
                for operand in pool
                for draft in [[other[rng.integers(3) % len(other)] for other in pools]]
            ]
        if (first := operator.alike_from) is not None:
            drafts = [
                [
                    *rng.choice(pools[0], first).tolist(),
                    *rng.choice(alike, width - first).tolist(),
                ]
                for kind, alike in ALIKE.items()
                if kind in operator.slot(first).value
                for _ in range(8 if width == len(operator.inputs) else 1)
            ]
            drafts = [sorted(draft) if operator.commutative else draft for draft in drafts]
        for operands, values in product(drafts, settings):
            pairs = zip(operator.options, values, strict=True)
            options = [f"{name}={printing.literal(value)}" for name, value in pairs]
            call = f"{operator.name}({', '.join([*operands, *options])})"
            kind = operator.output
            if operator.chooses:
                kind = next(kind for kind, alike in ALIKE.items() if operands[-1] in alike)
            found += [wrapper.format(call) for wrapper in AS_NUMBERS.get(kind, ["{}"])]
    return list(dict.fromkeys(found))


@pytest.mark.parametrize("name", REGISTRY)
def test_operator_matches_transform(name, runtime, make_plan, check_export):
    train = TRAIN
    if "country" in REGISTRY[name].options:  # a century of holidays takes Spark minutes to compile
        around_zero = pd.Timestamp("1969"), pd.Timestamp("1970")
        train = TRAIN.assign(**{date: TRAIN[date].clip(*around_zero) for date in ("start", "end")})
    plan = make_plan(train, formulas(REGISTRY[name]), categorical=["code"])
    assert plan.transform(NEW)[list(plan.formulas)].nunique().max() > 1
    if runtime != "python" and REGISTRY[name].sql is None:
        with pytest.raises(FetchError, match=rf"'{next(iter(plan.formulas))}'.*exportable=True"):
            plan.to_sql(dialect=runtime)
    elif runtime != "python" and name in dialect_named(runtime).lacks:
        with pytest.raises(FetchError, match=rf"{name}\. Use duckdb, postgres or spark"):
            plan.to_sql(dialect=runtime)
    else:
        check_export(runtime, plan, NEW)


def test_whole_numbers_divide_as_doubles(runtime, make_plan, check_export):
    frame = pd.DataFrame({"id": [0, 1, 2], "a": [7, -1, 5], "b": [2, 4, 0]})
    result = check_export(runtime, make_plan(frame, ["a / b", "1 / 2"]), frame)
    np.testing.assert_array_equal(result.iloc[:, 3].to_numpy(float), [3.5, -0.25, np.nan])
    assert list(result.iloc[:, 4]) == [0.5] * 3


def test_steps_agree_to_the_last_bit(runtime, make_plan, check_export):
    frame = pd.DataFrame({"x": np.arange(-300, 300) * 7 / 100}).reset_index(names="id")
    texts = [f"{f}(x, step={step})" for f in ("round_down", "remainder") for step in (0.1, 1, 5)]
    plan = make_plan(frame, texts)
    result = check_export(runtime, plan, frame)
    np.testing.assert_array_equal(result.to_numpy(float), plan.transform(frame))


def test_a_power_that_overflows_is_missing(runtime, make_plan, check_export):
    frame = pd.DataFrame({"id": [0, 1], "x": [-2.0, 1e100]})
    result = check_export(runtime, make_plan(frame, ["power(x, exponent=4)"]), frame)
    np.testing.assert_array_equal(result.iloc[:, -1].to_numpy(float), [16, np.nan])


def test_classes_each_have_their_statistics(runtime, make_plan, check_export):
    y = np.array(["a", "b'", "c"])[np.arange(len(TRAIN)) % 3]
    texts = ['target_mean(note, class="a")', 'linear(note, count, class="b\'")']
    check_export(runtime, make_plan(TRAIN, texts, y=y), NEW)


def test_numeric_layout(runtime, make_plan, check_export):
    plan = make_plan(TRAIN, ["count / `it's real`"], layout="numeric", categorical=["code"])
    actual = check_export(runtime, plan, NEW)
    np.testing.assert_allclose(actual.to_numpy(float), plan.transform(NEW), atol=1e-12)


def test_plan_without_features(runtime, make_plan, check_export):
    check_export(runtime, make_plan(TRAIN, []), NEW)


HOSTILE = [
    "x'); DROP TABLE t; --",
    '"; DROP TABLE t; --',
    "*/ SELECT 1 /*",
    "\\' OR 1=1 --",
    "'''\nraise SystemExit\n'''",
    '"""\nraise SystemExit\n"""',
    "{0} {found} {imports}",
    ":x :operand_0 ? $1 %s",
    "tab\tand\r\nbreak\u2028",
    *["select", "class", "np", "frame", "finite", "Lookup", "r", "column1", "fetchfe_step_1"],
]


def test_hostile_names_and_categories_stay_text(runtime, make_plan, check_export):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(HOSTILE, 60) for name in HOSTILE}, dtype=object)
    frame.insert(0, "id", np.arange(60))
    texts = [
        text
        for name in HOSTILE
        for column in [printing.column(name)]
        for text in (f"target_mean({column})", f"equals({column}, level={printing.literal(name)})")
    ]
    result = check_export(runtime, make_plan(frame, texts), frame, name=HOSTILE[1])
    assert result[HOSTILE].to_numpy().tolist() == frame[HOSTILE].to_numpy().tolist()


def test_calendar_fields_of_many_rows_in_a_narrow_span(make_plan):
    moments = pd.Series([*pd.date_range("1967-12-25", "1970-03-05", freq="7h"), pd.NaT])
    frame = moments.to_frame("at")
    fields = ["year", "month", "day", "day_of_year", "weekday", "hour"]
    result = make_plan(frame, [f"{field}(at)" for field in fields], layout="new").transform(frame)
    expected = [getattr(moments.dt, field.replace("weekday", "day_of_week")) for field in fields]
    np.testing.assert_array_equal(result.T, expected)


def test_keys_fitted_in_single_precision_are_found_from_doubles(runtime, make_plan, check_export):
    frame = pd.DataFrame({"id": range(4), "price": [9.99, 9.99, 0.1, np.nan]})
    plan = make_plan(frame.astype({"price": "float32"}), ["count(price)"])
    assert list(check_export(runtime, plan, frame)["count_price"][:3]) == [2, 2, 1]


def test_single_precision_rounds_as_c_does(runtime, make_plan, check_export):
    rng = np.random.default_rng(0)
    odd = [2**24 + 1, 2**24 + 3, 2**25 - 1, *(rng.integers(2**23, 2**24, 100) * 2 + 1)]
    ties = np.array(odd) * rng.choice([-1, 1], len(odd)) * 2.0 ** rng.integers(-90, 90, len(odd))
    spread = rng.normal(size=100) * 10.0 ** rng.integers(-47, 38, 100)
    x = [*ties, *spread, 0.0, 1e-320, 3 * 2.0**-150, 3.4028235e38]
    frame = pd.DataFrame({"x": [*x, 3.4028236e38, -1e308, np.inf]}).reset_index(names="id")
    plan = make_plan(frame[:9].astype({"x": "float32"}), ["x * 1"])
    expected = [*(ctypes.c_float(number).value for number in x), *[np.nan] * 3]
    actual = check_export(runtime, plan, frame).iloc[:, -1].to_numpy(float)
    np.testing.assert_array_equal(actual, expected)


NUMBERS_IN = {
    **{"1,5 kg": 1.5, "12,5%": 12.5, "0,125 l": 0.125, "3,1416": 3.1416, "1.234 m": 1.234},
    **{"1,248 CC": 1248, "1,234,567": 1234567, "1,00,000 km": 100000, "$1,200.50.": 1200.5},
    **{"1.234,5 EUR": 1234.5, "1.234,567": 1234.567, "1.234.567": 1234567, "1,248, used": 1248},
    **{"sizes 1,2,3": 1, "1.5,2.5": 1.5, "v1.2.3": 1.2, "1..5": 1, "1, 5": 1, "1e5": 1},
    **{".5 kg": 0.5, "by -.25": -0.25, "No.5": 5, "wait...7": 7, ".123,5": 0.123, "a\nb .5": 0.5},
    **{"−3 C": -3, "low -3,5": -3.5, "A-12": 12, "Lot - 3": 3, "-.": np.nan, "none": np.nan},
    **{"-$5": -5, "$-5": -5, "−€ 1.234,5": -1234.5, "-R$\xa05,25": -5.25, "net -US$.5": -0.5},
    **{"$.5": 0.5, "£-.5": -0.5, "\N{EN DASH}7": -7, "Tea - $5": 5, "A-$5": 5, "a\nb -¥2": -2},
    **{"($1,200.50)": -1200.5, "$ (5)": -5, "(5 €)": -5, "(5) €": -5, "(5)": 5, "Tea ($5)": 5},
    **{"($5 off)": 5, "($5) ($5)": 5},
}


def test_number_in_follows_its_rule(runtime, make_plan, check_export):
    frame = pd.DataFrame({"s": list(NUMBERS_IN)}, dtype=object).reset_index(names="id")
    result = check_export(runtime, make_plan(frame, ["number_in(s)"]), frame)
    np.testing.assert_array_equal(result.iloc[:, -1].to_numpy(float), list(NUMBERS_IN.values()))


def test_number_in_agrees_on_any_jumble(runtime, make_plan, check_export):
    rng = np.random.default_rng(0)
    pieces = [
        "0",
        "1",
        "25",
        "375",
        "900",
        ".",
        ".",
        ",",
        ",",
        " ",
        "-",
        "−",
        "e",
        "é",
        "$",
        "€",
        "(",
        ")",
    ]
    texts = ["".join(rng.choice(pieces, rng.integers(1, 9))) for _ in range(600)]
    frame = pd.DataFrame({"s": texts}, dtype=object).reset_index(names="id")
    check_export(runtime, make_plan(frame, ["number_in(s)"], categorical=["s"]), frame)
