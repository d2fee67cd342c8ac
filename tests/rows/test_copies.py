import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from fetchfe._confirm.folds import on_all_rows, outer_folds
from fetchfe._expr.parsing import parse
from fetchfe._fit.reading import read_problem


def oversampled(seed, rows=300):
    """The rarer class three times over, shuffled. The index says which row each is a copy of."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"bill": rng.normal(size=rows), "plan": rng.choice(list("pqrs"), rows)})
    X["day"], X["y"] = rng.integers(40, size=rows), rng.random(rows) < 0.3
    X.loc[::7, "day"] = np.nan if seed % 2 else 3
    X = pd.concat([X, X[X["y"]], X[X["y"]]]).sample(frac=1, random_state=seed)
    return X.drop(columns="y"), X["y"]


def copies_of(X, y, **options):
    return read_problem(X, y, model="linear", **options).sample.splitter.copies


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("label", [None, int, str])
def test_copies_are_found_also_under_fresh_row_labels(seed, label):
    X, y = oversampled(seed)
    table = X.assign(id=[label(i) for i in range(len(X))]) if label else X
    assert (pd.factorize(copies_of(table, y))[0] == pd.factorize(X.index)[0]).all()


@pytest.mark.parametrize("rows", [200, 5_000])
def test_rows_of_a_coarse_table_are_equal_by_chance(rows):
    rng = np.random.default_rng(0)
    shop = rng.integers(10, size=rows)
    X = pd.DataFrame({"shop": shop, "area": np.sqrt(shop), "weekday": rng.integers(7, size=rows)})
    y = rng.random(rows) < 0.2 + 0.05 * shop
    assert X.assign(y=y).duplicated().mean() > 0.4
    copies = copies_of(X, y)
    assert copies is None or len(set(copies)) > 0.97 * rows


@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize(
    "options", [{}, {"cv": 3}, {"cv": KFold(3)}, {"time_order": True}, {"time_order": "day"}]
)
def test_no_split_parts_a_row_from_its_copy(seed, options):
    X, y = oversampled(seed)
    problem = read_problem(X, y, model="linear", **options)
    sample, scorers = problem.sample, on_all_rows(problem, seed, len(X))
    outer = outer_folds(sample.splitter, sample.target.weight, seed, problem.given_folds)
    assert outer
    sides = [(X.index[train], X.index[test]) for train, test in outer]
    searched = X.index[scorers.sample.splitter.rows]
    sides += [(searched[fold.train], searched[fold.test]) for fold in scorers.proxy(0).folds]
    sides += [(X.index[a], X.index[b]) for a, b in problem.sample.splitter.cross_fit(0).splits]
    for train, tested in sides:
        assert len(train) * len(tested)
        assert train.intersection(tested).empty


def test_copies_stay_out_of_each_others_statistics():
    X, y = oversampled(0)
    problem = read_problem(X, y, model="linear")
    fitter = problem.sample.fitter(0)

    def values(formula):
        return fitter.values(parse(formula, problem.kinds))

    assert not values("count(bill)").any()
    once = X[~X.index.duplicated()].groupby("plan")["bill"].mean()
    np.testing.assert_allclose(values("group_mean(bill, plan)"), X["plan"].map(once))
    assert abs(np.corrcoef(values('target_mean(bill, class="True")'), y)[0, 1]) < 0.2


def test_a_row_of_defaults_is_no_copy():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)))
    X[:100] = 0
    assert copies_of(X, X[0] > 1) is None


def test_rows_that_only_a_label_or_a_few_cells_tell_apart_are_no_copies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"debt": rng.permutation(900), "zone": rng.integers(15, size=900)})
    X["kg"] = rng.integers(1, 4, 900)
    assert copies_of(X[["debt"]], X["zone"] > 12) is None
    assert copies_of(X[["debt", "zone"]], X["zone"] > 7) is None
    assert copies_of(X, 1.5 * X["zone"] * X["kg"]) is None
