import numpy as np
import pytest

from fetchfe._policy import file
from fetchfe._policy.chooser import Chooser
from fetchfe._policy.network import Network, Shape
from fetchfe._policy.offer import MOVE_FEATURES, MOVE_PAIR_FEATURES, Offer, Trials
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


@pytest.fixture(scope="session")
def chooser():
    """Likewise."""
    rng = np.random.default_rng(0)
    arrays = Chooser.untrained(rng).arrays()
    return Chooser.of(
        {name: w + rng.normal(0, 0.1, w.shape).astype(w.dtype) for name, w in arrays.items()}
    )


@pytest.fixture(scope="session")
def make_offer():
    """Unrelated moves at these prices, with random descriptions. `conflicts` are pairs."""

    def make_offer(prices, conflicts=(), seed=0):
        size, rng = len(prices), np.random.default_rng(seed)
        barred = np.zeros((size, size), bool)
        for pair in conflicts:
            barred[pair] = barred[pair[::-1]] = True
        pairs = np.eye(size, dtype=np.float32)[:, :, None].repeat(MOVE_PAIR_FEATURES, axis=2)
        moves = rng.random((size, MOVE_FEATURES), np.float32)
        return Offer(moves, pairs, np.array(prices, float), barred, np.zeros((size, size)))

    return make_offer


@pytest.fixture(scope="session")
def make_trials():
    """Batches of a dozen random sets, whose gains are sums of the `effects`. The set as it stands
    has noise too, which is the same for a whole batch."""

    def make_trials(effects, batches=8, noise=0.0, share=0.3, seed=0):
        rng = np.random.default_rng(seed)
        sets = rng.random((batches, 12, len(effects))) < share
        luck = rng.normal(0, noise, (batches, 12)) - rng.normal(0, noise, (batches, 1))
        return Trials(sets, sets @ np.array(effects, float) + luck, np.zeros(sets.shape))

    return make_trials
