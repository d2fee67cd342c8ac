"""The top rung: the result's gain, on rows that took no part in choosing it."""

from functools import partial

import numpy as np
from scipy import stats

from fetchfe._plan.contents import Gain
from fetchfe._scoring.bench import Bench
from fetchfe._scoring.metrics import error_drop
from fetchfe._scoring.sample import Fold, Sample, Table
from fetchfe._scoring.workers import Workers
from fetchfe._table.values import Indices

_FEWEST_ROWS = 2_000


def estimate(
    bench: Bench,
    workers: Workers,
    whole: Sample,
    aside: Indices,
    tables: tuple[Table, Table],
    rows: int,
    wrap_up: float,
) -> Gain | None:
    """Of the second table over the first, when the model learns from at most `rows` rows."""
    train = np.sort(np.random.default_rng(bench.seed).permutation(bench.pool.splitter.rows)[:rows])
    aside = np.sort(aside[: max(rows, _FEWEST_ROWS)])  # predicting them takes time too
    fold = Fold(whole, (train, aside), bench.seed)
    predict = partial(bench.model.predict, fold, seed=bench.seed, wrap_up=wrap_up)
    before, after = workers.local(predict, tables)
    blocks = whole.splitter[aside].blocks(bench.seed)
    drop = error_drop(bench.metric, fold.test_target, before, after, blocks)
    if not np.isfinite(drop.error):
        return None
    margin = stats.t.ppf(0.975, drop.blocks - 1) * drop.error
    middle, low, high = (100 * float(drop.share + side * margin) for side in (0, -1, 1))
    return Gain(middle, low, high, bench.metric.name, len(aside))
