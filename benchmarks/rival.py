"""A policy that learns nothing and follows the columns' importance: the one to beat."""

import numpy as np

from fetchfe._policy.policies import Policy
from fetchfe._policy.spaces import (
    DELETE,
    IMPORTANCE,
    NOTHING,
    POSITION,
    TERMINATE,
    Draws,
    Observation,
    draw,
)

HARMFUL = IMPORTANCE + 1  # the column feature that flags a negative importance
FLOOR = 0.02  # of the top weight, so that no column is out of reach


class ByImportance(Policy):
    """A column acts, and is drawn as a partner, in proportion to the root of its importance.

    Operators are equally likely. It never deletes or retires a column, which would waste a turn.
    """

    sees_data = True

    def choose(self, seen: Observation, rng: np.random.Generator) -> Draws:
        importance = seen.columns[:, IMPORTANCE]
        weight = np.maximum(importance / max(importance.max(), 1e-9), FLOOR)
        # A new formula has no importance yet, but is in view because the screen favoured it.
        is_formula = seen.made_by != POSITION[NOTHING]
        weight[is_formula & (importance == 0) & (seen.columns[:, HARMFUL] == 0)] = 1

        operators = seen.legal.astype(float)
        operators[:, [POSITION[name] for name in (NOTHING, DELETE, TERMINATE)]] = 0
        chances = operators * (weight / np.maximum(operators.sum(axis=1), 1))[:, None]
        chances[:, POSITION[NOTHING]] = np.maximum(1 - chances.sum(axis=1), 0)
        action = draw(chances[:, None], rng)
        allowed = seen.partners[action] & ~np.eye(len(action), dtype=bool)[:, None]
        return Draws(action, draw(allowed * weight, rng), np.zeros(action.shape), 0.0)
