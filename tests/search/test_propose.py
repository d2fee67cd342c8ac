from types import SimpleNamespace

import numpy as np
import pytest

from fetchfe._expr.parsing import parse
from fetchfe._policy import ppo
from fetchfe._policy.rivals import HeuristicPolicy
from fetchfe._policy.spaces import POSITION
from fetchfe._search.budget import Budget
from fetchfe._search.propose import Step, Trial, experience, play, reward
from fetchfe._search.screen import Screened
from fetchfe._table.values import Kind

KINDS = dict.fromkeys("abcde", Kind.NUMBER)
INPUTS = [parse(name, KINDS) for name in KINDS]
FORMULAS = [parse(f"a * {name}", KINDS) for name in "bcde"]
CREDIT = np.array([3.0, 2.0, 1.0, 0.0])
BEFORE = np.array([0.4, 0.5, 0.6])


@pytest.mark.parametrize(
    ("scores", "paired", "expected"),
    [
        ([0.6, 0.65, 1.0], False, 0.75 - 0.1 - 0.05),
        ([0.6, 0.65, 1.0], True, 0.75 - 0.05),
        ([0.5, 0.7, 0.9], False, 0.7 - 0.2),
        ([0.5, 0.7, 0.9], True, 0.7),
        ([0.8, 0.8, 0.8], False, 0.8),
        ([0.8, 0.8, 0.8], True, 0.8 - 0.1),
    ],
)
def test_the_reward_matches_cases_worked_by_hand(scores, paired, expected):
    assert reward(np.array(scores), np.array([0.5, 0.7, 0.9]), paired) == pytest.approx(expected)


def step(pairs, credit):
    batch = np.array([(left, POSITION["multiply"], right) for left, right in pairs])
    return Step(None, None, Screened(INPUTS, batch, None, None, np.array(credit), {}))


def bonuses(trials, paired=True):
    """What each of `FORMULAS` earns beyond its credit."""
    config = SimpleNamespace(paired_reward=paired)
    environment = SimpleNamespace(config=config, operands=INPUTS, parents={})
    steps = [step([(0, 1), (0, 2), (0, 3), (0, 4)], CREDIT)]
    origins = {formula: (0, row) for row, formula in enumerate(FORMULAS)}
    return experience(environment, steps, origins, trials)[0].returns - CREDIT


def trial(added, change, before=BEFORE):
    added = tuple(FORMULAS[row] for row in added)
    return Trial((*INPUTS, *added), added, before, before + change)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("changes", [(0.01, 0.2), (-0.2, -0.01), (-0.1, 0.1)], ids=str)
def test_having_a_trial_neither_pays_nor_costs(changes, paired):
    better, worse, *untried = bonuses([trial([0], changes[0]), trial([1], changes[1])], paired)
    assert untried == [0, 0]
    assert better > 0
    assert better + worse == pytest.approx(0)


@pytest.mark.parametrize("paired", [True, False])
def test_nor_does_it_if_the_trials_add_different_numbers_of_formulas(paired):
    earned = bonuses([trial([0], -0.1), trial([1, 2, 3], 0.1)], paired)
    assert earned[0] > 0
    assert earned.sum() == pytest.approx(0)


@pytest.mark.parametrize("trials", [[], [trial([0], 0.3)], [trial([0], 0.3), trial([], -0.3)]])
def test_with_nothing_to_compare_each_action_keeps_its_credit(trials):
    assert not bonuses(trials).any()


def test_a_trial_is_judged_against_the_best_set_of_its_time():
    early, late = bonuses([trial([0], -0.2), trial([1], -0.01, before=BEFORE - 0.2)])[:2]
    assert early > 0 > late


def test_an_action_shares_in_the_best_that_was_built_on_it():
    child, grandchild = FORMULAS[0], parse("a * b * c", KINDS)
    environment = SimpleNamespace(
        config=SimpleNamespace(paired_reward=True),
        operands=[*INPUTS, child, grandchild],
        parents={child: (0, 0), grandchild: (1, 1)},
    )
    steps = [
        step([(0, 1), (0, 2)], [1.0, 1.0]),
        step([(5, 3), (2, 5), (3, 4)], [0.5, 0.0, 9.0]),
        step([(6, 3), (6, 4)], [8.0, 2.0]),
    ]
    returns, d = [e.returns for e in experience(environment, steps, {}, [])], ppo.SETTINGS.discount
    assert np.concatenate(returns) == pytest.approx([1 + d * d * 8, 1, 0.5, d * 8, 9, 8, 2])
    assert steps[0].screened.credit.tolist() == [1, 1]


@pytest.mark.parametrize(("spent", "steps"), [(0, 3), (2e6, 1)])
def test_an_episode_takes_all_its_steps_or_out_of_time_one(scene, spent, steps):
    budget = Budget(1e6, None)
    budget.charge(spent)
    assert len(play(scene.environment(), HeuristicPolicy(), budget, 0)) == steps
