"""A preset is only a set of settings for the one search."""

from dataclasses import dataclass

from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import REGISTRY


@dataclass(frozen=True)
class Settings:
    model: str
    operators: frozenset[str]
    sets_rows_aside: bool
    """Keep rows from the search, to confirm and to estimate. Otherwise follow the paper's
    protocol, in which the searched folds also choose the result."""
    episodes: int
    scored_tables: int
    """How many of an epoch's tables the proxy scores, the screen's favourites first."""
    paired_reward: bool
    max_features: int
    patience: int | None
    """Epochs without progress after which the search stops."""
    finalists: int
    """Tables that are scored again with other seeds before one replaces the best so far."""
    steps: int = 3
    admitted: int = 3
    """New columns that one step may add to its table."""
    longest: int = 8
    """Operations in one formula. Longer ones cannot be read, and mostly fit noise."""
    starts: tuple[Expr, ...] = ()


PAPER_OPERATORS = frozenset(
    {"abs", "square", "inverse", "log", "sqrt", "power3"}
    | {"add", "subtract", "multiply", "divide", "bin", "cross"}
)

PRESETS = {
    "default": Settings(
        model="lightgbm",
        operators=frozenset(name for name, operator in REGISTRY.items() if operator.picked),
        sets_rows_aside=True,
        episodes=8,
        scored_tables=2,
        paired_reward=True,
        max_features=40,
        patience=8,
        finalists=1,
    ),
    "paper": Settings(
        model="forest",
        operators=PAPER_OPERATORS,
        sets_rows_aside=False,
        episodes=24,
        scored_tables=72,
        paired_reward=False,
        max_features=30,
        patience=None,
        finalists=3,
    ),
}

LINEAR_MAX_FEATURES = 50  # a linear model needs a feature for every bend
