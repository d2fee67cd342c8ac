"""Faults of release 0.1.0 that only a whole fit shows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import root_mean_squared_error

from fetchfe import FetchTransformer
from fetchfe._models import proxies
from fetchfe._search.config import PRESETS

QUICK = {"time_budget": None, "max_epochs": 1, "n_jobs": 1, "random_state": 0}
EIGHT_MORE = ["add", "subtract", "multiply", "divide", "log", "sqrt", "min", "max"]


@pytest.mark.parametrize("seed", range(2))
def test_more_operators_do_not_lose_what_fewer_find(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 11, (3_000, 10)), columns=[*"abcdefghij"])
    y = np.maximum(X.a - 8, 0) - np.maximum(X.b - 4, 0) + 0.3 * X.c + 0.4 * rng.normal(size=3_000)
    new = X.index >= 1_200

    def error(features):
        model = LinearRegression().fit(features[~new], y[~new])
        return root_mean_squared_error(y[new], model.predict(features[new]))

    def gain(operators):
        search = FetchTransformer("linear", operators=operators, **QUICK | {"max_epochs": 2})
        return 1 - error(search.fit(X[~new], y[~new]).transform(X)) / error(X)

    alone = gain(["hinge"])
    assert alone > 0.3
    assert gain(["hinge", *EIGHT_MORE]) > 0.9 * alone


@pytest.mark.parametrize("output", ["all", "numeric"])
@pytest.mark.parametrize("classify", [False, True])
def test_a_plans_formulas_can_be_fed_back_without_being_wrapped_twice(output, classify):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0.01, 1, (1_200, 3)), columns=[*"abc"])
    codes = rng.integers(4, size=(2, 1_200))
    X["shop"], X["day"] = np.array([*"pqrs"])[codes]
    y = np.log(X.a / X.b).clip(-1, 1) + np.sin(7 * X.c) + codes.sum(axis=0) % 2
    y += 0.3 * rng.normal(size=1_200)
    y = y > 0.6 if classify else y
    options = QUICK | {"output": output, "max_epochs": 0}
    first = list(FetchTransformer("linear", **options).fit(X, y).formulas_.values())
    assert any(text.startswith(("curve(", "clip(", "log_odds(")) for text in first)

    alone = FetchTransformer("linear", formulas=first, operators=[], **options).fit(X, y)
    assert first[0] in alone.formulas_.values()
    assert set(alone.formulas_.values()) <= set(first)
    further = FetchTransformer("linear", formulas=first, **options).fit(X, y)
    assert set(further.formulas_.values()) & set(first)
    for text in [*first, *further.formulas_.values()]:
        assert "standardize" not in text
        assert max(text.count(step) for step in ("curve(", "clip(", "log_odds(")) <= 1


@pytest.mark.parametrize("classify", [False, True])
def test_a_linear_fit_on_many_levels_builds_no_dense_table_of_them(monkeypatch, classify):
    monkeypatch.setitem(PRESETS, "default", replace(PRESETS["default"], batches=1))
    rows, columns, levels = 1_500, 60, 50
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=(rows, columns))
    X = pd.DataFrame(np.char.add("level ", codes.astype(str))).add_prefix("text_")
    y = (codes[:, :3] % 2).sum(axis=1) + rng.normal(size=rows)
    cells_a_row = {}

    def watch(owner, name, size):
        original = getattr(owner, name)

        def watched(*args, **kwargs):
            cells_a_row[name] = max(cells_a_row.get(name, 0), size(*args))
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, watched)

    def stored(design):
        return design.nnz / design.shape[0] if sparse.issparse(design) else design.shape[1]

    for model in (Ridge, RidgeCV, LogisticRegression):
        watch(model, "fit", lambda _, design, *rest: stored(design))
    watch(proxies, "fit_logistic" if classify else "fit_ridge", lambda terms, *_: stored(terms.T))
    watch(np.linalg, "cholesky", len)
    FetchTransformer("linear", **QUICK | {"max_epochs": 0}).fit(X, y > 1.5 if classify else y)
    assert len(cells_a_row) == 3
    assert max(cells_a_row.values()) < columns * levels / 5
