"""States from real searches, with a sample of their candidates labelled by gain on unseen rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fetchfe._models.proxies import BoostingProxy
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._policy.base import HeuristicPolicy, Policy
from fetchfe._policy.ppo import Experience
from fetchfe._policy.spaces import ACTIONS, Observation, weights_of
from fetchfe._rows.sample import FeatureSet, Fold
from fetchfe._search import batch as batches
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.environment import Environment
from fetchfe._search.loop import Search

EPOCHS = 0, 2, 5  # the start, the middle and the end of a search
POOL = 10**6, 10**4, 400, 12, 0, 200  # candidates of each cost: all of the cheap ones
LEADING, RANDOM = 96, 40  # labels besides the shortlist's: by the screen's credit, and by lot
FITS = 4


class State(NamedTuple):
    """The last step of an epoch, where the candidates are most."""

    seen: Observation
    pool: np.ndarray
    merit: np.ndarray
    credit: np.ndarray
    labelled: np.ndarray  # rows of the pool
    labels: np.ndarray  # [labelled, half of the unseen rows]: the share of the error removed
    listed: np.ndarray  # [labelled]: whether it was on the shortlist
    earlier: list[Experience]  # the epoch's steps before it

    def save(self, path: Path) -> None:
        arrays = [*self.seen, *self[1:-1], *(a for e in self.earlier for a in (*e.seen, *e[1:]))]
        np.savez_compressed(partial := path.with_suffix(".partial.npz"), *arrays)
        partial.rename(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            arrays = list(file.values())
        steps = (arrays[start : start + 7] for start in range(10, len(arrays), 7))
        earlier = [Experience(Observation(*step[:4]), *step[4:]) for step in steps]
        return cls._make([Observation(*arrays[:4]), *arrays[4:10], earlier])


def record(scorers: Scorers, unseen: Fold) -> Iterator[State]:
    """The heuristic policy searches, so no network has chosen its own ground."""
    workers, config = Workers(scorers, None, 1, None), Config().paced(5, linear=False)
    search = Search(scorers, workers, config, HeuristicPolicy(), Budget(None, None))
    model = BoostingProxy([unseen], scorers.model.layout)
    state = search.start()
    while state.epoch <= EPOCHS[-1]:
        if state.epoch in EPOCHS:
            yield _labelled(search, search.environment(state), model)
        state = search.epoch(state)


def _labelled(search: Search, environment: Environment, model: BoostingProxy) -> State:
    config, generator, rng = environment.config, environment.generator, environment.rng
    earlier = []
    for _ in range(config.steps - 1):
        seen = environment.observe(sees_data=True)
        batch = environment.draw(seen, weights := search.policy.act(seen), costly=False)
        credit = environment.step(batch).credit
        earlier.append(Experience(seen, batch, weights_of(weights, batch), credit))
    seen = environment.observe(sees_data=True)
    pool = batches.draw(Policy().act(seen), environment.unscreened(seen), POOL, rng)
    environment.steps.clear()  # so that the shortlist is of the pool alone
    screened = environment.step(pool)
    shortlist = environment.shortlist()

    formulas = {row: formula for formula, (_, row) in shortlist.origins.items()}
    leading = np.argsort(-screened.credit, kind="stable")[:LEADING]
    for row in np.r_[leading, rng.permutation(len(pool))[:RANDOM]].tolist():
        left, action, right = pool[row]
        picked = screened.operands[left], screened.operands[right]
        made = [screened.built[row]] if row in screened.built else []
        for formula in (made or generator.formulas(ACTIONS[action], *picked))[:1]:
            formulas.setdefault(row, formula)
    features = generator.result.features
    before = _errors(model, features)
    gains = {f: 1 - _errors(model, (*features, f)) / before for f in set(formulas.values())}
    return State(
        seen,
        pool,
        screened.merit,
        screened.credit,
        np.array(list(formulas), int),
        np.array([gains[formula] for formula in formulas.values()]).reshape(-1, 2),
        np.array([formula in shortlist.origins for formula in formulas.values()], bool),
        earlier,
    )


def _errors(model: BoostingProxy, features: FeatureSet) -> np.ndarray:
    """On two halves of the unseen rows, each by fits of its own, so that their luck is apart."""
    losses = np.array([model.outcome(features, 0, seed).losses for seed in range(FITS)])
    errors = np.array([losses[half::2, half::2].mean() for half in range(2)])
    return errors if model.folds[0].test_target.classes else np.sqrt(errors)
