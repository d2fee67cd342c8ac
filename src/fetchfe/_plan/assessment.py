"""What measuring a plan returns."""

from dataclasses import dataclass

import pandas as pd

from fetchfe._plan.contents import Gain


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """A model's cross-validated metric without a plan and with it.

    Attributes
    ----------
    metric, before, after
        The metric's name, and its value in its own unit.
    gain : object
        `estimate`, `low` and `high`: the drop in error in percent, with a 95% interval.
    features : DataFrame
        A row per `feature`, with its `formula`. `adds` is the drop in error that it brings beside
        all the others, in percent, between `low` and `high`. `without` is the metric without it.
    scores : DataFrame
        `before` and `after` for each usual `metric` of the task.
    model : str
    rows : int
        How many were predicted.
    searched : bool
        The formulas were chosen on these rows, or on many of them, so the figures flatter.
    """

    gain: Gain
    features: pd.DataFrame
    scores: pd.DataFrame
    model: str
    searched: bool

    @property
    def metric(self) -> str:
        return self.gain.metric

    @property
    def before(self) -> float:
        return float(self.scores["before"].iloc[0])

    @property
    def after(self) -> float:
        return float(self.scores["after"].iloc[0])

    @property
    def rows(self) -> int:
        return self.gain.rows

    def __repr__(self) -> str:
        gain, what = self.gain, "Searched drop in error" if self.searched else "Gain"
        features = self.features[["feature", "adds", "low", "high"]].round(1)
        return "\n".join(
            [
                *(f"{m}: {before:.4g} to {after:.4g}" for m, before, after in self.scores.values),
                f"{what}: {gain.estimate:+.1f}% (95% interval {gain.low:+.1f} to {gain.high:+.1f}) "
                f"in {self.metric}, for {self.model} on {self.rows:,} rows",
                *([features.to_string(index=False)] if len(features) else ()),
            ]
        )
