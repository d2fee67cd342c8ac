"""What a plan holds, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec

from fetchfe._expr.linked import linked_parts
from fetchfe._expr.nodes import Call, Expr, column_names
from fetchfe._expr.operators.shaping import standardize
from fetchfe._expr.small_groups import MIN_GROUP_SIZE
from fetchfe._history.query import Query
from fetchfe._history.schema import Schema, Table
from fetchfe._plan.summaries import Profile
from fetchfe._table.schema import Field, Name

_NO_TABLES = Schema()
_NOT_EMPTY = msgspec.Meta(min_length=1)
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**40)]


class Gain(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The relative drop in error on held-out rows, in percent.

    `low` and `high` bound a 95% interval of the `estimate`, and `rows` is how many rows it was
    measured on. `before` and `after` are the `metric` in its own unit, without the plan and with
    it. If new entities or later rows did worse, the figures are theirs, and `splits` has the
    `ordinary` and the `strict` gain, the latter's `rows` in words, and `advice`.

    If a related table has a time, `over_plain` is the gain over plain recency, frequency and sums,
    and for two classes `auc` is the AUC before and after. If the horizon was too long to test on
    simply later rows, `tested_on` says which rows were tested.
    """

    estimate: float
    low: float
    high: float
    metric: str
    rows: int
    before: float | None = None
    after: float | None = None
    splits: "Splits | None" = None
    over_plain: "Gain | None" = None
    auc: tuple[float, float] | None = None
    tested_on: str | None = None


class Splits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The gain on rows like the table's, and on new entities or later rows."""

    ordinary: Gain
    strict: Gain
    rows: str  # that the stricter split tests, in words
    advice: str  # how to declare either case


class Sketch(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Sums of the rows' hashes, by which other rows can be told to be largely the same."""

    columns: tuple[str, ...]  # that were hashed, beside the target
    sums: Annotated[tuple[Annotated[int, msgspec.Meta(gt=-(2**40), lt=2**40)], ...], _NOT_EMPTY]
    distinct: _Count
    repeated: _Count  # rows that equal another
    rows: Annotated[int, msgspec.Meta(ge=1, lt=2**40)]


class Question(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The arguments of the `Labels` that made the rows."""

    question: str
    per: Annotated[tuple[Name, ...], _NOT_EMPTY]
    within: str
    every: str
    where: str | None = None
    # The first and the last cutoff, in seconds since 1970, of the rows that chose the formulas and
    # of those behind the statistics.
    searched: tuple[float, float] | None = None
    learned: tuple[float, float] | None = None


class _Options(msgspec.Struct):
    """Those of a record's options by which later rows are read."""

    preset: Literal["default", "paper"] = "default"
    metric: str = ""
    model_family: str = ""
    time_order: bool | Name = False
    horizon: str | None = None
    date_format: str | dict[str, Any] | None = None
    min_group_size: Annotated[int, msgspec.Meta(ge=1)] | None = None
    groups_column: str | None = None
    weight_column: str | None = None
    question: Question | None = None


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a plan was made. It holds no time, path or machine, so equal fits give equal files."""

    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**30)] | None = None  # of the search, if known
    options: dict[str, Any] = {}
    excluded: tuple[Name, ...] = ()
    protected: tuple[Name, ...] = ()
    required: tuple[str, ...] = ()  # formulas and inputs, as the plan prints them
    edits: tuple[str, ...] = ()
    # These two describe the rows that chose the formulas.
    searched_fingerprint: str | None = None
    searched_sketch: Sketch | None = None
    # The rest describe the rows behind the statistics, so a refit renews them.
    version: str | None = None
    fingerprint: str | None = None
    sketch: Sketch | None = None
    table_fingerprints: dict[str, str] = {}
    input_fingerprints: dict[str, str] = {}  # only if a feature reads other training rows

    def __post_init__(self) -> None:
        msgspec.convert(self.options, _Options)


class About(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where a plan came from. Nothing here affects what it computes."""

    target: str = "target"
    task: str = ""
    model: str = ""
    rows: int = 0
    gain: Gain | None = None
    warnings: tuple[str, ...] = ()


class Reading(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How the training file was read. Only the command line uses it, for later files."""

    missing: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None


class Scaling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The options of the `standardize` step between a formula and its output column."""

    centre: float
    scale: float


class Category(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A kept input's levels, sorted, as its field reads them. Any other value comes out missing."""

    name: Name
    levels: tuple[str | float, ...]
    most_levels: Annotated[int, msgspec.Meta(ge=1)] = 255  # that a refit keeps
    renamed: str | None = None  # in the output, if the model would refuse the input's name

    @property
    def column(self) -> Name:
        return self.name if self.renamed is None else self.renamed

    @property
    def labels(self) -> list[Any]:
        """The levels as they are returned: as text or as whole numbers, which all boosters take."""
        whole = all(not isinstance(n, str) and n % 1 == 0 and abs(n) < 2**63 for n in self.levels)
        return [int(level) if whole else str(level) for level in self.levels]


@dataclass(frozen=True)
class Output:
    """A computed column. `found` is False for an input that is only recoded as numbers."""

    name: str
    expr: Expr
    found: bool = True
    scaling: Scaling | None = None

    @cached_property
    def computed(self) -> Expr:
        """What fills the column, whereas `expr` is the formula that the user reads."""
        if self.scaling is None:
            return self.expr
        return Call(standardize, [self.expr], msgspec.structs.asdict(self.scaling))


@dataclass(frozen=True, eq=False)
class Contents:
    """The output is the `kept` inputs as they came, then the `outputs`."""

    inputs: tuple[Name, ...]  # every column at fit, in order, by which an array is read
    fields: tuple[Field, ...]  # the inputs that were not excluded
    kept: tuple[Name, ...]
    outputs: tuple[Output, ...]
    states: dict[str, Any] = field(default_factory=dict)  # by the text of the fitted call
    dropped: tuple[Name, ...] = ()  # inputs that the model is better without
    about: About = field(default_factory=About)
    reading: Reading = field(default_factory=Reading)
    schema: Schema = _NO_TABLES
    categories: tuple[Category, ...] = ()  # kept inputs that are returned as categories
    record: Record | None = None
    profile: Profile | None = None

    @property
    def columns(self) -> list[Name]:
        """The names in the output."""
        renamed = {category.name: category.column for category in self.categories}
        return [*(renamed.get(name, name) for name in self.kept), *(o.name for o in self.outputs)]

    @cached_property
    def needed(self) -> list[Field]:
        """The inputs that are read: by formulas, or to be returned as categories."""
        names = column_names(output.expr for output in self.outputs)
        names |= {str(category.name) for category in self.categories}
        return [field for field in self.fields if field.label in names]

    @property
    def leaking(self) -> list[str]:
        """The outputs whose stored statistics would hand a training row its own target."""
        return [output.name for output in self.outputs if output.expr.reads_target]

    @cached_property
    def queries(self) -> list[Query]:
        return [leaf.query for leaf in linked_parts(output.expr for output in self.outputs)]

    @cached_property
    def links(self) -> list[Table]:
        """Those that the queries follow, parents first."""
        joins = (self.schema.joins(query.table, query.attributes) for query in self.queries)
        return list(dict.fromkeys(table for each in joins for table in each))

    @property
    def options(self) -> dict[str, Any]:
        """The fit's, which an older plan does not know."""
        return self.record.options if self.record else {}

    @property
    def question(self) -> Question | None:
        return msgspec.convert(self.options.get("question"), Question | None)

    @property
    def smallest_group(self) -> int:
        """The fit's `min_group_size`."""
        return self.options.get("min_group_size") or MIN_GROUP_SIZE

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(table.name for table in self.links))

    @cached_property
    def linking(self) -> list[Field]:
        """The inputs that say which rows of those tables belong to a row."""
        keys = [key for table in self.links if table.parent is None for key in table.parent_keys]
        clock = self.schema.time if any(table.timed for table in self.links) else None
        return list(dict.fromkeys([*keys, *([clock] if clock else ())]))

    @cached_property
    def linked_fields(self) -> dict[str, dict[str, Field]]:
        """By table and label: the columns that formulas read, the keys and the times."""
        read = [(a.table, a.field) for query in self.queries for a in query.attributes]
        for table in self.links:
            read += [(table.name, field) for field in (*table.keys, table.time) if field]
            read += [(table.parent, field) for field in table.parent_keys if table.parent]
        # A column can be a key in one link and a number in another. No edit may change its type.
        tables, found = self.schema.tables, {name: dict[str, Field]() for name in self.tables}
        typed = {(table.name, key.label): key for table in tables for key in table.keys}
        typed |= {(table.name, each.label): each for table in tables for each in table.fields}
        for name, each in read:
            found[name][each.label] = typed.get((name, each.label), each)
        return found

    @cached_property
    def required(self) -> list[Name]:
        read = (field.name for field in (*self.needed, *self.linking))
        return list(dict.fromkeys([*self.kept, *read]))
