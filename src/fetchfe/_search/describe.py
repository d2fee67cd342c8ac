"""The moves of an epoch, described by what was measured on them and by a coarse kind.

No feature names an operator, so the policy can choose one that its weights have never met.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from fetchfe._expr.linked import linked_parts
from fetchfe._expr.nodes import Call, Column, Constant, Expr, calls, variables
from fetchfe._expr.operator import Reads, Slot
from fetchfe._policy.offer import squashed
from fetchfe._rows.sample import is_category, is_costly
from fetchfe._search.columns import SAMPLE_ROWS, Columns, overlaps, remembered
from fetchfe._search.generation import Generator, untransformed
from fetchfe._search.price import complexity
from fetchfe._search.proxy_scorer import FitResult
from fetchfe._search.screen import Screen, View
from fetchfe._table.values import Floats


def describe(
    moves: Sequence[Expr],
    replacing: Sequence[bool],
    merits: Mapping[Expr, Floats],
    generator: Generator,
    screen: Screen,
) -> tuple[np.ndarray, np.ndarray]:
    """[move, feature] and [move, move, feature]. `merits` are the screen's, for each view."""
    result, columns = generator.result, generator.columns
    held = np.array([expr in result.importance for expr in moves])
    merit = np.array([merits.get(expr, np.zeros(len(View))) for expr in moves]).clip(-0.02, None)
    gains, shares = screen.gains(moves), _shares(result)
    reads = [set(variables([expr])) for expr in moves]
    used = [[shares.get(part, 0.0) for part in parts] or [0.0] for parts in reads]
    signatures = np.array(list(map(columns.signature, moves)))
    correlation, common = np.abs(signatures @ signatures.T).clip(0, 1), overlaps(reads)
    beside = (correlation * held * ~np.eye(len(moves), dtype=bool)).max(axis=1)
    model = np.log(columns.rank_error_of(result.fitted[:, 0]))
    features = np.column_stack(
        [
            held,
            squashed(np.where(held, 0, merit[:, View.RESIDUAL :].max(axis=1))),
            squashed(np.array([result.importance.get(expr, 0.0) for expr in moves])),
            replacing,
            squashed(merit),
            [expr in merits for expr in moves],
            squashed(gains),
            np.sqrt(gains[:, View.TARGET].clip(0, 1)),
            np.tanh(model - np.log(list(map(columns.rank_error, moves)))),
            np.sqrt([(min(each), max(each)) for each in used]),
            beside,
            -np.log(1.01 - beside) / 4,
            [_form(columns, expr) for expr in moves],
            np.tile(_table(columns, result, screen), (len(moves), 1)),
        ]
    )
    shared = common / np.maximum(common.diagonal(), 1)
    pairs = np.stack([correlation**2, shared, shared.T, np.outer(held, ~held) * correlation], -1)
    return np.nan_to_num(features).astype(np.float32), np.nan_to_num(pairs).astype(np.float32)


def _shares(result: FitResult) -> dict[Expr, float]:
    """Of the importance, for each input: its own, and that of the formulas that read it."""
    shares: dict[Expr, float] = {}
    total = sum(max(value, 0.0) for value in result.importance.values()) or 1.0
    for expr, value in result.importance.items():
        for part in set(variables([expr])):
            shares[part] = shares.get(part, 0.0) + max(value, 0.0) / total
    return shares


@remembered
def _form(columns: Columns, expr: Expr) -> list[float]:
    core, parts = untransformed(expr), calls([expr])
    operators = [call.operator for call in parts]
    values = columns.fitter.keys(expr).codes if is_category(expr) else columns.numbers(expr)
    values = values[:SAMPLE_ROWS]
    averages = isinstance(core, Call) and core.operator.averages
    return [
        isinstance(expr, Column),
        is_category(expr),
        bool(parts) and all(operator.algebraic for operator in operators),
        any(isinstance(part, Constant) for part in expr.walk()),
        expr.reads_target,
        averages and len(set(variables([expr]))) > 1,
        is_costly(expr),
        any(operator.reads is Reads.PEERS for operator in operators),
        any(Slot.DATE in operator.inputs for operator in operators),
        any(Slot.TEXT in operator.inputs for operator in operators),
        bool(linked_parts([expr])),
        core != expr,
        np.log(complexity(expr)) / 2,
        np.log1p(len(set(variables([expr])))) / 2,
        np.isnan(values).mean(),
        np.log(len(np.unique(values))) / 7,
    ]


def _table(columns: Columns, result: FitResult, screen: Screen) -> list[float]:
    target, formulas = columns.fitter.target, [e for e in result.features if e.args or e.size]
    return [
        np.tanh(np.log(len(target) / 1_500) / 1.5),
        np.log(len(columns.inputs)) / 3 - 1,
        bool(target.classes),
        len(target.classes) > 2,
        np.bincount(target.values.astype(int)).max() / len(target) if target.classes else 0.0,
        screen.explained,
        -np.log(1.002 - screen.explained) / 4,
        columns.linear,
        columns.past is not None,
        np.log1p(len(formulas)) / 2,
        not formulas,
        sum(map(is_category, columns.inputs)) / len(columns.inputs),
    ]
