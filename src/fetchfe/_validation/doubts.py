"""Reasons to doubt a measured gain, in words that say what to do about them."""

from collections.abc import Iterator, Sequence

import numpy as np

from fetchfe._data.dependence import Suspect
from fetchfe._plan.contents import Gain
from fetchfe._scoring.sample import Sample
from fetchfe._scoring.splitting import Splitter
from fetchfe._validation.holdout import gains_between
from fetchfe._validation.selection import Validator

_TESTED_ONE_IN = 4
_SHRUNK = 0.3  # of the gain: users act alike on any smaller loss
_MANY_COPIES = 0.2


def under_stricter_splits(
    validator: Validator, whole: Sample, gain: Gain, suspects: Sequence[Suspect]
) -> Iterator[str]:
    """The model learns from the features as this fit returns them, but meets only new entities, or
    later rows. The formulas were chosen with some of those rows, so this still flatters them."""
    seed, rows = validator.scorers.seed, np.flatnonzero(whole.target.weight > 0)
    for suspect in suspects:
        sides = suspect.splitter[rows].set_aside(_TESTED_ONE_IN, seed)
        train, test = (np.random.default_rng(seed).permutation(rows[side]) for side in sides)
        if not len(train):
            continue
        (strict,) = gains_between(validator, whole, train, test, suspect.splitter, [validator.best])
        if strict is not None and _has_shrunk(gain, strict):
            yield _warning(suspect, gain, strict)


def _has_shrunk(gain: Gain, strict: Gain) -> bool:
    lost = gain.estimate - strict.estimate
    return lost > max(gain.estimate - gain.low, _SHRUNK * gain.estimate) and (
        strict.high < gain.high
    )


def _warning(suspect: Suspect, gain: Gain, strict: Gain) -> str:
    name = repr(suspect.column)
    figures = f"The gain is {gain.estimate:+.1f}% on rows like these, but {strict.estimate:+.1f}%"
    if suspect.option == "groups":
        return (
            f"{figures} on rows with a new value of {name}, which seems to mark an entity with "
            f"several rows. To predict for new ones, fit with groups=X[{name}] (--groups)."
        )
    if suspect.column is None:
        return (
            f"{figures} on the last rows, and neighbouring rows have like targets. If the rows are "
            "in time order and you will predict later ones, set time_order=True (--in-time-order)."
        )
    return (
        f"{figures} on the latest rows by {name}. To predict later rows, set time_order={name} "
        "(--time-order)."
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
