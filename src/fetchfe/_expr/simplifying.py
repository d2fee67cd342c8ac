"""Rewriting a formula as a person would write it."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from fetchfe._errors import FetchError
from fetchfe._expr import algebra
from fetchfe._expr.algebra import ONE, PRODUCTS, SUMS, UNIT, exact, head
from fetchfe._expr.linked import Linked
from fetchfe._expr.nodes import Call, Constant, Expr, variables
from fetchfe._expr.operators import arithmetic as op
from fetchfe._expr.operators import shaping
from fetchfe._table.values import Kind

_MOST_PASSES = 8
_HIGHEST_PLAIN_POWER = 6
_NEVER_NEGATIVE = {op.absolute, op.abs_diff, op.square, op.sqrt, op.distance, shaping.hinge}
_ORDER_KEEPING = {op.log, op.sqrt, op.power3, shaping.rank, shaping.log_odds, shaping.standardize}
# These are undefined wherever an operand is, and learn nothing from other rows.
_PROPAGATING_NULLS = {
    *SUMS,
    *PRODUCTS,
    *(op.absolute, op.log, op.minimum, op.maximum, op.abs_diff, op.distance),
    *(shaping.hinge, shaping.clip, shaping.curve, shaping.log_odds),
}


def simplified(expr: Expr) -> Expr:
    """A formula with the same values, up to rounding, wherever this one is defined."""
    try:
        return _settled(_rewritten, expr)
    except (FetchError, OverflowError):  # the plain form is too deep, or a constant too large
        return expr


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
    try:
        return _settled(lambda e: _untransformed(simplified(e), positive), expr)
    except (FetchError, OverflowError):
        return expr


def _settled(step: Callable[[Expr], Expr], expr: Expr) -> Expr:
    for _ in range(_MOST_PASSES):
        before, expr = expr, step(expr)
        if expr == before:
            break
    return expr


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
    for rewrite in _REWRITES:
        if isinstance(expr, Call):
            expr = rewrite(expr)
    return expr


def _with_plain_operands(expr: Expr) -> Expr:
    if not isinstance(expr, Call) or expr.operator.abrupt:
        return expr
    # A whole sum or product is collected at once, so its order leaves no trace.
    family = next((kin for kin in (SUMS, PRODUCTS) if expr.operator in kin), ())
    args = [_with_plain_operands(a) if head(a) in family else _rewritten(a) for a in expr.args]
    if expr.operator not in _PROPAGATING_NULLS:  # is_missing(a + b - b) is not is_missing(a)
        pairs = zip(expr.args, args, strict=True)
        args = [new if _has_same_nulls(old, new) else old for old, new in pairs]
    same = tuple(args) == expr.args
    return expr if same else Call(expr.operator, args, expr.options, expr.label)


def _has_same_nulls(old: Expr, new: Expr) -> bool:
    return head(old) not in _PROPAGATING_NULLS or old == new or _needs(old) == _needs(new)


def _needs(expr: Expr, nonzero: bool = False) -> set[tuple[str, Expr]]:
    """Conditions that all hold just where the formula is defined, and not zero if so asked."""
    if head(expr) in PRODUCTS:
        needs = set()
        for arg, power in algebra.operand_powers(expr):
            needs |= _needs(arg, power < 0 or (nonzero and power > 0))
            if power.denominator > 1:
                needs.add(("not negative", arg))
        return needs
    parts = expr.args if head(expr) in _PROPAGATING_NULLS - {op.log, shaping.log_odds} else ()
    needs = {need for part in parts for need in _needs(part)}
    if not parts and not isinstance(expr, Constant):
        needs.add(("known", expr))
    if nonzero and not (isinstance(expr, Constant) and expr.value):
        needs.add(("not zero", expr))
    return needs


def _merge_hinges(call: Call) -> Expr:
    inner = call.args[0]
    if not (isinstance(inner, Call) and call.operator is inner.operator is shaping.hinge):
        return call
    first, second = exact(inner.options["at"]), exact(call.options["at"])
    if second < 0:  # the outer hinge never bends
        return algebra.write_sum({inner: UNIT, ONE: -second})
    return Call(shaping.hinge, inner.args, {"at": float(first + second)})


def _merge_clips(call: Call) -> Expr:
    inner = call.args[0]
    if not (isinstance(inner, Call) and call.operator is inner.operator is shaping.clip):
        return call
    low, high = call.options["low"], call.options["high"]
    if low > high or inner.options["low"] > inner.options["high"]:
        return call
    bounds = {name: min(max(bound, low), high) for name, bound in inner.options.items()}
    return Call(shaping.clip, inner.args, bounds)


def _drop_idle_abs(call: Call) -> Expr:
    inner = call.args[0]
    if call.operator is not op.absolute or not isinstance(inner, Call):
        return call
    is_even = inner.operator is op.power and inner.options["exponent"] % 2 == 0
    return inner if is_even or inner.operator in _NEVER_NEGATIVE else call


def _collect(call: Call) -> Expr:
    is_arithmetic = call.operator in SUMS or call.operator in PRODUCTS
    return algebra.write_sum(algebra.terms({call: UNIT})) if is_arithmetic else call


_REWRITES = (_merge_hinges, _merge_clips, _drop_idle_abs, _collect)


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
