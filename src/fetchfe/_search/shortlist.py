"""From screened candidates to a few varied formulas, of which none is a copy of another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fetchfe._expr import algebra
from fetchfe._expr.nodes import Expr
from fetchfe._policy.spaces import ACTIONS
from fetchfe._rows.sample import is_category, is_costly
from fetchfe._search.columns import Columns, remembered
from fetchfe._search.generation import Generator
from fetchfe._search.price import Price
from fetchfe._search.screen import Screen, Screened, View

Origin = tuple[int, int]  # a step, and a row of its batch

_CONSIDERED = 3  # formulas that are built, for each place on the list
_KINDRED = 0.9  # `max_correlation` for products that differ only in their powers


class Shortlist(NamedTuple):
    origins: dict[Expr, Origin]
    swaps: dict[Expr, Expr]  # truer or plainer forms of known formulas, and those formulas


def shortlist(
    steps: Sequence[Screened],
    known: Sequence[Expr],
    size: int,
    screen: Screen,
    generator: Generator,
    price: Price,
) -> Shortlist:
    columns, config = generator.columns, generator.config
    # To a linear model a near copy of a column may be just the transform that it lacks.
    kept = [e for e in known if not (columns.linear or is_category(e) or is_costly(e))][-200:]
    original, origins = list(kept), dict[Expr, Origin]()
    signatures = np.zeros((len(kept) + size, len(columns.signature(columns.inputs[0]))), np.float32)
    signatures[: len(kept)] = list(map(columns.signature, kept)) or 0
    by_powers = config.roles and not columns.linear
    least = min(config.max_correlation, _KINDRED if by_powers else 1.0)

    def improves(formula: Expr, other: Expr) -> bool:
        """A mean of the target follows it by construction, so it can only win by being plainer."""
        weight = config.view_weights[View.TARGET] * (not formula.reads_target)
        truer = weight * np.log(columns.rank_error(other) / columns.rank_error(formula))
        return bool(truer > price.screened * (price.complexity(formula) - price.complexity(other)))

    for origin, formula in _leading(steps, size, screen, generator):
        if formula in origins or formula in known:
            continue
        if is_costly(formula):
            origins[formula] = origin
            continue
        likeness = np.abs(signatures @ columns.signature(formula))
        correlated = [
            place
            for place in sorted(
                np.flatnonzero(likeness >= least).tolist(), key=lambda p: -likeness[p]
            )
            if likeness[place] >= config.max_correlation
            or _factors(columns, kept[place]) == _factors(columns, formula)
        ]
        # It replaces the most correlated, and must also beat any other that is on the list.
        correlated[1:] = [place for place in correlated[1:] if kept[place] in origins]
        if any(
            columns.linear or not (kept[p].size and improves(formula, kept[p])) for p in correlated
        ):
            continue
        for place in correlated:
            origins.pop(kept[place], None)
            signatures[place] = 0
            if place < len(original):
                kept[place], signatures[place] = original[place], columns.signature(original[place])
        if (place := correlated[0] if correlated else len(kept)) == len(kept):
            kept.append(formula)
        kept[place], signatures[place] = formula, columns.signature(formula)
        origins[formula] = origin
        if len(kept) == len(signatures):
            break
    swaps = {new: old for new, old in zip(kept, original, strict=False) if new != old}
    return Shortlist(origins, swaps)


@remembered
def _factors(columns: Columns, expr: Expr) -> frozenset[frozenset[Expr]]:
    """What a product multiplies by and what it divides by, whatever the powers."""
    _, powers = algebra.factors({expr: algebra.UNIT})
    return frozenset(frozenset(e for e in powers if powers[e] * side > 0) for side in (1, -1))


def _leading(
    steps: Sequence[Screened], size: int, screen: Screen, generator: Generator
) -> Iterator[tuple[Origin, Expr]]:
    """The best of each view in turn, and of each action, so that no kind crowds the others out."""
    merit, batch = (
        np.concatenate(part) for part in zip(*((s.merit, s.batch) for s in steps), strict=True)
    )
    origins = np.concatenate(
        [
            np.column_stack([np.full(len(s.batch), i), np.arange(len(s.batch))])
            for i, s in enumerate(steps)
        ]
    )
    turn = np.full(len(merit), np.inf)
    for view in merit.T:
        best = np.argsort(-view, kind="stable")[: 20 * size]
        best = best[np.isfinite(view[best])]
        turn[best] = np.minimum(turn[best], np.arange(len(best)))
    for action in np.unique(batch[:, 1]):
        own = np.flatnonzero(batch[:, 1] == action)
        best = own[np.argsort(-merit[own].max(axis=1), kind="stable")[:3]]
        best = best[merit[best].max(axis=1) > 0]
        turn[best] = np.minimum(turn[best], size // 8 * (1 + np.arange(len(best))))

    uses: Counter[object] = Counter()
    order, built = np.argsort(turn, kind="stable")[: np.isfinite(turn).sum()], 0
    for (step, row), (left, action, right) in zip(
        origins[order].tolist(), batch[order].tolist(), strict=True
    ):
        picked = steps[step].operands[left], steps[step].operands[right]
        if any(uses[part] >= max(size // 3, 4) for part in (action, *picked)):
            continue
        uses.update({action, *picked})
        if row in steps[step].built:
            yield (step, row), steps[step].built[row]
        elif formulas := generator.formulas(ACTIONS[action], *picked):
            yield (step, row), screen.best_of(formulas)[0] if len(formulas) > 1 else formulas[0]
        if (built := built + 1) == _CONSIDERED * size:
            break
