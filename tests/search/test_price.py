from dataclasses import replace

import numpy as np
import pytest

from fetchfe._expr.parsing import parse
from fetchfe._policy.spaces import POSITION
from fetchfe._search.config import Config
from fetchfe._search.price import Price, complexity
from fetchfe._table.target import read_target
from fetchfe._table.values import Kind

KINDS = dict.fromkeys(["a", "b", "c", "net_price", "gross_price"], Kind.NUMBER)


def exprs(*formulas):
    return tuple(parse(formula, KINDS) for formula in formulas)


@pytest.mark.parametrize(
    ("plain", "involved"),
    [
        ("a / b", "a / square(b)"),
        ("a / square(b)", "square(a) / ((a / b + a) * square(b))"),
        ("gross_price - net_price", "gross_price - a"),
        ("a / square(b)", "a - 89 * b"),
        ("distance(a, b, c, net_price)", "distance(a, b, 1.5, 2.5)"),
    ],
)
def test_what_a_person_would_write_costs_less(plain, involved):
    assert complexity(*exprs(plain)) < complexity(*exprs(involved))


def test_the_price_of_a_set_worked_by_hand():
    price = Price(unit=0.01, expected=exprs("a", "b", "c"), dropping=2.0)
    features = exprs("a", "b", "a / b", "a * c")
    total = 0.01 * (complexity(features[2]) + complexity(features[3]) + 2.0)
    assert price.total(exprs("a", "b", "c")) == 0
    assert price.total(features) == pytest.approx(total)


def test_few_rows_raise_the_price():
    config = replace(Config(), price=0.001, price_of_chance=0.5)
    targets = (read_target(np.arange(rows) / 7, rows) for rows in (100, 10_000))
    units = [Price.of(config, target, exprs("a")).unit for target in targets]
    assert units == pytest.approx([0.006, 0.00105])


def test_a_curve_pays_a_nat_for_each_height_that_was_fitted():
    price = Price.of(Config(), read_target(np.arange(1_000) < 100, 1_000), ())
    total_log_loss = -100 * np.log(0.1) - 900 * np.log(0.9)
    short, long = exprs(
        'curve(a, through="(0, 0) (1, 1)")', 'curve(a, through="(0, 0) (1, 1) (2, 0) (missing, 3)")'
    )
    assert price.total((long,)) - price.total((short,)) == pytest.approx(2 / total_log_loss)


def test_a_batch_is_priced_as_its_formulas_would_be():
    operands = exprs("a", "b * c", "net_price", "gross_price")
    choices = {
        "log(b * c)": (1, "log", 1),
        "a / (b * c)": (0, "divide", 1),
        "a + net_price": (0, "add", 2),
        "gross_price - net_price": (3, "subtract", 2),
    }
    batch = np.array([(left, POSITION[action], right) for left, action, right in choices.values()])
    found = Price(0.01, (), 1.0).of_batch(operands, batch)
    assert found == pytest.approx([*map(complexity, exprs(*choices))])


def test_a_near_copy_of_a_truer_formula_pays_with_the_part_that_is_new(searching):
    X = dict(zip("abc", np.random.default_rng(0).uniform(1, 2, (3, 400)), strict=True))
    scene = searching(X, X["a"] / X["b"])
    formulas = scene.exprs("a / b", "a - b", "a * c / b", "a * c", "a")
    extra = scene.price.of_repeats(formulas, np.full((5, 5), 0.8), scene.columns)
    assert np.argwhere(extra).tolist() == [[1, 0], [2, 0], [2, 1], [2, 3]]
    own = scene.price.of_formula(formulas[1])
    assert own + extra[1, 0] == pytest.approx(own / (1 - 0.95 * 0.8))


def test_of_two_like_formulas_the_one_that_groups_by_an_entity_costs_more():
    by_entity, other = exprs("group_mean(a, b)", "group_mean(a, c)")
    price = Price(0.01, (), 1.0, upkeep=0.001, entities=frozenset("b"))
    assert price.of_formula(by_entity) == pytest.approx(price.of_formula(other) + 0.001)


def test_a_formula_must_bring_more_to_a_plan_that_gains_much():
    price = Price(0.0, (), 1.0, upkeep=0.001)
    asked = [price.beside(gain).total(exprs("a / b")) for gain in (-0.1, 0.0, 0.02, 0.9)]
    assert asked == pytest.approx([0.001, 0.001, 0.0016, 0.0025])
