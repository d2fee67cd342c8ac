"""What training rows may know about themselves, and what computing may cost."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from fetchfe._expr.computing import CrossFit, Fitter, HeldOut
from fetchfe._expr.operator import REGISTRY, Reads
from fetchfe._expr.parsing import parse
from fetchfe._table.frame import Frame

ROWS = 90
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"a": RNG.normal(size=ROWS), "b": RNG.normal(size=ROWS), "k": RNG.choice(list("pqrs"), ROWS)}
)
Y = TABLE.a.to_numpy() + (TABLE.k == "p").to_numpy() + RNG.normal(size=ROWS)
READERS = {
    "target_mean": "target_mean(k{})",
    "neighbours": "neighbours(a, b, k=4{})",
    "neighbours_residual": "neighbours_residual(a, b, k, k=4{})",
    "linear": "linear(a, k{})",
    "word_score": "word_score(k, a{})",
}
target_readers = pytest.mark.parametrize(
    "name", [name for name, operator in REGISTRY.items() if operator.reads is Reads.TARGET]
)


@target_readers
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_no_row_reads_its_own_target(fitted, name, classes):
    y = np.arange(ROWS) // 4 % classes if classes else Y
    formula = "b * " + READERS[name].format(', class="1"' if classes else "")
    before = fitted(TABLE, y).values(formula)
    for row in (0, 41, 89):
        changed = y.copy()
        changed[row] = int(y[row] != 1) if classes else 1000
        after = fitted(TABLE, changed).values(formula)
        assert after[row] == before[row]
        assert (after != before).any()


@target_readers
def test_a_training_row_gets_what_a_plan_from_the_other_folds_gives(fitted, name):
    whole, formula = fitted(TABLE, Y), READERS[name].format("")
    for train, test in whole.splits:
        expected = fitted(TABLE.iloc[train], Y[train]).plan(formula).transform(TABLE.iloc[test])
        np.testing.assert_allclose(whole.values(formula)[test], expected.iloc[:, 0], atol=1e-5)


@target_readers
def test_held_out_rows_get_what_the_plan_gives(fitted, name):
    train = fitted(TABLE[:60], np.arange(60) % 3)
    formula = READERS[name].format(', class="2"')
    held_out = HeldOut(train.fitter, Frame(TABLE[60:]).read(train.fields), 30)
    expected = train.plan(formula).transform(TABLE[60:]).iloc[:, 0]
    np.testing.assert_allclose(held_out.values(parse(formula, train.kinds)), expected, atol=1e-6)


def test_the_encoding_of_a_unique_id_carries_no_signal(fitted):
    train = fitted({"id": [f"row{i}" for i in range(ROWS)]}, Y)
    for others, fold in train.splits:
        np.testing.assert_allclose(train.values("target_mean(id)")[fold], Y[others].mean())
    assert not train.values("count(id)").any()


def test_a_count_leaves_out_the_row_itself(fitted):
    train = fitted({"x": [1.5, 1.5, 1.5, 2.0]})
    assert train.values("count(x)").tolist() == [2, 2, 2, 0]
    assert train.plan("count(x)").transform([[1.5], [2], [3]]).ravel().tolist() == [3, 1, 0]


def test_a_large_count_is_the_same_on_training_rows_and_new_ones(fitted):
    train = fitted({"x": [1.5] * 11 + [2.0] * 12})
    assert train.values("count(x)")[[0, -1]].tolist() == [11, 12]
    assert train.plan("count(x)").transform([[1.5], [2]]).ravel().tolist() == [11, 12]


def test_a_missing_key_counts_zero_in_training_rows_too(fitted):
    assert fitted({"k": ["a", "a", None]}).values("count(k)").tolist() == [1, 1, 0]


@pytest.mark.parametrize("formula", ["target_mean(k)", "count(k)", "group_mean(a, k)"])
def test_in_time_order_only_earlier_rows_count(fitted, formula):
    rows = np.arange(ROWS)
    in_order = CrossFit([(rows[:30], rows[30:60]), (rows[:60], rows[60:])], independent=False)
    before = fitted(TABLE, Y, cross_fit=in_order).values(formula)
    other_future = pd.concat([TABLE[:60], TABLE[60:].assign(a=9.0, k="p")])
    after = fitted(other_future, np.where(rows < 30, Y, 5), cross_fit=in_order).values(formula)
    assert np.isnan(before[:30]).all()
    assert not np.isnan(before[30:]).any()
    np.testing.assert_array_equal(after[:60], before[:60])


def test_with_groups_only_other_groups_count(fitted):
    splits = [(np.flatnonzero(TABLE.k != k), np.flatnonzero(TABLE.k == k)) for k in "pqrs"]
    train = fitted(TABLE, Y, cross_fit=CrossFit(splits, independent=False))
    assert not train.values("count(k)").any()
    for others, group in splits:
        np.testing.assert_allclose(train.values("target_mean(k)")[group], Y[others].mean())
        np.testing.assert_allclose(train.values("group_mean(a, k)")[group], TABLE.a[others].mean())


def test_equal_expressions_are_computed_once(fitted):
    train = fitted(TABLE, Y)
    assert train.values("a * b") is train.values("(b)*a")


@pytest.mark.parametrize("cap", [1, 400_000])
def test_the_cache_keeps_to_its_cap(fitted, cap):
    x = np.arange(10_000.0)
    train = fitted({"x": x})
    fitter = Fitter(train.fitter.columns, train.fitter.target, train.fitter.cross_fit, cap)
    tracemalloc.start()
    right = [(fitter.values(parse(f"x + {n}", train.kinds)) == x + n).all() for n in range(100)]
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert all(right)
    assert held < cap + 2 * x.nbytes
