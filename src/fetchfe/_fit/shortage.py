"""Whether a fit that the clock ended had too little time, and how much would do."""

import math

from fetchfe._models.scorers import Scorers
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config

_MODEL_FITS = 10  # of the baseline, a few finalists and the test, most of them wider


def too_little_time(
    scorers: Scorers, config: Config, budget: Budget, epochs: int, confirmed: bool
) -> list[str]:
    rate = config.row_rate(len(scorers.inputs))
    wanted = min(len(scorers.train), config.affordable_rows(len(scorers.inputs), math.inf))
    if not confirmed:
        what = "before the model could confirm any feature, so the search adds none"
    elif epochs < config.fewest_epochs:
        what = f"after {epochs} epoch(s), so better features may have been missed"
    elif scorers.searched < config.least_searched * wanted:
        what = f"with {scorers.searched:,} of {len(scorers.train):,} rows searched"
        what += ", so better features may have been missed"
    else:
        return []
    epoch = budget.cost(step=config.steps, study=1, look=config.trials) * wanted / scorers.searched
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
