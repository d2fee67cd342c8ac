"""One table of what was tried, which says why each formula was kept or left."""

import math
from collections.abc import Sequence

from fetchfe._expr.nodes import Expr
from fetchfe._fit.findings import Tried
from fetchfe._rows.sample import formulas_of
from fetchfe._search.config import Config
from fetchfe._search.state import State
from fetchfe._search.verdicts import KEPT

REFUSED = "the plan was refused"


def tried(state: State, kept: Sequence[Expr], config: Config) -> tuple[Tried, ...]:
    """The plan's formulas in its order, then the user's others, then the rest by their effect."""
    limits, rows = config.limits, dict[str, Tried]()
    # The model, and not the search, has the last word on the set that the search ended with.
    overruled = "another set scored better" if config.runners_up else REFUSED

    def add(text: str, reason: str) -> None:
        effect = state.tried[text].effect if text in state.tried else math.nan
        rows.setdefault(text, Tried(text, effect, reason))

    for expr in kept:
        add(expr.text, "required" if expr in limits.required else KEPT)
    for expr in formulas_of(state.features):
        add(expr.text, overruled)
    reasons = {text: "no room" if v.reason == KEPT else v.reason for text, v in state.tried.items()}
    for expr in config.starts:
        untried = "was not tried" if limits.is_short(expr) else "is longer than max_complexity"
        add(expr.text, reasons.get(expr.text, untried))
    for text, reason in reasons.items():
        add(text, reason)
    return tuple(rows.values())
