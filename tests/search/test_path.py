import pytest

from fetchfe._expr.parsing import parse
from fetchfe._search.budget import Budget
from fetchfe._search.limits import Limits
from fetchfe._search.path import path
from fetchfe._table.values import Kind

KINDS = dict.fromkeys("abcd", Kind.NUMBER)
GAINS = {"a * c": 0.1, "a * d": -0.02, "a * b": 0.3, "b * c": 0.01}


def exprs(formulas):
    return tuple(parse(formula, KINDS) for formula in formulas)


class Scripted:
    """A proxy whose error is 1 less the gains of a set's columns."""

    inputs = exprs(KINDS)

    def __init__(self, gains):
        self.gains = dict(zip(exprs(gains), gains.values(), strict=True))

    def importance(self, features):
        return {expr: self.gains.get(expr, 0.0) for expr in features}

    def error(self, features):
        return 1 - sum(self.importance(features).values())


def path_of(gains, required=(), budget=None):
    proxy, limits = Scripted(gains), Limits(exprs(required))
    features, baseline = (*proxy.inputs, *proxy.gains), limits.completed(proxy.inputs)
    return path(proxy, features, baseline, limits, budget or Budget(None, 1))


def test_the_path_worked_by_hand():
    assert path_of(GAINS) == pytest.approx({0: 0, 1: 30, 2: 40, 3: 41, 4: 39})


def test_a_required_formula_is_in_every_set():
    assert path_of(GAINS, ["a * d"]) == pytest.approx({1: -2, 2: 28, 3: 38, 4: 39})


def test_without_formulas_the_path_is_the_raw_table():
    assert path_of({}) == {0: 0}


@pytest.mark.parametrize(("seconds", "fewest", "most"), [(1, 2, 2), (200, 5, 8)])
def test_short_of_time_the_path_skips_sizes_and_keeps_its_order(seconds, fewest, most):
    class Slow(Budget):
        def cost(self, **counts):
            return 30.0

        def spent(self):
            return 0.0

    found = path_of({f"a * b + {i}": i / 400 for i in range(1, 21)}, budget=Slow(seconds, None))
    sizes = list(found)
    assert sizes == sorted(sizes)
    assert (sizes[0], sizes[-1]) == (0, 20)
    assert fewest <= len(sizes) <= most
    assert found == pytest.approx({n: sum(range(21 - n, 21)) / 4 for n in sizes})
