"""What the policy sees and what it may do. No size here depends on a table's rows or columns."""

from typing import Any, NamedTuple

import numpy as np

from fetchfe._expr.operator import REGISTRY

NOTHING, DELETE, TERMINATE = "nothing", "delete", "terminate"
ACTIONS = (NOTHING, DELETE, TERMINATE, *(name for name, op in REGISTRY.items() if op.picked))
POSITION = {name: i for i, name in enumerate(ACTIONS)}
NEEDS_PARTNER = np.array([name in REGISTRY and REGISTRY[name].picked == 2 for name in ACTIONS])

COLUMN_FEATURES = 34
PAIR_FEATURES = 22
IMPORTANCE = 0  # the column feature that holds the square root of the share of importance
PAIR_SIGNALS = 16  # the leading pair features, which measure what a pair explains
DRAWS = 4  # alternatives per column, so that the environment can pass over what it has tried


class Observation(NamedTuple):
    """One table, padded to a fixed number of columns; or a stack of them."""

    columns: Any  # [column, feature]
    pairs: Any  # [column, partner, feature]
    made_by: Any  # [column]: the action that made it; `nothing` for an input
    present: Any  # [column]: False for padding
    legal: Any  # [column, action]
    partners: Any  # [action, partner]: whether that column may be the second operand


def blank(size: int) -> Observation:
    """All padding."""
    return Observation(
        np.zeros((size, COLUMN_FEATURES), np.float32),
        np.zeros((size, size, PAIR_FEATURES), np.float32),
        np.zeros(size, np.int32),
        np.zeros(size, bool),
        np.tile(np.arange(len(ACTIONS)) == POSITION[NOTHING], (size, 1)),
        np.zeros((len(ACTIONS), size), bool),
    )


def cut(seen: Observation, size: int) -> Observation:
    """Its first columns."""
    columns, pairs, made_by, present, legal = (part[:size] for part in seen[:-1])
    return Observation(columns, pairs[:, :size], made_by, present, legal, seen.partners[:, :size])


class Draws(NamedTuple):
    """Arrays of [column, draw], and the value head's estimate; or a stack of them."""

    action: Any
    partner: Any
    log_probability: Any
    value: Any


def draw(weights: Any, rng: np.random.Generator) -> Any:
    """Positions [column, draw] along the last axis, in proportion to the weights."""
    cumulative = np.cumsum(weights, axis=-1, dtype=np.float32)
    uniform = rng.random((len(weights), DRAWS, 1), dtype=np.float32)
    return np.argmax(cumulative > uniform * cumulative[..., -1:], axis=-1)


def stack(tuples: Any) -> Any:
    """Named tuples of arrays as one, with a new first axis."""
    parts = zip(*tuples, strict=True)
    return type(tuples[0])(*(stack(p) if isinstance(p[0], tuple) else np.stack(p) for p in parts))


def take(arrays: Any, rows: Any) -> Any:
    """The same rows of every array in a named tuple, which may hold other named tuples."""
    return type(arrays)(*(take(a, rows) if isinstance(a, tuple) else a[rows] for a in arrays))
