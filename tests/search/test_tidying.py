import numpy as np
import pytest

from fetchfe._expr.computing import Applier
from fetchfe._expr.nodes import Call, Column
from fetchfe._expr.operator import REGISTRY
from fetchfe._expr.parsing import parse
from fetchfe._search.tidying import tidied
from fetchfe._table.values import Kind

KINDS = dict.fromkeys("abc", Kind.NUMBER)


@pytest.mark.parametrize(
    ("written", "may_invert", "plain"),
    [
        ("a / b / b", False, "a / square(b)"),
        ("b / (a / b)", False, "square(b) / a"),
        ("b / (a / b)", True, "a / square(b)"),
        ("a * b / b", False, "a"),
        ("a / b * c", True, "a / b * c"),
        ("a * square(b)", True, "a * square(b)"),
    ],
)
def test_repeated_factors_become_powers(written, may_invert, plain):
    assert tidied(parse(written, KINDS), may_invert) == parse(plain, KINDS)


def test_tidying_keeps_the_values_of_random_products():
    rng = np.random.default_rng(0)
    values = Applier({name: rng.uniform(1, 2, 20) for name in KINDS}, 20, {}).values
    for _ in range(200):
        formula, *factors = (Column(str(name), Kind.NUMBER) for name in rng.choice([*KINDS], 5))
        for factor in factors:
            operands = [formula, factor][:: rng.choice([1, -1])]
            formula = Call(REGISTRY[rng.choice(["multiply", "divide"])], operands)
        np.testing.assert_allclose(values(tidied(formula, may_invert=False)), values(formula))
