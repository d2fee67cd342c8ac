"""Which candidates are allowed, and each as a formula that a person would sign."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.actions import CATALOGUE, ON_LEAVES
from fetchfe._expr.describing import crossed
from fetchfe._expr.fitted_formulas import HIGHEST_POWER
from fetchfe._expr.linked import Linked, is_aggregate
from fetchfe._expr.nodes import Call, Constant, Expr, calls, variables
from fetchfe._expr.operator import Operator, Reads, Slot, rounded
from fetchfe._expr.operators import arithmetic, keys, shaping, target
from fetchfe._expr.roles import Meaning, Role
from fetchfe._expr.simplifying import ranking_form, simplified
from fetchfe._expr.small_groups import without_extremes
from fetchfe._history.schema import Schema
from fetchfe._policy.spaces import ACTIONS, FACTS, LIKE_UNITS, NEEDS_PARTNER
from fetchfe._rows.sample import is_category, is_costly
from fetchfe._search.columns import SAMPLE_ROWS, Columns, is_exact, overlaps, ranks, remembered
from fetchfe._search.limits import mixes_zones
from fetchfe._search.linear import LinearResiduals
from fetchfe._search.linked import counts_behind
from fetchfe._search.proxy_scorer import FitResult
from fetchfe._table.values import Floats, Kind, missing_mask

_FINISHES = (shaping.clip, shaping.curve)
_MOST_RANKED = 100


def without_finishes(expr: Expr) -> Expr:
    """Without the steps that only suit it to a linear model. Its results get their own."""
    while isinstance(expr, Call) and expr.operator in _FINISHES:
        expr = expr.args[0]
    return expr


def untransformed(expr: Expr) -> Expr:
    """Without its outermost monotone transforms."""
    while isinstance(expr, Call) and expr.operator.monotone:
        expr = expr.args[0]
    return expr


def operand(columns: Columns, expr: Expr, facts: Operator, position: int) -> Expr | None:
    """What the column contributes in that position, or None if it cannot serve."""
    if (slot := facts.slot(position)) is Slot.KEY:
        usable = _as_key(columns, expr, facts)
    else:
        # A linear model cannot find for itself that an effect differs between groups.
        interacts = columns.linear and facts is arithmetic.multiply and expr.size <= 2
        nested = facts.nests and (_is_algebraic(expr) or expr in columns.config.starts)
        usable = expr if _is_plain(expr) or nested or interacts else None
    if usable is None or (is_aggregate(usable) and facts.output is Kind.CODE):
        return None
    if usable.kind not in slot.kinds:
        return None
    if facts.many_levels and position == facts.picked - 1:
        is_few = _levels(columns, usable) <= columns.config.few_levels
        if is_few or columns.is_measured(usable):
            return None
    return usable if columns.choices(facts, usable) else None


def _as_key(columns: Columns, expr: Expr, facts: Operator) -> Expr | None:
    """A plain column, its bands, or a cross of those. A mean by a key stands for the key."""
    while isinstance(expr, Call) and expr.operator in (shaping.log_odds, target.target_mean):
        expr = expr.args[0]
    if (
        expr.kind is Kind.DATE
        or is_aggregate(expr)
        or not (_is_plain(expr) or expr.kind is Kind.CODE)
    ):
        return None
    if facts is shaping.equals:  # its level has to be one that a reader knows
        is_known = _is_plain(expr) and columns.key(expr) == expr
        return expr if is_known and not _splits_unaided(columns, expr) else None
    is_filled = columns.recurs if facts is target.target_mean else columns.fills_cells
    if facts.picked == 1 and is_exact(expr) and is_filled(expr):
        return expr
    if (key := columns.key(expr)) == expr:
        return key if columns.fills_cells(key) else None
    return key if "bin" in columns.config.operators else None


def _splits_unaided(columns: Columns, key: Expr) -> bool:
    """A tree sets any level of a flag or of a small category apart with one split."""
    most = columns.config.few_levels if is_category(key) else 2
    return not columns.linear and columns.levels(key) <= most


def _levels(columns: Columns, expr: Expr) -> int:
    is_band = isinstance(expr, Call) and expr.operator is keys.quantile_bin
    return 0 if is_band else columns.levels(expr)


@cache
def _offered(
    actions: frozenset[str], operators: frozenset[str], linear: bool
) -> list[tuple[int, Operator]]:
    """The actions on columns that a search may take, with their positions."""
    return [
        (index, facts)
        for index, facts in enumerate(FACTS)
        if facts
        and facts.name in actions - ON_LEAVES
        and CATALOGUE[facts.name].needs <= operators
        and (linear or not facts.monotone)
    ]


@remembered
def _serves(columns: Columns, expr: Expr) -> np.ndarray:
    """[side, action]: where the column can serve."""
    config, serves = columns.config, np.zeros((2, len(ACTIONS)), bool)
    for index, facts in _offered(config.actions, config.operators, columns.linear):
        for side in range(facts.picked):
            serves[side, index] = operand(columns, expr, facts, side) is not None
    return serves


@cache
def _sensible(a: Meaning, b: Meaning) -> np.ndarray:
    """[2, action]: whether it takes these roles, and whether they vouch for a shared unit."""
    uses = [facts and facts.use_for(*(a, b)[: facts.picked]) for facts in FACTS]
    return np.array([[bool(use) for use in uses], [bool(use and use.units) for use in uses]])


def _by_role(columns: Columns, operands: Sequence[Expr], addable: np.ndarray) -> np.ndarray:
    """[operand, action, partner]: whether roles and units allow it. Few meanings differ, so the
    table of those is spread over the operands."""
    if not columns.config.roles:
        return addable[:, None] | ~LIKE_UNITS[:, None]
    distinct: dict[Meaning, int] = {}
    index = [distinct.setdefault(columns.meaning(expr), len(distinct)) for expr in operands]
    table = np.array([[_sensible(a, b) for b in distinct] for a in distinct]).transpose(2, 0, 3, 1)
    takes, vouched = table.take(index, axis=3)
    allowed = takes[index]
    allowed[:, LIKE_UNITS] &= addable[:, None] | vouched[:, LIKE_UNITS][index]
    return allowed


@remembered
def _ranking_form(columns: Columns, formula: Expr) -> Expr:
    is_plain = formula.depth == 1 and len(formula.args) > 1
    return formula if is_plain else ranking_form(formula, columns.unsigned)


class Generator:
    """Turns the policy's choices into formulas, for one epoch. It is the operators' `Scene`."""

    def __init__(self, columns: Columns, result: FitResult, rng: np.random.Generator) -> None:
        self.columns, self.result, self.rng, self.config = columns, result, rng, columns.config
        self.related, self.values = columns.related, columns.fitter.values
        self.schema = columns.past.schema if columns.past else Schema()
        self.smallest_group, self.meaning = columns.smallest_group, columns.meaning
        self.country, self.choices = columns.config.country, columns.choices
        self.counted = columns.fitter.floor.counted
        # With many classes an epoch follows a few, the worst predicted most often.
        residuals = columns.fitter.target.channels - result.fitted
        turn = rng.exponential(size=residuals.shape[1]) / (residuals.var(axis=0) + 1e-12)
        self.channels = np.argsort(turn)[: self.config.channels]
        self.target = columns.fitter.target.channels[:SAMPLE_ROWS, self.channels[0]]
        self.residuals = residuals[:, self.channels[0]]
        plain = (e for e in dict.fromkeys(map(without_finishes, result.features)) if _is_plain(e))
        self._ranked = sorted(plain, key=lambda expr: -result.importance.get(expr, 0.0))
        looked_up = columns.links.looked_up if columns.links else []
        self._ranked += [expr for expr in looked_up if expr not in self._ranked]
        readable = dict.fromkeys([*self._ranked, *columns.expected])
        self.texts = [expr for expr in readable if expr.kind is Kind.TEXT]
        self._fitting: dict[tuple[Slot, Role], list[Expr]] = {}

    @cached_property
    def linear_model(self) -> LinearResiduals:
        return LinearResiduals(self.columns, self.result, self.columns.fitter.rows)

    @cached_property
    def _labels(self) -> list[str | None]:
        """The classes that this epoch's formulas describe."""
        target = self.columns.fitter.target
        return [
            target.channel_labels[channel]
            for channel in self.channels
            if not target.classes or self._may_name(target.channels[self.counted, channel])
        ]

    def _may_name(self, indicator: Floats) -> bool:
        """Whether enough of the counted rows have a level for a formula to spell it out."""
        return bool(indicator.sum() >= self.smallest_group)

    def ranked(self, slot: Slot, role: Role = Role.ANY) -> list[Expr]:
        if (slot, role) not in self._fitting:
            fitting = (e for e in self._ranked if e.kind in slot.kinds)
            chosen = (e for e in fitting if self.columns.has_role(e, role))
            self._fitting[slot, role] = list(islice(chosen, _MOST_RANKED))
        return self._fitting[slot, role]

    def curve(self, expr: Expr) -> Expr:
        """It takes the place of any other transform."""
        return self.linear_model.curve(_ranking_form(self.columns, untransformed(expr)))

    def can_build_on(self, expr: Expr) -> bool:
        return not is_costly(expr) and bool(_serves(self.columns, expr).any())

    def allowed(self, operands: Sequence[Expr]) -> np.ndarray:
        """[operand, action, partner]."""
        first, second = np.stack([_serves(self.columns, expr) for expr in operands], axis=1)
        size = np.array([expr.size for expr in operands])
        itself = np.eye(len(operands), dtype=bool)[:, None]
        pairs = second.T & ~itself & (size[:, None, None] + size < self.config.most_operations)
        shared = overlaps(list(map(_terms, operands)))
        pairs[:, LIKE_UNITS] &= (shared == 0)[:, None]  # no column is added to a formula of itself
        joined = shared.diagonal()[:, None] + shared.diagonal() - shared
        pairs &= (joined <= self.config.most_terms)[:, None]
        alone = itself & (size < self.config.most_operations)
        allowed = first[:, :, None] & np.where(NEEDS_PARTNER[:, None], pairs, alone)
        allowed &= _by_role(self.columns, operands, self.columns.like_units(operands))
        return allowed | self.columns.links.allowed(operands) if self.columns.links else allowed

    def formulas(self, action: str, *picked: Expr) -> list[Expr]:
        """One formula, or one per class; none if the choice makes nothing worth reading."""
        return list(filter(self.config.limits.is_short, self._formulas(action, *picked)))

    def _formulas(self, action: str, *picked: Expr) -> list[Expr]:
        facts = CATALOGUE[action].facts
        args = [
            operand(self.columns, e, facts, i) or e for i, e in enumerate(picked[: facts.picked])
        ]
        try:
            with np.errstate(all="ignore"):
                formula = self._plain(CATALOGUE[action].build(self, *args), picked)
            if isinstance(formula, Linked):
                is_steady = self.columns.links and self.columns.links.is_steady(formula.query)
                return [formula] if is_steady and self.columns.signature(formula).any() else []
            if not formula.args or len(set(formula.args)) < len(formula.args):
                return []
            if mixes_zones(formula, self.config.limits.zones):
                return []
            if action == "cross" and _repeats_a_key(*args):
                return []
            if formula.kind in (Kind.CODE, Kind.TEXT) and "target_mean" in self.config.operators:
                too_wide = len(_terms(formula)) > self.config.most_keys
                if too_wide or not self.columns.recurs(formula):
                    return []
                formula = Call(target.target_mean, [formula])
        except FetchError:
            return []
        if formula.kind is Kind.TEXT or not isinstance(formula, Call) or self._is_long(formula):
            return []
        if formula.operator.reads is not Reads.TARGET:
            return [formula] if self._is_defined(formula) else []
        return [self._straightened(formula.labelled(label)) for label in self._labels]

    def linear_forms(self, expr: Expr) -> list[Expr]:
        """The ways in which a linear model might take the formula: as it is, or as a curve."""
        if expr != without_finishes(expr) or is_costly(expr) or expr.kind is Kind.CODE:
            return [expr]
        forms = self._tamed(expr)
        if "curve" in self.config.operators and not _is_looked_up(untransformed(expr)):
            with suppress(FetchError):  # it has too few values for a curve
                forms.append(self.curve(expr))
        return list(filter(self.config.limits.is_short, forms))

    def _plain(self, formula: Expr, picked: Sequence[Expr]) -> Expr:
        """Its simplest form among those that use only the operators allowed."""
        known = self.config.operators | {call.operator.name for call in calls(picked)}
        for form in self._forms(formula):
            if all(call.operator.name in known for call in calls([form])):
                return form
        raise FetchError("The formula needs another operator.")

    def _forms(self, formula: Expr) -> Iterator[Expr]:
        if isinstance(formula, Call) and formula.operator.fit is None:
            # Turned over, a product with a flag would be divided by it.
            if not self.columns.linear and self.columns.has_role(formula, ~Role.FLAG):
                plainest = _ranking_form(self.columns, formula)
                yield from (*self._turned(plainest), plainest)
            yield simplified(formula) if formula.depth > 1 else formula
        yield formula

    def _turned(self, expr: Expr) -> list[Expr]:
        """The other way round: a difference if it would be positive, a ratio if it would be
        defined on more rows, and else either if it would rise with the target."""
        columns, turns = self.columns, False
        if not isinstance(expr, Call) or expr.operator.symbol not in ("-", "/"):
            return []
        turned = Call(expr.operator, expr.args[::-1])
        falls = (
            not columns.fitter.target.classes and columns.signature(expr) @ ranks(self.target) < 0
        )
        if expr.operator is arithmetic.subtract:
            turns = columns.unsigned(turned) or (falls and not columns.unsigned(expr))
        else:
            above, below = (self.values(arg)[:SAMPLE_ROWS] for arg in expr.args)
            zeros = np.sum(above == 0), np.sum(below == 0)
            turns = not np.any((above < 0) | (below < 0)) and (
                zeros[0] < zeros[1] or (falls and not any(zeros))
            )
        return [simplified(turned) if turned.depth > 1 else turned] if turns else []

    def _is_long(self, formula: Call) -> bool:
        powers = [abs(call.options.get("exponent", 1)) for call in calls([formula])]
        return formula.size > self.config.most_operations or max(powers) > HIGHEST_POWER

    def _is_defined(self, formula: Call) -> bool:
        if is_costly(formula):
            return True
        if formula.operator is shaping.equals:
            counted = self.columns.fitter.counted(formula)
            if not self._may_name(self.values(formula)[counted]):
                return False
        missing = [missing_mask(self.values(part)[:SAMPLE_ROWS]) for part in variables([formula])]
        missing += [self.values(count)[:SAMPLE_ROWS] == 0 for count in counts_behind(formula)]
        known = ~np.any(missing, axis=0)
        values = self.values(formula)[:SAMPLE_ROWS]
        defined = ~np.isnan(values)
        enough = defined[known].sum() >= self.config.defined_share * known.sum()
        # What is read from a text, such as the size of a disk, may rightly be missing from many.
        return bool((enough or formula.operator.choices) and _varies(values[defined]))

    def _straightened(self, formula: Call) -> Expr:
        """A logistic model is linear in log odds, not in shares."""
        is_mean = formula.operator in (target.target_mean, target.neighbours)
        is_share = is_mean and self.columns.fitter.target.classes
        if self.columns.linear and is_share and "log_odds" in self.config.operators:
            return Call(shaping.log_odds, [formula])
        return formula

    def _tamed(self, formula: Expr) -> list[Expr]:
        """With a long tail clipped, unless the target follows the formula both short of the tail
        and all the way along it. Nothing, if the tail is all that there is."""
        values = self.values(formula)
        known = np.clip(np.sort(values[~np.isnan(values)]), -1e100, 1e100)
        reach = max(known[-1] - known.mean(), known.mean() - known[0]) if len(known) else 0
        if not reach or reach <= self.config.long_tail * known.std() or is_exact(formula):
            return [formula]
        known = np.nan_to_num(without_extremes(known, self.smallest_group))
        low, high = (rounded(known[side * (len(known) // 200) - (side < 0)], 3) for side in (1, -1))
        if "clip" not in self.config.operators or low >= high:
            return [formula] * (low < high)
        clipped = Call(shaping.clip, [formula], {"low": low, "high": high})
        model = self.linear_model
        whole, held = model.explained(model.beyond([formula, clipped]), model.residuals)
        return [formula if 1 - whole < 0.95 * (1 - held) and held > 0.75 * whole else clipped]


def _varies(known: Floats) -> bool:
    return len(known) > 0 and bool(np.ptp(np.clip(known, -1e100, 1e100)) > 1e-100)


def _repeats_a_key(a: Expr, b: Expr) -> bool:
    """Crossed with one of its own keys, or with something that is read from it alone, a key keeps
    the cells that it had."""
    within = any(x in crossed(y) for x, y in ((a, b), (b, a)))
    return within or set(variables([a, b])) in ({a}, {b})


def _is_looked_up(expr: Expr) -> bool:
    """Its values are steps, or one for each key, so a curve through them would fit noise."""
    if not isinstance(expr, Call) or _is_plain(expr):
        return False
    return expr.operator.discrete or expr.operator.many_levels or expr.reads_target


def _is_algebraic(expr: Expr) -> bool:
    """Fitted weights are for the column that they were fitted for, so a constant rules it out."""
    if not isinstance(expr, Call) or _is_plain(expr):
        return not isinstance(expr, Constant)
    return expr.operator.algebraic and all(map(_is_algebraic, expr.args))


def _terms(expr: Expr) -> frozenset[Expr]:
    """The columns that a reader has to keep in mind. A summary of a family counts as one."""
    if not isinstance(expr, Call) or _is_plain(expr) or expr.operator.most_operands:
        return frozenset() if isinstance(expr, Constant) else frozenset({expr})
    return frozenset().union(*map(_terms, expr.args))


def _is_plain(expr: Expr) -> bool:
    """An input, or a value read straight from a text or a date."""
    if not isinstance(expr, Call):
        return True
    return expr.operator.reads_off
