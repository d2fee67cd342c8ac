"""How an operator is declared. The search, the docs and the exports all read this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fetchfe._expr import roles
from fetchfe._expr.expression import Expr
from fetchfe._history.schema import Schema
from fetchfe._table.values import Floats, Keys, Kind, Values, finite

Option = float | int | str
Options = dict[str, Option]


class Slot(Enum):
    """The kinds of column that an operand can be. The search narrows them further by role.

    A `KEY` or a text reaches the function as `Keys`, and all else as floats. But an operator on one
    `TEXT`, without a `fit`, is called with each distinct string.
    """

    NUMBER = frozenset({Kind.NUMBER, Kind.BOOLEAN})
    STORED_NUMBER = frozenset({Kind.NUMBER, Kind.BOOLEAN, Kind.CODE})
    KEY = frozenset({Kind.NUMBER, Kind.BOOLEAN, Kind.CODE, Kind.TEXT})
    TERM = frozenset({Kind.NUMBER, Kind.BOOLEAN, Kind.TEXT})
    TEXT = frozenset({Kind.TEXT})
    DATE = frozenset({Kind.DATE})
    ORDERED = frozenset(Kind) - {Kind.TEXT}
    ANY = frozenset(Kind)

    def __init__(self, kinds: frozenset[Kind]) -> None:
        self.kinds = kinds  # `value` is slow to read, and every call checks its operands


class Reads(Enum):
    """What a value depends on besides its own row, which decides how it is fitted."""

    ROW = "nothing"
    COLUMN = "the training column"
    PEERS = "other training rows with the same key"
    TARGET = "the training target"


class Scene(Protocol):
    """What an operator may look at when it completes the policy's choice into a formula.

    The search's is `_search.generation.Generator`.
    """

    rng: np.random.Generator
    schema: Schema
    smallest_group: int
    """The fewest rows that a constant may describe."""
    country: str | None
    """Whose public holidays the user asked for."""
    target: Floats
    """On the first rows of `values`: the target, or whether a row is of one class."""
    residuals: Floats
    """On all rows of `values`: what the model leaves unexplained of that."""
    counted: np.ndarray
    """The rows that count towards `smallest_group`."""

    texts: list[Expr]
    """The columns of text, those of lookup tables included, most important first."""

    def values(self, expr: Expr) -> Any: ...

    def choices(self, operator: "Operator", text: Expr) -> list[Options]: ...

    def related(self, expr: Expr) -> list[Expr]:
        """Input numbers that seem to measure the same thing, closest first."""

    def meaning(self, expr: Expr) -> roles.Meaning: ...

    def ranked(self, slot: Slot, role: roles.Role = roles.Role.ANY) -> list[Expr]:
        """Plain columns that fit the slot and have the role, most important first."""

    def curve(self, expr: Expr) -> Expr:
        """The column in the shape that serves a linear model best, given its other columns."""


Draft = tuple[Sequence[Expr], Options]
"""The operands and the options of a call."""


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    apply: Callable[..., Any]
    inputs: tuple[Slot, ...]
    sentence: str
    """Plain words, with {0} and {1} for operands, {rest} or {all} for lists, and named options."""
    missing: str = "an operand is missing"
    """When the result is missing, or what stands in for it."""
    output: Kind = Kind.NUMBER
    sql: str | Callable[..., str] | None = None
    """A PostgreSQL template like `sentence`, or None if SQL cannot express the operator.

    Where SQLGlot cannot translate it, give that dialect a form in `_export/dialects.py`.
    Numbers arrive as doubles and dates as seconds. Further placeholders:

    - {found}: the first number that the state's `find` gives the row, or whether it has the `word`;
    - {passed}: how many of the values looked up lie below the first operand;
    - {count}, {known}, {sum}: how many operands there are, how many are not missing, and their sum.

    Where the SQL grows with the call, give a function that returns the template. It gets the state
    if there is one, the operands' placeholders, a function that makes a placeholder of a constant,
    and the options.
    """
    symbol: str | None = None
    """How it is written between its operands. `printing.PRECEDENCE` must have the symbol."""
    commutative: bool = False
    most_operands: int = 0
    """If set, the last input repeats up to this many operands."""
    further: Slot | None = None
    """What those further operands may be, if not the same as the last input."""
    conditions: int = 0
    """So many of the first operands are conditions, which are true unless 0 or missing."""
    alike_from: int | None = None
    """The operands from this position on must be all numbers, all texts or all dates."""
    chooses: bool = False
    """The result is one of those operands, so it has their kind and not `output`."""
    options: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """Each option's type, or a function that checks a value and returns its canonical form."""
    positional: bool = False
    """Its options are written without their names, as in `contains(title, "loft")`."""
    reads: Reads = Reads.ROW
    fit: Callable[..., Any] | None = None
    """Given the training rows' operands and the options, returns the state, which `apply` then gets
    before its operands. With `Reads.TARGET` it gets the `Target` first, and `apply` returns a
    column for each of its channels. `small_groups.fitted_state` calls it."""
    state: type | None = None
    """The class of `states.py` that `fit` returns."""
    counts_rows: bool = False
    """The result is a number of training rows, among which a training row must not count itself."""
    discrete: bool = False
    """The result takes exact values, so it can be a key without binning."""
    averages: bool = False
    """It averages the target over similar rows, so it is screened by averaging residuals."""
    monotone: bool = False
    """It keeps the order of its one operand, which gives a tree model nothing new."""
    picks: int | None = None
    """How many operands the policy picks, if not one per input. Zero keeps it out of the search."""
    complete: Callable[..., Draft] | None = None
    """Given the scene and the picked operands, returns all operands and the options."""
    choices: Callable[[Keys, int], list[Options]] | None = None
    """Given a sample of its one text and the fewest rows that a constant may describe, returns the
    options worth trying. The search asks once for each column, and without any does not offer it.
    """
    uses: tuple[roles.Use, ...] = ()
    """The roles that the search may give it, of which the first that fits says the result's role.

    If none is declared, its numbers are quantities, and so is its result.
    """
    prior: float = 1.0
    """How often the heuristic policy draws it, beside other operators that cost as much time."""
    complexity: float = 1.0
    """What it costs a reader, in arithmetic operations."""
    algebraic: bool = False
    """Formulas may be built on its result, as on a column, and still be read."""
    nests: bool = False
    """Its number may be an algebraic formula. Otherwise the search gives it only plain columns."""
    like_units: bool = False
    """Its operands must be numbers that could share a unit."""
    many_levels: bool = False
    """Its last operand must act as a key. It would only rename a few labels or a measurement."""
    costly: bool = False
    """It fits a model, so the search tries few of its kind and builds nothing on them."""
    on_words: bool = False
    """It weighs single words. It needs all rows, and says something new of each further text."""
    stores_rows: bool = False
    """Its state holds values of single training rows, however large their groups are."""

    def __call__(self, *operands: Any, **options: Option) -> Any:
        """The bare function, through which one operator can build on another."""
        return self.apply(*operands, **options)

    @cached_property
    def picked(self) -> int:
        return len(self.inputs) if self.picks is None else self.picks

    @cached_property
    def reads_off(self) -> bool:
        """Whether it reads a value straight from a text or a date."""
        return set(self.inputs) <= {Slot.TEXT, Slot.DATE} and self.fit is None

    def slot(self, position: int) -> Slot:
        inputs = self.inputs
        return inputs[position] if position < len(inputs) else self.further or inputs[-1]

    def use_for(self, *operands: roles.Meaning) -> roles.Use | None:
        """The use that fits operands of these meanings, if any does."""
        takes = (roles.Role.QUANTITY if s is Slot.NUMBER else roles.Role.ANY for s in self.inputs)
        return next((use for use in self.uses or [roles.Use(*takes)] if use.fits(*operands)), None)

    def run(self, state: Any, operands: Sequence[Values], options: Mapping[str, Option]) -> Values:
        """Apply to columns. The caller silences NumPy: what it would warn of becomes missing."""
        if self.inputs == (Slot.TEXT,) and self.fit is None:
            return self._run_on_levels(operands[0], options)
        if self.alike_from is not None and isinstance(operands[-1], Keys):
            levels, numbers = on_shared_levels(self.apply, *operands)
            if not self.chooses:
                return numbers
            return Keys(np.where(np.isnan(numbers), -1, numbers).astype(np.int64), levels).compact()
        frozen = () if self.fit is None else (state,)
        result: Floats = self.apply(*frozen, *operands, **options)
        return finite(result)

    def _run_on_levels(self, text: Any, options: Mapping[str, Option]) -> Values:
        if len(text.levels) > len(text):  # a sample of the rows carries the levels of them all
            text = text.compact()
        results = [self.apply(level, **options) for level in text.levels]
        if self.output is Kind.TEXT:
            return Keys.of_labels(results, text.codes)
        return finite(text.spread(results))

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.name,)


def on_shared_levels(apply: Callable[..., Floats], *operands: Values) -> tuple[np.ndarray, Floats]:
    """The levels of all texts, and the result with each text as its position among those."""
    levels = np.unique(np.concatenate([x.levels for x in operands if isinstance(x, Keys)]))
    numbers = (
        x.spread(levels.searchsorted(x.levels)) if isinstance(x, Keys) else x for x in operands
    )
    return levels, apply(*numbers)


REGISTRY: dict[str, Operator] = {}


def operator(*inputs: Slot, name: str = "", **facts: Any) -> Callable[[Any], Operator]:
    """Declare the decorated function as an operator. `facts` are the fields of `Operator`."""

    def declare(apply: Callable[..., Any]) -> Operator:
        declared = Operator(name or apply.__name__, apply, inputs, **facts)
        REGISTRY[declared.name] = declared
        return declared

    return declare


def _registered(name: str) -> Operator:
    return REGISTRY[name]


def with_one_of(name: str, values: Sequence[float]) -> Callable[..., Draft]:
    """A `complete` that draws the option of that name from these values."""
    return lambda scene, *picked: (picked, {name: scene.rng.choice(values).item()})


def rounded(value: float, digits: int = 4) -> float:
    """A constant short enough to print whole, since the printed formula is what is computed."""
    return float(f"{value:.{digits}g}") if np.isfinite(value) else 0.0


def quantile(values: Floats, level: float) -> float:
    known = values[~np.isnan(values)]
    return float(np.quantile(known, level)) if len(known) else 0.0
