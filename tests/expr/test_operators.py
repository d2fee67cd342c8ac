"""Every operator, fitted on one table and applied to another, against an independent answer."""

import math
import operator
import runpy
from datetime import date
from pathlib import Path
from statistics import fmean, linear_regression
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from fetchfe import FetchError
from fetchfe._expr.describing import sentence
from fetchfe._expr.nodes import Column
from fetchfe._expr.operator import REGISTRY, Reads
from fetchfe._expr.operators.shaping import curve_through
from fetchfe._expr.parsing import parse
from fetchfe._table.values import Keys, Kind

pytestmark = pytest.mark.filterwarnings("error")

NUMBERS_IN = {"1248 CC": 1248, "-3.5 m": -3.5, "A-12": 12, " 1,200.5x7": 1200.5, "città": None}


def table(rows, seed, keys):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "b": rng.integers(-2, 4, rows).astype(float),
            "c": rng.uniform(-0.2, 1.2, rows),
            "k": rng.choice(list(keys), rows),
            "s": rng.choice(list(NUMBERS_IN), rows),
            "t": pd.to_datetime(rng.integers(-(2**31), 2**32, rows), unit="s"),
            "u": pd.to_datetime(rng.integers(0, 2**30, rows), unit="s"),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.12)


TRAIN, NEW = table(200, 0, "ABC"), table(150, 1, "ABCRZ")
TRAIN.loc[:1, "k"] = "R"  # too rare for statistics of its own, where Z is unseen
Y = TRAIN.a.fillna(1) + (TRAIN.k == "A") + np.random.default_rng(2).normal(size=len(TRAIN))


def by_row(function, columns):
    """Missing where an operand is, or where Python finds the result undefined."""

    def one(cells):
        try:
            return None if any(map(pd.isna, cells)) else function(*cells)
        except (ValueError, ZeroDivisionError):
            return None

    return lambda: [one(cells) for cells in zip(*(NEW[c].tolist() for c in columns), strict=True)]


def by_group(statistic):
    """The statistic of `a` for each new row's key."""
    known = TRAIN.dropna(subset=["a", "k"])
    groups = {key: statistic(a) for key, a in known.groupby("k").a if len(a) >= 3}
    return np.array([groups.get(key, statistic(known.a)) for key in NEW.k])


def steps(parts):
    known = np.sort(TRAIN.a.dropna())
    lasts = np.quantile(known, np.arange(1, parts) / parts, method="inverted_cdf")
    cuts = [(last + known[known > last][0]) / 2 for last in lasts]
    return np.array(by_row(lambda a: sum(a >= cut for cut in cuts), "a")(), dtype=float)


def pair_numbers():
    seen = sorted(set(TRAIN[["b", "k"]].dropna().itertuples(index=False, name=None)))
    return by_row(lambda b, k: seen.index((b, k)), "bk")()


def deciles_passed():
    deciles = by_group(lambda a: [sorted(a)[len(a) * tenth // 10] for tenth in range(1, 10)])
    return [None if math.isnan(a) else sum(a > d) for a, d in zip(NEW.a, deciles, strict=True)]


def shrunken_means():
    groups = Y.groupby(TRAIN.k).agg(["mean", "size"])
    excess, size, variance = groups["mean"] - Y.mean(), groups["size"], Y.var(ddof=0)
    between = ((size * excess**2).sum() - len(groups) * variance) / (size.sum() - len(groups))
    shrunk = excess * size / (size + (variance - between) / between)
    return Y.mean() + NEW.k.map(shrunk[size >= 3]).fillna(0)


def nearest_means():
    train, new = TRAIN[["a", "c"]], NEW[["a", "c"]]
    low, middle, high = (
        train.apply(lambda c, tenth=tenth: sorted(c.dropna())[c.count() * tenth // 10])
        for tenth in (1, 5, 9)
    )
    train, new = (np.arcsinh((t.fillna(middle) - middle) / (high - low) * 2) for t in (train, new))
    for point in new.to_numpy():
        distance = np.hypot(*(train.to_numpy() - point).T)
        reach = np.sort(distance[~train.duplicated()])[5]
        weight = np.maximum(1 - distance / reach, 0) ** 2
        yield (weight @ Y + 0.01 * Y.mean()) / (weight.sum() + 0.01)


def design(frame):
    a = (frame.a.clip(TRAIN.a.min(), TRAIN.a.max()) - TRAIN.a.mean()) / TRAIN.a.std(ddof=0)
    return np.column_stack([a.fillna(0), a.isna(), *(frame.k == key for key in "ABCR")])


def log_odds(share):
    return math.log((share + 0.01) / (1.01 - share)) if 0 <= share <= 1 else None


def trends():
    for row in NEW[["c", "a", "b"]].to_numpy():
        (places,) = np.nonzero(~np.isnan(row))
        yield linear_regression(places.tolist(), row[places]).slope if len(places) > 1 else None


def bent(a):
    return 2 if a < -1 else -2 * a if a < 0 else min(3 * a, 1.5)


ABC = NEW[["a", "b", "c"]]
NULLABLE = ABC.astype("Float64")
CASES = {
    "abs": ("abs(a)", by_row(abs, "a")),
    "square": ("square(a)", by_row(lambda a: a**2, "a")),
    "power3": ("power3(a)", by_row(lambda a: a**3, "a")),
    "power": ("power(b, exponent=-1.5)", by_row(lambda b: math.pow(b, -1.5), "b")),
    "inverse": ("inverse(b)", by_row(lambda b: 1 / b, "b")),
    "log": ("log(b)", by_row(math.log, "b")),
    "sqrt": ("sqrt(b)", by_row(math.sqrt, "b")),
    "log1p": ("log1p(b)", by_row(math.log1p, "b")),
    "exp": ("exp(a)", by_row(math.exp, "a")),
    "pow": ("b ** a", by_row(math.pow, "ba")),
    "equal": ('k == "B"', by_row(lambda k: k == "B", "k")),
    "not_equal": ("b != 1", by_row(lambda b: b != 1, "b")),
    "below": ("t < u", by_row(operator.lt, "tu")),
    "at_most": ("b <= 1", by_row(lambda b: b <= 1, "b")),
    "above": ("b > 1", by_row(lambda b: b > 1, "b")),
    "at_least": ('t >= "1999-12-31"', by_row(lambda t: t.date() >= date(1999, 12, 31), "t")),
    "and": ("b and a > 0", lambda: ((NULLABLE.b != 0) & (NULLABLE.a > 0)).astype(float)),
    "or": ("b or a > 0", lambda: ((NULLABLE.b != 0) | (NULLABLE.a > 0)).astype(float)),
    "not": ("not b", by_row(operator.not_, "b")),
    "if": ("if(b > 0, a, c)", lambda: NEW.a.where(NEW.b > 0, NEW.c)),
    "coalesce": ("coalesce(a, b, c)", lambda: NEW.a.fillna(NEW.b).fillna(NEW.c)),
    "add": ("a + b", by_row(operator.add, "ab")),
    "subtract": ("a - b", by_row(operator.sub, "ab")),
    "multiply": ("a * b", by_row(operator.mul, "ab")),
    "divide": ("a / b", by_row(operator.truediv, "ab")),
    "min": ("min(a, b)", by_row(min, "ab")),
    "max": ("max(a, b)", by_row(max, "ab")),
    "abs_diff": ("abs_diff(a, b)", by_row(lambda a, b: max(a, b) - min(a, b), "ab")),
    "distance": ("distance(a, b, c, 2)", by_row(lambda a, b, c: math.dist((a, b), (c, 2)), "abc")),
    "round_down": ("round_down(a, step=0.5)", by_row(lambda a: a - a % 0.5, "a")),
    "remainder": ("remainder(a, step=0.5)", by_row(lambda a: round(a % 0.5, 9), "a")),
    "row_sum": ("row_sum(a, b, c)", lambda: ABC.sum(axis=1, min_count=1)),
    "row_std": ("row_std(a, b, c)", lambda: ABC.std(axis=1, ddof=0)),
    "row_share": ("row_share(c, a, b)", lambda: NEW.c / ABC.sum(axis=1)),
    "row_trend": ("row_trend(c, a, b)", trends),
    "row_mean": ("row_mean(a, b, c)", lambda: ABC.mean(axis=1)),
    "row_min": ("row_min(a, b, c)", lambda: ABC.min(axis=1)),
    "row_max": ("row_max(a, b, c)", lambda: ABC.max(axis=1)),
    "row_range": ("row_range(a, b, c)", lambda: ABC.max(axis=1) - ABC.min(axis=1)),
    "is_missing": ("is_missing(k)", NEW.k.isna),
    "missing_count": ("missing_count(a, k, t)", lambda: NEW[["a", "k", "t"]].isna().sum(axis=1)),
    "bin": ("bin(a, bins=4)", lambda: steps(4)),
    "cross": ("cross(k, b)", pair_numbers),
    "count": ("count(k)", lambda: NEW.k.map(TRAIN.k.value_counts()).fillna(0)),
    "group_mean": ("group_mean(a, k)", lambda: by_group(fmean)),
    "group_std": ("group_std(a, k)", lambda: by_group(np.std)),
    "group_min": ("group_min(a, k)", lambda: by_group(min)),
    "group_max": ("group_max(a, k)", lambda: by_group(max)),
    "group_quantile": (
        "group_quantile(a, k, share=0.25)",
        lambda: by_group(lambda a: a.quantile(0.25)),
    ),
    "group_diff": ("group_diff(a, k)", lambda: NEW.a - by_group(fmean)),
    "group_ratio": ("group_ratio(a, k)", lambda: NEW.a / by_group(fmean)),
    "group_rank": ("group_rank(a, k)", deciles_passed),
    "target_mean": ("target_mean(k)", shrunken_means),
    "neighbours": ("neighbours(a, c, k=5)", nearest_means),
    "linear": ("linear(a, k)", lambda: Ridge(alpha=3).fit(design(TRAIN), Y).predict(design(NEW))),
    "year": ("year(t)", by_row(lambda t: t.year, "t")),
    "month": ("month(t)", by_row(lambda t: t.month, "t")),
    "day": ("day(t)", by_row(lambda t: t.day, "t")),
    "day_of_year": ("day_of_year(t)", by_row(lambda t: t.timetuple().tm_yday, "t")),
    "weekday": ("weekday(t)", by_row(lambda t: t.weekday(), "t")),
    "hour": ("hour(t)", by_row(lambda t: t.hour, "t")),
    "day_number": ("day_number(t)", by_row(lambda t: (t.date() - date(1970, 1, 1)).days, "t")),
    "days_between": ("days_between(t, u)", lambda: (NEW.u - NEW.t) / pd.Timedelta(days=1)),
    "cycle_sin": ("cycle_sin(a, period=7)", by_row(lambda a: math.sin(math.tau * a / 7), "a")),
    "cycle_cos": ("cycle_cos(a, period=7)", by_row(lambda a: math.cos(math.tau * a / 7), "a")),
    "number_in": ("number_in(s)", by_row(NUMBERS_IN.get, "s")),
    "first_word": ("length(first_word(s))", by_row(lambda s: len(s.split()[0]), "s")),
    "number_with": (
        'number_with(s, "m, cc=0.5")',
        by_row({"1248 CC": 624, "-3.5 m": -3.5}.get, "s"),
    ),
    "range_start": ('range_start(s, "x")', by_row({" 1,200.5x7": 1200.5}.get, "s")),
    "last_number": ("last_number(s)", by_row((NUMBERS_IN | {" 1,200.5x7": 7}).get, "s")),
    "first_words": ("length(first_words(s, 2))", by_row(lambda s: len(s.strip()), "s")),
    "part": ('length(part(s, "-", 2))', by_row({"-3.5 m": 5, "A-12": 2}.get, "s")),
    "prefix": ('prefix(s, 2) == "12"', by_row(lambda s: s == "1248 CC", "s")),
    "length": ("length(s)", by_row(lambda s: len(s.strip()), "s")),
    "hinge": ("hinge(a, at=0.5)", by_row(lambda a: max(a - 0.5, 0), "a")),
    "clip": ("clip(a, low=-1, high=0.5)", lambda: NEW.a.clip(-1, 0.5)),
    "curve": ('curve(a, through="(-1, 2) (0, 0) (0.5, 1.5)")', by_row(bent, "a")),
    "rank": ("rank(a)", lambda: steps(65) / 64),
    "log_odds": ("log_odds(c)", by_row(log_odds, "c")),
    "equals": ('equals(k, level="B")', lambda: NEW.k == "B"),
    "ordinal": ("ordinal(k)", by_row("ABCR".index, "k")),
    "timestamp": ("timestamp(t)", by_row(lambda t: t.timestamp(), "t")),
    "standardize": ("standardize(a, centre=1, scale=2)", lambda: ((NEW.a - 1) / 2).fillna(0)),
}
for path in sorted(Path(__file__).parent.glob("cases_*.py")):
    CASES |= runpy.run_path(str(path))["cases"](TRAIN, NEW, Y)


@pytest.mark.parametrize("name", REGISTRY)
def test_each_operator_matches_an_independent_answer(fitted, name):
    assert name in CASES, "Add a case for the new operator."
    formula, answer = CASES[name]
    assert (REGISTRY[name].symbol or f"{name}(") in formula
    result = fitted(TRAIN, Y).plan(formula).transform(NEW).iloc[:, 0]
    tolerance = 1e-4 if name == "linear" else 1e-12  # it is fitted in single precision
    expected = np.array(list(answer()), dtype=float)
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", REGISTRY)
def test_each_operator_reads_as_a_sentence(fitted, name):
    (output,) = fitted(TRAIN, Y).contents(CASES[name][0]).outputs
    words = sentence(output.expr, "price")
    assert words.endswith(".")
    assert "{" not in words


def test_linear_gives_the_log_odds_of_a_weighted_logistic_regression(fitted):
    weight = np.tile([0.5, 1.5], len(TRAIN) // 2)
    plan = fitted(TRAIN, Y > 0, weight=weight).plan('linear(a, k, class="True")')
    model = LogisticRegression(C=1 / 3, tol=1e-9).fit(design(TRAIN), Y > 0, weight)
    expected = model.decision_function(design(NEW))
    np.testing.assert_allclose(plan.transform(NEW).iloc[:, 0], expected, atol=1e-3)


def test_the_class_shares_of_a_key_approach_its_frequencies(fitted):
    train = {"k": np.repeat(["p", "q"], 300)}
    y = np.repeat(list("xyzz"), 150)
    plan = fitted(train, y).plan(*(f'target_mean(k, class="{label}")' for label in "xyz"))
    result = plan.transform(pd.DataFrame({"k": ["p", "q", "unseen"]}))
    np.testing.assert_allclose(result, [[0.5, 0.5, 0], [0, 0, 1], [0.25, 0.25, 0.5]], atol=0.01)


def test_equals_is_completed_with_a_level_that_rows_have():
    keys = Keys.of_labels(["rare", None], np.array([0] + [1] * 99))
    scene = SimpleNamespace(rng=np.random.default_rng(0), values=lambda column: keys)
    assert REGISTRY["equals"].complete(scene, "k") == (["k"], {"level": "rare"})


@pytest.mark.parametrize("seed", range(10))
def test_group_quantiles_match_pandas_for_groups_of_any_size(fitted, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=60).round(1), "k": rng.integers(0, 15, 60)})
    frame.loc[frame.k.isin([0, 7, 14]), "x"] = np.nan
    share, groups = round(rng.random(), 2), frame.groupby("k").x
    formulas = ["group_min(x, k)", f"group_quantile(x, k, share={share})", "group_max(x, k)"]
    result = fitted(frame).plan(*formulas).transform(frame)
    for name, level in zip(result, [0, share, 1], strict=True):
        own = groups.transform("quantile", level).where(groups.transform("count") >= 3)
        np.testing.assert_allclose(result[name], own.fillna(frame.x.quantile(level)), atol=1e-12)


def test_a_plan_holds_no_target_of_a_rare_key(fitted):
    (state,) = fitted(TRAIN, Y).contents("target_mean(k)").states.values()
    assert list(state.keys) == ["A", "B", "C"]


def test_equal_cents_are_one_key(fitted):
    cents = fitted({"price": [0.99, 9.99, 19.99, 12345.99]}).values("remainder(price, step=1)")
    assert set(cents) == {0.99}


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        (np.arange(50, 1500) / 100, {1, 5}),
        (np.arange(0, 3000), {5, 10, 50, 100, 500, 1000}),
        (np.arange(0, 30_000, 1000), {5000, 10_000}),
        (np.arange(1000) / 1000, {0.01, 0.05, 0.1}),
        ([7, 7], {1}),
        ([np.nan], {1}),
    ],
)
def test_a_step_suits_the_range_and_the_resolution(values, steps):
    scene = SimpleNamespace(rng=np.random.default_rng(0), values=lambda _: np.array(values, float))
    assert {REGISTRY["remainder"].complete(scene, "x")[1]["step"] for _ in range(80)} == steps


def test_a_trend_runs_through_one_series_in_natural_order():
    first, *family = (Column(n, Kind.NUMBER) for n in ["pay_2", "pay_10", "bill_1", "pay_1"])
    operands, _ = REGISTRY["row_trend"].complete(SimpleNamespace(related=lambda _: family), first)
    assert [column.name for column in operands] == ["pay_1", "pay_2", "pay_10"]


def test_a_curve_has_one_spelling():
    built = curve_through(Column("x", Kind.NUMBER), np.array([-1, 7]), np.array([1e-7, 12.5]))
    assert built.text == 'curve(x, through="(-1, 1e-07) (7, 12.5)")'
    assert parse('curve(x, through=" (-1.0,.0000001)( 7, 12.50 )")', {"x": Kind.NUMBER}) == built


@pytest.mark.parametrize(
    ("formula", "problem"),
    [
        ("curve(x, through=3)", "must list finite points"),
        ('curve(x, through="(0, 0) (1, nan)")', "must list finite points"),
        ('curve(x, through="(0, 0) (1, 1) or so")', "must list finite points"),
        ('curve(x, through="(missing, 2) (0, 0) (1, 1)")', "must list finite points"),
        ('curve(x, through="(0, 0) (1, 1) (missing, 1e999)")', "must be finite"),
        ('curve(x, through="(0, 0)")', "2 to 32 points, not 1"),
        (f'curve(x, through="{"(0, 0)" * 33}")', "2 to 32 points, not 33"),
        ('curve(x, through="(0, 0) (0, 1)")', "to the right"),
        ('curve(x, through="(0, 0) (1e999, 1)")', "must be finite"),
        ('curve(x, through="(0, 0) (1e-300, 1e300)")', "must be finite"),
        ("group_quantile(x, x, share=1.5)", "from 0 to 1"),
        ('group_quantile(x, x, share="half")', "from 0 to 1"),
        *(
            (f"number_with(s, {units})", "units with their positive factors")
            for units in ["3", '""', '"kg, g=x"', '"g=0"', '"g=nan"', '"kg,"', '"k]g"']
        ),
        ('number_with(s, "mW=0.001, W, MW=1e6")', "A unit occurs twice"),
        ('part(s, "", 1)', "separator in part"),
        ('part(s, "-", 0)', "position in part"),
        ("first_words(s, 101)", "from 1 to 100"),
    ],
)
def test_a_bad_option_is_explained(formula, problem):
    with pytest.raises(FetchError, match=problem):
        parse(formula, {"x": Kind.NUMBER, "s": Kind.TEXT})


@pytest.mark.parametrize("value", [0.1, 8e24, -1e300])
def test_linear_gives_a_constant_column_no_weight_however_large(fitted, value):
    table = pd.DataFrame({"a": np.linspace(0, 1, 60), "b": value, "c": value, "zero": 0.0})
    train = fitted(table, table.a > 0.4)
    found, expected = (train.plan(f'linear(a, {x}, class="True")') for x in ("b, c", "zero"))
    np.testing.assert_allclose(
        found.transform(table).iloc[:, 0], expected.transform(table).iloc[:, 0], atol=1e-4
    )


def test_an_operator_that_fits_declares_its_state_and_what_it_reads():
    for name, each in REGISTRY.items():
        assert (each.fit is None) == (each.state is None) == (each.reads is Reads.ROW), name
