"""The rows and labels of a `Labels` as one SELECT over its log.

Each entity at each cutoff is a candidate. The question and `where` are computed for those as a
plan's formulas are, and then choose among them.
"""

from typing import Any

from msgspec.structs import replace

from fetchfe._export.dialects import dialect_named
from fetchfe._export.sql import Formulas
from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_inputs import read_table
from fetchfe._export.sql_linked import Ahead
from fetchfe._export.sql_lookups import Frozen
from fetchfe._export.sql_text import Parts, Sql, column, form, named, total, where
from fetchfe._export.sql_writer import write_query
from fetchfe._expr.describing import feature_names
from fetchfe._expr.linked import Linked
from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._history.query import Query
from fetchfe._history.statistics import past_count
from fetchfe._labels.cutoffs import as_column
from fetchfe._labels.question import Posed
from fetchfe._plan.contents import Contents, Output
from fetchfe._plan.tables import checked_tables
from fetchfe._table.values import Floats, Kind

_HEADER = "-- Training rows: each entity at each cutoff, with a label from the events that follow."
_CANDIDATES = "fetchfe_candidates"


def labels_sql(posed: Posed, cutoffs: Floats, dialect: str, tables: Any) -> str:
    chosen, schema = dialect_named(dialect), posed.schema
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

    parts = _candidates(chosen, posed, cutoffs, names)
    # In quotes, the name tells `users_table` that the columns are not stored in capitals.
    source = f'"{_CANDIDATES.upper()}"' if chosen.capitalises else _CANDIDATES
    steps, answers = Formulas(contents, chosen, names).over(source, inline=True)
    found = list(map(column, spare))
    conditions = [
        f"{total(found[: len(pasts)])} > 0",
        *(f"{test} <> 0" for test in found[len(pasts) :]),
        f"{column(posed.name)} IS NOT NULL",
    ]
    columns = named({str(name): column(name) for name in (*kept, posed.name)})
    last = f"SELECT {columns} FROM fetchfe_answers AS r {where(conditions)}"
    query = write_query(chosen, parts | steps | {"fetchfe_answers": answers}, last, "Labels")
    return f"{_HEADER}\n{query}"


def _ahead(part: Expr) -> Expr:
    if isinstance(part, Call):
        return Call(part.operator, map(_ahead, part.args), part.options)
    return Ahead(part.query) if isinstance(part, Linked) and part.query.statistic else part


def _candidates(dialect: Dialect, posed: Posed, cutoffs: Floats, names: Any) -> Parts:
    parts, listed, labels = Parts(), [], [key.label for key in posed.keys]
    for number, (table, fields) in enumerate(posed.sources, 1):
        part, stored = f"fetchfe_keys_{number}", names.get(table.name, [table.name])
        parts |= read_table(dialect, part, stored, dict(zip(labels, fields, strict=True)))
        listed.append(f"SELECT {', '.join(column(label, part) for label in labels)} FROM {part}")
    keys = {label: column(label) for label in labels}
    parts["fetchfe_entities"] = f"""SELECT DISTINCT {named(keys)}
        FROM ({" UNION ALL ".join(listed)}) AS r
        {where(f"{key} IS NOT NULL" for key in keys.values())}"""
    parts["fetchfe_cutoffs"], cutoff = _cutoffs(dialect, posed, cutoffs)
    assert posed.schema.time is not None
    parts[_CANDIDATES] = f"""SELECT {named(keys | {posed.schema.time.label: cutoff})}
        FROM fetchfe_entities AS r CROSS JOIN fetchfe_cutoffs"""
    return parts


def _cutoffs(dialect: Dialect, posed: Posed, cutoffs: Floats) -> tuple[Sql, Sql]:
    """A table of them, and its cell in the type of the log's times."""
    cells, cell = as_column(cutoffs, posed.schema), column("key_1", "fetchfe_cutoffs")
    if cells.dtype.kind != "M":
        return Frozen(1, tuple((float(each),) for each in cells)).inline(dialect), cell
    zoned = bool(posed.schema.zone)
    rows = tuple((str(each),) for each in (cells.tz_convert(None) if zoned else cells))
    template = dialect.utc_timestamp if zoned else dialect.timestamp
    return Frozen(1, rows).inline(dialect), form(template, x=cell)
