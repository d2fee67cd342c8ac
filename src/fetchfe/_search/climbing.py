"""Moving the best table so far, given what an epoch turned up."""

from collections.abc import Mapping, Sequence

import numpy as np

from fetchfe._expr.nodes import Call, Column, Expr, calls
from fetchfe._scoring.sample import Table
from fetchfe._scoring.screen import BinnedScreen
from fetchfe._search.ladder import Ladder
from fetchfe._search.presets import Settings

_MOST_COSTLY = 4  # distinct costly calls in a table, since each is refitted in every fold
_COMPLEMENTS = 4


def features_of(table: Table) -> Table:
    return tuple(expr for expr in table if isinstance(expr, Call))


def inputs_of(table: Table) -> Table:
    return tuple(expr for expr in table if isinstance(expr, Column))


def costly_parts(exprs: Sequence[Expr]) -> set[Expr]:
    return {call.labelled(None) for call in calls(exprs) if call.operator.costly}


class Climber:
    """Proposes tables near the best one, and moves only if a second look agrees."""

    def __init__(self, ladder: Ladder, settings: Settings, inputs: Table) -> None:
        self._ladder, self._settings, self._inputs = ladder, settings, inputs
        # What a feature must earn, as a share of the error. Chance gives more on fewer rows.
        self._price = 2e-4 + 0.5 / len(ladder.bench.sample)

    def proposals(
        self,
        root: Table,
        importance: Mapping[Expr, float],
        pool: Sequence[Expr],
        screen: BinnedScreen,
        rng: np.random.Generator,
        seed: int,
    ) -> list[Table]:
        """Merge the episodes' finds in two ways, and prune."""
        tables = [self._pruned(root, importance, rng)]
        if pool:
            most = self._settings.max_features // 4 + 1 if self._ladder.linear else _COMPLEMENTS
            complements = screen.complementary(pool, most)
            tables.append(self.within_limits((*root, *complements), importance))
        if pool and not self._ladder.linear:
            # Together in one model, columns can show a worth that they hide when screened alone.
            joint = self._ladder.study((*root, *pool), seed).importance
            useful = sorted(
                (e for e in pool if joint[e] > 3 * self._price), key=lambda e: -joint[e]
            )
            for count in {min(3, len(useful)), len(useful)}:
                tables.append(self.within_limits((*root, *useful[:count]), joint))
        return tables

    def climb(self, root: Table, tables: Sequence[Table], seed: int) -> tuple[Table, float]:
        """The table to go on from, and the share of the error that it removes."""
        tables = [t for t in dict.fromkeys(tables) if t and t != root and self.fits(t)]
        if not tables:
            return root, 0.0
        first = self._gains(root, tables, seed)
        best = [
            i for i in np.argsort(-first, kind="stable")[: self._settings.finalists] if first[i] > 0
        ]
        if not best:
            return root, 0.0
        finalists = [tables[i] for i in best]
        looks = range(1, self._settings.finalists + 1)
        second = np.mean(
            [self._gains(root, finalists, seed + 100 * look) for look in looks], axis=0
        )
        # The first look chose these tables, so it flatters them.
        verdict = 0.25 * first[best] + 0.75 * second
        winner = int(verdict.argmax())
        return (finalists[winner], float(verdict[winner])) if verdict[winner] > 0 else (root, 0.0)

    def within_limits(self, table: Table, importance: Mapping[Expr, float]) -> Table:
        """Drop the least important features until the limits hold. New ones count as important."""
        kept: list[Expr] = []
        for feature in sorted(features_of(table), key=lambda e: -importance.get(e, np.inf)):
            if self.fits((*kept, feature)):
                kept.append(feature)
        return tuple(expr for expr in table if isinstance(expr, Column) or expr in kept)

    def fits(self, table: Table) -> bool:
        features = features_of(table)
        few = len(features) <= self._settings.max_features
        return few and len(costly_parts(features)) <= _MOST_COSTLY

    def _gains(self, root: Table, tables: Sequence[Table], seed: int) -> np.ndarray:
        means = self._ladder.scores([root, *tables], seed).mean(axis=1)
        extra = np.array([self._cost(table) - self._cost(root) for table in tables])
        return self._ladder.relative(means[1:], means[0]) - self._price * extra

    def _cost(self, table: Table) -> float:
        """Features cost, long ones more. So does dropping an input, which users expect to keep."""
        dropped = len(self._inputs) - len(inputs_of(table))
        length = sum(0.8 + 0.1 * min(feature.size, 12) for feature in features_of(table))
        return length + dropped * self._settings.sets_rows_aside / 2

    def _pruned(
        self, root: Table, importance: Mapping[Expr, float], rng: np.random.Generator
    ) -> Table:
        """Without a random number of its least important columns, or with an input put back."""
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
