"""The rows and labels of a `Labels` as one SELECT over its log.

Each entity at each cutoff is a candidate. The question and `where` are computed for those as a
plan's formulas are, and then choose among them.
"""

from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from sqlglot import exp

from fetchfe._export.dialects import dialect_named
from fetchfe._export.sql import Formulas, check_exportable, with_doubts
from fetchfe._export.sql_inputs import read_table
from fetchfe._export.sql_linked import Ahead
from fetchfe._export.sql_lookups import Frozen
from fetchfe._export.sql_values import ROW, Sql, column, named, total
from fetchfe._export.sql_writer import Writer
from fetchfe._expr.describing import feature_names
from fetchfe._expr.linked import Linked
from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._history.query import Query
from fetchfe._history.statistics import past_count
from fetchfe._labels.cutoffs import as_column
from fetchfe._plan.contents import Contents, Output
from fetchfe._plan.tables import checked_tables
from fetchfe._table.values import Floats, Kind

if TYPE_CHECKING:
    from fetchfe._labels.question import Posed

_HEADER = "-- Training rows: each entity at each cutoff, with a label from the events that follow."
_CANDIDATES = "fetchfe_candidates"


def labels_sql(posed: "Posed", cutoffs: Floats, dialect: str, tables: Any) -> str:
    writer, schema = Writer(dialect_named(dialect)), posed.schema
    assert schema.time is not None
    names = checked_tables(tables, schema.names)
    fields = (*posed.keys, replace(schema.time, timezone=schema.zone))
    kept = tuple(field.name for field in fields)
    pasts = [Linked(Query(table, past_count)) for table in posed.own]
    tests = [*pasts, *([posed.where] if posed.where else [])]
    words = ["past"] * len(pasts) + ["chosen"] * bool(posed.where)
    spare = feature_names([Column(word, Kind.NUMBER) for word in words], [*kept, posed.name])
    outputs = (Output(posed.name, _ahead(posed.label)), *map(Output, spare, tests))
    contents = Contents(kept, fields, kept, outputs, schema=schema)
    check_exportable(contents)

    parts = _candidates(writer, posed, cutoffs, names)
    # In quotes, the name tells `Writer.table` that the columns are not stored in capitals.
    source = f'"{_CANDIDATES.upper()}"' if writer.dialect.capitalises else _CANDIDATES
    steps, answers = Formulas(contents, writer, names).over(source, inline=True)
    found = [column(ROW, name) for name in spare]
    select = exp.select(*named({str(name): column(ROW, name) for name in (*kept, posed.name)}))
    select = select.from_(exp.table_("fetchfe_answers").as_(ROW)).where(
        total(found[: len(pasts)]) > 0,
        *(chosen.neq(0) for chosen in found[len(pasts) :]),
        column(ROW, posed.name).is_(exp.Null()).not_(),
    )
    text = writer.query(parts | steps | {"fetchfe_answers": answers}, select)
    return f"{_HEADER}\n{with_doubts(writer, text, 'Labels')}"


def _ahead(part: Expr) -> Expr:
    if isinstance(part, Call):
        return Call(part.operator, map(_ahead, part.args), part.options)
    return Ahead(part.query) if isinstance(part, Linked) and part.query.statistic else part


def _candidates(
    writer: Writer, posed: "Posed", cutoffs: Floats, names: Any
) -> dict[str, exp.Select]:
    parts, listed, labels = dict[str, exp.Select](), [], [key.label for key in posed.keys]
    for number, (table, keys) in enumerate(posed.sources, 1):
        part, stored = f"fetchfe_keys_{number}", names.get(table.name, [table.name])
        parts |= read_table(writer, part, stored, dict(zip(labels, keys, strict=True)))
        listed.append(exp.select(*(column(part, label) for label in labels)).from_(part))
    known = listed[0] if len(listed) == 1 else exp.union(*listed, distinct=False)
    parts["fetchfe_entities"] = (
        exp.select(*named({label: column(ROW, label) for label in labels}))
        .distinct()
        .from_(known.subquery(ROW))
        .where(*(column(ROW, label).is_(exp.Null()).not_() for label in labels))
    )
    parts["fetchfe_cutoffs"], cutoff = _cutoffs(writer, posed, cutoffs)
    assert posed.schema.time is not None
    columns = {label: column(ROW, label) for label in labels} | {posed.schema.time.label: cutoff}
    parts[_CANDIDATES] = (
        exp.select(*named(columns))
        .from_(exp.table_("fetchfe_entities").as_(ROW))
        .join("fetchfe_cutoffs", join_type="cross")
    )
    return parts


def _cutoffs(writer: Writer, posed: "Posed", cutoffs: Floats) -> tuple[exp.Select, Sql]:
    """A table of them, and its cell in the type of the log's times."""
    cells, cell = as_column(cutoffs, posed.schema), column("fetchfe_cutoffs", "key_1")
    if cells.dtype.kind != "M":
        return Frozen(1, tuple((float(each),) for each in cells)).inline(writer), cell
    zoned, dialect = bool(posed.schema.zone), writer.dialect
    rows = tuple((str(each),) for each in (cells.tz_convert(None) if zoned else cells))
    form = dialect.utc_timestamp if zoned else dialect.timestamp
    return Frozen(1, rows).inline(writer), writer.form(form, x=cell)
