"""The result's gain, on test rows that took no part in choosing it."""

from functools import partial

import numpy as np
from scipy import stats

from fetchfe._plan.contents import Gain
from fetchfe._scoring.metrics import Drop, error_drop
from fetchfe._scoring.sample import FeatureSet, Fold, Sample
from fetchfe._scoring.scorers import FEWEST_TESTED_ROWS
from fetchfe._scoring.splitting import Splitter
from fetchfe._table.values import Indices
from fetchfe._validation.selection import Validator


def measure_gains(
    validator: Validator, whole: Sample, test: Indices, sets: list[FeatureSet]
) -> list[Gain | None]:
    """Of each feature set over the raw one."""
    train = whole.splitter.known_before(validator.scorers.pool.splitter.rows, test)
    return gains_between(validator, whole, train, test, whole.splitter, sets)


def gains_between(
    validator: Validator,
    whole: Sample,
    train: Indices,
    test: Indices,
    splitter: Splitter,
    sets: list[FeatureSet],
) -> list[Gain | None]:
    """The model learns from as many rows as in validation. `test` is in random order."""
    scorers, rows, budget = validator.scorers, validator.rows, validator.budget
    train = np.sort(np.random.default_rng(scorers.seed).permutation(train)[:rows])
    test = np.sort(test[: max(rows, FEWEST_TESTED_ROWS)])  # predicting them takes time too
    fold, late = Fold(whole, (train, test), scorers.seed), budget.deadline(grace=budget.grace)
    predict = partial(scorers.model.predict, fold, seed=scorers.seed, late=late)
    # If time runs out it cuts the later fits short, which must never be what makes a gain.
    before, *after = validator.workers.local(predict, [scorers.inputs, *sets])
    blocks = splitter[test].blocks(scorers.seed)
    drops = (error_drop(scorers.metric, fold.test_target, before, each, blocks) for each in after)
    return [_gain(drop, scorers.metric.name, len(test)) for drop in drops]


def _gain(drop: Drop, metric: str, rows: int) -> Gain | None:
    if not np.isfinite(drop.error):
        return None
    margin = stats.t.ppf(0.975, drop.blocks - 1) * drop.error
    middle, low, high = (100 * float(drop.share + side * margin) for side in (0, -1, 1))
    return Gain(middle, low, high, metric, rows)
