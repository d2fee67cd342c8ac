"""One epoch of the search: observe, act, score, learn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fetchfe._expr.nodes import Column, Expr
from fetchfe._policy import ppo
from fetchfe._policy.policies import Policy
from fetchfe._policy.spaces import Draws, Observation
from fetchfe._scoring.sample import Table
from fetchfe._search.budget import Budget
from fetchfe._search.climbing import Climber, features_of
from fetchfe._search.crediting import Creditor, is_costly
from fetchfe._search.drafting import unwrapped
from fetchfe._search.environment import Environment, Step, reward
from fetchfe._search.findings import Epoch
from fetchfe._search.ladder import Ladder
from fetchfe._search.memory import Memory
from fetchfe._search.observing import Observer, State
from fetchfe._search.presets import Settings
from fetchfe._search.scene import Catalogue, Scene
from fetchfe._table.values import Floats

_STONES = 6
_POOL = 24
_OPENING_POOL = 48
_SHORTLIST = 200
_TRIED_EPOCHS = 6  # after this the residuals have moved on, and an action may be tried again
_PROGRESS = 0.002  # the share of the error that an epoch must remove to count


class Setting(NamedTuple):
    """What the episodes of one epoch share."""

    seed: int
    scene: Scene
    creditor: Creditor
    environment: Environment


class Search:
    def __init__(
        self, ladder: Ladder, settings: Settings, inputs: Table, policy: Policy, budget: Budget
    ) -> None:
        self.ladder, self.settings, self.inputs = ladder, settings, inputs
        self.policy, self._budget = policy, budget
        self.window = 32 if len(inputs) <= 12 else 64  # few sizes, since each must be compiled
        self._catalogue = Catalogue(ladder.bench.rungs[0], inputs)
        self._climber = Climber(ladder, settings, inputs)

    def epoch(self, memory: Memory, learn: bool = True) -> Memory:
        if memory.epoch == 0:
            return self._opening(memory)
        tried = {key: at for key, at in memory.tried.items() if at > memory.epoch - _TRIED_EPOCHS}
        setting = self.prepare(memory, tried)
        rng, environment = setting.scene.rng, setting.environment
        observer = self.observer(setting)

        states = [self.first_state(memory, setting.scene)] * self.settings.episodes
        played: list[tuple[Observation, Draws, Step]] = []
        for _ in range(self.settings.steps):
            seen = observer.observe(states, self.policy.sees_data)
            draws = self.policy.act(seen, rng)
            step = environment.step(states, draws)
            played.append((seen, draws, step))
            states = step.states
        steps = [step for _, _, step in played]
        rewards, scored = self._rewards(memory.table, steps, setting.seed)
        rollout = _rollout(played)
        progress = self.policy.learn(rollout, rewards, rng) if learn else ppo.Progress()

        memory = replace(memory, tried=tried, favoured=_favoured(memory.favoured, steps))
        memory, gain = self._keep_best(memory, setting, scored, _POOL)
        credit = rollout.credit.sum() / max(rollout.acted.sum(), 1)
        memory = self._recorded(memory, setting, float(rewards.mean()), float(credit), progress)
        return replace(memory, stale=0 if gain > _PROGRESS else memory.stale + 1)

    def prepare(self, memory: Memory, tried: dict[str, int], round: int = 0) -> Setting:
        """Study the best table for fresh residuals. All randomness follows from the epoch."""
        rng = np.random.default_rng([self.ladder.bench.seed, memory.epoch, round])
        seed = int(rng.integers(2**30))
        self.ladder.forget()
        study = self.ladder.study(memory.table, seed)
        importance = {
            expr: (value + memory.importance.get(expr, value)) / 2
            for expr, value in study.importance.items()
        }
        scene = Scene(self._catalogue, importance, rng)
        creditor = self.ladder.creditor(memory.table, study)
        linear = self.ladder.linear
        environment = Environment(scene, creditor, self.settings, linear, tried, memory.epoch)
        environment.screen(memory.stones, [_parents(stone) for stone in memory.stones])
        return Setting(seed, scene, creditor, environment)

    def observer(self, setting: Setting) -> Observer:
        linear = self.ladder.linear
        return Observer(setting.scene, setting.creditor, self.settings, self.window, linear)

    def first_state(self, memory: Memory, scene: Scene) -> State:
        """The best table, seen through a window. Important columns are likelier to be in it."""
        stones = tuple(dict.fromkeys([*self.settings.starts, *memory.stones]))[: 2 * _STONES]
        columns = list(dict.fromkeys([*self.inputs, *memory.table]))
        stones = tuple(stone for stone in stones if stone not in columns)
        room = self.window - len(stones) - (self.settings.steps - 1) * self.settings.admitted
        # An input that a feature has replaced is still worth building on.
        worth = np.maximum(scene.shares(columns), 0) + 0.2 / len(columns)
        used = {part for feature in features_of(memory.table) for part in feature.walk()}
        worth += [0.02 * (isinstance(expr, Column) and expr in used) for expr in columns]
        chosen = np.argsort(scene.rng.exponential(size=len(columns)) / worth)[: max(room, 2)]
        return State(memory.table, (*(columns[i] for i in np.sort(chosen)), *stones))

    def _opening(self, memory: Memory) -> Memory:
        """Before the policy acts: the user's formulas, then each operator's customary uses."""
        if self.settings.starts:
            table = self._climber.within_limits((*memory.table, *self.settings.starts), {})
            memory = replace(memory, table=table)
        for round, costly in enumerate((False, True)):
            setting = self.prepare(memory, {}, round)
            setting.environment.open(costly)
            memory, _ = self._keep_best(memory, setting, [], _OPENING_POOL)
        return self._recorded(replace(memory, opening=memory.table), setting)

    def _rewards(self, root: Table, steps: Sequence[Step], seed: int) -> tuple[Floats, list[Table]]:
        """[step, episode], and the tables that were scored. The others count as unchanged."""
        states = [state for step in steps for state in step.states]
        favourites = sorted(states, key=lambda state: -state.credit / np.sqrt(state.step))
        tables = list(dict.fromkeys(state.table for state in favourites))
        tables = tables[: self.settings.scored_tables]
        scores = dict(zip([root, *tables], self.ladder.scores([root, *tables], seed), strict=True))
        rewards = np.empty((len(steps), self.settings.episodes))
        for episode in range(self.settings.episodes):
            previous = scores[root]
            for index, step in enumerate(steps):
                current = scores.get(step.states[episode].table, previous)
                rewards[index, episode] = reward(current, previous, self.settings.paired_reward)
                previous = current
        return rewards, tables

    def _keep_best(
        self, memory: Memory, setting: Setting, scored: list[Table], pool_size: int
    ) -> tuple[Memory, float]:
        seed, scene, creditor, environment = setting
        credits, root = environment.credits, memory.table
        ranked = sorted((e for e in credits if e not in root), key=lambda expr: -credits[expr])
        hopeful = [expr for expr in ranked if credits[expr] > 0 or not memory.epoch]
        pool = environment.distinct(
            _varied(hopeful), root[-200:], pool_size * (1 + self.ladder.linear)
        )
        screen = creditor.screens[-1]
        tables = [
            *scored,
            *self._climber.proposals(root, scene.importance, pool, screen, scene.rng, seed),
        ]
        table, gain = self._climber.climb(root, tables, seed)

        shortlist = memory.shortlist
        if not self.settings.sets_rows_aside:
            tables = [
                t for t in tables if 0 < len(t) <= len(self.inputs) + self.settings.max_features
            ]
            means = self.ladder.scores([root, *tables], seed).mean(axis=1).tolist()
            shortlist = shortlist | dict(zip([root, *tables], means, strict=True))
            shortlist = dict(Counter(shortlist).most_common(_SHORTLIST))
        stones = tuple(expr for expr in pool if expr not in table)[:_STONES]
        importance = dict(scene.importance)
        return replace(
            memory, table=table, stones=stones, importance=importance, shortlist=shortlist
        ), gain

    def _recorded(
        self,
        memory: Memory,
        setting: Setting,
        mean_reward: float = np.nan,
        mean_credit: float = np.nan,
        progress: ppo.Progress = ppo.Progress(np.nan, np.nan, np.nan),  # noqa: B008
    ) -> Memory:
        before = memory.history[-1].candidates if memory.history else 0
        record = Epoch(
            memory.epoch,
            self._budget.spent(),
            before + len(setting.environment.credits),
            len(features_of(memory.table)),
            float(self.ladder.scores([memory.table], setting.seed).mean()),
            mean_reward,
            mean_credit,
            *progress,
        )
        return replace(memory, history=(*memory.history, record))


def _parents(formula: Expr) -> Table:
    return unwrapped(formula).args or (unwrapped(formula),)


def _varied(ranked: Sequence[Expr]) -> list[Expr]:
    """Keep variations on one column, or one costly operator, from filling the pool."""
    uses: Counter[object] = Counter()
    costly: set[Table] = set()
    varied = []
    for formula in ranked[:400]:
        core = unwrapped(formula)
        if is_costly(formula):
            if len(costly | {core.args}) > 3:
                continue
            costly.add(core.args)
        elif any(uses[arg] >= 5 for arg in core.args):
            continue
        else:
            uses.update(core.args)
        varied.append(formula)
    return varied


def _rollout(played: Sequence[tuple[Observation, Draws, Step]]) -> ppo.Rollout:
    seen, draws, steps = zip(*played, strict=True)
    shape = (len(steps), *draws[0].action.shape[:2])
    taken, credit = np.zeros(shape, int), np.zeros(shape)
    acted, admitted = np.zeros(shape, bool), np.zeros(shape, bool)
    for index, step in enumerate(steps):
        for move in step.moves:
            at = index, move.episode, move.slot
            taken[at], credit[at], acted[at], admitted[at] = (
                move.draw,
                move.credit,
                True,
                move.admitted,
            )
    action, partner, log_probability, value = map(np.array, zip(*draws, strict=True))
    chosen = (
        np.take_along_axis(a, taken[..., None], -1)[..., 0]
        for a in (action, partner, log_probability)
    )
    flat = Observation(*map(np.concatenate, zip(*seen, strict=True)))
    return ppo.Rollout(flat, *chosen, acted, admitted, credit, value)


def _favoured(
    before: dict[str, dict[str, int]], steps: Sequence[Step]
) -> dict[str, dict[str, int]]:
    counts = {name: dict(actions) for name, actions in before.items()}
    for move in (move for step in steps for move in step.moves):
        if isinstance(column := move.picked[0], Column):
            actions = counts.setdefault(column.name, {})
            actions[move.action] = actions.get(move.action, 0) + 1
    return counts
