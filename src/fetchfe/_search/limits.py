"""What the user demands of every formula and every feature set."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from fetchfe._expr.nodes import Call, Expr, calls
from fetchfe._rows.sample import FeatureSet, formulas_of, inputs_of
from fetchfe._table.values import Kind

Importance = Callable[[FeatureSet], Mapping[Expr, float]]


def operations(formula: Expr) -> int:
    """An operator on a list of operands counts as one for each after the first, as a sum does."""
    lists = (p for p in formula.walk() if isinstance(p, Call) and p.operator.most_operands)
    return formula.size + sum(max(len(call.args) - 2, 0) for call in lists)


def mixes_zones(formula: Expr, zones: Mapping[Expr, str]) -> bool:
    """Each column's dates are on its own zone's clock, so two zones cannot meet in one call."""
    if len(set(zones.values())) < 2:
        return False
    dates = ([arg for arg in call.args if arg.kind is Kind.DATE] for call in calls([formula]))
    met = ({zones[part] for arg in args for part in arg.walk() if part in zones} for args in dates)
    return any(len(each) > 1 for each in met)


@dataclass(frozen=True)
class Limits:
    required: FeatureSet = ()
    most_columns: float = math.inf
    most_operations: float = math.inf
    widths: Mapping[Expr, int] = field(default_factory=dict)  # inputs that are not one column
    zones: Mapping[Expr, str] = field(default_factory=dict)  # of the dates that have one

    def is_short(self, formula: Expr) -> bool:
        return self.most_operations == math.inf or operations(formula) <= self.most_operations

    def width(self, features: Iterable[Expr]) -> int:
        return sum(self.widths.get(expr, 1) for expr in features)

    def allow(self, features: FeatureSet) -> bool:
        return set(self.required) <= set(features) and self.width(features) <= self.most_columns

    def completed(self, features: Iterable[Expr]) -> FeatureSet:
        """With the required columns, of which the formulas lead the others."""
        given = tuple(features)
        formulas = (*formulas_of(self.required), *formulas_of(given))
        return tuple(dict.fromkeys([*inputs_of([*given, *self.required]), *formulas]))

    def plainest(self, inputs: FeatureSet) -> FeatureSet:
        """For when nothing is known of the inputs."""
        return self.trimmed(self.completed(inputs))

    def trimmed(self, features: FeatureSet, importance: Importance | None = None) -> FeatureSet:
        """Without the columns that add least for their width, or else the last, until it fits.

        Correlated features hide each other's importance, so half of the excess goes at a time.
        """
        if self.most_columns == math.inf:  # every trial of every fit comes through here
            return features
        room = self.most_columns - self.width(self.required)
        features = tuple(e for e in features if e in self.required or self.width([e]) <= room)
        while (excess := self.width(features) - self.most_columns) > 0:
            importances = importance(features) if importance else {}
            spare = [e for e in features if e not in self.required and self.width([e])]
            spare.sort(key=lambda expr: -importances.get(expr, 0.0) / self.width([expr]))
            gone: list[Expr] = []
            while self.width(gone) < excess / 2:
                gone.append(spare.pop())
            features = tuple(expr for expr in features if expr not in gone)
        return features
