import time

import pytest

from fetchfe._confirm.schedule import Schedule
from fetchfe._search.budget import Budget


@pytest.mark.parametrize(
    ("seconds", "least", "folds"), [(3, 0, 1), (5, 0, 2), (30, 0, 5), (30, 6, 3), (30, 12, 1)]
)
def test_folds_fill_the_budget_but_leave_the_final_search_a_third(
    monkeypatch, seconds, least, folds
):
    """A fold takes its share, or the `least` that an epoch takes."""
    monkeypatch.setattr(time, "time", lambda: 0.0)
    budget, done = Budget(seconds, None), 0
    schedule = Schedule(budget, 5)
    while done < 5 and (not done or schedule.allows_wave()):
        budget.charge(taken := max(schedule.seconds, least))
        schedule.note(taken)
        done += 1
    assert done == folds
    assert budget.left() >= seconds / 3
