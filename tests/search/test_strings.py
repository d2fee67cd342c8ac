"""What the search proposes to pull out of a text, and what it leaves alone."""

import numpy as np
import pytest

from fetchfe._expr.operator import REGISTRY
from fetchfe._policy.spaces import POSITION
from fetchfe._table.values import Keys

ROWS = 600
OPERATORS = ["number_with", "range_start", "last_number", "first_words", "part", "prefix"]


def column(*shapes):
    """In the shapes, `i` and `j` are random numbers, and `a` and `b` one of a few syllables."""
    rng = np.random.default_rng(0)
    numbers, few = rng.integers(100, 999, (2, ROWS)), ["ba", "do", "ki", "lu", "me", "no", "ru"]
    cells = zip(rng.choice(shapes, ROWS), *numbers, *rng.choice(few, (2, ROWS)), strict=True)
    return [shape.format(i=i, j=j, a=a, b=b) for shape, i, j, a, b in cells]


def proposed(cells, fewest=3):
    keys = Keys.of_labels(cells, np.arange(len(cells)))
    return {
        (n, *options.values()) for n in OPERATORS for options in REGISTRY[n].choices(keys, fewest)
    }


@pytest.mark.parametrize(
    ("shapes", "wanted"),
    [
        (["{i} g", "{i} g", "1.{j}kg"], ("number_with", "g, kg=1000")),
        (["{i}Nm@ {j}rpm", "{i}Nm", "{i} kgm at {j}rpm"], ("number_with", "nm, kgm=9.80665")),
        (["{i}GB SSD + {j}GB HDD", "{i}GB SSD"], ("number_with", "gb hdd")),
        (["{a} 4, {i}-{j} widgets"], ("range_start", "widgets")),
        (["{i} to {j}"], ("last_number",)),
        (["{a} {b} {i}"], ("first_words", 2)),
        (["{i}-{a}-{j}"], ("part", "-", 2)),
        (["x{i}{j}@{a}.org"], ("part", "@", 2)),
        (["{a}{i}{j}"], ("prefix", 1)),
    ],
)
def test_the_telling_piece_is_proposed(shapes, wanted):
    assert wanted in proposed(column(*shapes))


@pytest.mark.parametrize("shape", ["{a}{b}", "{i}.5 kmpl", "{a} {b} " * 20])
def test_nothing_is_proposed_for_words_prose_or_one_plain_amount(shape):
    assert not proposed(column(shape))


def test_a_constant_comes_from_enough_rows():
    amounts = column("{j}: {i} g")[10:] + ["0: 2 kg"] * 10
    assert ("number_with", "g, kg=1000") in proposed(amounts, fewest=10)
    assert ("number_with", "g") in proposed(amounts, fewest=11)
    assert not any(name == "part" for name, *_ in proposed(column("{i}-{a}"), fewest=ROWS + 1))


def test_the_search_offers_only_what_suits_a_column(searching):
    X = {"mass": column("{i} g", "{i} g", "1.{j} kg"), "town": column("{a}{b}")}
    X["mail"] = column("x{i}{j}@{a}")
    scene = searching(X, np.random.default_rng(0).normal(size=ROWS))
    (mass, _, mail) = exprs = scene.exprs(*X)
    allowed = scene.generator.allowed(exprs).any(axis=2)[:, [POSITION[n] for n in OPERATORS]]
    assert allowed[0, 0]
    assert not allowed[1].any()
    (amount,) = scene.generator.formulas("number_with", mass, mass)
    (domain,) = scene.generator.formulas("part", mail, mail)
    assert amount.text == 'number_with(mass, "g, kg=1000")'
    assert domain.text == 'target_mean(part(mail, "@", 2))'
