"""Random formulas to plant in a table, and the forms among them that training never sees."""

import zlib
from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from fetchfe._expr.computing import Applier
from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._expr.operator import REGISTRY
from fetchfe._table.values import Floats, Kind

_UNARY = {"square": 3.0, "sqrt": 1.0, "log": 1.0, "abs": 0.5}
_BINARY = {"add": 2.0, "subtract": 2.0, "multiply": 3.0, "divide": 3.0}
_FAMILY = {"add": "sum", "subtract": "sum", "multiply": "product", "divide": "product"}
_UNARY_SHARE = 0.25
_HELD_OUT_ONE_IN = 3
_TOO_ALIKE = 0.95  # rank correlation
_ATTEMPTS = 300


def form(formula: Expr) -> str:
    """A formula's shape, the same for all ways to write it: a / (b / c) is product(x, x, x)."""
    if not isinstance(formula, Call):
        return "x"
    return f"{_family(formula)}({', '.join(sorted(map(form, _terms(formula))))})"


def _family(formula: Expr) -> str | None:
    name = formula.operator.name if isinstance(formula, Call) else None
    return _FAMILY.get(name or "", name)


def _terms(call: Expr) -> list[Expr]:
    chained = [len(arg.args) == 2 and _family(arg) == _family(call) for arg in call.args]
    parts = (_terms(a) if chain else [a] for a, chain in zip(call.args, chained, strict=True))
    return [term for part in parts for term in part]


def is_held_out(formula: Expr) -> bool:
    return formula.size >= 3 and zlib.crc32(form(formula).encode()) % _HELD_OUT_ONE_IN == 0


def plant(
    columns: dict[str, Floats], order: int, rng: np.random.Generator, held_out: bool = False
) -> tuple[Expr, Floats] | None:
    """A formula of `order` operations and its values, or None if the columns allow none.

    It is defined on nearly every row, and no column of it can be left out.
    """
    names = list(columns)
    if len(names) <= order:
        return None
    applier = Applier(dict(columns), len(columns[names[0]]), {})
    for _ in range(_ATTEMPTS):
        unused = [Column(names[i], Kind.NUMBER) for i in rng.permutation(len(names))[: order + 1]]
        formula = _grow(order, unused, rng, binary=True)
        # A search builds a formula's parts on its way, so training may hold none of those either.
        if not is_held_out(formula) if held_out else any(map(is_held_out, formula.walk())):
            continue
        values = applier.values(formula)
        if np.isnan(values).mean() < 0.02 and np.nanstd(values) > 0:
            simpler = [applier.values(other) for other in _simpler(formula)]
            if max(rank_correlations(values, simpler)) < _TOO_ALIKE:
                return formula, values
    return None


def _grow(order: int, unused: list[Column], rng: np.random.Generator, binary: bool) -> Expr:
    """The outermost operation is binary: a unary one would leave the ranks nearly unchanged."""
    if not order:
        return unused.pop()
    if not binary and rng.random() < _UNARY_SHARE:
        return Call(REGISTRY[_pick(_UNARY, rng)], [_grow(order - 1, unused, rng, binary=True)])
    left = int(rng.integers(order))
    operands = [_grow(size, unused, rng, binary=False) for size in (left, order - 1 - left)]
    return Call(REGISTRY[_pick(_BINARY, rng)], operands)


def _pick(weights: dict[str, float], rng: np.random.Generator) -> str:
    return str(rng.choice(list(weights), p=np.array([*weights.values()]) / sum(weights.values())))


def _simpler(formula: Expr) -> list[Expr]:
    """The formula with one operand of one binary operation left out, in every way."""
    if not isinstance(formula, Call):
        return []
    shorter = list(formula.args) if len(formula.args) == 2 else []
    for i, arg in enumerate(formula.args):
        for other in _simpler(arg):
            shorter.append(
                Call(formula.operator, [*formula.args[:i], other, *formula.args[i + 1 :]])
            )
    return shorter


def normal_ranks(values: Floats) -> Floats:
    """Ranks with mean 0 and variance 1. A missing value counts as the middle."""
    ranks = rankdata(values, nan_policy="omit")
    ranks = np.nan_to_num(ranks - (np.count_nonzero(~np.isnan(values)) + 1) / 2)
    return ranks / (ranks.std() or 1.0)


def rank_correlations(values: Floats, others: Sequence[Floats]) -> list[float]:
    ranks = normal_ranks(values)
    return [abs(float(ranks @ normal_ranks(other))) / len(ranks) for other in others]
