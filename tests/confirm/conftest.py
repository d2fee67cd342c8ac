import numpy as np
import pandas as pd
import pytest

from fetchfe._confirm.selection import Validator
from fetchfe._search.path import Path

ROWS = 1_400


@pytest.fixture
def table():
    """Of a linear model's squared error, `b * c` removes 1 and leaves 0.25."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROWS, 4)), columns=[*"abcd"])
    return X, X.a + 3 * X.b * X.c + 0.5 * rng.normal(size=ROWS)


@pytest.fixture(scope="session")
def validated():
    """The validator, once it has chosen from the path of these formulas."""

    def validated(scene, *formulas):
        validator = Validator(scene.scorers, scene.workers, scene.config, scene.budget)
        validator.score_baseline(scene.inputs)
        features = (*scene.inputs, *scene.exprs(*formulas))
        path = Path(scene.proxy, scene.price, scene.config, scene.budget, features, scene.inputs)
        validator.choose(path, {}, hurry=False)
        return validator

    return validated
