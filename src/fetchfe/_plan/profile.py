"""What the training rows looked like, so that later rows can be compared with them."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from fetchfe._expr.computing import Applier, Fitter
from fetchfe._expr.nodes import Expr, calls
from fetchfe._expr.operator import Reads, Slot
from fetchfe._expr.operators.word_score import scored_texts
from fetchfe._expr.small_groups import Floor
from fetchfe._history.schema import HISTORY
from fetchfe._plan import links
from fetchfe._plan.contents import Contents
from fetchfe._plan.summaries import Count, Levels, Numbers, of_levels, of_numbers, sampled, tally
from fetchfe._table.schema import Field
from fetchfe._table.values import Columns, Floats, Indices, Keys, Kind, Values, missing_mask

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


class Link(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    link: tuple[str, ...]  # as `Table.link`
    rows: Count  # of the parent
    matched: Count

    def __post_init__(self) -> None:
        if self.matched > self.rows:
            raise ValueError("the profile of a link does not add up")


class Profile(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    inputs: dict[str, Numbers | Levels] = {}
    features: dict[str, Numbers] = {}  # by formula, as a name can change
    tables: dict[str, dict[str, Numbers | Levels]] = {}
    links: tuple[Link, ...] = ()
    words: dict[str, tuple[tuple[Count, Count], ...]] = {}  # by formula: each text's `unfamiliar`

    def narrowed(self, contents: Contents) -> "Profile":
        """Without what the plan, once edited, no longer reads or returns."""
        inputs = {field.label for field in _inputs(contents)}
        formulas = {output.expr.text for output in contents.outputs if output.found}
        read, followed = links.columns(contents), {table.link for table in contents.links}
        return Profile(
            _only(self.inputs, inputs),
            _only(self.features, formulas),
            {name: _only(each, read[name]) for name, each in _only(self.tables, read).items()},
            tuple(link for link in self.links if link.link in followed),
            _only(self.words, formulas),
        )

    def check(self, contents: Contents) -> None:
        """Raise a `ValueError` unless each summary suits the type of its column."""
        if any(part > whole for texts in self.words.values() for part, whole in texts):
            raise ValueError("the profile of a text does not add up")
        pairs = [(field, self.inputs) for field in contents.fields]
        for name, fields in links.columns(contents).items():
            pairs += [(field, self.tables.get(name, {})) for field in fields.values()]
        for field, summaries in pairs:
            if (summary := summaries.get(field.label)) and not _suits(summary, field.kind):
                raise ValueError(f"the profile of {field.name!r} does not suit it")


def profile_of(contents: Contents, fitter: Fitter) -> Profile:
    """Of a sample that depends on no seed, so that the same rows give the same profile."""
    smallest = fitter.cross_fit.smallest_group
    most = max(_SAMPLE_ROWS, _SAMPLE_GROUPS * smallest)
    rows = sampled(fitter.rows, most)
    keys = _keys(contents, None)
    inputs = {
        field.label: _summary(field, fitter.columns[field.label], rows, fitter.floor, keys)
        for field in _inputs(contents)
    }
    past: Any = fitter.past if contents.queries else None
    features, words = _features(contents, fitter, rows, past)
    if past is None:
        return Profile(inputs, features, words=words)
    tables = {name: dict(_table(contents, name, past, most, smallest)) for name in contents.tables}
    followed = sorted(contents.links, key=lambda table: table.link)
    matches = (Link(table.link, *links.matches(past.index, table)) for table in followed)
    return Profile(inputs, features, dict(sorted(tables.items())), tuple(matches), words)


def _inputs(contents: Contents) -> list[Field]:
    required = set(map(str, contents.required))
    return [field for field in contents.fields if field.label in required]


def _features(
    contents: Contents, fitter: Fitter, rows: Indices | slice, past: "Past | None"
) -> tuple[dict[str, Numbers], dict[str, Any]]:
    """As new rows get them, since cross-fitting blurs the values that rows share."""
    columns: Columns = {field.label: fitter.columns[field.label][rows] for field in contents.needed}
    count = fitter.rows
    if not isinstance(rows, slice):
        columns = {name: v.compact() if isinstance(v, Keys) else v for name, v in columns.items()}
        count, past = len(rows), past and past[rows]
    applier, smallest = (
        Applier(columns, count, contents.states, past),
        fitter.cross_fit.smallest_group,
    )
    features, words = {}, {}
    for expr in (output.expr for output in contents.outputs if output.found):
        features[expr.text] = of_numbers(applier.values(expr), smallest, lone=_lone(applier, expr))
        if texts := scored_texts(expr, contents.states):
            words[expr.text] = tuple(term.unfamiliar(applier.values(text)) for text, term in texts)
    return features, words


def _lone(applier: Applier, expr: Expr) -> int:
    lone = np.zeros(applier.rows, bool)
    for call in calls([expr]):
        for position, arg in enumerate(call.args):
            if call.operator.reads is not Reads.ROW and call.operator.slot(position) is Slot.KEY:
                keys = applier.keys(arg)
                lone |= keys.spread(keys.sizes()) == 1
    return int(lone.sum())


def _table(
    contents: Contents, name: str, past: "Past", most: int, smallest: int
) -> Iterator[tuple[str, Numbers | Levels]]:
    size, keys = len(past.index.tables[name]), _keys(contents, name)
    rows, floor = sampled(size, most), Floor(np.ones(size, bool), smallest)
    # The history is the main table, whose keys and time may have been excluded.
    allowed = {field.label for field in contents.fields} | {contents.schema.table(name).target}
    for label, field in sorted(links.columns(contents)[name].items()):
        if name != HISTORY or label in allowed:
            yield label, _summary(field, past.index.read(name, field), rows, floor, keys)


def _keys(contents: Contents, name: str | None) -> set[str]:
    """The columns by which that table, or the main one, is linked."""
    tables = contents.schema.tables
    own = (field for table in tables if table.name == name for field in table.keys)
    onward = (field for table in tables if table.parent == name for field in table.parent_keys)
    return {field.label for field in (*own, *onward)}


def _summary(
    field: Field, column: Values, rows: Indices | slice, floor: Floor, keys: set[str]
) -> Numbers | Levels:
    values = column[rows]
    is_key = field.label in keys or bool(_NAMES_AN_ID.search(field.label))
    is_id = is_key and len(tally(values)) > _MOST_CATEGORIES
    if isinstance(values, Keys) or field.kind is Kind.CODE:
        return of_levels(values, floor.on(rows), is_id)
    known = values[~missing_mask(values)]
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


def _suits(summary: Numbers | Levels, kind: Kind) -> bool:
    if isinstance(summary, Numbers):
        return kind not in (Kind.TEXT, Kind.CODE)
    typed = all(isinstance(level, str) == (kind is Kind.TEXT) for level in summary.levels)
    return typed and kind in (Kind.TEXT, Kind.CODE)


def _only(summaries: dict[str, Any], wanted: Any) -> dict[str, Any]:
    return {key: summary for key, summary in summaries.items() if key in wanted}
