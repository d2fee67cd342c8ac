"""Imitation: the screen credits a broad sample of a state's actions, and the policy copies it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import REGISTRY
from fetchfe._kernels.screen import ARITHMETIC
from fetchfe._policy.network import Network
from fetchfe._policy.spaces import (
    ACTIONS,
    DELETE,
    DRAWS,
    IMPORTANCE,
    NEEDS_PARTNER,
    NOTHING,
    PAIR_SIGNALS,
    POSITION,
    Draws,
    Observation,
    stack,
    take,
)
from fetchfe._search.environment import deletion_credit
from fetchfe._search.loop import Search
from fetchfe._search.memory import Memory
from fetchfe._search.observing import State
from fetchfe._search.playing import Stage
from fetchfe._search.pooling import pool
from fetchfe._table.values import Floats

EXAMPLES = 8  # per column
_SCREENED = 800  # actions per state
_SHARPNESS = 1.5  # an action is shown in proportion to exp(sharpness × credit)
_CURIOSITY = 0.02  # the weight of an action that earns nothing
_IDLING = 1.2  # the weight of doing nothing, which saves the time of a candidate

# How often each action is screened, by what that costs.
_EFFORT = np.array(
    [
        0.0
        if a not in REGISTRY
        else 0.03
        if REGISTRY[a].costly
        else 5.0
        if a in ARITHMETIC
        else 1.0
        for a in ACTIONS
    ]
)


class Lesson(NamedTuple):
    seen: Observation
    action: Any  # [column, example]
    partner: Any
    weight: Any  # [column]


def lessons(search: Search, rng: np.random.Generator) -> list[Lesson]:
    """Follow the screen's own choices through a short search, with a lesson at every state."""
    memory = Memory(search.inputs)
    stage = search.stage(memory)
    taught = _episode(stage, search.settings.steps)
    if rng.random() < 0.6:
        stage.environment.open(costly=False)
    if rng.random() < 0.3:
        stage.environment.open(costly=True)
    # The screen alone extends the table here: the proxy would take longer than the lessons.
    hopeful = pool(stage.environment, memory.table, 16)
    added = stage.creditor.screens[-1].complementary(hopeful, 8) if hopeful else []
    stones = tuple(formula for formula in hopeful if formula not in added)[:6]
    later = search.stage(Memory((*memory.table, *added), stones=stones), round=1)
    return taught + _episode(later, search.settings.steps)


def _episode(stage: Stage, steps: int) -> list[Lesson]:
    state, taught = stage.first_state(), []
    for _ in range(steps):
        lesson = _lesson(stage, state)
        taught.append(lesson)
        draws = Draws(lesson.action[:, :DRAWS], lesson.partner[:, :DRAWS], 0.0, 0.0)
        (state,) = stage.environment.step([state], stack([draws])).states
    return taught


def _lesson(stage: Stage, state: State) -> Lesson:
    seen = take(stage.observer.observe([state], sees_data=True), 0)
    size = len(seen.present)
    # [column, action, partner]; an action that needs no partner has the column itself there.
    itself = np.eye(size, dtype=bool)[:, None]
    possible = np.where(NEEDS_PARTNER[:, None], seen.partners & ~itself, itself)
    possible &= seen.legal[:, :, None]
    prior = possible / np.maximum(possible.sum(axis=2, keepdims=True), 1)

    chance = _chance_of_screening(seen, possible)
    screened = np.nonzero(stage.rng.random(chance.shape) < chance)
    credit = _credits(stage, state, screened)
    mass = _CURIOSITY * prior
    # Dividing by the chance lets a sampled action stand for its unsampled like.
    mass[screened] += np.expm1(_SHARPNESS * credit) * prior[screened] / chance[screened]
    slots = np.arange(len(state.columns))
    deletion = np.maximum(deletion_credit(stage.scene.shares(state.columns)), 0)
    mass[slots, POSITION[DELETE], slots] *= deletion / _CURIOSITY
    mass[:, POSITION[NOTHING]] = _IDLING * prior[:, POSITION[NOTHING]]

    action, partner = np.divmod(_examples(mass.reshape(size, -1), stage.rng), size)
    best = np.zeros(size)
    np.maximum.at(best, screened[0], credit)
    weight = (seen.legal.sum(axis=1) > 1) * (0.15 + (best / (best.max() + 1)) ** 2)
    compact = seen._replace(pairs=seen.pairs.astype(np.float16))
    return Lesson(compact, action, partner, weight.astype(np.float32))


def _chance_of_screening(seen: Observation, possible: Any) -> Floats:
    """Higher for cheap actions, important or new columns, and pairs that show a signal."""
    worth = 0.12 + seen.columns[:, IMPORTANCE] + 0.25 * (seen.made_by > 0)
    signal = seen.pairs[:, :, :PAIR_SIGNALS].max(axis=2)
    pair = worth[:, None] * worth * (1 + 4 * signal**2)
    appeal = np.where(NEEDS_PARTNER[:, None], pair[:, None], worth[:, None, None])
    appeal = appeal * possible * _EFFORT[:, None]
    return np.minimum(appeal * _SCREENED / max(appeal.sum(), 1e-9), 1.0)


def _credits(stage: Stage, state: State, chosen: tuple[Any, ...]) -> Floats:
    environment, columns = stage.environment, state.columns
    drafts = []
    parents: dict[Expr, tuple[Expr, ...]] = {}
    for slot, action, partner in zip(*chosen, strict=True):
        picked = (columns[slot], columns[partner])[: 1 + NEEDS_PARTNER[action]]
        formulas = environment.drafter.formulas(REGISTRY[ACTIONS[action]], picked)
        drafts.append([formula for formula in formulas if formula not in columns])
        parents |= {f: picked for f in drafts[-1] if f not in environment.credits}
    environment.screen(list(parents), list(parents.values()))
    return np.array([max(map(environment.credits.__getitem__, d), default=0.0) for d in drafts])


def _examples(mass: Floats, rng: np.random.Generator) -> Any:
    """Evenly spaced draws from each row, which vary less than independent ones."""
    cumulative = np.cumsum(mass, axis=1)
    levels = (rng.permutation(EXAMPLES) + rng.random((len(mass), 1))) / EXAMPLES
    return np.array(
        [c.searchsorted(at * c[-1], "right") for c, at in zip(cumulative, levels, strict=True)]
    )


def imitation_loss(network: Network, batch: Lesson) -> tuple[Any, Any]:
    seen = batch.seen._replace(pairs=batch.seen.pairs.astype(jnp.float32))
    log_probability, _ = jax.vmap(network.log_probability)(seen, batch.action, batch.partner)
    loss = -jnp.sum(log_probability.mean(axis=-1) * batch.weight) / (batch.weight.sum() + 1e-6)
    return loss, loss
