"""Rewriting a formula as a person would write it."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from fetchfe._errors import FetchError
from fetchfe._expr import algebra
from fetchfe._expr.algebra import ONE, PRODUCTS, SUMS, UNIT, exact, head
from fetchfe._expr.linked import Linked
from fetchfe._expr.nodes import Call, Expr, variables
from fetchfe._expr.operators import arithmetic as op
from fetchfe._expr.operators import shaping
from fetchfe._table.values import Kind

_MOST_PASSES = 8
_HIGHEST_PLAIN_POWER = 6
_NEVER_NEGATIVE = {op.absolute, op.abs_diff, op.square, op.sqrt, op.distance, shaping.hinge}
_ORDER_KEEPING = {op.log, op.sqrt, op.power3, shaping.rank, shaping.log_odds, shaping.standardize}
# Only the operands of these are rewritten. Under any other, a rounding error or a missing value
# that cancels could change the result wholly: is_missing(a + b - b) is not is_missing(a).
_SMOOTH = {
    *SUMS,
    *PRODUCTS,
    *(op.absolute, op.log, op.minimum, op.maximum, op.abs_diff, op.distance),
    *(shaping.hinge, shaping.clip, shaping.curve, shaping.log_odds),
}


def simplified(expr: Expr) -> Expr:
    """A formula with the same values, up to rounding, wherever this one is defined."""
    return _fixed_point(_rewritten, expr)


def product(powers: Mapping[Expr, float]) -> Expr:
    """Each factor to its power."""
    scale, opened = algebra.factors({base: exact(power) for base, power in powers.items()})
    return simplified(algebra.write_sum(algebra.terms({algebra.write_product(opened): scale})))


def weighted_sum(weights: Mapping[Expr, float]) -> Expr:
    """Each term times its weight. The weight of `Constant(1)` is the offset."""
    opened = algebra.terms({term: exact(weight) for term, weight in weights.items()})
    return simplified(algebra.write_sum(opened))


def ranking_form(expr: Expr, positive: Callable[[Expr], bool]) -> Expr:
    """The plainest formula that puts the rows in the same order, or in the reverse.

    `positive` says whether a part of the formula is above zero on every row.
    """
    return _fixed_point(lambda e: _untransformed(simplified(e), positive), expr)


def _fixed_point(step: Callable[[Expr], Expr], expr: Expr) -> Expr:
    """Repeats the step until nothing changes."""
    result = expr
    try:
        for _ in range(_MOST_PASSES):
            before, result = result, step(result)
            if result == before:
                break
    except (FetchError, OverflowError):  # the plain form is too deep, or a constant too large
        return expr
    return result


def _rewritten(expr: Expr) -> Expr:
    """Remembered, since the search meets the same parts in every step and fold."""
    if not isinstance(expr, Call):
        return expr
    # Expressions are equal by their text, which in another table may name other types or links.
    leaves = (leaf.query if isinstance(leaf, Linked) else leaf.kind for leaf in variables([expr]))
    return _rewritten_once(expr, tuple(leaves))


@lru_cache(maxsize=2**13)
def _rewritten_once(expr: Expr, leaves: tuple[object, ...]) -> Expr:
    expr = _with_plain_operands(expr)
    if head(expr) is op.absolute and _is_never_negative(expr.args[0]):
        expr = expr.args[0]
    return algebra.write_sum(algebra.terms({expr: UNIT})) if head(expr) in SUMS | PRODUCTS else expr


def _with_plain_operands(expr: Expr) -> Expr:
    if not isinstance(expr, Call) or expr.operator not in _SMOOTH:
        return expr
    # A whole sum or product is collected at once, so its order leaves no trace.
    family = next((kin for kin in (SUMS, PRODUCTS) if expr.operator in kin), ())
    args = [_with_plain_operands(a) if head(a) in family else _rewritten(a) for a in expr.args]
    return expr if tuple(args) == expr.args else Call(expr.operator, args, expr.options)


def _is_never_negative(expr: Expr) -> bool:
    if isinstance(expr, Call) and expr.operator is op.power:
        return bool(expr.options["exponent"] % 2 == 0)
    return head(expr) in _NEVER_NEGATIVE


def _untransformed(expr: Expr, positive: Callable[[Expr], bool]) -> Expr:
    """Without the outermost step that leaves the order as it is."""
    if head(expr) in _ORDER_KEEPING and expr.args[0].kind is not Kind.CODE:
        return expr.args[0]
    if head(expr) in (op.square, op.inverse, op.power) and positive(expr.args[0]):
        return expr.args[0]
    if head(expr) in SUMS:
        weights = {t: weight for t, weight in algebra.terms({expr: UNIT}).items() if t != ONE}
        is_negated = max(weights.values(), default=0) < 0
        return algebra.write_sum(algebra.divided(weights, -UNIT) if is_negated else weights)
    _, powers = algebra.factors({expr: UNIT})
    if head(expr) not in PRODUCTS or not powers:
        return expr
    shared = algebra.common_divisor(powers)
    if not all(map(positive, powers)):
        return algebra.write_product(algebra.divided(powers, shared if shared % 2 == 1 else UNIT))
    if shared > 1 or max(map(abs, powers.values())) / shared <= _HIGHEST_PLAIN_POWER:
        powers = algebra.divided(powers, shared)
    above, below = (
        sorted((sign * p for p in powers.values() if sign * p > 0), reverse=True)
        for sign in (1, -1)
    )
    flips = len(below) > len(above) or (len(below) == len(above) and above > below)
    return algebra.write_product(algebra.divided(powers, -UNIT) if flips else powers)
