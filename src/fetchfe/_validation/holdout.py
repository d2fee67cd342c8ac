"""The result's gain, on test rows that took no part in choosing it."""

from functools import partial

import numpy as np
from scipy import stats

from fetchfe._plan.contents import Gain
from fetchfe._scoring.metrics import error_drop
from fetchfe._scoring.sample import Fold, Sample
from fetchfe._scoring.scorers import FEWEST_TESTED_ROWS
from fetchfe._table.values import Indices
from fetchfe._validation.selection import Validator


def measure_gain(validator: Validator, whole: Sample, test: Indices) -> Gain | None:
    """Of the best feature set over the raw one. The model learns from as many rows as before."""
    scorers, rows, budget = validator.scorers, validator.rows, validator.budget
    rng = np.random.default_rng(scorers.seed)
    train = np.sort(
        rng.permutation(whole.splitter.known_before(scorers.pool.splitter.rows, test))[:rows]
    )
    test = np.sort(test[: max(rows, FEWEST_TESTED_ROWS)])  # predicting them takes time too
    fold, late = Fold(whole, (train, test), scorers.seed), budget.deadline(grace=budget.grace)
    predict = partial(scorers.model.predict, fold, seed=scorers.seed, late=late)
    # If time runs out it cuts the second fit short, which must never be what makes a gain.
    before, after = validator.workers.local(predict, [scorers.inputs, validator.best])
    blocks = whole.splitter[test].blocks(scorers.seed)
    drop = error_drop(scorers.metric, fold.test_target, before, after, blocks)
    if not np.isfinite(drop.error):
        return None
    margin = stats.t.ppf(0.975, drop.blocks - 1) * drop.error
    middle, low, high = (100 * float(drop.share + side * margin) for side in (0, -1, 1))
    return Gain(middle, low, high, scorers.metric.name, len(test))
