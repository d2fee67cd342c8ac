"""What the policy sees and what it may do. No size here depends on a table's rows or columns."""

from enum import IntEnum
from typing import Any, NamedTuple

import autograd.numpy as np

from fetchfe._expr.actions import CATALOGUE, FITTED
from fetchfe._expr.linked_actions import QUESTIONS
from fetchfe._kernels.formulas import OPERATIONS

# The paper's first and third actions make no candidate: a column that takes them is drawn less.
NOTHING, DELETE, TERMINATE = "nothing", "delete", "terminate"
ACTIONS = (NOTHING, DELETE, TERMINATE, *CATALOGUE)
POSITION = {name: i for i, name in enumerate(ACTIONS)}

# A new feature goes at the end, so that saved weights can be padded for it.
COLUMN_FEATURES = 46
PAIR_FEATURES = 33
# The column features that hold the square root of the share of importance, of the share of the
# target that it explains, and a sixth of its operations.
IMPORTANCE, EXPLAINED, SIZE = 0, 2, 25
PAIR_SIGNALS = 16  # the leading pair features, which measure what a pair explains


class Cost(IntEnum):
    """How an action is screened. Each way has its own number of draws."""

    FUSED = 0  # computed inside the kernel
    CELLS = 1  # a cross of two keys
    BUILT = 2  # as an expression
    COSTLY = 3  # as an expression that fits a model
    DELETION = 4
    FITTED = 5  # as an expression with weights, whose fit to the target would outbid all others
    SWEPT = 6  # a question to a linked table
    WORDS = 7  # as a score of words, which few columns have, so that each can be tried
    IDLE = 8


def _cost(name: str) -> Cost:
    if name not in CATALOGUE:
        return Cost.DELETION if name == DELETE else Cost.IDLE
    if name in QUESTIONS:
        return Cost.SWEPT
    if name in FITTED or CATALOGUE[name].facts.on_words:
        return Cost.FITTED if name in FITTED else Cost.WORDS
    if name in OPERATIONS or name == "cross":
        return Cost.FUSED if name in OPERATIONS else Cost.CELLS
    return Cost.COSTLY if CATALOGUE[name].facts.costly else Cost.BUILT


FACTS = [CATALOGUE[name].facts if name in CATALOGUE else None for name in ACTIONS]
COST = np.array([_cost(name) for name in ACTIONS])
NEEDS_PARTNER = np.array([bool(facts and facts.picked == 2) for facts in FACTS])
LIKE_UNITS = np.array([bool(facts and facts.like_units) for facts in FACTS])
BUILT_ON = np.array([bool(facts and facts.algebraic) for facts in FACTS]) | (COST == Cost.CELLS)
# A difference the other way round is the same feature to any model.
COMMUTES = np.array([bool(facts and (facts.commutative or facts.symbol == "-")) for facts in FACTS])


def weights_of(joint: Any, actions: Any) -> Any:
    """The log weight of each (column, action, partner), which may be chosen in either order."""
    left, action, right = actions.T
    both = (COMMUTES[action] & (left != right)).astype(np.float32)
    own = joint[left, action, right]
    return own + both * (np.logaddexp(own, joint[right, action, left]) - own)


class Observation(NamedTuple):
    columns: Any  # [column, feature]
    pairs: Any  # [column, partner, feature]
    made_by: Any  # [column]: the action that made it; `nothing` for an input
    allowed: Any  # [column, action, partner]; a column is its own partner where none is needed
