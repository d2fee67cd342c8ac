"""The steps in which the policy proposes candidates, and what each of its actions earned."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._policy import ppo
from fetchfe._policy.base import Policy
from fetchfe._policy.offer import squashed
from fetchfe._policy.spaces import Observation, weights_of
from fetchfe._search.budget import Budget
from fetchfe._search.environment import Environment
from fetchfe._search.screen import Screened


class Step(NamedTuple):
    seen: Observation
    weights: np.ndarray  # of the batch's draws
    screened: Screened


def play(environment: Environment, policy: Policy, budget: Budget, epoch: int) -> list[Step]:
    """Observe, act and screen, while that leaves the time to select."""
    steps: list[Step] = []
    while len(steps) < environment.config.steps and (not steps or budget.allows_epoch()):
        with budget.measure("step"):
            seen = environment.observe(policy.sees_data)
            weights = policy.act(seen)
            # Costly actions fit a model to the inputs, so the same few would be drawn each time.
            # They are offered only in epochs 0, 1, 3, 7 and so on: one less than a power of two.
            costly = not steps and not epoch & (epoch + 1) and budget.allows(cv=8)
            batch = environment.draw(seen, weights, costly)
            steps.append(Step(seen, weights_of(weights, batch), environment.step(batch)))
    return steps


def experience(
    environment: Environment,
    steps: Sequence[Step],
    origins: Mapping[Expr, tuple[int, int]],
    effects: Mapping[Expr, float],
) -> list[ppo.Experience]:
    """An action earns its credit from the screen, and a share of what was built on its result.

    One whose formula was shortlisted also earns its estimated effect, less the mean effect. So
    being shortlisted neither pays nor costs, but doing better in the trials than others does.
    """
    returns = [step.screened.credit.copy() for step in steps]
    tried = {expr: origin for expr, origin in origins.items() if expr in effects}
    earned = ppo.standardised(squashed(np.array([effects[expr] for expr in tried])))
    for (step, row), bonus in zip(tried.values(), earned, strict=True):
        returns[step][row] += ppo.SETTINGS.trial_weight * bonus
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
