from types import SimpleNamespace

import numpy as np
import pytest

from fetchfe._expr.parsing import parse
from fetchfe._policy import ppo
from fetchfe._policy.base import HeuristicPolicy
from fetchfe._policy.spaces import POSITION
from fetchfe._search.budget import Budget
from fetchfe._search.propose import Step, experience, play
from fetchfe._search.screen import Screened
from fetchfe._table.values import Kind

KINDS = dict.fromkeys("abcde", Kind.NUMBER)
INPUTS = [parse(name, KINDS) for name in KINDS]
FORMULAS = [parse(f"a * {name}", KINDS) for name in "bcde"]
CREDIT = np.array([3.0, 2.0, 1.0, 0.0])


def step(pairs, credit):
    batch = np.array([(left, POSITION["multiply"], right) for left, right in pairs])
    return Step(None, None, Screened(INPUTS, batch, None, None, np.array(credit), {}))


def bonuses(*effects):
    """What each of `FORMULAS` earns beyond its credit, if the first few had these effects."""
    environment = SimpleNamespace(operands=INPUTS, parents={})
    steps = [step([(0, 1), (0, 2), (0, 3), (0, 4)], CREDIT)]
    origins = {formula: (0, row) for row, formula in enumerate(FORMULAS)}
    tried = dict(zip(FORMULAS, effects, strict=False)) | {INPUTS[0]: 0.5}
    return experience(environment, steps, origins, tried)[0].returns - CREDIT


@pytest.mark.parametrize("effects", [(0.2, 0.01), (-0.01, -0.2), (0.1, -0.1)], ids=str)
def test_having_trials_neither_pays_nor_costs(effects):
    better, worse, *untried = bonuses(*effects)
    assert untried == [0, 0]
    assert better > 0
    assert better + worse == pytest.approx(0)


@pytest.mark.parametrize("effects", [(), (0.3,), (0.3, 0.3)], ids=str)
def test_with_nothing_to_compare_each_action_keeps_its_credit(effects):
    assert not bonuses(*effects).any()


def test_an_action_shares_in_the_best_that_was_built_on_it():
    child, grandchild = FORMULAS[0], parse("a * b * c", KINDS)
    environment = SimpleNamespace(
        operands=[*INPUTS, child, grandchild],
        parents={child: (0, 0), grandchild: (1, 1)},
    )
    steps = [
        step([(0, 1), (0, 2)], [1.0, 1.0]),
        step([(5, 3), (2, 5), (3, 4)], [0.5, 0.0, 9.0]),
        step([(6, 3), (6, 4)], [8.0, 2.0]),
    ]
    returns, d = [e.returns for e in experience(environment, steps, {}, {})], ppo.SETTINGS.discount
    assert np.concatenate(returns) == pytest.approx([1 + d * d * 8, 1, 0.5, d * 8, 9, 8, 2])
    assert steps[0].screened.credit.tolist() == [1, 1]


@pytest.mark.parametrize(("spent", "steps"), [(0, 3), (2e6, 1)])
def test_an_episode_takes_all_its_steps_or_out_of_time_one(scene, spent, steps):
    budget = Budget(1e6, None)
    budget.charge(spent)
    assert len(play(scene.environment(), HeuristicPolicy(), budget, 0)) == steps
