"""Sample sets of moves, score them, and reward the policy. Each set is an episode."""

import numpy as np

from fetchfe._policy import choosing, ppo
from fetchfe._policy.base import Policy
from fetchfe._policy.offer import Evidence, Trials
from fetchfe._rows.sample import FeatureSet
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.moves import Moves
from fetchfe._search.proxy_scorer import ProxyScorer
from fetchfe._table.values import Floats


def try_sets(
    moves: Moves,
    policy: Policy,
    proxy: ProxyScorer,
    config: Config,
    budget: Budget,
    rng: np.random.Generator,
) -> Trials:
    """Batches of episodes, each on another split, until there are enough or time is up."""
    offer, late = moves.offer, budget.deadline(config.trial_share)
    trials = Trials.none(config.episodes, len(moves.columns))
    for _ in range(config.batches if np.isfinite(offer.prices).any() else 0):
        with budget.measure("batch"):
            evidence = Evidence.of(trials)
            chances = policy.chances(offer, evidence)
            sets = choosing.sample_sets(chances, offer, config.episodes, rng)
            features = [moves.applied(np.flatnonzero(each)) for each in sets]
            gains, importance = proxy.trial(moves.features, features, len(trials.gains))
            used = [[own.get(expr, 0.0) for expr in moves.columns] for own in importance]
            trials = trials.extended(sets, gains.mean(axis=1), sets * np.array(used))
            rewards = np.array(list(map(reward, gains))) - np.where(sets, offer.prices, 0).sum(1)
            policy.learn_to_choose(ppo.Episodes(offer, evidence, sets, chances, rewards))
        if late():
            break
    return trials


def without_loss(moves: Moves, chosen: list[int], proxy: ProxyScorer) -> FeatureSet:
    """Columns that stand in for each other each look useless, and few trials lack them all. So
    the later half of the deletions is undone until together they cost no more than they save."""
    additions = [move for move in chosen if moves.columns[move] not in moves.features]
    while deletions := [move for move in chosen if move not in additions]:
        loss = np.log(proxy.error(moves.applied(chosen)) / proxy.error(moves.applied(additions)))
        if loss <= -moves.offer.prices[deletions].clip(max=0).sum():
            break
        chosen = [move for move in chosen if move not in deletions[len(deletions) // 2 :]]
    return moves.applied(chosen)


def reward(gains: Floats) -> float:
    """The paper's: the mean over the folds, less each fold's shortfall from the previous set.

    R = Ē + Σ_k min(0, E_k − Ē_previous), here with every score given as a gain over Ē_previous.
    """
    return float(gains.mean() + np.minimum(0, gains).sum())
