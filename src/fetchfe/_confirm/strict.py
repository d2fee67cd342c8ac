"""The gain under a stricter split, where the rows have entities or an order that was not named."""

from functools import partial

import msgspec
import numpy as np

from fetchfe._confirm.dependence import Dependence, Suspect
from fetchfe._confirm.folds import outer_folds
from fetchfe._confirm.gain import Tested
from fetchfe._confirm.outer import Job
from fetchfe._confirm.schedule import FOLD_FITS
from fetchfe._confirm.state import PLAN, RAW, FitState
from fetchfe._models.workers import Workers
from fetchfe._plan.contents import Gain, Splits
from fetchfe._rows.sample import FeatureSet
from fetchfe._table.frame import Frame

_BUDGET_SHARE = 0.08
_CHANCE = 1.96  # standard errors
_SHRUNK, _HARDER = 0.3, 0.2  # of the gain, and of the error: users act alike on any less
_LATEST_PERIODS = 2  # earlier ones have too few rows to learn from, so they are harder anyway


class StricterSplits:
    def __init__(self, fit: FitState, job: Job, dependence: Dependence) -> None:
        self._fit, self._job, self._dependence = fit, job, dependence

    def reserve(self, features: FeatureSet) -> float:
        """Seconds for them: for one fold at least, if any split is called for."""
        each, fit = self._fold_seconds(), self._fit
        wanted = each * len(self._dependence.suspects(features)) * len(fit.folds)
        return min(wanted, max(each, _BUDGET_SHARE * fit.budget.seconds))

    def check(self, gain: Gain, error: tuple[float, float], workers: Workers) -> None:
        """`gain` and `error` are the ordinary split's. If a stricter one is worse beyond chance,
        the fit's gain becomes the worst one's, with an interval that spans both."""
        fit, worse = self._fit, []
        suspects = self._dependence.suspects(fit.features)
        affordable = max(fit.budget.left() / max(self._fold_seconds(), 1e-9), 1)
        folds = int(min(affordable, len(suspects) * len(fit.folds)))
        for suspect in suspects[:folds]:
            tested = self._tested(suspect, max(folds // len(suspects), 1), workers)
            if tested and (strict := tested.gain(RAW, PLAN)):
                own = tested.error(PLAN)
                if _has_shrunk(gain, strict) or _is_harder(error, own):
                    worse.append((own[0], strict, suspect))
        if not worse:
            return
        _, strict, suspect = max(worse, key=lambda each: each[0])
        low, high = min(gain.low, strict.low), max(gain.high, strict.high)
        splits = Splits(gain, strict, *_in_words(suspect, fit.problem.frame))
        fit.gain = msgspec.structs.replace(strict, low=low, high=high, splits=splits)
        fit.warnings.append(
            f"The model does worse on {splits.rows} than on rows like these, so the gain and the "
            f"errors are given for those. {splits.advice}"
        )

    def _fold_seconds(self) -> float:
        return self._fit.budget.cost(model=FOLD_FITS, features=1)

    def _tested(self, suspect: Suspect, most: int, workers: Workers) -> Tested | None:
        """On up to `most` folds. The model learns from the features as this fit returns them, but
        meets only new entities, or later rows. Some of those chose the formulas, which flatters."""
        job, budget = self._job, self._fit.budget
        splits = outer_folds(suspect.splitter, job.sample.target.weight, job.seed)
        tables = {RAW: job.inputs, PLAN: job.returned(self._fit.features)}
        distinct, parts = list(dict.fromkeys(tables.values())), []
        for split in splits[: min(most, _LATEST_PERIODS) if suspect.kind == "time" else most]:
            fold, late = job.fold(split), budget.deadline(grace=budget.grace)
            predict = partial(job.model.predict, fold, seed=job.seed, late=late)
            predicted = dict(zip(distinct, workers.local(predict, distinct), strict=True))
            parts.append((fold.test, {name: predicted[own] for name, own in tables.items()}))
        return Tested.of(job.sample, job.metric, parts, suspect.splitter) if parts else None


def _has_shrunk(gain: Gain, strict: Gain) -> bool:
    chance = np.hypot(gain.estimate - gain.low, strict.high - strict.estimate)
    return gain.estimate - strict.estimate > max(chance, _SHRUNK * gain.estimate)


def _is_harder(usual: tuple[float, float], strict: tuple[float, float]) -> bool:
    return strict[0] - usual[0] > max(_CHANCE * np.hypot(usual[1], strict[1]), _HARDER * usual[0])


def _in_words(suspect: Suspect, frame: Frame) -> tuple[str, str]:
    """The rows that the stricter split tests, and how to declare either case."""
    otherwise = "If new rows will be mixed like these, set cv=5 (--folds 5)."
    if suspect.kind == "equal rows":
        advice = "If the equal rows are copies, give each once, with sample_weight (--weight)."
        return "rows whose inputs equal no training row's", f"{advice} {otherwise}"
    if suspect.column is None:
        advice = (
            "Neighbouring rows have like targets. If the rows run from early to late and you will "
            "predict later ones, set time_order=True (--in-time-order)."
        )
        return "the last rows", f"{advice} {otherwise}"
    name = frame.find(suspect.column)
    fill = "fill its missing values and " * bool(frame.column(name).isna().any())
    if suspect.kind == "time":
        advice = (
            f"If {name!r} is a time and you will predict later rows, {fill}set "
            f"time_order={name!r} (--time-order)."
        )
        return f"the rows with the highest {name!r}", f"{advice} {otherwise}"
    column = repr(name) if frame.named else f":, {frame.names.index(name)}"
    advice = (
        f"{name!r} seems to mark an entity with several rows. To predict for new ones, {fill}fit "
        f"with groups=X[{column}] (--groups). To predict for known ones, set cv=5 (--folds 5)."
    )
    return f"rows with a new value of {name!r}", advice
