"""An episode of the policy in the environment, and what each of its actions earned."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._policy import ppo
from fetchfe._policy.policies import Policy
from fetchfe._policy.spaces import Observation, weights_of
from fetchfe._rows.sample import FeatureSet
from fetchfe._search.budget import Budget
from fetchfe._search.environment import Environment
from fetchfe._search.generation import unfinished
from fetchfe._search.screen import Screened
from fetchfe._table.values import Floats


class Step(NamedTuple):
    seen: Observation
    weights: np.ndarray  # of the batch's draws
    screened: Screened


class Trial(NamedTuple):
    """A feature set that the proxy scored, beside the best set at that time."""

    features: FeatureSet
    added: FeatureSet
    before: Floats
    errors: Floats


def play(environment: Environment, policy: Policy, budget: Budget, epoch: int) -> list[Step]:
    """Observe, act and screen, while that leaves the time to select."""
    steps: list[Step] = []
    while len(steps) < environment.config.steps and (not steps or budget.allows_epoch()):
        with budget.measure("step"):
            seen = environment.observe(policy.sees_data)
            weights = policy.act(seen)
            # Models are made of inputs, so there are few to try: in epochs 0, 1, 3, 7 and so on.
            costly = not steps and not epoch & (epoch + 1) and budget.allows(look=16)
            batch = environment.draw(seen, weights, costly)
            steps.append(Step(seen, weights_of(weights, batch), environment.step(batch)))
    return steps


def reward(scores: Floats, previous: Floats, paired: bool) -> float:
    """The paper's reward: the mean score, less each fold's shortfall from the previous set.

    R = Ē + Σ_k min(0, E_k − Ē_previous). With `paired`, fold k is compared with the previous
    set's fold k instead of its mean.
    """
    reference = previous if paired else previous.mean()
    return float(scores.mean() + np.minimum(0, scores - reference).sum())


def experience(
    environment: Environment,
    steps: Sequence[Step],
    origins: Mapping[Expr, tuple[int, int]],
    trials: Sequence[Trial],
) -> list[ppo.Experience]:
    """An action earns its credit from the screen, and a share of what was built on its result.

    One whose formula had a trial also earns the paper's reward, less its mean over the trials. So
    having a trial neither pays nor costs, but doing better in it than others does.
    """
    returns = [step.screened.credit.copy() for step in steps]
    judged = [trial for trial in trials if trial.added]
    paired = environment.config.paired_reward
    earned = ppo.standardised(
        [reward(-t.errors, -t.before, paired) + t.before.mean() for t in judged]
    )
    for trial, bonus in zip(judged, earned, strict=True):
        share = bonus / len(trial.added)  # or large trials would tilt the mean
        for formula in trial.added:
            if origin := origins.get(formula) or origins.get(unfinished(formula)):
                returns[origin[0]][origin[1]] += ppo.SETTINGS.trial_weight * share
    best_use = np.zeros(len(environment.operands))
    for step in reversed(range(len(steps))):
        for formula, (made_in, row) in environment.parents.items():
            if made_in == step:
                use = best_use[environment.operands.index(formula)]
                returns[step][row] += ppo.SETTINGS.discount * use
        for side in steps[step].screened.batch.T[::2]:
            np.maximum.at(best_use, side, returns[step])
    return [
        ppo.Experience(step.seen, step.screened.batch, step.weights, earnings)
        for step, earnings in zip(steps, returns, strict=True)
    ]
