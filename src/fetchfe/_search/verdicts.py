"""Why each shortlisted formula was kept or left, and which of those left get another chance."""

from collections.abc import Mapping

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._policy.choosing import Choice
from fetchfe._rows.sample import FeatureSet, formulas_of
from fetchfe._search.epoch import Verdict
from fetchfe._search.moves import Moves

KEPT = "kept"
_MOST_VERDICTS = 500


def with_verdicts(
    before: Mapping[str, Verdict], moves: Moves, choice: Choice, features: FeatureSet
) -> dict[str, Verdict]:
    """By formula, the latest for each. The weakest are forgotten first."""
    verdicts = dict(before)
    for move, expr in enumerate(moves.columns):
        was_held, price = expr in moves.features, moves.offer.prices[move]
        if not (expr.args or expr.size) or not (np.isfinite(price) or expr.text in before):
            continue
        effect = -choice.effects[move] if was_held else choice.effects[move]
        if expr in features:
            reason = KEPT
        elif move in choice.moves:
            reason = "no longer pays its price" if was_held else "no room"
        elif was_held:
            reason = "gave way to a better one"
        elif choice.marginal[move] > price:
            is_barred = moves.offer.conflicts[move, choice.moves].any()
            repeats = is_barred or effect < choice.marginal[move]
            reason = "repeats a kept feature" if repeats else "was not in the best set tried"
        else:
            reason = "does not pay its price" if effect > 0 else "does not help"
        verdicts[expr.text] = Verdict(-100 * float(np.expm1(-effect)), reason)
    ranked = sorted(verdicts.items(), key=lambda item: (item[1].reason != KEPT, -item[1].effect))
    return dict(ranked[:_MOST_VERDICTS])


def promising(moves: Moves, choice: Choice, features: FeatureSet, first: Expr | None) -> FeatureSet:
    """The formulas that were left, those that came closest to paying their price first."""
    net = dict(zip(moves.columns, choice.marginal - moves.offer.prices, strict=True))
    net |= {expr: -net[expr] for expr in moves.features if expr in net}  # to undo a deletion
    others = [expr for expr in formulas_of(net) if expr not in features]
    return tuple(sorted(others, key=lambda expr: (expr != first, -net[expr])))
