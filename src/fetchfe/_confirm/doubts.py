"""Reasons to doubt a measured gain, in words that say what to do about them."""

from collections.abc import Iterator, Sequence

import numpy as np

from fetchfe._confirm.dependence import Suspect
from fetchfe._confirm.gain import Measured, gains_between
from fetchfe._confirm.selection import Validator
from fetchfe._models.problem import Problem
from fetchfe._plan.contents import Gain
from fetchfe._rows.splits import Splitter
from fetchfe._table.frame import Frame
from fetchfe._table.values import Kind

_TESTED_ONE_IN = 4
_SHRUNK = 0.3  # of the gain: users act alike on any smaller loss
_HARDER = 1.2  # times the error
_MANY_COPIES = 0.2


def under_stricter_splits(
    validator: Validator, problem: Problem, usual: Measured, suspects: Sequence[Suspect]
) -> Iterator[str]:
    """The model learns from the features as this fit returns them, but meets only new entities, or
    later rows. The formulas were chosen with some of those rows, so this still flatters them."""
    whole = problem.sample
    seed, rows = validator.scorers.seed, np.flatnonzero(whole.target.weight > 0)
    for suspect in suspects:
        sides = suspect.splitter[rows].set_aside(_TESTED_ONE_IN, seed)
        train, test = (np.random.default_rng(seed).permutation(rows[side]) for side in sides)
        if not len(train):
            continue
        (strict,) = gains_between(validator, whole, train, test, suspect.splitter, [validator.best])
        if strict is None:
            continue
        advice, after = _advice(suspect, problem.frame), f"{strict.gain.estimate:+.1f}%"
        before = f"The gain is {usual.gain.estimate:+.1f}% on rows like these"
        # A date is surely a time. If later rows are much harder, no gain carries over to them.
        is_date = problem.kinds.get(suspect.column or "") is Kind.DATE
        if _has_shrunk(usual.gain, strict.gain):
            yield f"{before}, but {after} {advice}"
        elif is_date and strict.error > _HARDER * usual.error > 0:
            rise = strict.error / usual.error - 1
            yield f"{before}. It is {after}, with an error {rise:.0%} larger, {advice}"


def _has_shrunk(gain: Gain, strict: Gain) -> bool:
    lost = gain.estimate - strict.estimate
    luck = gain.high - gain.estimate
    return lost > max(luck, _SHRUNK * gain.estimate) and strict.high < gain.high


def _advice(suspect: Suspect, frame: Frame) -> str:
    if suspect.kind == "equal rows":
        return (
            "on rows whose inputs equal no training row's. If the equal rows are copies, give "
            "each once, with sample_weight (--weight)."
        )
    if suspect.column is None:
        return (
            "on the last rows, and neighbouring rows have like targets. If the rows run from early "
            "to late and you will predict later ones, set time_order=True (--in-time-order)."
        )
    name = frame.find(suspect.column)
    gaps = "fill its gaps and " * bool(frame.column(name).isna().any())
    if suspect.kind == "time":
        return (
            f"on the rows with the highest {name!r}. If that is a time and you will predict later "
            f"rows, {gaps}set time_order={name!r} (--time-order)."
        )
    column = repr(name) if frame.named else f":, {frame.names.index(name)}"
    return (
        f"on rows with a new value of {name!r}, which seems to mark an entity with several rows. "
        f"To predict for new ones, {gaps}fit with groups=X[{column}] (--groups)."
    )


def many_copies(splitter: Splitter) -> list[str]:
    """They cannot flatter the gain, but new rows will not be mixed as these are."""
    share = 1 - len(splitter.originals()[0]) / len(splitter.rows)
    if share < _MANY_COPIES:
        return []
    return [
        f"{share:.0%} of the rows are copies of another. Copies were kept together, and the gain "
        "is for rows repeated as these are. If they are there to balance the classes, give each "
        "row once, with sample_weight (--weight), and keep your model's own folds free of copies."
    ]


def without_the_inputs(alone: Gain, beside: Gain) -> list[str]:
    if alone.estimate >= beside.low:
        return []
    return [
        f'With output="new" the gain, {alone.estimate:+.1f}%, is that of the new columns alone. '
        f"Beside the inputs they gain {beside.estimate:+.1f}%."
    ]
