"""Choosing features by comparing whole tables: for linear models, and for the paper's protocol."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fetchfe._scoring.sample import Table
from fetchfe._search.ladder import Ladder
from fetchfe._search.memory import SHORTLIST, Memory
from fetchfe._search.playing import Stage
from fetchfe._search.pooling import pool
from fetchfe._search.presets import Settings
from fetchfe._search.tables import costly_parts, features_of, fits, inputs_of, trimmed

_POOL = 48
_COMPLEMENTS = 4
_RESELECTIONS = 4
_SCORED_PER_PRUNED = 8
_MODEL_COST = 4  # in features
_STEADY_ROWS = 10_000  # from here on, a second look is slow and there is little noise to remove


class Climber:
    """Proposes tables near the best one, and moves only if a second look agrees."""

    def __init__(self, ladder: Ladder, settings: Settings, inputs: Table) -> None:
        self._ladder, self._settings, self._inputs = ladder, settings, inputs
        # What a feature must earn, as a share of the error. Chance gives more on fewer rows.
        self._price = 2e-4 + 0.5 / len(ladder.bench.sample)
        self._finalists = settings.finalists if len(ladder.bench.sample) < _STEADY_ROWS else 1

    def advance(self, memory: Memory, stage: Stage, scored: Sequence[Table]) -> Memory:
        root = memory.table
        pruned = [self._pruned(root, stage) for _ in range(1 + len(scored) // _SCORED_PER_PRUNED)]
        tables = [*scored, *pruned, *self._merged(root, stage)]
        if not self._settings.sets_rows_aside:
            memory = self._shortlisted(memory, [root, *tables], stage.seed)
        return replace(memory, table=self.climb(root, tables, stage.seed))

    def climb(self, root: Table, tables: Sequence[Table], seed: int) -> Table:
        tables = [t for t in dict.fromkeys(tables) if t != root and self._allowed(t)]
        if not tables:
            return root
        first = self._gains(root, tables, seed)
        leaders = np.argsort(-first, kind="stable")[: self._finalists]
        best = leaders[first[leaders] > 0]
        if not len(best):
            return root
        finalists = [tables[i] for i in best]
        looks = range(1, self._finalists + 1)
        second = np.mean([self._gains(root, finalists, seed + 100 * k) for k in looks], axis=0)
        # The first look chose these tables, so it flatters them.
        verdict = 0.25 * first[best] + 0.75 * second
        return finalists[int(verdict.argmax())] if verdict.max() > 0 else root

    def _merged(self, root: Table, stage: Stage) -> list[Table]:
        """The finds of all episodes together."""
        most, importance = self._settings.max_features, stage.scene.importance
        hopeful = pool(stage.environment, root, _POOL * (1 + stage.opening), stage.opening)
        if not hopeful:
            return []
        count = most // 4 + 1 if self._ladder.linear else _COMPLEMENTS
        complements = stage.creditor.screens[-1].complementary(hopeful, count)
        tables = [trimmed((*root, *complements), importance, most)]
        if not self._ladder.linear:
            # Together in one model, columns can show a worth that they hide when screened alone.
            joint = self._ladder.crowded_importance((*root, *hopeful), stage.seed)
            useful = sorted(hopeful, key=lambda expr: -joint[expr])
            tables += [trimmed((*root, *useful[:size]), joint, most) for size in (3, 8)]
            leaders = sorted(joint, key=lambda expr: -joint[expr])
            for share in stage.rng.uniform(0.2, 1.3, _RESELECTIONS):
                chosen = set(leaders[: 2 + int(share * len(root))])
                tables.append(trimmed(tuple(e for e in joint if e in chosen), joint, most))
        return tables

    def _shortlisted(self, memory: Memory, tables: Sequence[Table], seed: int) -> Memory:
        tables = list(filter(self._allowed, tables))
        means = self._ladder.scores(tables, seed).mean(axis=1).tolist()
        scores = memory.shortlist | dict(zip(tables, means, strict=True))
        best = sorted(scores, key=lambda table: -scores[table])[:SHORTLIST]
        return replace(memory, shortlist={table: scores[table] for table in best})

    def _allowed(self, table: Table) -> bool:
        return bool(table) and fits(table, self._settings.max_features)

    def _gains(self, root: Table, tables: Sequence[Table], seed: int) -> np.ndarray:
        means = self._ladder.scores([root, *tables], seed).mean(axis=1)
        extra = np.array([self._cost(table) - self._cost(root) for table in tables])
        return self._ladder.relative(means[1:], means[0]) - self._price * extra

    def _cost(self, table: Table) -> float:
        """Features cost, long ones more. So does dropping an input, which users expect to keep."""
        dropped = len(self._inputs) - len(inputs_of(table))
        length = sum(0.8 + 0.1 * min(feature.size, 12) for feature in features_of(table))
        return (
            length
            + _MODEL_COST * len(costly_parts(table))
            + dropped * self._settings.sets_rows_aside / 2
        )

    def _pruned(self, root: Table, stage: Stage) -> Table:
        """Without a random number of its least important columns, or with an input put back."""
        importance, rng = stage.scene.importance, stage.rng
        absent = [column for column in self._inputs if column not in root]
        if absent and rng.random() < 0.2:
            present = {*root, absent[rng.integers(len(absent))]}
            return (*(column for column in self._inputs if column in present), *features_of(root))
        whole = not features_of(root) or rng.random() < (
            0.25 if self._settings.sets_rows_aside else 0.75
        )
        weakest = sorted(root if whole else features_of(root), key=importance.__getitem__)
        idle = sum(importance[expr] < self._price for expr in weakest)
        gone = set(weakest[: rng.integers(1, max(idle, len(weakest) // 3, 1) + 1)])
        return tuple(expr for expr in root if expr not in gone)
