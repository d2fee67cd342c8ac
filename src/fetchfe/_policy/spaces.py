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
DRAWS = 4  # alternatives per column, so that the environment can pass over what it has tried


class Observation(NamedTuple):
    """One table, padded to a fixed number of columns; or a stack of them."""

    columns: Any  # [column, feature]
    pairs: Any  # [column, partner, feature]
    made_by: Any  # [column]: the action that made it; `nothing` for an input
    present: Any  # [column]: False for padding
    legal: Any  # [column, action]
    partners: Any  # [action, partner]: whether that column may be the second operand


class Draws(NamedTuple):
    """Arrays of [table, column, draw], and the value head's estimate per table."""

    action: Any
    partner: Any
    log_probability: Any
    value: Any


def stack(observations: Any) -> Observation:
    return Observation(*map(np.stack, zip(*observations, strict=True)))


def take(arrays: Any, rows: Any) -> Any:
    """The same rows of every array in a named tuple, which may hold other named tuples."""
    return type(arrays)(*(take(a, rows) if isinstance(a, tuple) else a[rows] for a in arrays))
