"""One epoch of the search: propose, screen, try sampled sets, choose, learn."""

from collections import Counter
from dataclasses import replace

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._policy.base import Policy, best_tried
from fetchfe._policy.choosing import Choice
from fetchfe._policy.offer import Trials
from fetchfe._policy.ppo import Diagnostics
from fetchfe._rows.sample import FeatureSet, formulas_of, inputs_of
from fetchfe._search import law, propose
from fetchfe._search.budget import Budget
from fetchfe._search.climb import Climb
from fetchfe._search.columns import Columns
from fetchfe._search.config import Config
from fetchfe._search.environment import Environment
from fetchfe._search.epoch import Epoch, Verdict
from fetchfe._search.moves import Moves
from fetchfe._search.price import Price
from fetchfe._search.proxy_scorer import ProxyScorer
from fetchfe._search.state import State
from fetchfe._search.survey import survey
from fetchfe._search.trials import try_sets, without_loss
from fetchfe._search.verdicts import KEPT, promising, with_verdicts


class Search:
    def __init__(
        self, scorers: Scorers, workers: Workers, config: Config, policy: Policy, budget: Budget
    ) -> None:
        if budget.timed:  # without a clock, the result must not depend on the threads
            config = config.paced(min(budget.seconds, 60) * workers.jobs, scorers.linear)
        self.config, self.policy, self.budget = config, policy, budget
        self._seed, self._workers = scorers.seed, workers
        self.proxy = ProxyScorer(scorers, workers, budget)
        self.columns = Columns(scorers, config)
        self.price = Price.of(config, scorers.sample.target, self.columns.expected)

    def epoch(self, state: State) -> State:
        """All of its randomness follows from the seed and the epoch's number."""
        # Observe the residuals that the feature set leaves, propose candidates and screen them.
        environment = self.environment(state)
        steps = propose.play(environment, self.policy, self.budget, state.epoch)

        # Shortlist the moves, try sampled sets of them, and choose.
        moves = Moves(environment, state.candidates, self._price_beside(state.features))
        trials = try_sets(moves, self.policy, self.proxy, self.config, self.budget, environment.rng)
        self.latest = moves, trials  # kept for pre-training, which learns from them
        if self.config.climbing_steps:
            state, choice = self._climbed(state, moves, trials, environment.rng)
        else:
            choice = self.policy.choose(moves.offer, trials)
            state = self._checked(state, moves, choice)

        # Learn which proposals paid.
        effects = dict(zip(moves.columns, choice.marginal.tolist(), strict=True))
        experience = propose.experience(environment, steps, moves.origins, effects)
        diagnostics = self.policy.learn(experience)

        state = replace(state, favoured=_favoured(state.favoured, environment.drawn))
        return self._recorded(state, steps, [each.returns for each in experience], diagnostics)

    def baseline(self) -> FeatureSet:
        """The result if nothing helps: the raw table, as far as the user's limits let it be."""
        return self._within_limits(self.columns.inputs)

    def start(self, formulas: FeatureSet = (), candidates: FeatureSet = ()) -> State:
        """From the inputs and these `formulas`. The user's suggestions join the `candidates`."""
        suggested = filter(self.config.limits.is_short, self.config.starts)
        if self.columns.links:
            late = self.budget.deadline(self.config.survey_share)
            formulas, candidates = survey(
                self.columns, formulas, candidates, self.proxy, self.price, late
            )
        features = self.config.limits.completed((*self.columns.expected, *formulas))
        features = (features and self._within_limits(features)) or self.baseline()
        plain = (expr for expr in self.columns.plain if expr in formulas and expr in features)
        tried = {e.text: Verdict(100 * self.proxy.importance(features)[e], KEPT) for e in plain}
        return State(features, tuple(dict.fromkeys([*suggested, *candidates])), tried=tried)

    def environment(self, state: State) -> Environment:
        rng, self.proxy.epoch = np.random.default_rng([self._seed, state.epoch]), state.epoch
        operands = (*state.candidates[: self.config.promoted // 3], *self.config.starts)
        fitted = self.proxy.fit(state.features)
        return Environment(self.columns, fitted, operands, self.price, self._workers, rng)

    def has_stalled(self, state: State) -> bool:
        if self.config.patience is None or not state.history:
            return False
        is_full = self.config.max_features <= len(formulas_of(self.config.limits.required))
        return is_full or state.idle >= self.config.patience

    def _checked(self, state: State, moves: Moves, choice: Choice) -> State:
        """With the chosen moves made, as far as they hold on the next epoch's split."""
        self.proxy.epoch += 1
        features = self._within_limits(without_loss(moves, choice.moves, self.proxy))
        if not self._holds_up(state.features, features):
            features, choice = state.features, choice._replace(moves=[])
        closest = law.closest(self.columns, self.price, moves.columns)
        if closest and law.is_law(self.columns, closest, self.proxy.fit(features)):
            features = self._within_limits((*inputs_of(features), closest))
        return self._moved(state, moves, choice, features, closest)

    def _climbed(
        self, state: State, moves: Moves, trials: Trials, rng: np.random.Generator
    ) -> tuple[State, Choice]:
        """From the best set that the policy tried."""
        choice = best_tried(moves.offer, trials)
        climb = Climb(moves, self.proxy, self.config, self._within_limits, rng)
        width = min(self._workers.width, self.config.episodes) if self.budget.timed else 1
        climb.run(frozenset(choice.moves), width, self.budget.deadline(self.config.trial_share))
        choice = choice._replace(moves=sorted(climb.made))
        state = replace(state, runners_up=climb.runners_up(state.runners_up))
        features = climb.features(climb.made)
        self.proxy.epoch += 1
        return self._moved(state, moves, choice, features, None), choice

    def _moved(
        self, state: State, moves: Moves, choice: Choice, features: FeatureSet, first: Expr | None
    ) -> State:
        """To these features. `first` leads the candidates that are offered again."""
        return replace(
            state,
            features=features,
            candidates=promising(moves, choice, features, first)[: self.config.carried],
            idle=0 if self._is_progress(state, features) else state.idle + 1,
            tried=with_verdicts(state.tried, moves, choice, features),
        )

    def _holds_up(self, before: FeatureSet, after: FeatureSet) -> bool:
        """With a past, trials have few folds and many stand-ins, so additions must also hold
        together. Deletions have been checked so already."""
        is_shorter = set(after) <= set(before)
        return not self.columns.links or is_shorter or self.proxy.is_surely_better(after, before)

    def _price_beside(self, features: FeatureSet) -> Price:
        if not self.price.upkeep:  # the paper's preset, which need not fit the raw table for this
            return self.price
        raw = self.proxy.fit(self.columns.expected or self.columns.inputs)
        return self.price.beside(1 - self.proxy.fit(features).error / raw.error)

    def _is_progress(self, state: State, features: FeatureSet) -> bool:
        best = max((epoch.searched_score for epoch in state.history), default=-np.inf)
        return features != state.features and self.proxy.score(features) > best

    def _within_limits(self, features: FeatureSet) -> FeatureSet:
        limits, most = self.config.limits, self.config.max_features
        features = limits.completed(features)
        # Two correlated formulas each look weak until one is gone, so they are dropped in rounds.
        while (excess := len(formulas_of(features)) - most) > 0:
            spare = (expr for expr in formulas_of(features) if expr not in limits.required)
            weakest = sorted(spare, key=self.proxy.importance(features).__getitem__)
            features = tuple(expr for expr in features if expr not in weakest[: -(-excess // 2)])
        return limits.trimmed(features, self.proxy.importance)

    def _recorded(
        self,
        state: State,
        steps: list[propose.Step],
        rewards: list[np.ndarray],
        diagnostics: Diagnostics,
    ) -> State:
        screened = np.union1d(state.screened, np.concatenate([s.screened.hashes for s in steps]))
        before = state.history[-1].candidates if state.history else 0
        score = self.proxy.score(state.features)
        record = Epoch(
            state.epoch,
            self.budget.spent(),
            before + len(screened) - len(state.screened),
            len(formulas_of(state.features)),
            score,
            _mean(rewards),
            _mean([step.screened.credit for step in steps]),
            *diagnostics,
        )
        return replace(state, screened=screened, history=(*state.history, record))


def _mean(parts: list[np.ndarray]) -> float:
    return float(sum(part.sum() for part in parts) / max(sum(map(len, parts)), 1))


def _favoured(
    before: dict[str, dict[str, int]], drawn: dict[str, Counter[str]]
) -> dict[str, dict[str, int]]:
    """How often each input has taken each action."""
    return before | {
        name: dict(Counter(before.get(name, {})) + counts) for name, counts in drawn.items()
    }
