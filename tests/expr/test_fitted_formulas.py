import numpy as np
import pytest
from scipy.special import ndtri

from fetchfe import FetchError
from fetchfe._expr.fitted_formulas import log_sum, power_product, weighted_sum
from fetchfe._expr.nodes import Column, column_names
from fetchfe._expr.parsing import parse
from fetchfe._expr.roles import Meaning, Role
from fetchfe._expr.simplifying import simplified
from fetchfe._table.values import Kind

ROWS = 1_500
KINDS = dict.fromkeys("abcdefg", Kind.NUMBER)
A, B = Column("a", Kind.NUMBER), Column("b", Kind.NUMBER)


class Scene:
    """Columns from 1 to 3, and a target that is a function of a formula, with a little noise."""

    def __init__(self, fitted, law, seed=0, link=np.positive, **changes):
        self.rng = np.random.default_rng(seed)
        table = {name: self.rng.uniform(1, 3, ROWS) for name in KINDS}
        table |= {name: change(table[name]) for name, change in changes.items()}
        self.values = fitted(table).fitter.values
        clean = np.nan_to_num(self.values(parse(law, KINDS)))
        self.target = link(clean + 0.005 * clean.std() * self.rng.normal(size=ROWS))

    def meaning(self, expr):
        return Meaning(Role.QUANTITY)

    def ranked(self, slot, role):
        return [Column(name, kind) for name, kind in KINDS.items()]


def plain(formula):
    return simplified(parse(formula, KINDS))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "law",
    [
        "a / b",
        "a / square(b)",
        "a * b / square(c)",
        "a * b * c / d",
        "sqrt(a / b)",
        "power3(a) * b",
        "square(a) * square(b) / c",
    ],
)
def test_a_power_product_recovers_the_exponents(fitted, law, seed):
    scene = Scene(fitted, law, seed)
    found = power_product(scene, A, B)
    np.testing.assert_allclose(scene.values(found), scene.values(parse(law, KINDS)))
    assert found.size <= parse(law, KINDS).size + 1


def test_a_power_product_sees_through_a_threshold(fitted):
    """On log-normal columns. On others, two classes bias the direction of an inverse regression."""
    bell = dict.fromkeys("ab", lambda x: np.exp(0.3 * ndtri((x - 1) / 2)))
    scene = Scene(fitted, "a / square(b)", link=lambda law: 1.0 * (law > np.median(law)), **bell)
    logs = [np.log(scene.values(f)) for f in (power_product(scene, A, B), plain("a / square(b)"))]
    assert abs(np.corrcoef(logs)[0, 1]) > 0.9999


@pytest.mark.parametrize("link", [np.positive, np.exp, np.negative], ids=lambda f: f.__name__)
@pytest.mark.parametrize(
    ("law", "expected"),
    [
        ("4 * a + 2 * b", "a + 0.5 * b"),
        ("a - 4 * b", "b - 0.25 * a"),
        ("3 * a + 2.9 * b", "a + b"),
        ("a - 0.5 * b + 0.25 * e", "a - 0.5 * b + 0.25 * e"),
    ],
)
def test_a_weighted_sum_recovers_plain_weights(fitted, law, expected, link):
    scene = Scene(fitted, law, link=link)
    # The number of terms is drawn, so some sums stop short.
    found = max((weighted_sum(scene, A, B) for _ in range(8)), key=lambda sum_: sum_.size)
    assert found == plain(expected)


def test_weights_bring_unlike_units_together(fitted):
    scene = Scene(fitted, "a + 0.0005 * b", b=lambda b: 1_000 * b)
    assert weighted_sum(scene, A, B) == plain("a + 0.0005 * b")


def test_a_term_without_effect_is_left_out(fitted):
    scene = Scene(fitted, "a + c")
    sums = {frozenset(column_names([weighted_sum(scene, A, B)])) for _ in range(8)}
    assert frozenset("ac") in sums
    assert not any("b" in names for names in sums)


def test_a_sum_of_logarithms_recovers_plain_weights(fitted):
    assert log_sum(Scene(fitted, "square(a) / b"), A, B) == plain("log(a) - 0.5 * log(b)")


def test_gaps_do_not_spoil_the_exponents(fitted):
    scene = Scene(fitted, "a / square(b)")
    known, gaps = scene.values, np.arange(ROWS) % 20 == 0
    scene.values = lambda column: np.where(gaps & (column == B), np.nan, known(column))
    assert power_product(scene, A, B) == plain("a / square(b)")


@pytest.mark.parametrize(
    ("fit", "change", "message"),
    [
        (power_product, {"b": lambda b: b - 2}, "no logarithm"),
        (log_sum, {"a": lambda a: np.floor(a) - 1}, "no logarithm"),
        (weighted_sum, {"b": lambda b: 0 * b + 2}, "constant"),
        (weighted_sum, {"b": lambda b: 0 * b + 0.1}, "constant"),
        (weighted_sum, {"link": np.zeros_like}, "target is constant"),
        (power_product, {"link": np.zeros_like}, "target is constant"),
    ],
)
def test_what_cannot_be_fitted_is_refused(fitted, fit, change, message):
    with pytest.raises(FetchError, match=message):
        fit(Scene(fitted, "a + c", **change), A, B)


def test_a_product_of_five_columns_is_too_long_to_read(fitted):
    with pytest.raises(FetchError, match="too long"):
        power_product(Scene(fitted, "a * b * c * d * e"), A, B)
