"""The episodes of one epoch, which all start from the best table so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fetchfe._expr.nodes import Column
from fetchfe._policy import ppo
from fetchfe._policy.policies import Policy
from fetchfe._policy.spaces import Draws, Observation
from fetchfe._scoring.sample import Table
from fetchfe._search import pacing
from fetchfe._search.budget import Budget
from fetchfe._search.drafting import parents
from fetchfe._search.environment import Environment, Step, reward
from fetchfe._search.ladder import Ladder
from fetchfe._search.memory import Memory
from fetchfe._search.observing import Observer, State
from fetchfe._search.presets import Settings
from fetchfe._search.scene import Catalogue, Scene
from fetchfe._search.tables import features_of
from fetchfe._table.values import Floats

_MOST_STONES_IN_VIEW = 12
_FEWEST_SCORED = 2
_TRIED_EPOCHS = 6  # after this the residuals have moved on, and an action may be tried again


class Turn(NamedTuple):
    """One step of every episode."""

    seen: Observation
    draws: Draws
    step: Step


def window_for(inputs: Table) -> int:
    """How many columns the policy sees at once. There are few sizes, as each must be compiled."""
    return 32 if len(inputs) <= 12 else 64


class Stage:
    """Studies the best table for fresh residuals. All randomness follows from the epoch."""

    def __init__(
        self,
        ladder: Ladder,
        catalogue: Catalogue,
        settings: Settings,
        budget: Budget,
        memory: Memory,
        round: int = 0,
    ) -> None:
        self._ladder, self._settings, self._memory = ladder, settings, memory
        self._window = window_for(catalogue.inputs)
        self.rng = np.random.default_rng([ladder.bench.seed, memory.epoch, round])
        self.seed = ladder.seed(self.rng)
        study = ladder.study(memory.table)
        self.opening = memory.epoch == 0
        self.hurried = self.opening and pacing.is_hurried(budget)
        importance = {
            expr: (value + memory.importance.get(expr, value)) / 2
            for expr, value in study.importance.items()
        }
        self.scene = Scene(catalogue, importance, self.rng)
        self.creditor = ladder.creditor(memory.table, study)
        self.tried = {k: at for k, at in memory.tried.items() if at > memory.epoch - _TRIED_EPOCHS}
        self.environment = Environment(
            self.scene, self.creditor, settings, ladder.linear, self.tried, memory.epoch
        )
        self.environment.screen(memory.stones, [parents(stone) for stone in memory.stones])
        self.observer = Observer(self.scene, self.creditor, settings, self._window, ladder.linear)

    def play(self, policy: Policy) -> list[Turn]:
        states = [self.first_state()] * self._settings.episodes
        turns = []
        for _ in range(self._settings.steps):
            seen = self.observer.observe(states, policy.sees_data)
            draws = policy.act(seen, self.rng)
            step = self.environment.step(states, draws)
            turns.append(Turn(seen, draws, step))
            states = step.states
        return turns

    def first_state(self) -> State:
        """The best table, seen through a window. Important columns are likelier to be in it."""
        memory, settings = self._memory, self._settings
        columns = list(dict.fromkeys([*self.scene.catalogue.inputs, *memory.table]))
        stones = [s for s in dict.fromkeys([*settings.starts, *memory.stones]) if s not in columns]
        stones = stones[:_MOST_STONES_IN_VIEW]
        room = self._window - len(stones) - (settings.steps - 1) * settings.admitted
        # An input that a feature has replaced is still worth building on.
        worth = np.maximum(self.scene.shares(columns), 0) + 0.2 / len(columns)
        used = {part for feature in features_of(memory.table) for part in feature.walk()}
        worth += [0.02 * (isinstance(expr, Column) and expr in used) for expr in columns]
        chosen = np.argsort(self.rng.exponential(size=len(columns)) / worth)[: max(room, 2)]
        return State(memory.table, (*(columns[i] for i in np.sort(chosen)), *stones))

    def score(self, turns: Sequence[Turn], seconds: float = np.inf) -> tuple[Floats, list[Table]]:
        """Rewards [step, episode], and the tables that were scored. Others count as unchanged."""
        root, settings = self._memory.table, self._settings
        states = [state for turn in turns for state in turn.step.states]
        favourites = sorted(states, key=lambda state: -state.credit / np.sqrt(state.step))
        affordable = max(seconds / self._ladder.seconds_per_table, _FEWEST_SCORED)
        most = int(min(settings.scored_tables, affordable))
        tables = list(dict.fromkeys(state.table for state in favourites))[:most]
        scored = self._ladder.scores([root, *tables], self.seed)
        scores = dict(zip([root, *tables], scored, strict=True))
        rewards = np.empty((len(turns), settings.episodes))
        for episode in range(settings.episodes):
            previous = scores[root]
            for index, turn in enumerate(turns):
                current = scores.get(turn.step.states[episode].table, previous)
                rewards[index, episode] = reward(current, previous, settings.paired_reward)
                previous = current
        return rewards, tables


def as_rollout(turns: Sequence[Turn]) -> ppo.Rollout:
    seen, draws, steps = zip(*turns, strict=True)
    shape = (len(steps), *draws[0].action.shape[:2])
    taken, credit = np.zeros(shape, int), np.zeros(shape)
    acted, admitted = np.zeros(shape, bool), np.zeros(shape, bool)
    for index, step in enumerate(steps):
        for move in step.moves:
            at = index, move.episode, move.slot
            taken[at], credit[at] = move.draw, move.credit
            acted[at], admitted[at] = True, move.admitted
    *alternatives, value = map(np.array, zip(*draws, strict=True))
    action, partner, log_probability = (
        np.take_along_axis(part, taken[..., None], -1)[..., 0] for part in alternatives
    )
    flat = Observation(*map(np.concatenate, zip(*seen, strict=True)))
    return ppo.Rollout(flat, action, partner, log_probability, acted, admitted, credit, value)
