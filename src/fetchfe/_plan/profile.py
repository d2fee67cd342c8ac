"""Summarising the training rows, so that later rows can be compared with them."""

import re
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from fetchfe._expr.computing import Applier, Fitter
from fetchfe._expr.nodes import Expr, calls
from fetchfe._expr.operator import Reads, Slot
from fetchfe._expr.operators.word_score import scored_texts
from fetchfe._expr.small_groups import Floor
from fetchfe._history.schema import HISTORY, Table
from fetchfe._plan.contents import Contents

# Old pickles look for `Link` and `Profile` here.
from fetchfe._plan.summaries import Levels, Link, Numbers, Profile, of_levels, of_numbers, sampled
from fetchfe._table.schema import Field
from fetchfe._table.values import Columns, Floats, Indices, Keys, Kind, Values, as_keys, take

if TYPE_CHECKING:
    from fetchfe._history.sweeps import Past

_SAMPLE_ROWS = 10_000  # which give any share to within a point
_SAMPLE_GROUPS = 50  # of the smallest size, which a sample must have room for
_MOST_CATEGORIES = 30  # a key with so few values is a category, in which a new one is news
_NAMES_AN_ID = re.compile(r"(?i:(?<![a-z])(id|uuid|guid|key))$|[a-z](Id|ID|Key)$|^(?i:id_)")
# Times as numbers, by their name and their range: years, and such as 20240131 or Unix seconds.
_CLOCKS = (
    (re.compile(r"(?i:year|(?<![a-z])yr|season)"), 1800, 2200),
    (re.compile(r"(?i:date|time|_at$|(?<![a-z])ts$)"), 1.8e7, np.inf),
)
_SPARSEST_IDS = 4  # whole numbers to a row; measurements that dense would repeat


def profile_of(contents: Contents, fitter: Fitter) -> Profile:
    """Of a sample that depends on no seed, so that the same rows give the same profile."""
    smallest = fitter.floor.fewest
    most = max(_SAMPLE_ROWS, _SAMPLE_GROUPS * smallest)
    past: Any = fitter.past if contents.queries else None
    inputs = {field: fitter.columns[field.label] for field in _inputs(contents)}
    profile = Profile(_summaries(contents, None, inputs, fitter.floor, most))

    # Features are as new rows get them, since cross-fitting blurs the values that rows share.
    needed = {field.label: fitter.columns[field.label] for field in contents.needed}
    applier = sample_applier(contents, needed, fitter.rows, past, most)
    for expr in (output.expr for output in contents.outputs if output.found):
        values, lone = applier.values(expr), _lone(applier, expr)
        profile.features[expr.text] = of_numbers(values, smallest, lone=lone)
        if texts := scored_texts(expr, contents.states):
            profile.words[expr.text] = tuple(t.unfamiliar(applier.values(x)) for x, t in texts)

    for name, fields in sorted(contents.linked_fields.items()):
        # The history is the main table, whose keys and time may have been excluded.
        allowed = {field.label for field in contents.fields} | {contents.schema.table(name).target}
        own = (fields[label] for label in sorted(fields) if name != HISTORY or label in allowed)
        columns = {field: past.index.read(name, field) for field in own}
        floor = Floor(np.ones(len(past.index.tables[name]), bool), smallest)
        profile.tables[name] = _summaries(contents, name, columns, floor, most)
    links = sorted(contents.links, key=lambda table: table.link)
    return msgspec.structs.replace(profile, links=tuple(matches(past, table) for table in links))


def narrowed(profile: Profile, contents: Contents) -> Profile:
    """Without what the plan, once edited, no longer reads or returns."""
    formulas = {output.expr.text for output in contents.outputs if output.found}
    read, followed = contents.linked_fields, {table.link for table in contents.links}
    return Profile(
        _only(profile.inputs, {field.label for field in _inputs(contents)}),
        _only(profile.features, formulas),
        {name: _only(each, read[name]) for name, each in _only(profile.tables, read).items()},
        tuple(link for link in profile.links if link.link in followed),
        _only(profile.words, formulas),
    )


def sample_applier(
    contents: Contents, columns: Columns, count: int, past: "Past | None", most: int
) -> Applier:
    """Computes the plan's formulas on at `most` so many of the `count` rows."""
    rows = sampled(count, most)
    some = {n: v.compact() if isinstance(v, Keys) else v for n, v in take(columns, rows).items()}
    return Applier(some, min(count, most), contents.states, past and past[rows])


def matches(past: "Past", table: Table) -> Link:
    """How many of a sample of the parent's rows find their key in the table."""
    from fetchfe._history.events import key_codes

    if not table.keys:
        return Link(table.link, 0, 0)
    asking = [past.index.read(table.parent, field) for field in table.parent_keys]
    rows = sampled(len(asking[0]), _SAMPLE_ROWS)
    keys = [past.index.read(table.name, field) for field in table.keys]
    found = key_codes(keys, [values[rows] for values in asking])[1]
    return Link(table.link, len(found), int((found >= 0).sum()))


def _inputs(contents: Contents) -> list[Field]:
    required = set(map(str, contents.required))
    return [field for field in contents.fields if field.label in required]


def _lone(applier: Applier, expr: Expr) -> int:
    lone = np.zeros(applier.rows, bool)
    for call in calls([expr]):
        for position, arg in enumerate(call.args):
            if call.operator.reads is not Reads.ROW and call.operator.slot(position) is Slot.KEY:
                keys = applier.keys(arg)
                lone |= keys.spread(keys.sizes()) == 1
    return int(lone.sum())


def _summaries(
    contents: Contents, name: str | None, columns: dict[Field, Values], floor: Floor, most: int
) -> dict[str, Numbers | Levels]:
    """Of the columns of a linked table, or of the main one."""
    tables, rows = contents.schema.tables, sampled(len(floor.counted), most)
    keys = {key.label for table in tables if table.name == name for key in table.keys}
    keys |= {key.label for table in tables if table.parent == name for key in table.parent_keys}
    return {f.label: _summary(f, values, rows, floor, keys) for f, values in columns.items()}


def _summary(
    field: Field, column: Values, rows: Indices | slice, floor: Floor, keys: set[str]
) -> Numbers | Levels:
    values = column[rows]
    is_key = field.label in keys or bool(_NAMES_AN_ID.search(field.label))
    is_id = is_key and len(as_keys(values).compact().levels) > _MOST_CATEGORIES
    if isinstance(values, Keys) or field.kind is Kind.CODE:
        return of_levels(values, floor.on(rows), is_id)
    known = values[~np.isnan(values)]
    serial = field.kind is Kind.NUMBER and (is_id or _is_serial(field.label, known, len(column)))
    return of_numbers(values, floor.fewest, serial)


def _is_serial(label: str, known: Floats, rows: int) -> bool:
    """Whether numbers count rows or time: they only rise, they are dates, or they never repeat."""
    if not len(known):
        return False
    if (known[1:] >= known[:-1]).all() and (known[1:] > known[:-1]).sum() >= _MOST_CATEGORIES:
        return True
    low, high = float(known.min()), float(known.max())
    if any(name.search(label) and least <= low <= high <= most for name, least, most in _CLOCKS):
        return True
    dense = _MOST_CATEGORIES < len(known) <= high - low + 1 <= _SPARSEST_IDS * rows
    return dense and not (known % 1).any() and len(np.unique(known)) == len(known)


def _only(summaries: dict[str, Any], wanted: Any) -> dict[str, Any]:
    return {key: summary for key, summary in summaries.items() if key in wanted}
