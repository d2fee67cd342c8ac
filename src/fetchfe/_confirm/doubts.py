"""Reasons to doubt a measured gain, in words that say what to do about them."""

from fetchfe._plan.contents import Gain
from fetchfe._rows.splits import Splitter

_MANY_COPIES = 0.2


def of_stricter_splits(gain: Gain) -> list[str]:
    if (splits := gain.splits) is None:
        return []
    return [
        f"The model does worse on {splits.rows} than on rows like these, so the gain and the "
        f"errors are given for those. {splits.advice}"
    ]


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
