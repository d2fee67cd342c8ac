"""Whether a fit that the clock ended had too little time, and how much would do."""

import math

from fetchfe._search.budget import Budget
from fetchfe._search.config import Config

_MODEL_FITS = 10  # to time the model, and then in a few outer folds, half of them wider


def too_little_time(
    config: Config, budget: Budget, shape: tuple[int, float], searched: int, epochs: int
) -> list[str]:
    """So many rows of a table of that `shape` were `searched`. Without `epochs`, no fold ran."""
    rows, columns = shape
    rate, wanted = config.row_rate(columns), min(rows, config.affordable_rows(columns, math.inf))
    if not epochs:
        what = "before the model could confirm any feature, so the search adds none"
    elif epochs < config.fewest_epochs:
        what = f"after {epochs} epoch(s), so better features may have been missed"
    elif searched < config.least_searched * wanted:
        what = f"with {searched:,} of {rows:,} rows searched"
        what += ", so better features may have been missed"
    else:
        return []
    epoch = budget.cost(step=config.steps, cv=1, batch=config.batches) * wanted / searched
    work = 2 * config.fewest_epochs * epoch + budget.cost(model=_MODEL_FITS)
    seconds = _rounded_up(max(work, wanted / rate, 2 * budget.seconds))
    remedy = ", or choose a faster model" * (budget.cost(model=_MODEL_FITS) > budget.seconds)
    return [
        f"The time budget ran out {what}. Give it about time_budget={seconds} (--time-budget)"
        f"{remedy}."
    ]


def _rounded_up(seconds: float) -> int:
    """To one digit, as the costs are known no better."""
    unit = 10 ** max(math.floor(math.log10(seconds)), 0)
    return math.ceil(seconds / unit) * unit
