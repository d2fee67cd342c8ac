"""A state as the arrays that the policy reads."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._expr.operator import REGISTRY
from fetchfe._policy.spaces import (
    ACTIONS,
    DELETE,
    NEEDS_PARTNER,
    NOTHING,
    PAIR_FEATURES,
    POSITION,
    TERMINATE,
    Observation,
    blank,
    stack,
)
from fetchfe._scoring.sample import Table
from fetchfe._search.crediting import Creditor
from fetchfe._search.drafting import operand, unwrapped
from fetchfe._search.presets import Settings
from fetchfe._search.profiles import Singles, pair_statistics, squash
from fetchfe._search.scene import Scene
from fetchfe._table.values import Kind

_DATA_FEATURES = 19  # the rest of a column's features describe its formula and its place


@dataclass(frozen=True)
class State:
    """The table, and the columns in view, which may include stepping stones outside it."""

    table: Table
    columns: Table
    retired: frozenset[Expr] = frozenset()  # in view, but out of play
    step: int = 0
    credit: float = 0.0


class Observer:
    def __init__(
        self, scene: Scene, creditor: Creditor, settings: Settings, window: int, linear: bool
    ) -> None:
        self._scene, self._creditor, self._window, self._linear = scene, creditor, window, linear
        self._steps = settings.steps
        self._allowed = np.array([a in settings.operators or a not in REGISTRY for a in ACTIONS])
        self._longest = settings.longest
        # Pair statistics follow one class an epoch, so that their cost does not grow with classes.
        views = creditor.screens[0].views
        energy = views[1].var(axis=0) + 1e-12
        channel = scene.rng.choice(len(energy), p=energy / energy.sum())
        rows = np.array([view[: scene.catalogue.rows, channel] for view in views])
        rows -= rows.mean(axis=1, keepdims=True)
        self._views = (rows / (rows.std(axis=1, keepdims=True) + 1e-12)).astype(np.float32)

    def observe(self, states: Sequence[State], sees_data: bool) -> Observation:
        """Statistics are computed once over all the states' columns, then dealt out."""
        union = list(dict.fromkeys(expr for state in states for expr in state.columns))
        position = {expr: i for i, expr in enumerate(union)}
        facts = [self._scene.catalogue.remember(_formula_facts, expr) for expr in union]
        form, made_by, roles = (np.array(part) for part in zip(*facts, strict=True))
        roles &= self._allowed & (np.array([e.size for e in union]) < self._longest)[:, None, None]
        data, pairs = self._data(union) if sees_data else self._blind(union)
        columns = np.hstack([data, form]).astype(np.float32)
        observations = {
            id(state): self._deal(
                state, [position[expr] for expr in state.columns], columns, pairs, made_by, roles
            )
            for state in {id(state): state for state in states}.values()
        }
        return stack([observations[id(state)] for state in states])

    def _deal(
        self,
        state: State,
        rows: list[int],
        columns: Singles,
        pairs: Singles,
        made_by: np.ndarray,
        roles: np.ndarray,
    ) -> Observation:
        seen, count = blank(self._window), len(rows)
        seen.present[:count] = True
        table = set(state.table)
        in_table = np.array([expr in table for expr in state.columns])
        active = np.array([expr not in state.retired for expr in state.columns])
        seen.columns[:count, :-4] = columns[rows]
        seen.columns[:count, -4] = in_table
        seen.columns[:count, -3:] = state.step / self._steps, self._linear, count / 64
        seen.pairs[:count, :count] = pairs[np.ix_(rows, rows)]
        seen.made_by[:count] = made_by[rows]

        first, second = (roles[rows, side] & active[:, None] for side in (0, 1))
        has_partner = second.sum(axis=0) - second > 0
        seen.legal[:count] = first & (has_partner | ~NEEDS_PARTNER)
        seen.legal[:count, POSITION[DELETE]] = active & in_table & (len(table) > 1)
        seen.legal[:count, POSITION[TERMINATE]] = active
        seen.legal[:, POSITION[NOTHING]] = True
        seen.partners[:, :count] = second.T
        return seen

    def _data(self, union: list[Expr]) -> tuple[Singles, Singles]:
        catalogue = self._scene.catalogue
        profiles = [catalogue.profile(expr) for expr in union]
        share, gains = self._scene.shares(union), self._creditor.gains(union)
        straight = (np.array([p.standard for p in profiles]) @ self._views.T / catalogue.rows) ** 2
        columns = np.column_stack(
            [
                np.sqrt(np.maximum(share, 0)),
                share < 0,
                np.sqrt(np.clip(gains, 0, 1)),
                squash(np.hstack([gains, straight]), catalogue.rows),
                np.full(len(union), np.log10(catalogue.rows) - 3),
                [p.shape for p in profiles],
            ]
        )
        pairs = np.concatenate([pair_statistics(profiles, self._views), self._kinship(union)])
        return columns, np.ascontiguousarray(np.nan_to_num(pairs).transpose(1, 2, 0))

    def _kinship(self, union: list[Expr]) -> Singles:
        """How many inputs two columns share, whether one is part of the other, or its relative."""
        position = {expr: i for i, expr in enumerate(union)}
        inputs: dict[Expr, int] = {}
        uses = np.zeros((len(union), len(self._scene.catalogue.inputs)), np.float32)
        contains, related = np.zeros((2, len(union), len(union)), np.float32)
        for i, expr in enumerate(union):
            for part in expr.walk():
                if isinstance(part, Column):
                    uses[i, inputs.setdefault(part, len(inputs))] = 1
                if part in position:
                    contains[i, position[part]] = 1
            related[i, [position[r] for r in self._scene.related(expr) if r in position]] = 1
        shared = uses @ uses.T / np.maximum(uses.sum(axis=1), 1)
        return np.array([shared, np.maximum(contains, contains.T), related])

    def _blind(self, union: list[Expr]) -> tuple[Singles, Singles]:
        """In place of its data, a column shows only an arbitrary mark of its name."""
        marks = np.array([zlib.crc32(expr.text.encode()) for expr in union])
        columns = (marks[:, None] >> np.arange(_DATA_FEATURES)) % 2
        return columns, np.zeros((len(union), len(union), PAIR_FEATURES), np.float32)


def _formula_facts(expr: Expr) -> tuple[list[float], int, np.ndarray]:
    """Its features, the action that made it, and where it can serve: [side, action]."""
    core = unwrapped(expr)
    made_by = POSITION.get(core.operator.name, 0) if isinstance(core, Call) else 0
    features = [
        *(float(core.kind is kind) for kind in Kind),
        expr.depth / 4,
        min(expr.size, 12) / 6,
        float(expr.depth == 0),
        float(expr.reads_target),
        float(core is not expr),
        float(isinstance(core, Call) and core.operator.discrete),
    ]
    roles = [
        [name in REGISTRY and operand(expr, REGISTRY[name], side) is not None for name in ACTIONS]
        for side in (0, 1)
    ]
    return features, made_by, np.array(roles)
