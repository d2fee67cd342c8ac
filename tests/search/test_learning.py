"""The loop with few draws, where only a policy that works can find what was planted."""

from dataclasses import replace

import numpy as np
import pytest

from fetchfe._models.workers import Workers
from fetchfe._policy import file
from fetchfe._policy.policies import SHIPPED, LearningPolicy, make_policy
from fetchfe._pretrain.synthetic import numbers, planted_task
from fetchfe._pretrain.tasks import scorers_for
from fetchfe._search import propose
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.loop import Search

SCARCE = replace(Config(), draws=(60, 0, 0, 0, 0, 0), batches=1, episodes=2)


def search_for(policy, seed, config=SCARCE):
    """A formula of a form left out of training, among 30 columns."""
    rng = np.random.default_rng([9, seed])
    task = planted_task(numbers(1_000, 30, rng), [3], rng, held_out=True)
    scorers, _ = scorers_for(task, config, 0, rows=600)
    return Search(scorers, Workers(scorers, None, 1, None), config, policy, Budget(None, None))


def credits(search):
    steps = propose.play(search.environment(search.start()), search.policy, search.budget, 0)
    return np.concatenate([step.screened.credit for step in steps])


def best_credit(search):
    return np.sort(credits(search))[-20:].mean()


def shuffled():
    (network, chooser), rng = file.load(SHIPPED), np.random.default_rng(0)
    arrays = {
        n: rng.permutation(w.ravel()).reshape(w.shape)
        for n, w in file.network_arrays(network).items()
    }
    return LearningPolicy(file.assembled(arrays, network.shape), chooser, 0)


@pytest.mark.parametrize("rival", [shuffled, "random", "heuristic", "scratch"])
def test_the_shipped_weights_find_more_than_any_rival_before_they_learn(rival):
    ours, theirs = (
        np.array([best_credit(search_for(policy, seed)) for seed in range(5)])
        for policy in (
            make_policy("pretrained", 0),
            rival() if callable(rival) else make_policy(rival, 0),
        )
    )
    assert (ours > theirs).sum() >= 4
    assert ours.sum() > 1.1 * theirs.sum()


@pytest.mark.parametrize(
    ("policy", "epochs", "rise"), [("scratch", 4, 1.5), ("pretrained", 8, 1.05)]
)
def test_a_few_epochs_teach_a_policy_to_draw_what_pays(policy, epochs, rise):
    before = after = 0
    for seed in range(3):
        # With no room for a feature, the residuals stay, and only the policy can change.
        config = replace(SCARCE, draws=(300, 0, 0, 0, 0, 0), max_features=0)
        search = search_for(make_policy(policy, seed), seed, config)
        before, state = before + credits(search).mean(), search.start()
        for _ in range(epochs):
            state = search.epoch(state)
        after += credits(search).mean()
    assert after > rise * before
