"""A policy's score on a recorded state, and how well the screen ranks the labels."""

import numpy as np
from scipy.stats import spearmanr

from benchmarks.draws.states import State
from fetchfe._policy.base import Policy
from fetchfe._policy.spaces import COST, weights_of

DRAWS = 100, 1_000, 4_000, 10_000, 20_000
MIX = np.array([4_000, 200, 32, 4, 0, 20]) / 4_256  # of the costs, as in a short fit
REPEATS = 30


def gain(labels: np.ndarray) -> float:
    """Of the candidate that one half of the unseen rows prefers, on the other half, so that the
    luck of the choice does not count. Adding nothing is always on offer."""
    labels = np.vstack([np.zeros(2), labels])
    return float(labels[labels.argmax(axis=0), [1, 0]].mean())


def reached(policy: Policy, state: State) -> dict[int, float]:
    """By the number of draws. A candidate without a label counts as useless."""
    weights, costs = weights_of(policy.act(state.seen), state.pool), COST[state.pool[:, 1]]
    rng, gains = np.random.default_rng(0), np.zeros(len(DRAWS))
    for _ in range(REPEATS):
        keys, turn = -weights - rng.gumbel(size=len(weights)), np.zeros(len(weights))
        for cost in np.unique(costs):
            order = np.flatnonzero(costs == cost)[np.argsort(keys[costs == cost])]
            turn[order] = (np.arange(len(order)) + rng.random()) / MIX[cost]
        gains += [gain(state.labels[turn[state.labelled] < draws]) for draws in DRAWS]
    return dict(zip(DRAWS, (gains / REPEATS).tolist(), strict=True))


def agreement(state: State) -> dict[str, float]:
    """Rank correlations with the labels. One half's with the other's shows how noisy they are."""
    labels, listed = state.labels.mean(axis=1), state.listed
    credit = state.credit[state.labelled]
    pairs = {
        "one half of the labels with the other": state.labels.T,
        "the screen's credit": (credit, labels),
        "the screen's credit, on the shortlist": (credit[listed], labels[listed]),
    }
    varied = {name: (a, b) for name, (a, b) in pairs.items() if len(set(a)) > 2 < len(set(b))}
    return {name: float(spearmanr(a, b).statistic) for name, (a, b) in varied.items()}
