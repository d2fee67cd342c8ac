from types import SimpleNamespace

import numpy as np
import pytest

from fetchfe._confirm import gain
from fetchfe._confirm.state import BASELINE, CONSTANT, PLAN
from fetchfe._models.metrics import RMSE
from fetchfe._rows.sample import Sample
from fetchfe._rows.splits import Splitter
from fetchfe._table.target import read_target

ROWS = 1_000


def pooled(y, baseline, plan):
    """Five folds of consecutive rows."""
    sample = Sample({}, read_target(y, ROWS), Splitter(np.arange(ROWS)))
    tables = {CONSTANT: np.zeros(ROWS), BASELINE: baseline, PLAN: plan}
    parts = [
        (rows, {name: own[rows, None] for name, own in tables.items()})
        for rows in np.split(np.arange(ROWS), 5)
    ]
    return gain.Tested.of(sample, RMSE, parts)


def draw(seed):
    return np.random.default_rng(seed).normal(size=(3, ROWS))


def test_the_interval_holds_the_true_gain_nineteen_times_in_twenty():
    truth, held, widths = 100 * (1 - np.sqrt(1 / 1.09)), [], []
    for known, found, noise in map(draw, range(100)):
        plan = known + 0.3 * found
        own = pooled(plan + noise, known, plan).gain(BASELINE, PLAN)
        held.append(own.low < truth < own.high)
        widths.append(own.high - own.low)
    assert np.mean(held) >= 0.92
    assert np.median(widths) < 5  # the exact interval is 3.4 points wide


def test_folds_that_disagree_widen_the_interval():
    known, found, noise = draw(0)
    y, rows = known + found + noise, np.arange(ROWS)
    steady, unsteady = (
        pooled(y, known, known + found * helped).gain(BASELINE, PLAN)
        for helped in (rows % 5 < 2, rows < 400)
    )
    assert steady.estimate == pytest.approx(unsteady.estimate, abs=3)
    assert unsteady.high - unsteady.low > 2 * (steady.high - steady.low)


def test_the_interval_stays_under_100_and_leans_as_it_is_told():
    known, found, noise = draw(0)
    tested = pooled(known + found + 0.02 * noise, known, known + found)
    plain, few_rows = tested.gain(BASELINE, PLAN), tested.gain(BASELINE, PLAN, learned=0.1)
    assert few_rows.low < plain.low < plain.estimate < few_rows.high == plain.high < 100

    fold = SimpleNamespace(searched_gain=4.0)
    one, five, richer = (
        tested.gain(BASELINE, PLAN, gain.upward_margin([fold] * count, final))
        for count, final in [(1, 4.0), (5, 4.0), (5, 5.0)]
    )
    assert five == plain
    assert one.low == richer.low == plain.low
    assert plain.high < min(one.high, richer.high) < 100


def test_a_small_true_gain_is_accepted_and_a_loss_is_not():
    known, found, noise = draw(0)
    y = known + 0.2 * found + noise
    assert gain.accepts(pooled(y, known, known + 0.2 * found))
    assert not gain.accepts(pooled(y, known, known - 0.2 * found))
    assert not gain.accepts(pooled(y, known, known))


def test_overfitting_noise_less_than_the_baseline_does_is_no_gain():
    before, after, noise = draw(0)
    tested = pooled(noise, 0.5 * before, 0.1 * after)
    assert tested.gain(BASELINE, PLAN).low > 0
    assert not gain.accepts(tested)


def test_one_wild_prediction_does_not_decide():
    known, found, noise = draw(0)
    wild = 1e4 * (np.arange(ROWS) == 7)
    assert gain.accepts(pooled(known + found + noise, known + wild, known + found + 2 * wild))
