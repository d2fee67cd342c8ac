import re
import signal
import time

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from fetchfe import FetchWarning
from fetchfe._policy.base import Policy


class Clock:
    """Stands still except when a test's model or policy says that it has worked."""

    now = 1e9

    def read(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(time, "time", clock.read)
    return clock


def ridge_that(before_fit):
    class Watched(Ridge):
        def fit(self, X, y):
            before_fit(X)
            return super().fit(X, y)

    return Watched()


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("seconds_per_fit", [0.01, 0.4])
def test_the_budget_covers_the_whole_fit(
    searcher, ratio, clock, on_each_step, preset, seconds_per_fit
):
    on_each_step(lambda _: clock.advance(3))
    model = ridge_that(lambda _: clock.advance(seconds_per_fit))
    search = searcher(
        model=model, preset=preset, operators=["divide"], time_budget=40, max_epochs=None
    )
    started = clock.now
    search.fit(*ratio)
    assert 20 < clock.now - started <= 40 * 1.1 + 2
    assert "a / b" in search.formulas_.values()
    assert search.stopped_by_ == "time budget"


def test_no_final_epoch_begins_that_a_folds_epoch_shows_to_be_too_long(
    searcher, ratio, clock, monkeypatch
):
    """The time goes into learning, which is neither a step nor a batch of trials."""
    learn = Policy.learn
    monkeypatch.setattr(Policy, "learn", lambda *given: clock.advance(7) or learn(*given))
    started = clock.now
    with pytest.warns(FetchWarning, match="time budget ran out"):
        search = searcher(operators=["divide"], time_budget=10, max_epochs=None).fit(*ratio)
    assert clock.now - started <= 10 * 1.2
    assert "a / b" in search.formulas_.values()


def test_a_model_slower_than_the_budget_is_fitted_once_and_says_so(searcher, ratio, clock):
    started = clock.now
    search = searcher(model=ridge_that(lambda _: clock.advance(100)), time_budget=10)
    with pytest.warns(FetchWarning, match="time budget ran out"):
        assert search.fit_transform(*ratio).equals(ratio[0])
    assert clock.now - started == 100
    assert search.gain_.rows == 0
    assert "Nothing could be tested" in search.report()


@pytest.mark.parametrize(("step", "fit"), [(2, 0.01), (0.01, 20)], ids=["search", "model"])
def test_too_short_a_fit_names_a_budget_that_is_enough(
    searcher, ratio, clock, on_each_step, step, fit
):
    on_each_step(lambda _: clock.advance(step))
    options = {"model": ridge_that(lambda _: clock.advance(fit)), "operators": ["divide"]}
    with pytest.warns(FetchWarning, match="time budget ran out"):
        short = searcher(**options, max_epochs=None, time_budget=10).fit(*ratio)
    advice = re.findall(r"time_budget=(\d+)", " ".join(short.plan_.warnings))
    enough = searcher(**options, max_epochs=4, time_budget=int(*advice)).fit(*ratio)
    assert not any("time budget" in text for text in enough.plan_.warnings)
    assert "a / b" in enough.formulas_.values()


def test_without_a_budget_the_clock_changes_nothing(searcher, ratio, clock, outcome):
    quick, slow = (
        searcher(model=ridge_that(lambda _, s=seconds: clock.advance(s))).fit(*ratio)
        for seconds in (0, 1e6)
    )
    assert outcome(quick) == outcome(slow)


@pytest.mark.parametrize(("epochs", "numbers"), [(0, [0]), (1, [0]), (3, [0, 1, 2])])
def test_max_epochs_counts_epochs_of_which_one_always_runs(searcher, ratio, epochs, numbers):
    search = searcher(max_epochs=epochs, operators=["divide"]).fit(*ratio)
    assert search.history_.epoch.tolist() == numbers
    assert search.stopped_by_ == "epoch limit"


@pytest.mark.parametrize("time_budget", [None, 3_600])
def test_the_search_stops_early_when_nothing_more_helps(
    searcher, ratio, clock, on_each_step, time_budget
):
    on_each_step(lambda _: clock.advance(3), "heuristic")
    started = clock.now
    search = searcher(max_epochs=40, time_budget=time_budget, operators=["divide"], cv=2)
    search.set_params(policy="heuristic").fit(*ratio)
    assert search.stopped_by_ == "no more progress"
    assert "a / b" in search.formulas_.values()
    assert clock.now - started < 1_800


def press_ctrl_c(when=True):
    if when:
        signal.raise_signal(signal.SIGINT)


@pytest.fixture
def _ctrl_c_interrupts():
    """A shell has its background jobs ignore the signal."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("_ctrl_c_interrupts")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(("at", "epochs"), [(7, 0), (23, 1)], ids=["a fold", "the final search"])
def test_ctrl_c_leaves_the_best_plan_so_far_confirmed(
    searcher, ratio, on_each_step, n_jobs, at, epochs
):
    """Two folds and the final search each have three epochs of three steps."""
    X, y = ratio
    on_each_step(lambda step: press_ctrl_c(step == at))
    search = searcher(operators=["divide"], max_epochs=3, cv=2, n_jobs=n_jobs)
    with pytest.warns(FetchWarning, match="interrupted"):
        features = search.fit_transform(X, y)
    assert len(search.history_) == epochs
    assert search.stopped_by_ == "interrupt"
    np.testing.assert_allclose(features["a_over_b"], X.a / X.b)
    assert search.gain_.low > 50


@pytest.mark.usefixtures("_ctrl_c_interrupts")
@pytest.mark.parametrize("widest", [0, 3], ids=["on the raw table", "on the first candidate"])
def test_ctrl_c_before_anything_is_confirmed_leaves_an_empty_plan(judge, ratio, widest):
    model = ridge_that(lambda X: press_ctrl_c(X.shape[1] > widest))
    search = judge("a / b", model=model, required=["a", "b", "c"])
    with pytest.warns(FetchWarning, match="interrupted"):
        assert search.fit_transform(*ratio).equals(ratio[0])


def test_a_set_that_makes_the_model_fail_is_skipped_and_counted(judge, ratio):
    def refuse_wide_tables(X):
        if X.shape[1] > 4:
            raise MemoryError

    X, y = ratio
    search = judge("a / b", "square(c)", model=ridge_that(refuse_wide_tables), preset="paper")
    search.fit(X, y + 0.05 * X.c**2)
    assert "a / b" in search.formulas_.values()
    assert len(search.plan_.columns) <= 4
    assert search._findings.skipped >= 1
    assert "made the model fail" in search.report()


@pytest.mark.parametrize("options", [{}, {"n_jobs": 2}, {"time_budget": 600}, {"preset": "paper"}])
def test_a_model_that_always_fails_raises_its_own_error(searcher, ratio, options):
    search = searcher(model=ridge_that(lambda _: {}["licence"]), **options)
    with pytest.raises(KeyError, match="licence"):
        search.fit(*ratio)
    assert not hasattr(search, "plan_")


def test_a_metric_that_refuses_the_models_predictions_raises_its_own_error(judge, ratio):
    def only_perfect(model, X, y):
        if not np.allclose(model.predict(X), y):
            raise ValueError("a prediction is out of range")
        return 0.0

    with pytest.raises(ValueError, match="out of range"):
        judge("a / b", metric=only_perfect).fit(*ratio)
