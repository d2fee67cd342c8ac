"""One epoch of the search: observe, act, score, learn, and keep the best table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fetchfe._expr.nodes import Column
from fetchfe._policy import ppo
from fetchfe._policy.policies import Policy
from fetchfe._scoring.sample import Table
from fetchfe._search import pacing
from fetchfe._search.budget import Budget
from fetchfe._search.climbing import Climber
from fetchfe._search.contest import Contest
from fetchfe._search.findings import Epoch
from fetchfe._search.ladder import Ladder
from fetchfe._search.memory import Memory
from fetchfe._search.playing import Stage, Turn, as_rollout
from fetchfe._search.pooling import pool
from fetchfe._search.presets import Settings
from fetchfe._search.scene import Catalogue
from fetchfe._search.tables import features_of, trimmed

_STONES = 6
_PROGRESS = 0.002  # the share of the error that an epoch must remove to count
_NO_LEARNING = ppo.Progress()


class Search:
    def __init__(
        self, ladder: Ladder, settings: Settings, inputs: Table, policy: Policy, budget: Budget
    ) -> None:
        self.ladder, self.settings, self.inputs = ladder, settings, inputs
        self.policy, self._budget = policy, budget
        self._catalogue = Catalogue(ladder.bench.rungs[0], inputs)
        chooser = Contest if settings.sets_rows_aside and not ladder.linear else Climber
        self._chooser = chooser(ladder, settings, inputs)

    def epoch(self, memory: Memory, learn: bool = True) -> Memory:
        if memory.epoch == 0:
            return self._opening(memory)
        stage = self.stage(memory)
        turns = stage.play(self.policy)
        rewards, scored = stage.score(turns, pacing.scoring_seconds(self._budget))
        rollout = as_rollout(turns)
        progress = self.policy.learn(rollout, rewards, stage.rng) if learn else _NO_LEARNING

        memory = replace(memory, tried=stage.tried, favoured=_favoured(memory.favoured, turns))
        memory = self._advanced(memory, stage, scored)
        credit = rollout.credit.sum() / max(rollout.acted.sum(), 1)
        screened, reward = len(stage.environment.credits), float(rewards.mean())
        return self._recorded(memory, stage.seed, screened, reward, float(credit), progress)

    def stage(self, memory: Memory, round: int = 0) -> Stage:
        return Stage(self.ladder, self._catalogue, self.settings, self._budget, memory, round)

    def has_stalled(self, memory: Memory) -> bool:
        patience = self.settings.patience
        if patience is None or memory.epoch <= patience:
            return False
        scores = [epoch.searched_score for epoch in memory.history]
        return self.ladder.relative(max(scores[-patience:]), max(scores[:-patience])) < _PROGRESS

    def _opening(self, memory: Memory) -> Memory:
        """Before the policy acts: the user's formulas, then each operator's customary uses."""
        table = trimmed((*memory.table, *self.settings.starts), {}, self.settings.max_features)
        memory, screened = replace(memory, table=table), 0
        for round, costly in enumerate((False, True)):
            stage = self.stage(memory, round)
            stage.environment.open(costly)
            memory = self._advanced(memory, stage, [])
            screened += len(stage.environment.credits)
            if pacing.is_late(self._budget):
                break
        return self._recorded(replace(memory, opening=memory.table), stage.seed, screened)

    def _advanced(self, memory: Memory, stage: Stage, scored: Sequence[Table]) -> Memory:
        memory = self._chooser.advance(memory, stage, scored)
        stones = tuple(pool(stage.environment, memory.table, _STONES))
        return replace(memory, stones=stones, importance=dict(stage.scene.importance))

    def _recorded(
        self,
        memory: Memory,
        seed: int,
        screened: int,
        mean_reward: float = np.nan,
        mean_credit: float = np.nan,
        progress: ppo.Progress = _NO_LEARNING,
    ) -> Memory:
        self.ladder.study(memory.table)  # the next epoch needs it, and it mostly gives the score
        before = memory.history[-1].candidates if memory.history else 0
        record = Epoch(
            memory.epoch,
            self._budget.spent(),
            before + screened,
            len(features_of(memory.table)),
            float(self.ladder.scores([memory.table], seed).mean()),
            mean_reward,
            mean_credit,
            *progress,
        )
        return replace(memory, history=(*memory.history, record))


def _favoured(
    before: dict[str, dict[str, int]], turns: Sequence[Turn]
) -> dict[str, dict[str, int]]:
    """How often each input has taken each action."""
    counts = {name: Counter(actions) for name, actions in before.items()}
    for move in (move for turn in turns for move in turn.step.moves):
        if isinstance(column := move.picked[0], Column):
            counts.setdefault(column.name, Counter())[move.action] += 1
    return {name: dict(actions) for name, actions in counts.items()}
