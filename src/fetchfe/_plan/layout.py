"""How inputs and features become a table's columns, for the search, the validation and a plan."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fetchfe._expr.computing import Fitter
from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._expr.operators import dates, encodings, rows, shaping
from fetchfe._plan.contents import Scaling
from fetchfe._table.values import Floats, Kind, missing_mask


@dataclass(frozen=True)
class Layout:
    inputs: Literal["untouched", "none", "categories", "codes", "indicators"]
    """What becomes of text and code columns. The last three turn all other inputs into numbers."""
    most_levels: int = 0
    """Of categories or indicators: the commonest."""
    scaled: bool = False
    """Numbers are standardised and never missing, and an input's missing values get a flag."""
    safe_names: bool = False
    """Columns are named as boosters demand: by text, without marks such as `:` and `[`."""

    def is_category(self, expr: Expr) -> bool:
        return self.inputs == "categories" and _has_levels(expr)

    def columns(self, fitter: Fitter, expr: Expr) -> list[Expr]:
        """What stands for an input or a feature, before any scaling. It may be nothing."""
        if not isinstance(expr, Column) or self.inputs == "untouched":
            return [expr]
        if self.inputs == "none":
            return []
        if _has_levels(expr):
            return self._encoded(fitter, expr)
        number = _date_as_number(fitter, expr) if expr.kind is Kind.DATE else expr
        missing = missing_mask(fitter.values(expr))
        if self.scaled:
            return [number, Call(rows.is_missing, [expr])] if missing.any() else [number]
        return [] if missing.all() else [number]  # scikit-learn's boosting fails on an empty one

    def scales(self, column: Expr) -> bool:
        """An indicator or a flag is never missing, and is best left at 0 and 1."""
        is_flag = isinstance(column, Call) and column.operator in (shaping.equals, rows.is_missing)
        return self.scaled and not is_flag

    def flags_missing(self, expr: Expr) -> bool:
        return self.scaled and isinstance(expr, Column)

    def _encoded(self, fitter: Fitter, column: Column) -> list[Expr]:
        if self.inputs == "indicators":
            levels = fitter.common_levels(column, self.most_levels)
            return [Call(shaping.equals, [column], {"level": level}) for level in levels]
        if self.inputs == "codes" and column.kind is Kind.CODE:
            return [column]
        if not fitter.common_levels(column, 1):
            return []
        return [column if self.inputs == "categories" else Call(encodings.ordinal, [column])]


CATEGORICAL = Layout("categories", 255)  # scikit-learn's boosting takes no more levels
CODES = Layout("codes")
INDICATORS = Layout("indicators", 30)
NUMERIC = Layout("indicators", 30, scaled=True)

LAYOUTS = {
    "all": Layout("untouched"),
    "new": Layout("none"),
    "numeric": NUMERIC,
    "categorical": CATEGORICAL,
}
OUTPUTS = ("model", *LAYOUTS)


def scaling_of(values: Floats, fewest: int) -> Scaling:
    """Of a column's training values. It says nothing about under `fewest` rows."""
    known = np.clip(values[~np.isnan(values)], -1e150, 1e150)
    if len(known) < fewest:
        return Scaling(0.0, 1.0)
    if not np.ptp(known):  # a constant's deviation is rounding noise, which would be magnified
        return Scaling(float(known[0]), 1.0)
    return Scaling(float(known.mean()), float(known.std()) or 1.0)


def _has_levels(expr: Expr) -> bool:
    return isinstance(expr, Column) and expr.kind in (Kind.TEXT, Kind.CODE)


def _date_as_number(fitter: Fitter, column: Column) -> Expr:
    """The plainest number that tells the training rows' dates apart."""
    seconds = fitter.values(column)
    seconds = seconds[~np.isnan(seconds)]
    if not (seconds % dates.DAY).any():
        return Call(dates.day_number, [column])
    # Times of day are read as times of one day.
    is_hour = not (seconds % 3_600).any() and not np.ptp(seconds // dates.DAY)
    return Call(dates.hour if is_hour else encodings.timestamp, [column])
