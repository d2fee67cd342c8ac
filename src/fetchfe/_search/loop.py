"""One epoch of the search: observe, act, screen, select, learn."""

from collections import Counter
from dataclasses import replace

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._policy.policies import Policy
from fetchfe._policy.ppo import Progress
from fetchfe._rows.sample import FeatureSet, formulas_of, inputs_of, is_costly
from fetchfe._search import embedded, propose
from fetchfe._search.budget import Budget
from fetchfe._search.columns import Columns
from fetchfe._search.config import Config
from fetchfe._search.environment import Environment
from fetchfe._search.epoch import Epoch
from fetchfe._search.price import Price
from fetchfe._search.proxy_scorer import ProxyScorer
from fetchfe._search.state import State
from fetchfe._search.wrapper import Selection, Wrapper


class Search:
    def __init__(
        self, scorers: Scorers, workers: Workers, config: Config, policy: Policy, budget: Budget
    ) -> None:
        if budget.timed:  # without a clock, the result must not depend on the threads
            config = config.paced(min(budget.seconds, 60) * workers.jobs, scorers.linear)
        self.config, self.policy, self.budget = config, policy, budget
        self._seed, self._workers = scorers.seed, workers
        self.proxy = ProxyScorer(scorers, workers, config, budget)
        self.columns = Columns(scorers, config)
        self.price = Price.of(config, scorers.sample.target, self.columns.expected)

    def baseline(self) -> FeatureSet:
        """The result if nothing helps: the raw table, as far as the user's limits let it be."""
        return self._within_limits(self.columns.inputs)

    def start(self) -> State:
        starts = filter(self.config.limits.is_short, self.config.starts)
        inputs = self.columns.expected or self.columns.inputs
        return State(self._within_limits((*inputs, *starts)) or self.baseline())

    def _within_limits(self, features: FeatureSet) -> FeatureSet:
        limits = self.config.limits
        return limits.trimmed(limits.completed(features), self.proxy.importance)

    def epoch(self, state: State) -> State:
        """All of its randomness follows from the seed and the epoch's number."""
        environment = self.environment(state)
        steps = propose.play(environment, self.policy, self.budget, state.epoch)
        shortlist = environment.shortlist()
        worth = embedded.worth(self.proxy, environment.generator, shortlist, self.price)
        wrapper = Wrapper(self.proxy, self.price, self.config, self.budget, environment.rng)
        selection = wrapper.select(state.features, worth, shortlist.swaps, environment.unwanted)
        experience = propose.experience(environment, steps, shortlist.origins, selection.trials)
        progress = self.policy.learn(experience)

        state = replace(
            state,
            features=selection.features,
            operands=self._operands(worth, selection.features),
            runners_up=self._runners_up(state, selection),
            favoured=_favoured(state.favoured, environment.choices),
        )
        return self._recorded(state, steps, [e.returns for e in experience], selection, progress)

    def environment(self, state: State) -> Environment:
        """On the residuals that the best feature set leaves."""
        rng = np.random.default_rng([self._seed, state.epoch])
        self.proxy.reseed(state.epoch)
        study = self.proxy.study(state.features)
        operands = (*state.operands, *self.config.starts)
        return Environment(self.columns, study, operands, self.price, self._workers, rng)

    def essentials(self, features: FeatureSet) -> FeatureSet:
        """If one formula orders the rows as well as the whole model does, it is the law behind the
        target. The others are copies with noise attached, which only refine the model's bins."""
        fitted, misfit = self.proxy.study(features).fitted, self.columns.misfit
        laws = [expr for expr in formulas_of(features) if not is_costly(expr)]
        if self.proxy.linear or fitted.shape[1] > 1 or not laws:
            return features
        law = min(laws, key=misfit)
        suffices = misfit(law) <= self.columns.misfit_of(fitted[:, 0])
        return self.config.limits.completed([*inputs_of(features), law]) if suffices else features

    def has_stalled(self, state: State) -> bool:
        """Whether the latest epochs have found nothing worth having."""
        if self.config.patience is None or not state.history:
            return False
        if self.config.max_features <= len(formulas_of(self.config.limits.required)):
            return True  # one epoch has tried to drop inputs
        errors = self.proxy.best_score - np.array([e.searched_score for e in state.history])
        best = state.history[int(np.argmax(errors * (1 - self.config.progress) <= errors.min()))]
        waited = state.history[-1].seconds - best.seconds
        patient = self.budget.timed and waited < self.config.patience_seconds
        return state.epoch - best.epoch > self.config.patience and not patient

    def _operands(self, worth: dict[Expr, float], features: FeatureSet) -> FeatureSet:
        others = (e for e in formulas_of(worth) if e not in features and 0 < worth[e] < np.inf)
        ranked = sorted(others, key=lambda expr: -worth[expr] / self.price.complexity(expr))
        return tuple(ranked[: self.config.promoted // 3])

    def _runners_up(self, state: State, selection: Selection) -> dict[FeatureSet, float]:
        scores = state.runners_up | {
            trial.features: self.proxy.score(trial.errors) for trial in selection.trials
        }
        best = sorted(scores, key=lambda features: -scores[features])[: self.config.runners_up]
        return {features: scores[features] for features in best}

    def _recorded(
        self,
        state: State,
        steps: list[propose.Step],
        rewards: list[np.ndarray],
        selection: Selection,
        progress: Progress,
    ) -> State:
        screened = np.union1d(state.screened, np.concatenate([s.screened.hashes for s in steps]))
        before = state.history[-1].candidates if state.history else 0
        record = Epoch(
            state.epoch,
            self.budget.spent(),
            before + len(screened) - len(state.screened),
            len(formulas_of(state.features)),
            self.proxy.score(selection.errors),
            _mean(rewards),
            _mean([step.screened.credit for step in steps]),
            *progress,
        )
        return replace(state, screened=screened, history=(*state.history, record))


def _mean(parts: list[np.ndarray]) -> float:
    return float(sum(part.sum() for part in parts) / max(sum(map(len, parts)), 1))


def _favoured(
    before: dict[str, dict[str, int]], choices: dict[str, Counter[str]]
) -> dict[str, dict[str, int]]:
    """How often each input has taken each action."""
    return before | {
        name: dict(Counter(before.get(name, {})) + counts) for name, counts in choices.items()
    }
