from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from fetchfe._expr.nodes import Column
from fetchfe._policy.spaces import ACTIONS, COST, POSITION, Cost
from fetchfe._search.batch import draw, hashes
from fetchfe._table.values import Kind

COLUMNS = [Column(f"x{i}", Kind.NUMBER) for i in range(12)]


def opened(*actions, columns=12):
    open_ = np.zeros((columns, len(ACTIONS), columns), bool)
    open_[:, [POSITION[action] for action in actions]] = ~np.eye(columns, dtype=bool)[:, None]
    return open_


def candidates(*rows):
    return np.array([(left, POSITION[action], right) for left, action, right in rows], np.int32)


@pytest.mark.parametrize("quota", [1, 2])
def test_draws_follow_the_weights_as_if_taken_one_after_another(quota):
    shares, rng = np.array([0.6, 0.25, 0.1, 0.05]), np.random.default_rng(0)
    open_ = opened("divide", columns=5)
    open_[:4] = False
    weights = np.broadcast_to(np.log([*shares, 1]), open_.shape)
    expected = np.zeros(4)
    for order in permutations(range(4)):
        turns = shares[[*order]]
        expected[[*order[:quota]]] += np.prod(turns / np.cumsum(turns[::-1])[::-1])
    drawn = np.concatenate([draw(weights, open_, [quota], rng)[:, 2] for _ in range(2_000)])
    np.testing.assert_allclose(np.bincount(drawn) / 2_000, expected, atol=0.035)


@pytest.mark.parametrize("seed", range(5))
def test_a_batch_holds_only_open_candidates_and_none_twice(seed):
    rng = np.random.default_rng(seed)
    open_ = opened("divide", "group_mean", "divide_square")
    open_ &= rng.random(open_.shape) < 0.5
    batch = draw(20 * rng.normal(size=open_.shape), open_, [100], rng)
    assert open_[tuple(batch.T)].all()
    assert len(batch) == len(set(map(tuple, batch))) == 100


def test_each_cost_has_its_own_quota():
    open_ = opened("divide", "cross", "group_rank", "neighbours")
    weights = np.where(opened("neighbours"), 50.0, 0.0)
    batch = draw(weights, open_, [30, 1, 7, 0], np.random.default_rng(0))
    assert Counter(COST[batch[:, 1]]) == {Cost.FUSED: 30, Cost.CELLS: 1, Cost.BUILT: 7}


@pytest.mark.parametrize(("action", "count"), [("divide", 132), ("add", 66), ("subtract", 66)])
def test_a_large_quota_takes_all_but_mirror_images(action, count):
    open_ = opened(action)
    batch = draw(np.zeros(open_.shape), open_, [1_000], np.random.default_rng(0))
    assert len(batch) == count
    assert len({frozenset(pair) for pair in batch[:, ::2]}) == 66


def test_a_pair_that_commutes_takes_one_place_with_the_weight_of_both_orders():
    open_, rng = opened("add", columns=3), np.random.default_rng(0)
    shares = np.array([[1, 0.05, 0.1], [0.55, 1, 0.1], [0.1, 0.1, 1]])
    weights = np.broadcast_to(np.log(shares)[:, None], open_.shape)
    assert len(draw(weights, open_, [3], rng)) == 3
    drawn = Counter(tuple(draw(weights, open_, [1], rng)[0, ::2]) for _ in range(1_000))
    assert [drawn[0, 1], drawn[0, 2], drawn[1, 2]] == pytest.approx([600, 200, 200], abs=50)


def test_with_nothing_open_the_batch_is_empty():
    open_ = opened()
    batch = draw(np.zeros(open_.shape), open_, [5, 5], np.random.default_rng(0))
    assert batch.shape == (0, 3)
    assert not len(hashes(batch, COLUMNS))


def test_a_hash_follows_the_formula_and_not_the_operands_places():
    here = hashes(candidates((0, "divide", 1), (2, "add", 3), (4, "log", 4)), COLUMNS)
    there = hashes(candidates((11, "divide", 10), (8, "add", 9), (7, "log", 7)), COLUMNS[::-1])
    assert here.tolist() == there.tolist()


def test_hashes_count_each_candidate_once():
    batch = np.argwhere(opened("divide", "group_mean", "multiply", "cross"))
    assert len(set(hashes(np.vstack([batch, batch]), COLUMNS))) == 2 * 132 + 2 * 66


def test_an_action_that_the_policy_overlooks_can_still_get_its_best_draw():
    open_ = opened("group_rank", "distance")
    weights = np.where(opened("distance"), -50.0, 0.0)
    weights[3, POSITION["distance"], 5] = -25
    usual, every = (
        draw(weights, open_, [0, 0, 4], np.random.default_rng(0), each) for each in (False, True)
    )
    assert {*map(tuple, every)} - {*map(tuple, usual)} == {(3, POSITION["distance"], 5)}
