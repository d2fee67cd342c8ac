import numpy as np
import pytest

from fetchfe._policy import file
from fetchfe._policy.network import Network, Shape
from fetchfe._policy.spaces import (
    ACTIONS,
    COLUMN_FEATURES,
    COST,
    NEEDS_PARTNER,
    PAIR_FEATURES,
    Cost,
    Observation,
)


@pytest.fixture(scope="session")
def network():
    """With weights large enough that every input moves the output."""
    rng, shape = np.random.default_rng(0), Shape(depth=2)
    arrays = file.network_arrays(Network.untrained(shape, rng))
    moved = {name: w + rng.normal(0, 0.1, w.shape).astype(w.dtype) for name, w in arrays.items()}
    return file.assembled(moved, shape)


@pytest.fixture(scope="session")
def make_observation():
    """Random statistics of so many columns, with that share of the candidates allowed."""

    def make_observation(size=5, share=0.7, seed=0):
        rng, itself = np.random.default_rng(seed), np.eye(size, dtype=bool)[:, None]
        possible = np.where(NEEDS_PARTNER[:, None], ~itself, itself) & (COST != Cost.IDLE)[:, None]
        return Observation(
            rng.random((size, COLUMN_FEATURES), np.float32),
            rng.random((size, size, PAIR_FEATURES), np.float32),
            rng.integers(len(ACTIONS), size=size),
            possible & (rng.random(possible.shape) < share),
        )

    return make_observation
