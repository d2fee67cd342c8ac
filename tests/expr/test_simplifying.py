import numpy as np
import pytest

from fetchfe._expr.computing import Applier
from fetchfe._expr.nodes import Constant
from fetchfe._expr.parsing import parse
from fetchfe._expr.simplifying import product, ranking_form, simplified, weighted_sum
from fetchfe._table.values import Kind

ROWS = 200
WIDE = [f"x{i}" for i in range(64)]
KINDS = dict.fromkeys([*"abcgLmrUvxy", "inc", "lat", "lon", "freq", "m1", "m2", *WIDE], Kind.NUMBER)


def read(formula):
    return parse(formula, KINDS)


@pytest.mark.parametrize(
    ("formula", "plain"),
    [
        ("lon - lat + (inc - lon) + (inc - lon)", "inc * 2 - lat - lon"),
        ("1 - a + b + 2", "b - a + 3"),
        ("2 - a - a", "2 - a * 2"),
        ("0 - a - b", "a * -1 - b"),
        ("a * 0.1 + a * 0.2", "a * 0.3"),
        ("a / 7 + a * 2 / 7", "a * 3 / 7"),
        ("(a - 3) / 7", "(a - 3) / 7"),
        ("a + b + b + a", "(a + b) * 2"),
        ("a * b + b * a", "a * b * 2"),
        ("(a + b) * c / c - b", "a"),
        ("a - a", "0"),
        ("a / a", "1"),
        ("freq / U / (r * freq)", "inverse(U * r)"),
        ("m1 / r * m2 / r", "m1 * m2 / square(r)"),
        ("r * r * r * r", "power(r, exponent=4)"),
        ("inverse(a) + inverse(a)", "2 / a"),
        ("square(a) / b / b", "square(a / b)"),
        ("sqrt(L) / sqrt(g)", "sqrt(L / g)"),
        ("inverse(sqrt(g / L))", "sqrt(L / g)"),
        ("a * sqrt(inverse(b))", "a / sqrt(b)"),
        ("sqrt(square(a))", "abs(a)"),
        ("square(sqrt(a))", "a"),
        ("sqrt(a * b) * sqrt(a / b)", "abs(a)"),
        ("sqrt(a * b) / a", "sqrt(a * b) / a"),
        ("abs(a) * abs(a)", "square(a)"),
        ("abs(abs(a))", "abs(a)"),
        ("abs(a * a)", "square(a)"),
        ("log(a * b / b)", "log(a)"),
        ("clip(a / r / r, low=0, high=4)", "clip(a / square(r), low=0, high=4)"),
        ("is_missing(a + b - b)", "is_missing(a + b - b)"),
        ("rank(a * b * b / b)", "rank(a * b * b / b)"),
        ("a * 1e300 * 1e300", "a * 1e+300 * 1e+300"),
        ("power(2, exponent=1e12)", "power(2, exponent=1000000000000)"),
    ],
)
def test_a_formula_is_written_as_a_person_would(formula, plain):
    assert simplified(read(formula)).text == plain


def test_a_sum_too_long_to_write_flat_stays_as_it_is():
    parts = WIDE
    while len(parts) > 1:
        parts = [f"({a} + {b})" for a, b in zip(parts[::2], parts[1::2], strict=True)]
    assert simplified(read(parts[0])) == read(parts[0])


@pytest.mark.parametrize(
    ("build", "amounts", "text"),
    [
        (product, {"L": 0.5, "g": -0.5}, "sqrt(L / g)"),
        (product, {"r": 1.5, "m": -0.5, "a": 0}, "sqrt(power3(r) / m)"),
        (product, {"a": 1, "b": -0.37}, "a / power(b, exponent=0.37)"),
        (product, {"a / b": 1, "b": 2}, "a * b"),
        (product, {}, "1"),
        (weighted_sum, {"a": 1, "b": -0.25, "log(c)": 3.5}, "log(c) * 3.5 + a - b * 0.25"),
        (weighted_sum, {"a": 1, "b": 1, "x / y": 2, "1": -4}, "x / y * 2 + a + b - 4"),
        (weighted_sum, {"a": -2, "b": -3}, "a * -2 - b * 3"),
        (weighted_sum, {"a": 0}, "0"),
    ],
)
def test_builders(build, amounts, text):
    assert build({read(part): amount for part, amount in amounts.items()}).text == text


@pytest.mark.parametrize(
    ("formula", "plain"),
    [
        ("sqrt(L / g)", "L / g"),
        ("square(a) / square(b)", "a / b"),
        ("v * sqrt(m)", "square(v) * m"),
        ("square(a) / b", "b / square(a)"),
        ("b / a", "b / a"),
        ("a / b / c", "b * c / a"),
        ("3 - 2 / a", "a"),
        ("standardize(log(rank(x - y)), centre=1, scale=2)", "x - y"),
        ("1 - x * 2 - y * 2", "x + y"),
        ("power3(x * square(y))", "square(y) * x"),
        ("square(x) * 2", "square(x)"),
        ("square(a) / x", "square(a) / x"),
        ("a * power(b, exponent=0.37)", "power(b, exponent=0.37) * a"),
        ("standardize(bin(a, bins=4), centre=1, scale=2)",) * 2,
    ],
)
def test_ranking_form(formula, plain):
    def positive(expr):
        return not {"x", "y"} & {part.text for part in expr.walk()}

    assert ranking_form(read(formula), positive).text == plain


FORMS = [
    *["({}) + ({})", "({}) - ({})", "({}) * ({})", "({}) / ({})"] * 3,
    *["square({})", "power3({})", "inverse({})", "sqrt({})", "sqrt({})", "abs({})", "log({})"],
    *(f"power({{}}, exponent={exponent})" for exponent in (4, -2, 1.5, 0.25, 0)),
    *["hinge({}, at=0.5)", "hinge({}, at=-1)", "row_mean({}, {})", "is_missing({})"],
    *["clip({}, low=-1, high=2)", "clip({}, low=1, high=3)"],
]


def random_formula(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*"aabbxxy", "3", "-0.5"])
    return rng.choice(FORMS).format(random_formula(rng, depth - 1), random_formula(rng, depth - 1))


def cases(seed):
    """Formulas, each with a way to compute and the rows on which rounding does not decide it."""
    rng = np.random.default_rng(seed)
    table = rng.uniform(0.3, 3, (4, ROWS))
    table[2:] *= rng.choice([-1, 1, 0, np.nan], (2, ROWS), p=[0.45, 0.45, 0.05, 0.05])
    jolts = [1, *(1 + 1e-13 * rng.normal(size=(8, *table.shape)))]
    values, *jolted = (
        Applier(dict(zip("abxy", table * jolt, strict=True)), ROWS, {}).values for jolt in jolts
    )
    for _ in range(100):
        expr = read(random_formula(rng, 4))
        steady = ~np.isnan(values(expr))
        for part in expr.walk():
            for other in jolted:
                steady &= np.isclose(values(part), other(part), 1e-9, 0, equal_nan=True)
        yield expr, values, steady


@pytest.mark.parametrize("seed", range(3))
def test_simplifying_keeps_the_values_and_has_nothing_left_to_do(seed):
    for expr, values, rows in cases(seed):
        plain = simplified(expr)
        np.testing.assert_allclose(
            values(plain)[rows], values(expr)[rows], 1e-7, 1e-9, err_msg=f"{expr} -> {plain}"
        )
        assert simplified(plain) == plain == read(plain.text)


@pytest.mark.parametrize("seed", range(3))
def test_the_ranking_form_keeps_or_reverses_the_order(seed):
    for expr, values, rows in cases(seed):
        plain = ranking_form(expr, lambda part, values=values: not (values(part) <= 0).any())
        order = np.argsort(values(expr)[rows])
        before, after = values(expr)[rows][order], values(plain)[rows][order]
        apart = ~np.isclose(before[1:], before[:-1], 1e-7, 1e-9)
        assert set(np.sign(np.diff(after))[apart]) in ({1}, {-1}, set()), (expr, plain)


@pytest.mark.parametrize("signs", ["+-", "*/"])
def test_the_order_of_terms_or_factors_leaves_no_trace(signs):
    rng = np.random.default_rng(0)
    pool = ["a", "b", "log(c)", "square(a)", "sqrt(b)", "(x - y * 2)", "3", "0.7"]
    for _ in range(60):
        parts = [f"{rng.choice(list(signs))} {part}" for part in rng.choice(pool, 6)]
        forms = {simplified(read(" ".join(["1", *rng.permutation(parts)]))) for _ in range(3)}
        assert len(forms) == 1


def test_a_fitted_sum_has_no_brackets_of_its_own():
    rng = np.random.default_rng(0)
    parts = [*map(read, ["a", "b", "x / y", "a * b / c", "m * v"]), Constant(1)]
    for _ in range(50):
        weights = rng.choice([1, -1, *rng.normal(size=4).round(3)], len(parts))
        weights[0] = 1
        assert "(" not in weighted_sum(dict(zip(parts, weights, strict=True))).text
