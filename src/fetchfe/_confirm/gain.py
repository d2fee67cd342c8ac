"""The result's gain, on test rows that took no part in choosing it."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from fetchfe._confirm.selection import Validator
from fetchfe._models.metrics import Metric, error_drop
from fetchfe._models.scorers import FEWEST_TESTED_ROWS
from fetchfe._plan.contents import Gain
from fetchfe._rows.sample import FeatureSet, Fold, Sample
from fetchfe._rows.splits import Splitter
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

_TRAINING_LUCK = np.sqrt(2)  # the training rows and the seed bring as much as the test rows do
_OTHER_SETTINGS = 0.1  # the share by which a gain differs between two tunings of a model
_LEAST_ERROR = 1e-6


class Measured(NamedTuple):
    gain: Gain
    error: float  # the model's, with the features: how far it stays from the best score


def measure_gains(
    validator: Validator, whole: Sample, test: Indices, sets: list[FeatureSet]
) -> list[Measured | None]:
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
) -> list[Measured | None]:
    """The model learns from as many rows as in validation. `test` is in random order."""
    scorers, rows, budget = validator.scorers, validator.rows, validator.budget
    train = np.sort(np.random.default_rng(scorers.seed).permutation(train)[:rows])
    test = np.sort(test[: max(rows, FEWEST_TESTED_ROWS)])  # predicting them takes time too
    fold, late = Fold(whole, (train, test), scorers.seed), budget.deadline(grace=budget.grace)
    predict = partial(scorers.model.predict, fold, seed=scorers.seed, late=late)
    # If time runs out it cuts the later fits short, which must never be what makes a gain.
    distinct = list(dict.fromkeys([scorers.inputs, *sets]))
    predictions = dict(zip(distinct, validator.workers.local(predict, distinct), strict=True))
    before, after = predictions[scorers.inputs], [predictions[features] for features in sets]
    blocks = splitter[test].blocks(scorers.seed)
    metric, learned = scorers.metric, 1.0 if scorers.linear else len(train) / len(whole)

    def measured(predicted: Floats) -> Measured | None:
        gain = gain_of(metric, fold.test_target, before, predicted, blocks, learned)
        if gain is None:
            return None
        return Measured(gain, abs(metric.best - metric.score(fold.test_target, predicted)))

    return list(map(measured, after))


def gain_of(
    metric: Metric,
    target: Target,
    before: Floats,
    after: Floats,
    blocks: Indices,
    learned: float = 1.0,
) -> Gain | None:
    """Of one prediction over another. None if the metric is undefined on these rows.

    The interval is made on the logarithm of the errors' ratio, as no gain passes 100%.
    `learned` is the share of the table that the model learned from. With more rows, trees find
    more by themselves, so the gain may fall with the root of their number.
    """
    drop = error_drop(metric, target, before, after, blocks)
    if not np.isfinite(drop.error):
        return None
    left = max(1 - drop.share, _LEAST_ERROR)
    size = -np.log(left)
    error = np.hypot(_TRAINING_LUCK * drop.error / left, _OTHER_SETTINGS * size)
    margin = min(stats.t.ppf(0.975, drop.blocks - 1) * error, -np.log(_LEAST_ERROR))
    ends = min(size, size * np.sqrt(learned)) - margin, size + margin
    low, high = (-100 * float(np.expm1(-end)) for end in ends)
    estimate = 100 * float(drop.share)
    scores = (metric.in_own_unit(target, predicted) for predicted in (before, after))
    return Gain(estimate, low, max(high, estimate), metric.name, len(target), *scores)
