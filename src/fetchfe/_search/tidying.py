"""The plainest way to write a product in which a factor repeats."""

from collections import Counter
from functools import reduce

from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operators.arithmetic import divide, inverse, multiply, power3, square

_POWERS = {square: (2,), power3: (3,), inverse: (-1,), multiply: (1, 1), divide: (1, -1)}
_RAISERS = {2: square, 3: power3}


def tidied(formula: Call, may_invert: bool) -> Expr:
    """a / b / b becomes a / square(b), and a * b / b becomes a.

    A tree sees only the order of a column's values, so for one the result `may_invert`, which
    puts the higher power below the line.
    """
    if formula.operator not in (multiply, divide):
        return formula
    factors = _factors(formula, 1)
    powers: Counter[Expr] = Counter()
    for base, power in factors:
        powers[base] += power
    highest, lowest = max(powers.values()), min(powers.values())
    if highest <= 0 or max(highest, -lowest) > max(_RAISERS):
        return formula
    inverts = may_invert and highest > -lowest > 0
    if len(powers) == len(factors) and not inverts:
        return formula
    above, below = (_product(powers, sign) for sign in ((-1, 1) if inverts else (1, -1)))
    assert above is not None
    return above if below is None else Call(divide, [above, below])


def _factors(expr: Expr, power: int) -> list[tuple[Expr, int]]:
    if not isinstance(expr, Call) or expr.operator not in _POWERS:
        return [(expr, power)]
    parts = zip(expr.args, _POWERS[expr.operator], strict=True)
    return [factor for arg, times in parts for factor in _factors(arg, power * times)]


def _product(powers: Counter[Expr], sign: int) -> Expr | None:
    raised = [
        base if sign * power == 1 else Call(_RAISERS[sign * power], [base])
        for base, power in sorted(powers.items(), key=str)
        if sign * power > 0
    ]
    return reduce(lambda left, right: Call(multiply, [left, right]), raised) if raised else None
