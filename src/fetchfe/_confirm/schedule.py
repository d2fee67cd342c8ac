"""Dividing the time between the user's model, the outer folds and the final search."""

from collections.abc import Callable

import numpy as np

from fetchfe._models.models import NAMES, Model
from fetchfe._rows.sample import Sample
from fetchfe._search.budget import Budget

WIDER = 1.6  # times as long that a fit takes with the new features
FOLD_FITS = 1 + WIDER  # a fold fits the model without its plan and with it

_SEARCH_SECONDS = 1.2  # for about one epoch, until a fold has shown what that takes here
_FINAL_WEIGHT = 1.4  # times a fold's seconds that the final search gets, at least
_FINAL_SHARE, _LEAST_FINAL_SHARE = 0.4, 1 / 3  # of the time: as planned, and whatever happens
_MODEL_SHARE = 0.06  # of the budget, for one fit
_PILOT_ROWS, _PILOT_CELLS = (150, 500), 150_000


def model_rows(
    model: Model, sample: Sample, most: int, budget: Budget, fit: Callable[[int], object]
) -> int:
    """How many rows the model can afford to learn from, found by timing ever larger fits.

    The budget is left with the cost of a "model" on those. An error is the model's, so it rises.
    """
    if not budget.timed:
        return most
    rows = min(most, int(np.clip(_PILOT_CELLS // len(sample.columns), *_PILOT_ROWS)))
    is_built_in = model.name in NAMES
    while True:
        try:
            with budget.measure("model"):
                fit(rows)
        except Exception:  # a few rows may hold less of a rare class than the model needs
            if rows == most or not sample.target.classes:
                raise
            rows = min(most, 3 * rows)
            continue
        seconds = budget.cost(model=1)
        room = _MODEL_SHARE * budget.seconds / max(seconds, 1e-9)
        if rows == most or room < 1.3:
            return rows
        # A built-in model's time grows more slowly than its rows. Another's may grow faster.
        growth = max(room if is_built_in else min(np.sqrt(room), 5), 2)
        if rows * growth >= most:
            budget.costs["model"] = seconds * (most / rows) ** (0.6 if is_built_in else 1)
            return most
        rows = int(rows * growth)


class Schedule:
    """Folds run in waves, of as many as there are workers."""

    def __init__(self, budget: Budget, waves: int) -> None:
        self._budget, self._start, self._seconds = budget, budget.spent(), budget.left()
        self._least = _SEARCH_SECONDS + budget.cost(model=FOLD_FITS)
        affordable = (1 - _LEAST_FINAL_SHARE) * self._seconds / self._least
        waves = int(max(min(waves, affordable), 1))
        self.seconds = self._seconds * min((1 - _FINAL_SHARE) / waves, 1 / (waves + _FINAL_WEIGHT))
        """For each wave."""

    def allows_wave(self) -> bool:
        spent = self._budget.spent() - self._start
        return spent + max(self._least, self.seconds) <= (1 - _LEAST_FINAL_SHARE) * self._seconds

    def note(self, seconds: float) -> None:
        """A wave took so long. If it overran its share, so will the next."""
        self._least = seconds
