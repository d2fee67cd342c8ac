"""The user's own model and metric choose among a few feature sets, or keep the baseline."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from fetchfe._models.metrics import Drop, error_drop
from fetchfe._models.models import NAMES, constant_prediction
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._rows.sample import FeatureSet, formulas_of, inputs_of
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.path import Path, shortest, standard_error
from fetchfe._table.values import Floats, Indices

_PILOT_ROWS, _PILOT_CELLS, _MOST_ROWS = (150, 500), 150_000, 100_000
_REPEATED_BELOW = 5_000  # rows, on which a model's seed is much of the noise
_SMALLEST_CLASS = 3
_WIDER = 1.6  # how much longer a fit takes with the new features


class Validator:
    """`best` is the best feature set validated so far, which at first is the baseline: the raw
    table, as far as the user's limits let it be."""

    def __init__(self, scorers: Scorers, workers: Workers, config: Config, budget: Budget) -> None:
        self.scorers, self.workers, self.budget, self._config = scorers, workers, budget, config
        self.best = self._baseline = config.limits.plainest(scorers.inputs)
        self.compared, self.skipped, self.had_time = 0, 0, False
        self._scores: dict[FeatureSet, float] = {}  # without validation rows: the folds' mean
        self._errors: dict[FeatureSet, Floats] = {}  # with them: by block, if significant
        self._timed: FeatureSet = ()
        self._passes, self._tests = 0.0, 1

    @property
    def searched_scores(self) -> tuple[float, float] | None:
        """The baseline's and the best's, where the searched folds are all that there is."""
        return (self._scores[self._baseline], self._scores[self.best]) if self._scores else None

    def score_baseline(self, baseline: FeatureSet) -> None:
        """On as many rows as the model can afford, found by timing ever larger fits.

        An error here is the model's or the metric's, so it rises.
        """
        self.best = self._baseline = baseline
        scorers, budget = self.scorers, self.budget
        most = min(len(scorers.pool), _MOST_ROWS) if len(scorers.validation) else len(scorers.pool)
        pilot = int(np.clip(_PILOT_CELLS // len(self._baseline), *_PILOT_ROWS))
        self.rows, self._repeats = min(most, pilot) if budget.timed else most, 1
        while True:
            try:
                (predictions,) = self._predict(Scorers.predict, [self._baseline])
            except Exception:  # a few rows may hold less of a rare class than the model needs
                if self.rows == most or not scorers.pool.target.classes:
                    raise
                self.rows = min(most, 3 * self.rows)
                continue
            room = self._config.model_share * budget.seconds / max(budget.cost(model=1), 1e-9)
            if self.rows == most or room < 1.3:
                break
            # A built-in model's time grows more slowly than its rows. Another's may grow faster.
            growth = room if scorers.model.name in NAMES else min(np.sqrt(room), 5)
            self.rows = int(min(most, self.rows * max(growth, 2)))
        if len(scorers.validation) and most < _REPEATED_BELOW and not scorers.linear and room > 2:
            self._repeats = 3 if len(predictions) == 1 else 1
            (predictions,) = self._predict(Scorers.predict, [self._baseline])
        self._before = self._pooled(predictions)
        scorers.metric.score(scorers.pool.target[self._tested], self._before)
        if not len(scorers.validation):
            self._scores[self._baseline] = self._mean_score(predictions)

    def reserve(self, features: FeatureSet, rows: int, tests: int) -> None:
        """Hold back the time for all that follows the search, if it ends with these features."""
        self._tests = tests
        budget, formulas = self.budget, formulas_of(features)
        if budget.timed and formulas != self._timed:
            sample = self.scorers.sample[np.arange(min(self.scorers.searched, 2_000))]
            with budget.measure("row", len(sample)):
                list(map(sample.fitter(0).values, formulas))
            self._timed = formulas
        self._passes = rows + (2 + tests) * self.rows * bool(len(self.scorers.validation))
        self.reserve_for_model()
        path = budget.cost(look=self._config.looks * (len(formulas) + 4))
        budget.reserved += min(path, self._config.path_share * budget.seconds)

    def reserve_for_model(self) -> None:
        """For the test and one finalist, and within a share of the budget for half of them."""
        least, wanted = (
            self.budget.cost(
                model=(count * _WIDER + self._test_fits) / self._width, row=self._passes
            )
            for count in (1, self._config.finalists // 2)
        )
        share = self._config.closing_share * self.budget.seconds
        self.budget.reserved = max(least - self.budget.grace, min(wanted, share))

    def choose(self, path: Path, runners_up: Mapping[FeatureSet, float], hurry: bool) -> None:
        budget, config = self.budget, self._config
        budget.reserved = budget.cost(model=self._test_fits / self._width, row=self._passes / 2)
        most = config.finalists if budget.timed else config.untimed_finalists
        finalists = (
            f for f in dict.fromkeys(path.finalists(runners_up)) if f and f != self._baseline
        )
        queue = islice(finalists, 2 if hurry else most)
        while sets := list(islice(queue, self._width)):
            if self.had_time and not budget.allows(model=1):
                break
            outcomes = self._predict(_guarded, sets)
            self.had_time = True
            for features, predictions in zip(sets, outcomes, strict=True):
                if any(part is None for part in predictions):
                    self.skipped += 1
                else:
                    self.compared += 1
                    self._consider(features, predictions, path)
        self.had_time, budget.reserved = True, 0.0

    def _consider(self, features: FeatureSet, predictions: list[Floats], path: Path) -> None:
        if self._scores:
            self._scores[features] = self._mean_score(predictions)
            self.best = max(self._scores, key=self._scores.__getitem__)
            return
        after = self._pooled(predictions)
        unseen = self._drop(self._before, after)
        constant = constant_prediction(self.scorers.pool.target, len(after))
        # The searched rows flatter, but they are many, so both count, equally.
        raw = path.errors[self._baseline]
        own = path.errors[features] if features in path.errors else path.proxy.errors([features])[0]
        searched = (raw - own) / max(raw.mean(), 1e-300)
        error = np.hypot(unseen.error, standard_error(searched))
        margins = unseen.z, (unseen.share + searched.mean()) / error, self._drop(constant, after).z
        if np.all(np.array(margins) >= self._config.significance):
            errors = 1 - np.concatenate([unseen.parts, searched])
            par = np.exp(path.price.total(self._baseline))
            if path.price.net_error(features, errors) < par and self._earns(features, errors, path):
                self._errors[features] = errors
                self.best = shortest(self._errors, path.price, self._config.tolerance)

    def _earns(self, features: FeatureSet, errors: Floats, path: Path) -> bool:
        """Identifiers help on the next rows and mislead on later ones, so they must win clearly."""
        if self.best == self._baseline or set(inputs_of(features)) <= set(path.price.expected):
            return True
        lead = self._errors[self.best] - errors
        return bool(lead.mean() > self._config.identifier_margin * standard_error(lead))

    @property
    def _width(self) -> int:
        """How many feature sets the workers can validate at once."""
        tasks = len(self.scorers.model_folds(self.rows)) * self._repeats
        return min(max(1, self.workers.width // tasks), 2) if self.budget.timed else 1

    @property
    def _test_fits(self) -> float:
        """The two fits of each test, in validations of the baseline."""
        tasks = len(self.scorers.model_folds(self.rows)) * self._repeats
        fits = (1 + _WIDER) * self._tests * bool(len(self.scorers.validation))
        return fits / -(-tasks // self.workers.width)

    @cached_property
    def _tested(self) -> Indices:
        folds = self.scorers.model_folds(self.rows)
        return np.unique(np.concatenate([fold.test for fold in folds]))

    @cached_property
    def _telling(self) -> Indices:
        """The validation rows among those tested, less those that would only add noise: a class
        too rare to be learned, or a far outlier from which any model extrapolates wildly."""
        target = self.scorers.pool.target[self._tested]
        if target.classes:
            sizes = np.bincount(self.scorers.pool.target.values.astype(int))
            sane = sizes[target.values.astype(int)] >= _SMALLEST_CLASS
        else:
            sane = np.abs(self._before[:, 0] - target.values) <= 2 * np.ptp(target.values)
            sane |= sane.mean() < 0.99
        unseen = sane & np.isin(self._tested, self.scorers.validation)
        return np.flatnonzero(unseen if unseen.sum() > 1 else sane)

    def _drop(self, before: Floats, after: Floats) -> Drop:
        pool, rows = self.scorers.pool, self._telling
        target, blocks = (
            pool.target[self._tested[rows]],
            pool.splitter[self._tested[rows]].blocks(0),
        )
        return error_drop(self.scorers.metric, target, before[rows], after[rows], blocks)

    def _mean_score(self, predictions: Sequence[Floats]) -> float:
        """Over the folds on which the metric is defined, or else of all their rows at once."""
        scorers, folds = self.scorers, self.scorers.model_folds(self.rows)
        scored = [
            (fold.test_target, predicted)
            for fold, predicted in zip(folds, predictions, strict=True)
            if scorers.can_score(fold.test_target)
        ] or [(scorers.pool.target[self._tested], self._pooled(predictions))]
        return float(np.mean([scorers.metric.score(*pair) for pair in scored]))

    def _pooled(self, predictions: Sequence[Floats]) -> Floats:
        """Each tested row's prediction, averaged over the fits that tested it."""
        total = np.zeros((len(self._tested), predictions[0].shape[1]))
        count = np.zeros((len(self._tested), 1))
        folds = self.scorers.model_folds(self.rows) * self._repeats
        for fold, predicted in zip(folds, predictions, strict=True):
            rows = self._tested.searchsorted(fold.test)
            total[rows] += predicted
            count[rows] += 1
        return total / count

    def _predict(self, predict: Callable[..., Any], sets: list[FeatureSet]) -> list[list[Any]]:
        """[set][fit]. Past the deadline, LightGBM makes do with the trees that it has."""
        folds = len(self.scorers.model_folds(self.rows))
        fits, late = folds * self._repeats, self.budget.deadline(grace=self.budget.grace)
        tasks = [
            (features, self.rows, i % folds, self.scorers.seed + i, late)
            for features in sets
            for i in range(fits)
        ]
        with self.budget.measure("model"):
            flat = self.workers.map(predict, tasks)
        return [flat[start : start + fits] for start in range(0, len(flat), fits)]


def _guarded(scorers: Scorers, *task: Any) -> Floats | None:
    try:
        predicted = scorers.predict(*task)
    except Exception:  # the user's model may raise anything; the set is skipped and counted
        return None
    return predicted if np.isfinite(predicted).all() else None
