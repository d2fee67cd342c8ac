"""Reasons to doubt a fit's result, in words that say what to do about them."""

import math

from fetchfe._confirm.state import OUT_OF_TIME, TOO_FEW_ROWS, FitState
from fetchfe._plan.contents import Gain
from fetchfe._rows.sample import Sample
from fetchfe._rows.splits import Splitter

_MANY_COPIES = 0.2
_MODEL_FITS = 10  # to time the model, and then in a few outer folds, half of them wider


def too_small(fit: FitState) -> list[str]:
    if fit.stopped_by != TOO_FEW_ROWS:
        return []
    message = (
        "The table is too small, in rows, groups or periods, to confirm any feature on rows that "
        "the search did not see. The search adds none."
    )
    if fit.problem.sample.splitter.known_from is not None:
        message += " Its times must span the horizon several times over."
    return [message]


def all_failed(fit: FitState, tried: int) -> list[str]:
    """The model was given so many feature sets."""
    if not 0 < tried == fit.skipped:
        return []
    return [
        "The model raised an error, or predicted no finite number, with every feature set that was "
        "tried, so the search adds no feature. To see why, name a formula in required (--require)."
    ]


def too_little_time(fit: FitState, searched: Sample, epochs: int) -> list[str]:
    """So many `epochs` lie behind the plan. Without any, no fold ran."""
    config, budget, sample = fit.config, fit.budget, fit.problem.sample
    rows, width = int((sample.target.weight > 0).sum()), len(sample.columns) + sample.text_width
    wanted = min(rows, config.affordable_rows(width, math.inf))
    is_enough = epochs >= config.fewest_epochs and len(searched) >= config.least_searched * wanted
    if fit.stopped_by != OUT_OF_TIME or is_enough:
        return []
    what = "before the model could confirm any feature, so the search adds none"
    if epochs:
        what = (
            f"after {epochs} epoch(s) on {len(searched):,} of {rows:,} rows, so better features "
            "may have been missed"
        )
    epoch = budget.cost(step=config.steps, cv=1, batch=config.batches) * wanted / len(searched)
    fits = budget.cost(model=_MODEL_FITS)
    work = 2 * config.fewest_epochs * epoch + fits
    seconds = max(work, wanted / config.row_rate(width), 2 * budget.seconds)
    unit = 10 ** max(math.floor(math.log10(seconds)), 0)  # the costs are known to one digit
    remedy = ", or choose a faster model" * (fits > budget.seconds)
    return [
        f"The time budget ran out {what}. Give it about "
        f"time_budget={math.ceil(seconds / unit) * unit} (--time-budget){remedy}."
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


def without_the_inputs(gain: Gain, beside: Gain) -> list[str]:
    if gain.estimate >= beside.low:
        return []
    return [
        f'With output="new" the gain, {gain.estimate:+.1f}%, is that of the new columns alone. '
        f"Beside the inputs they gain {beside.estimate:+.1f}%."
    ]
