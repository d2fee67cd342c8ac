"""The gain under a stricter split, where the rows have entities or an order that was not named."""

from collections.abc import Sequence
from functools import partial

import msgspec
import numpy as np
from scipy import stats

from fetchfe._confirm.dependence import Suspect
from fetchfe._confirm.folds import outer_folds
from fetchfe._confirm.gain import Tested
from fetchfe._confirm.outer import RAW, Job
from fetchfe._models.workers import Workers
from fetchfe._plan.contents import Gain, Splits
from fetchfe._rows.sample import FeatureSet
from fetchfe._search.budget import Budget
from fetchfe._table.frame import Frame

_RETURNED = "returned"
_CHANCE = stats.norm.ppf(0.975)  # standard errors
_SHRUNK, _HARDER = 0.3, 0.2  # of the gain, and of the error: users act alike on any less
_LATEST_PERIODS = 2  # earlier ones have too few rows to learn from, so they are harder anyway


def strictly_tested(
    job: Job, suspect: Suspect, features: FeatureSet, most: int, workers: Workers, budget: Budget
) -> Tested | None:
    """On up to `most` folds. The model learns from the features as this fit returns them, but
    meets only new entities, or later rows. Some of those chose the formulas, which flatters."""
    splits = outer_folds(suspect.splitter, job.sample.target.weight, job.seed)
    tables = {RAW: job.inputs, _RETURNED: job.returned(features)}
    distinct, parts = list(dict.fromkeys(tables.values())), []
    for split in splits[: min(most, _LATEST_PERIODS) if suspect.kind == "time" else most]:
        fold, late = job.fold(split), budget.deadline(grace=budget.grace)
        predict = partial(job.model.predict, fold, seed=job.seed, late=late)
        predicted = dict(zip(distinct, workers.local(predict, distinct), strict=True))
        parts.append((fold.test, {name: predicted[own] for name, own in tables.items()}))
    return Tested.of(job.sample, job.metric, parts, suspect.splitter) if parts else None


def worse_of(
    gain: Gain, error: tuple[float, float], others: Sequence[tuple[Suspect, Tested]], frame: Frame
) -> Gain:
    """`gain` and `error` are the ordinary split's. If a stricter one is worse beyond chance, the
    result is the worst one's, with an interval that spans both."""
    worse = []
    for suspect, tested in others:
        strict, own = tested.gain(RAW, _RETURNED), tested.error(_RETURNED)
        if strict and (_has_shrunk(gain, strict) or _is_harder(error, own)):
            worse.append((own[0], strict, suspect))
    if not worse:
        return gain
    _, strict, suspect = max(worse, key=lambda each: each[0])
    low, high = min(gain.low, strict.low), max(gain.high, strict.high)
    splits = Splits(gain, strict, *_in_words(suspect, frame))
    return msgspec.structs.replace(strict, low=low, high=high, splits=splits)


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
