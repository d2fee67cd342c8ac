"""From an action and its operands to finished formulas that a model can use."""

from collections.abc import Sequence

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import Call, Column, Expr, calls
from fetchfe._expr.operator import Operator, Options, Reads, Role, rounded
from fetchfe._expr.operators import arithmetic, keys, shaping, target
from fetchfe._search.presets import Settings
from fetchfe._search.scene import Scene
from fetchfe._search.tidying import tidied
from fetchfe._table.values import Kind

_FEW_LEVELS = 48
_LONG_TAIL = 6.0  # standard deviations
_WRAPPERS = (target.target_mean, shaping.log_odds, shaping.clip)


def unwrapped(expr: Expr) -> Expr:
    """The key or number that a finishing step wrapped."""
    while isinstance(expr, Call) and expr.operator in _WRAPPERS:
        expr = expr.args[0]
    return expr


def parents(formula: Expr) -> tuple[Expr, ...]:
    """The columns that a formula has to beat."""
    return unwrapped(formula).args or (unwrapped(formula),)


def operand(column: Expr, operator: Operator, position: int) -> Expr | None:
    """What the column contributes in that position, or None if it cannot serve."""
    role = operator.role(position)
    if isinstance(column, Call) and column.operator is shaping.clip:
        column = column.args[0]  # the result is clipped in its turn, if it needs to be
    if column.reads_target and operator.fit is not None:
        column = unwrapped(column)
        if getattr(column, "operator", None) is operator and operator.most_operands:
            return column
        if column.reads_target:
            return None
    return column if column.kind in role.value else None


class Drafter:
    def __init__(self, scene: Scene, settings: Settings, linear: bool) -> None:
        self._scene, self._settings, self._linear = scene, settings, linear
        self._target = scene.catalogue.fitter.target

    def formulas(self, operator: Operator, picked: Sequence[Expr]) -> list[Expr]:
        """One formula, or one per class; none if the choice makes no valid formula."""
        args: Sequence[Expr] = [operand(e, operator, i) or e for i, e in enumerate(picked)]
        options: Options = {}
        if operator.complete is not None:
            args, options = operator.complete(self._scene, *args)
        return self.finish(operator, args, options)

    def openers(self, operator: Operator) -> list[tuple[Sequence[Expr], list[Expr]]]:
        drafts = operator.openers(self._scene) if operator.openers else []
        return [(args, self.finish(operator, args, options)) for args, options in drafts]

    def finish(self, operator: Operator, args: Sequence[Expr], options: Options) -> list[Expr]:
        if len(set(args)) < len(args):
            return []
        try:
            args = [self._keyed(arg, operator, i) for i, arg in enumerate(args)]
            formula = self._tidied(Call(operator, args, options))
            if formula.kind in (Kind.CODE, Kind.TEXT) and self._allows(target.target_mean):
                formula = Call(target.target_mean, [formula])
        except FetchError:
            return []
        if formula.kind is Kind.TEXT or formula.size > self._settings.longest:
            return []
        if formula.operator.reads is not Reads.TARGET:
            return [self._tamed(formula)]
        return [self._straightened(formula.labelled(c)) for c in self._target.channel_labels]

    def _allows(self, operator: Operator) -> bool:
        return operator.name in self._settings.operators

    def _keyed(self, arg: Expr, operator: Operator, position: int) -> Expr:
        """A number with many values is binned to serve as a key, unless its values repeat."""
        if operator.role(position) is not Role.KEY or arg.kind is not Kind.NUMBER:
            return arg
        catalogue, rng = self._scene.catalogue, self._scene.rng
        if isinstance(arg, Column) or (isinstance(arg, Call) and arg.operator.discrete):
            distinct = len(catalogue.fitter.keys(arg).levels)
            repeats = distinct < catalogue.fitter.rows / 4 and rng.random() < 0.5
            if distinct <= _FEW_LEVELS or repeats or operator.counts_rows:
                return arg
        if not self._allows(keys.quantile_bin) or operator is shaping.equals:
            raise FetchError("This number cannot be a key.")
        return Call(keys.quantile_bin, [arg], {"bins": int(rng.choice([4, 8, 16]))})

    def _tidied(self, formula: Call) -> Call:
        plain = tidied(formula, may_invert=not self._linear)
        if plain is formula:
            return formula
        if not isinstance(plain, Call):
            raise FetchError("The factors cancel.")
        known = {call.operator for call in calls([formula])}
        allowed = all(c.operator in known or self._allows(c.operator) for c in calls([plain]))
        return plain if allowed else formula

    def _straightened(self, formula: Call) -> Expr:
        """A logistic model is linear in log odds, not in shares."""
        is_share = self._target.classes and formula.operator is not target.linear
        if self._linear and is_share and self._allows(shaping.log_odds):
            return Call(shaping.log_odds, [formula])
        return formula

    def _tamed(self, formula: Call) -> Expr:
        """One far outlier in a new row can wreck a linear prediction, so clip long tails."""
        operator = formula.operator
        bounded = operator.discrete or operator is shaping.clip or formula.kind is Kind.CODE
        if not self._linear or bounded or not self._allows(shaping.clip):
            return formula
        values = self._scene.values(formula)
        known = np.clip(np.sort(values[~np.isnan(values)]), -1e100, 1e100)
        if not len(known):
            return formula
        divides = operator in (arithmetic.divide, arithmetic.inverse, keys.group_ratio)
        reach = max(known[-1] - known.mean(), known.mean() - known[0])
        if reach <= _LONG_TAIL * known.std() and not divides:
            return formula
        trim = len(known) // 200
        bounds = {"low": rounded(known[trim]), "high": rounded(known[-1 - trim])}
        return Call(shaping.clip, [formula], bounds)
