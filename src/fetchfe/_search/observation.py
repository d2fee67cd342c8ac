"""The columns in view as the arrays that a policy reads."""

import zlib
from collections.abc import Sequence

import numpy as np

from fetchfe._expr.describing import name_words
from fetchfe._expr.linked import Linked, linked_parts
from fetchfe._expr.nodes import Call, Expr, variables
from fetchfe._expr.operators.shaping import log_odds
from fetchfe._expr.operators.target import target_mean
from fetchfe._policy.spaces import PAIR_FEATURES, PAIR_SIGNALS, POSITION, Observation
from fetchfe._search.columns import SAMPLE_ROWS, Columns, overlaps, remembered
from fetchfe._search.roles import names_a_place
from fetchfe._search.screen import Screen, View
from fetchfe._search.statistics import Profile, Singles, likeness, pair_signals, profile, squash
from fetchfe._table.values import Floats, Kind

_DATA_FEATURES, _LATER_DATA_FEATURES = 19, 4  # those of the formula and its place lie between


def observe(
    columns: Columns,
    screen: Screen | None,
    operands: Sequence[Expr],
    shares: Floats,
    in_set: np.ndarray,
    progress: float,
    allowed: np.ndarray,
) -> Observation:
    """Without a `screen`, it holds nothing of the data."""
    form, made_by = zip(*(_form(columns, expr) for expr in operands), strict=True)
    data, pairs = _blind(operands) if screen is None else _data(columns, screen, operands, shares)
    place = np.tile([progress, columns.linear, min(len(operands) / 64, 1.6)], (len(operands), 1))
    hints = [_hints(columns, expr) for expr in operands]
    parts = data[:, :_DATA_FEATURES], form, in_set, place, data[:, _DATA_FEATURES:], hints
    return Observation(np.column_stack(parts).astype(np.float32), pairs, np.array(made_by), allowed)


def _data(
    columns: Columns, screen: Screen, operands: Sequence[Expr], shares: Floats
) -> tuple[Singles, Singles]:
    # Pair statistics follow one class, so that their cost does not grow with the classes.
    views = np.array([screen.views[view][:SAMPLE_ROWS, 0] for view in View])
    views -= views.mean(axis=1, keepdims=True)
    views = (views / (views.std(axis=1, keepdims=True) + 1e-12)).astype(np.float32)
    profiles, rows = [_profile(columns, expr) for expr in operands], views.shape[1]
    gains, further = np.hsplit(screen.gains(operands), [View.INTERACTION])
    straight = (np.array([p.standard for p in profiles]) @ views[: View.INTERACTION].T / rows) ** 2
    table = bool(columns.fitter.target.classes), screen.explained
    features = np.column_stack(
        [
            np.sqrt(np.maximum(shares, 0)),
            shares < 0,
            np.sqrt(np.clip(gains, 0, 1)),
            squash(np.hstack([gains, straight]), rows),
            np.full(len(operands), np.log10(rows) - 3),
            [p.shape for p in profiles],
            squash(further, rows),
            np.tanh(np.arcsinh([p.size for p in profiles]) / 8),
            np.tile(table, (len(operands), 1)),
        ]
    )
    signals = np.split(pair_signals(profiles, views), [PAIR_SIGNALS])
    between = likeness(profiles), _kinship(columns, operands)
    pairs = np.concatenate([signals[0], *between, signals[1], _neighbours(columns, operands)])
    return features, np.ascontiguousarray(np.nan_to_num(pairs).transpose(1, 2, 0))


@remembered
def _profile(columns: Columns, expr: Expr) -> Profile:
    return profile(columns.numbers(expr)[:SAMPLE_ROWS])


def _kinship(columns: Columns, operands: Sequence[Expr]) -> Singles:
    """How many inputs two columns share, whether one is part of the other, or its relative."""
    parts = [set(expr.walk()) for expr in operands]
    shared = overlaps([set(variables([expr])) for expr in operands])
    contains = np.array([[expr in each for expr in operands] for each in parts])
    related = [
        [other in kin for other in operands] for kin in map(set, map(columns.related, operands))
    ]
    return np.array([shared / shared.diagonal(), contains | contains.T, related], np.float32)


def _neighbours(columns: Columns, operands: Sequence[Expr]) -> Singles:
    """Whether two share words of their names, sit side by side, or read one linked table."""
    words = overlaps(list(map(name_words, operands)))
    positions = {expr: i for i, expr in enumerate(columns.inputs)}
    place = np.array([positions.get(expr, np.nan) for expr in operands])
    tables = overlaps([{leaf.query.table for leaf in linked_parts([e])} for e in operands])
    beside = np.abs(place[:, None] - place) == 1
    return np.array([words / np.maximum(words.diagonal(), 1), beside, tables > 0], np.float32)


@remembered
def _hints(columns: Columns, expr: Expr) -> list[float]:
    """What its name says of it, and what it asks of a linked table."""
    is_place = names_a_place(expr)
    if not isinstance(expr, Linked):
        return [is_place, bool(linked_parts([expr])), *[0.0] * 6]
    query = expr.query
    seconds, rows = (query.window.length, query.window.rows) if query.window else (0, 0)
    asked = bool(query.statistic), bool(query.where), query.reads_targets, bool(seconds)
    return [is_place, 1.0, *asked, np.log1p(seconds) / 16, np.log1p(rows) / 2]


def _blind(operands: Sequence[Expr]) -> tuple[Singles, Singles]:
    """In place of its data, a column shows only an arbitrary mark of its name."""
    marks = np.array([zlib.crc32(expr.text.encode()) for expr in operands])
    features = (marks[:, None] >> np.arange(_DATA_FEATURES + _LATER_DATA_FEATURES)) % 2
    return features, np.zeros((len(operands), len(operands), PAIR_FEATURES), np.float32)


@remembered
def _form(columns: Columns, expr: Expr) -> tuple[list[float], int]:
    """The features of its formula, and the action that made it."""
    core = expr
    while isinstance(core, Call) and core.operator in (target_mean, log_odds):
        core = core.args[0]
    features = [
        *(float(core.kind is kind) for kind in Kind),
        expr.depth / 4,
        min(expr.size, 12) / 6,
        float(expr.size == 0),
        float(expr.reads_target),
        float(core is not expr),
        float(isinstance(core, Call) and core.operator.discrete),
    ]
    if isinstance(core, Linked) and (statistic := core.query.statistic):
        return features, POSITION[f"past_{statistic.name}"]
    return features, POSITION.get(core.operator.name, 0) if isinstance(core, Call) else 0
