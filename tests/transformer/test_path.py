"""How many features a plan gets, and what each size would gain."""

import numpy as np
import pandas as pd
import pytest

EFFECTS = {"a * b": 4.0, "c * d": 2.0, "e * f": 1.0}
NOISE = 0.3


@pytest.fixture(scope="module")
def products():
    """Three independent effects, of which a line in the inputs sees none."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice([-1, 1], (1_500, 6)) * rng.uniform(0.8, 1.2, (1_500, 6)))
    X.columns = list("abcdef")
    y = sum(size * X.eval(formula) for formula, size in EFFECTS.items())
    return X, y + NOISE * rng.normal(size=len(X))


def test_the_path_gives_the_gain_of_each_number_of_features(searcher, products):
    search = searcher(operators=["multiply"], max_epochs=2, policy="heuristic").fit(*products)
    assert list(search.path_) == ["features", "searched_gain"]
    assert search.path_.features[:4].tolist() == [0, 1, 2, 3]
    sizes = [*EFFECTS.values(), NOISE]
    left = np.array([np.linalg.norm(sizes[taken:]) for taken in range(4)])
    np.testing.assert_allclose(search.path_.searched_gain[:4], 100 * (1 - left / left[0]), atol=3)
    assert "marks this plan, which adds 3 features" in search.report()


@pytest.mark.parametrize("given", [None, list(EFFECTS)], ids=["found", "given"])
@pytest.mark.parametrize("cap", [0, 1, 2, 10])
def test_max_features_is_a_cap_that_keeps_the_strongest(searcher, products, cap, given):
    search = searcher(operators=["multiply"], formulas=given, max_features=cap, max_epochs=2)
    search.set_params(policy="heuristic")
    assert list(search.fit(*products).formulas_.values()) == list(EFFECTS)[:cap]
