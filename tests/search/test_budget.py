import math
import pickle
from types import SimpleNamespace

import pytest
from numba.core import event

from fetchfe._search.budget import Budget


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1_000.0, time=lambda: clock.now)
    monkeypatch.setattr("fetchfe._search.budget.time", clock)
    return clock


def test_what_is_left_excludes_the_reserve_and_time_spent_elsewhere(clock):
    budget = Budget(60, None)
    clock.now += 10
    budget.charge(5)
    budget.reserved = 20
    assert (budget.spent(), budget.left(), budget.done(epoch=3)) == (15, 25, 0.25)


def test_a_stage_is_allowed_if_its_last_cost_fits(clock):
    budget = Budget(60, None)
    for stage, count, seconds in [("look", 1, 9), ("look", 4, 8), ("step", 1, 3)]:
        with budget.measure(stage, count):
            clock.now += seconds
    assert budget.cost(look=10, step=2, unknown=7) == 26
    assert budget.allows(look=18, step=1)
    assert not budget.allows(look=19, step=1)


@pytest.mark.parametrize(
    ("options", "seconds"), [({}, 70), ({"share": 0.1}, 10), ({"share": 0.9, "grace": 5}, 75)]
)
def test_a_deadline_passes_at_its_share_or_at_the_reserve(clock, options, seconds):
    budget = Budget(100, None)
    budget.reserved = 30
    late = pickle.loads(pickle.dumps(budget.deadline(**options)))  # as sent to a worker
    clock.now += seconds - 0.5
    assert not late()
    clock.now += 1
    assert late()


def test_without_a_limit_nothing_depends_on_the_clock(clock):
    budget = Budget(None, 8)
    late = budget.deadline(0.1)
    with budget.measure("step"):
        clock.now += 1e9
    assert not budget.timed
    assert not late()
    assert budget.allows(step=1_000)
    assert (budget.left(), budget.done(epoch=2), budget.done(epoch=9)) == (math.inf, 0.25, 1)


def test_compiling_is_free_and_nested_compiling_is_given_back_once(clock):
    budget = Budget(60, None)
    with budget.compiling_is_free():
        clock.now += 2
        with budget.measure("step"), event.trigger_event("numba:compile"):
            clock.now += 30
            with event.trigger_event("numba:compile"):
                clock.now += 40
    assert (budget.spent(), budget.cost(step=1)) == (2, 0)
