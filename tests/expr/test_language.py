"""Formulas as users write them, against Python's own reading of the same text."""

import ast
import math
import operator
import pickle
import random
from itertools import product

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Plan
from fetchfe._expr.describing import feature_names, sentence
from fetchfe._expr.nodes import Call, Column, Constant
from fetchfe._expr.operator import REGISTRY
from fetchfe._expr.parsing import parse
from fetchfe._expr.simplifying import ranking_form, simplified
from fetchfe._table.values import Kind

pytestmark = pytest.mark.filterwarnings("error")

KINDS = dict.fromkeys("abc", Kind.NUMBER) | dict.fromkeys(["city", "town"], Kind.TEXT)
KINDS |= {"flag": Kind.BOOLEAN, "zip": Kind.CODE, "start": Kind.DATE, "end": Kind.DATE}
WORDS = ["if", "and", "or", "not", "else", "exp", "coalesce", "true", "null", "NOT", "class"]
CELLS = [0.0, 1.0, -2.0, 0.5, 3.0, None]
TABLE = pd.DataFrame(product(CELLS, CELLS, [2.0, -1e200, None]), columns=list("abc"), dtype=float)


def strict(function):
    """Missing if an operand is, or if Python finds the result undefined."""

    def apply(*numbers):
        try:
            result = None if None in numbers else float(function(*numbers))
        except (ValueError, ArithmeticError):
            return None
        return result if result is None or math.isfinite(result) else None

    return apply


def kleene(decisive, values):
    truths = [None if value is None else bool(value) for value in values]
    return float(decisive) if decisive in truths else None if None in truths else 1.0 - decisive


MEANINGS = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Pow: math.pow},
    **{ast.Div: operator.truediv, ast.USub: operator.neg, ast.Not: operator.not_},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, "exp": math.exp, "log1p": math.log1p},
    ast.UAdd: operator.pos,
}


def by_python(node, row):
    """Python's parser decides what the text means."""
    match node:
        case ast.Constant(value):
            return float(value)
        case ast.Name(name):
            return None if math.isnan(row[name]) else row[name]
        case ast.BinOp(left, op, right):
            return strict(MEANINGS[type(op)])(by_python(left, row), by_python(right, row))
        case ast.UnaryOp(op, operand):
            return strict(MEANINGS[type(op)])(by_python(operand, row))
        case ast.BoolOp(op, values):
            return kleene(isinstance(op, ast.Or), [by_python(value, row) for value in values])
        case ast.IfExp(test, body, otherwise):
            return by_python(body if by_python(test, row) else otherwise, row)
        case ast.Compare(left, ops, rest):
            sides = [by_python(side, row) for side in (left, *rest)]
            links = [strict(MEANINGS[type(op)])(*sides[i : i + 2]) for i, op in enumerate(ops)]
            return kleene(False, links)
    values = [by_python(arg, row) for arg in node.args]
    if node.func.id == "coalesce":
        return next((value for value in values if value is not None), None)
    return strict(MEANINGS[node.func.id])(*values)


def random_text(rng, depth):
    """Mostly without brackets, so that precedence decides."""
    if not depth or rng.random() < 0.15:
        return rng.choice([*"aabbc", "0", "2", "-1", "-2.5", ".5", "1e3", "3E-1", "True"])
    x, y, z = (random_text(rng, depth - 1) for _ in range(3))
    signs = ["+", "-", "*", "/", "**", "**", "<", "<=", ">", ">=", "==", "!=", "and", "or"]
    forms = [f"{x} {sign} {y}" for sign in signs]
    forms += [f"-{x}", f"+{x}", f"not {x}", f"({x})", f"({x})", f"exp({x})", f"log1p({x})"]
    return rng.choice([*forms, f"coalesce({x}, {y}, {z})", f"{x} if {y} else {z}"])


@pytest.mark.parametrize("seed", range(2))
def test_random_formulas_mean_what_they_do_in_python(fitted, seed):
    rng, train, rows = random.Random(seed), fitted(TABLE), TABLE.to_dict("records")
    for text in (random_text(rng, 3) for _ in range(120)):
        try:
            tree = ast.parse(text, mode="eval").body
        except SyntaxError:
            with pytest.raises(FetchError, match="at character"):
                parse(text, KINDS)
            continue
        expr = parse(text, KINDS)
        expected = np.array([by_python(tree, row) for row in rows], float)
        np.testing.assert_allclose(train.fitter.values(expr), expected, 1e-9, 1e-12, err_msg=text)
        assert [p.text for p in parse(expr.text, KINDS).walk()] == [p.text for p in expr.walk()]
        assert "{" not in sentence(expr, "y")
        assert feature_names([expr], KINDS)[0].isidentifier()
        known = np.abs(TABLE.c.fillna(0) + expected) < 1e6
        plain = train.fitter.values(simplified(expr))
        np.testing.assert_allclose(plain[known], expected[known], 1e-9, 1e-6, err_msg=text)


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("-a**2", "a ** 2 * -1"),
        ("(-2) ** a ** -1", "(-2) ** a ** -1"),
        ("(a ** b) ** c", "(a ** b) ** c"),
        ("power(a, b)", "a ** b"),
        ("1 < a <= 5", "1 < a and a <= 5"),
        ("(a < b) < c", "(a < b) < c"),
        ("'it''s' = city AND NOT a <> b", 'city == "it\'s" and not (a != b)'),
        ('city == " cafe\\u0301 "', 'city == "café"'),
        ("(a or b) and c", "(a or b) and c"),
        ("a if flag == false else b if c else 1", "if(flag == 0, a, if(c, b, 1))"),
        ("if(zip = 7, a, b)", "if(zip == 7, a, b)"),
        ("bin(a = b, bins=2)", "bin(a == b, bins=2)"),
        ("start < '2024-01-31T00:00'", 'start < "2024-01-31"'),
        ("days_between('0999-01-31 12:30', end)", 'days_between("0999-01-31 12:30:00", end)'),
    ],
)
def test_one_canonical_form(written, canonical):
    expr = parse(written, KINDS)
    assert expr.text == canonical
    for again in (parse(canonical, KINDS), pickle.loads(pickle.dumps(expr))):
        assert [(p.text, p.kind) for p in again.walk()] == [(p.text, p.kind) for p in expr.walk()]


def test_columns_may_be_called_like_any_word_of_the_language():
    rng, kinds = random.Random(0), dict.fromkeys(WORDS, Kind.NUMBER)
    names = ["and", "or", "not", "not", "if", "subtract", "pow", "equal", "coalesce", "exp"]

    def tree(depth):
        if depth and rng.random() < 0.7:
            chosen = REGISTRY[rng.choice(names)]
            return Call(chosen, [tree(depth - 1) for _ in chosen.inputs])
        return Constant(-1) if rng.random() < 0.1 else Column(rng.choice(WORDS), Kind.NUMBER)

    for expr in (tree(3) for _ in range(1500)):
        assert "`" not in expr.text
        assert [p.text for p in parse(expr.text, kinds).walk()] == [p.text for p in expr.walk()]


@pytest.mark.parametrize("word", WORDS)
def test_formulas_that_were_saved_with_such_columns_keep_their_text(fitted, word, tmp_path):
    """The text is also the key of the saved statistics."""
    table = pd.DataFrame({word: [1.0, 2, 2, 5], "x": [3.0, 1, 4, 1]})
    texts = [f"{word} - x", f"x / {word}", f"{word} - -1", f"count({word})", f"rank({word} * -1)"]
    fitted(table).plan(*texts).save(tmp_path / "plan.json")
    plan = Plan.load(tmp_path / "plan.json")
    assert list(plan.formulas.values()) == texts
    assert plan.transform(table).iloc[1, :4].tolist() == [1, 0.5, 3, 2]


def test_texts_and_dates_are_compared_and_chosen(fitted, tmp_path):
    table = pd.DataFrame(
        {
            "city": ["Rome", " Oslo", None, "Bern", None],
            "town": ["Rome", "Bern", "Oslo", None, None],
            "end": pd.to_datetime(["2024-01-31 00:30", None, "2024-01-30 23:30", None, None]),
        }
    )
    table["zoned"] = table.end.dt.tz_localize("Europe/Rome")
    nan = np.nan
    expected = {
        "city == town": [1, 0, nan, nan, nan],
        "city != 'Oslo'": [1, 0, nan, 1, nan],
        "city == 'Paris' or town == 'Oslo'": [0, 0, 1, nan, nan],
        "coalesce(city, town, 'none') == 'Oslo'": [0, 1, 1, 0, 0],
        "length(if(city == 'Rome', 'Italy', town))": [5, 4, 4, nan, nan],
        "count(coalesce(city, town))": [1, 2, 2, 1, 0],
        "zoned >= '2024-01-31'": [1, nan, 0, nan, nan],
        "day(coalesce(end, '2024-02-05'))": [31, 5, 30, 5, 5],
    }
    fitted(table).plan(*expected).save(tmp_path / "plan.json")
    result = Plan.load(tmp_path / "plan.json").transform(table)
    np.testing.assert_array_equal(result.T, list(expected.values()))


@pytest.mark.parametrize(
    ("formula", "name", "words"),
    [
        ("a >= -0.5", "a_at_least_minus_0_5", "Whether a is at least -0.5."),
        ("a / b ** 2", "a_over_b_to_the_2", "a divided by (b to the power of 2)."),
        ("log1p(a)", "log1p_a", "The logarithm of one plus a."),
        (
            "start < '2024-01-31'",
            "start_before_2024_01_31",
            'Whether start is before "2024-01-31".',
        ),
        ("not flag", "not_flag", "Whether it is false that flag is true."),
        (
            "city != 'Rome' and (flag or a)",
            "city_is_not_Rome_and_flag_or_a",
            'Whether city is not "Rome" and (flag is true or a is not 0).',
        ),
        ("b if a > 1 else 0", "if_a_above_1_then_b_else_0", "b if a is above 1, and otherwise 0."),
        ("coalesce(a, b, 0)", "coalesce_a_b", "The first known value of a, b and 0."),
    ],
)
def test_names_and_sentences(formula, name, words):
    expr = parse(formula, KINDS)
    assert (feature_names([expr], []), sentence(expr, "y")) == ([name], words)


@pytest.mark.parametrize(
    ("formula", "position", "message"),
    [
        ("a + hieght", 5, "Unknown column"),
        ("1 + city == 3", 3, "'\\+' cannot take city, which is text"),
        ("a or city == 3", 11, "city, which is text, with 3, which is number"),
        ("zip == '7'", 5, "numbers do not"),
        ("city < 'b'", 6, "'<' cannot take city"),
        ("city == ''", 9, "is_missing"),
        ("city == Rome", 9, "Unknown column"),
        ("city == 'Rome", 9, "never closed"),
        ("start > 2024", 7, "which is date"),
        ("start > '31/01/2024'", 7, "is not a date"),
        ("start > '2024-02-30'", 7, "is not a date"),
        ("start > '2024-01-31 10:00+01:00'", 7, "without a time zone"),
        ("2 * if(a, city, b)", 5, "if cannot take city"),
        ("if(city, a, b)", 1, "if cannot take city"),
        ("if(a, b)", 1, "takes 3 operand"),
        ("if(size = 1, a, b)", 4, "Unknown column"),
        ("a if b", 7, "Expected 'else', but found the end"),
        ("2 * not a", 5, "brackets"),
        ("(a > 1) & (b > 1)", 9, "the words and, or and not"),
        ("a is null", 3, "is_missing"),
        ("a == null", 6, "is_missing"),
        ("coalesce(a, b", 14, "Expected ',' or '\\)'"),
    ],
)
def test_a_mistake_is_explained_and_placed(formula, position, message):
    with pytest.raises(FetchError, match=f"at character {position}: .*{message}"):
        parse(formula, KINDS)


@pytest.mark.parametrize("piece", ["not ", "a ** ", "a if b else ", "a < ", "if(a, b, ", "+"])
def test_no_formula_is_deep_enough_to_exhaust_the_stack(piece):
    with pytest.raises(FetchError, match="operations deep"):
        parse(piece * 5_000 + "a", KINDS)


@pytest.mark.parametrize(
    "formula", ["a * 0.1 * 10 > b", "coalesce(a + b - b, 0)", "if(a / a, 1, 0)", "a ** (b / b)"]
)
def test_nothing_is_rewritten_where_rounding_or_a_missing_value_would_change_the_result(formula):
    expr = parse(formula, KINDS)
    assert simplified(expr) == ranking_form(expr, lambda _: True) == expr
