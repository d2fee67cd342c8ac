"""All that a search carries from one epoch to the next, besides the policy."""

from dataclasses import dataclass, field

from fetchfe._expr.nodes import Expr
from fetchfe._scoring.sample import Table
from fetchfe._search.findings import Epoch

SHORTLIST = 200


@dataclass(frozen=True)
class Memory:
    """Replaced whole after each epoch, so that an interrupt never leaves it half changed."""

    table: Table  # the best so far
    opening: Table = ()  # the best before the policy acted
    stones: Table = ()  # promising formulas outside the table, kept to build on
    importance: dict[Expr, float] = field(default_factory=dict)
    worth: dict[Expr, float] = field(default_factory=dict)  # in the contests so far
    shortlist: dict[Table, float] = field(default_factory=dict)  # by proxy score
    tried: dict[str, int] = field(default_factory=dict)
    favoured: dict[str, dict[str, int]] = field(default_factory=dict)
    history: tuple[Epoch, ...] = ()

    @property
    def epoch(self) -> int:
        """The next one to run."""
        return len(self.history)
