import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import zscore

from fetchfe._expr.actions import CATALOGUE
from fetchfe._expr.nodes import Call, Column
from fetchfe._expr.operator import REGISTRY
from fetchfe._kernels.formulas import ITSELF, OPERATIONS, Operands, computed, standard_scores
from fetchfe._table.values import Kind


def naive_scores(values):
    known = np.isfinite(values)
    if len(np.unique(values[known])) < 2:
        return np.zeros(len(values))
    return zscore(np.where(known, values, values[known].mean(dtype=float)))


@pytest.mark.parametrize("rows", [1, 333])
@pytest.mark.parametrize("name", OPERATIONS)
def test_standard_scores_match_the_naive_twin(operands, naive_formula, name, rows):
    pairs = list(np.ndindex(len(operands.numbers), len(operands.numbers)))
    scores = standard_scores(operands, [(OPERATIONS.index(name), *pair) for pair in pairs], rows)
    expected = [naive_scores(naive_formula(name, *pair, rows)) for pair in pairs]
    assert_allclose(scores, expected, atol=2e-3)


@pytest.mark.parametrize(("offset", "scale"), [(1e6, 1), (0, 1e30), (0, 1e-30)])
def test_standard_scores_depend_on_neither_origin_nor_unit(offset, scale):
    values = np.tile([-3.0, 0, 1, 2], 500)
    operands = Operands.of_numbers([offset + scale * values])
    assert_allclose(standard_scores(operands, [(ITSELF, 0, 0)], 2000)[0], zscore(values), atol=1e-5)


@pytest.mark.parametrize("name", [name for name in OPERATIONS if name != "itself"])
def test_a_compiled_operation_equals_the_formula_that_is_built_for_it(fitted, operands, name):
    """Or the screen would judge one feature and the user get another."""
    a, b = (Column(label, Kind.NUMBER) for label in "ab")
    picked = [a, b][: CATALOGUE[name].facts.picked]
    formula = (
        Call(REGISTRY[name], picked) if name in REGISTRY else CATALOGUE[name].build(None, a, b)
    )
    keys = np.where(operands.keys, operands.keys, np.nan)
    partners = keys if name.startswith("group_") else operands.numbers
    rows = operands.numbers.shape[1]
    for left, right in [(0, 1), (1, 2), (2, 0), (2, 1), (3, 1), (5, 2)]:
        table = fitted({"a": operands.numbers[left], "b": partners[right]})
        ((_, (values,)),) = computed(operands, [(OPERATIONS.index(name), left, right)], rows)
        defined = np.where(np.isfinite(values), values, np.nan)
        assert_allclose(defined, table.fitter.values(formula), rtol=1e-4, atol=1e-4)


def test_mixed_candidates_are_each_computed_once_across_batches(operands, naive_formula):
    candidates = np.random.default_rng(0).integers((len(OPERATIONS), 6, 6), size=(5000, 3))
    batches, values = map(np.concatenate, zip(*computed(operands, candidates, 400), strict=True))
    assert sorted(batches) == [*range(len(candidates))]
    for (operation, *pair), got in zip(candidates[batches[::100]], values[::100], strict=True):
        assert_allclose(got, naive_formula(OPERATIONS[operation], *pair, 400), rtol=1e-3, atol=1e-4)
