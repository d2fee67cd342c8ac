"""A formula read as a weighted sum or as a product of powers, and written back in one form.

Weights and exponents are exact fractions, so 0.1 + 0.2 is 0.3 and thirds cancel.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache, reduce

from fetchfe._expr.nodes import Call, Constant, Expr, canonical_order
from fetchfe._expr.operator import Operator
from fetchfe._expr.operators import arithmetic as op

Amounts = dict[Expr, Fraction]
"""A weight per term, with the offset under `ONE`, or an exponent per factor."""

ONE = Constant(1)
UNIT, HALF = Fraction(1), Fraction(1, 2)
SUMS = frozenset({op.add, op.subtract})
PRODUCTS = frozenset({op.multiply, op.divide, op.square, op.power3, op.inverse, op.sqrt, op.power})

_EXPONENTS = {op.square: Fraction(2), op.power3: Fraction(3), op.inverse: -UNIT, op.sqrt: HALF}
_RAISERS = {exponent: operator for operator, exponent in _EXPONENTS.items()}
_HIGHEST_FOLDED = 64  # a higher power of a constant could take any time to work out exactly


@lru_cache(maxsize=2**10)
def exact(value: float) -> Fraction:
    """The number as it is printed, not the float nearest to that."""
    return Fraction(repr(float(value)))


def head(expr: Expr) -> Operator | None:
    return expr.operator if isinstance(expr, Call) else None


def collected(parts: Iterable[tuple[Expr, Fraction]]) -> Amounts:
    totals: Amounts = {}
    for expr, amount in parts:
        totals[expr] = totals[expr] + amount if expr in totals else amount
    return {expr: total for expr, total in totals.items() if total}


def common_divisor(amounts: Amounts) -> Fraction:
    numerators, denominators = zip(*(a.as_integer_ratio() for a in amounts.values()), strict=True)
    return Fraction(math.gcd(*numerators), math.lcm(*denominators))


def divided(amounts: Amounts, divisor: Fraction) -> Amounts:
    return {expr: amount / divisor for expr, amount in amounts.items()}


def terms(weights: Amounts) -> Amounts:
    """The same sum, with inner sums opened and like terms collected."""
    parts: list[tuple[Expr, Fraction]] = []
    for expr, weight in weights.items():
        if head(expr) in SUMS:
            signed = (weight, weight if head(expr) is op.add else -weight)
            parts += terms(collected(zip(expr.args, signed, strict=True))).items()
            continue
        scale, powers = factors({expr: UNIT})
        term = write_product(powers)
        inner = {term: weight * scale}
        parts += (terms(inner) if head(term) in SUMS else inner).items()
    return collected(parts)


def factors(powers: Amounts) -> tuple[Fraction, Amounts]:
    """The same product as a constant and powers, with inner products opened and like ones joined.

    A base under a fractional power is never negative where the product is defined.
    """
    scale, parts, pending = UNIT, [], list(powers.items())
    while pending:
        expr, power = pending.pop()
        if power.denominator > 1:
            expr, power = _root(expr, power)
        if power.denominator > 1:
            parts.append((expr, power))
        elif isinstance(expr, Constant) and (expr.value or power > 0):
            if abs(power) <= _HIGHEST_FOLDED:
                scale *= exact(expr.value) ** int(power)
            else:
                parts.append((expr, power))
        elif head(expr) in PRODUCTS:
            pending += [(arg, power * times) for arg, times in operand_powers(expr)]
        elif head(expr) is op.absolute and power % 2 == 0:
            pending.append((expr.args[0], power))
        else:
            parts.append((expr, power))
    return scale, collected(parts)


def operand_powers(expr: Expr) -> list[tuple[Expr, Fraction]]:
    """The power to which one of the `PRODUCTS` raises each of its operands."""
    assert isinstance(expr, Call)
    if expr.symbol:
        return [(expr.args[0], UNIT), (expr.args[1], -UNIT if expr.symbol == "/" else UNIT)]
    return [(expr.args[0], _EXPONENTS.get(expr.operator) or exact(expr.options["exponent"]))]


def _root(base: Expr, power: Fraction) -> tuple[Expr, Fraction]:
    """A root keeps its factors together, since two of them may be negative."""
    scale, inner = factors({base: UNIT})
    if scale != 1 or not inner or (len(inner) > 1 and common_divisor(inner).denominator > 1):
        return _scaled(write_product(inner), scale), power
    shared = common_divisor(inner) * (1 if max(inner.values()) > 0 else -1)
    base = write_product(divided(inner, shared))
    return Call(op.absolute, [base]) if shared % 2 == 0 else base, power * shared


def write_product(powers: Amounts) -> Expr:
    """Factors of one power share it, as in square(a / b), and half powers share one root."""
    groups: dict[Fraction, Amounts] = defaultdict(dict)
    for base, power in powers.items():
        shared = HALF if power.denominator == 2 else abs(power)
        groups[shared][base] = power / shared
    sides = groups.pop(UNIT, {})
    for shared, group in groups.items():
        scale, inner = factors(group) if shared == HALF else (UNIT, group)
        side = -UNIT if scale and max(inner.values(), default=0) < 0 else UNIT
        base = _scaled(write_product(divided(inner, side)), scale ** int(side))
        sides = collected([*sides.items(), (_raised(base, shared), side)])
    if any(abs(side) != 1 for side in sides.values()):
        return write_product(sides)
    above, below = ([base for base, side in sides.items() if side == sign] for sign in (1, -1))
    if not below:
        return _chained(op.multiply, above) if above else ONE
    divisor = _chained(op.multiply, below)
    if not above:
        return Call(op.inverse, [divisor])
    return Call(op.divide, [_chained(op.multiply, above), divisor])


def write_sum(weights: Amounts) -> Expr:
    """A shared weight goes outside brackets if that saves an operation, as in (a + b) * 2."""
    flat = _flat_sum(weights)
    shared = min((abs(weight) for term, weight in weights.items() if term != ONE), default=UNIT)
    if shared == 1 or len(weights) == 1:
        return flat
    return min(flat, _scaled(_flat_sum(divided(weights, shared)), shared), key=lambda e: e.size)


def _flat_sum(weights: Amounts) -> Expr:
    """What is added, then what is taken away, then the offset."""
    if not weights:
        return Constant(0)
    if len(weights) == 1:
        return _scaled(*next(iter(weights.items())))
    sizes = {term: _scaled(term, abs(weight)) for term, weight in weights.items()}
    order = sorted(
        weights,
        key=lambda t: (isinstance(sizes[t], Constant), weights[t] < 0, canonical_order(sizes[t])),
    )
    first = next((term for term in order if weights[term] > 0), order[0])
    total = sizes[first] if weights[first] > 0 else _scaled(first, weights[first])
    for term in order:
        if term != first:
            total = Call(op.add if weights[term] > 0 else op.subtract, [total, sizes[term]])
    return total


def _scaled(term: Expr, weight: Fraction) -> Expr:
    """Times a constant, or over one where that is exact or shorter, as in a / 3."""
    if weight == 1:
        return term
    factor = Constant(float(weight))
    if float(f"{factor.value:.6g}") != factor.value:
        divisor = Constant(float(1 / weight))
        if exact(divisor.value) == 1 / weight and len(divisor.text) < len(factor.text):
            return Call(op.divide, [term, divisor])
        if exact(factor.value) != weight and max(abs(weight.numerator), weight.denominator) < 1e9:
            above = _scaled(term, Fraction(weight.numerator))
            return Call(op.divide, [above, Constant(weight.denominator)])
    if head(term) is op.inverse:
        return Call(op.divide, [factor, term.args[0]])
    return factor if term == ONE else Call(op.multiply, [term, factor])


def _raised(base: Expr, power: Fraction) -> Expr:
    if power in _RAISERS:
        return Call(_RAISERS[power], [base])
    return Call(op.power, [base], {"exponent": float(power)})


def _chained(operator: Operator, operands: list[Expr]) -> Expr:
    """In canonical order, each step keeps what came before on its left, so needs no brackets."""
    return reduce(lambda a, b: Call(operator, [a, b]), sorted(operands, key=canonical_order))
