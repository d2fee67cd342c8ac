"""Comparing new rows with the profile of the training rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import pandas as pd

from fetchfe._errors import FetchError, listing, warn
from fetchfe._expr.computing import Applier
from fetchfe._expr.linked import Linked, linked_parts
from fetchfe._expr.nodes import Expr, column_names, variables
from fetchfe._expr.operators.word_score import scored_texts
from fetchfe._history.schema import HISTORY, Table
from fetchfe._plan.changes import FEWEST_VARIED, Change, Pair, Scope, changes
from fetchfe._plan.contents import Contents
from fetchfe._plan.profile import matches, sample_applier
from fetchfe._plan.shares import ANY, GROSS, NOTABLE, Share, Test
from fetchfe._plan.summaries import Levels, Numbers, Profile, sampled
from fetchfe._plan.tables import past_of
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Columns, Kind

if TYPE_CHECKING:
    from fetchfe._history.sweeps import Past

COMPARED_ROWS = 50_000
_LARGE_BATCH = 200
_GLANCED_ROWS = 1_000
# A shift or a constant is not among the faults, since a batch from one shop has those.
_FAULTS = {
    "empty": "no values",
    "sparse": "mostly missing values",
    "unit": "another unit",
    "range": "values out of range",
    "case": "another letter case",
    "unseen": "mostly unseen levels",
}

Place = tuple[str | None, str]  # a linked table, or None for the main one, and a column's label


@dataclass(eq=False)
class Checked:
    """A column and what was found in it. It has no `pair` if it could not be compared."""

    column: Name
    role: Literal["input", "linked", "feature"]
    found: list[Change] = field(default_factory=list)
    pair: Pair | None = None
    formula: str = ""

    @property
    def is_unusable(self) -> bool:
        return any(change.kind in ("missing", "unreadable") for change in self.found)


@dataclass(frozen=True)
class Comparison:
    rows: int
    columns: list[Checked]

    def findings(self) -> pd.DataFrame:
        rows = [(each.column, change.sentence) for each in self.columns for change in each.found]
        return pd.DataFrame(rows, columns=["column", "finding"])


def profile_in(contents: Contents) -> Profile:
    if (profile := contents.profile) is None:
        raise FetchError(
            "This plan holds no profile of its training rows, as an older fetchfe made it. "
            "plan.refit(X, y) (fetchfe refit) gives it one."
        )
    clock = str(contents.options.get("time_order"))
    if isinstance(times := profile.inputs.get(clock), Numbers):  # the fit was told that they rise
        inputs = profile.inputs | {clock: msgspec.structs.replace(times, serial=True)}
        return msgspec.structs.replace(profile, inputs=inputs)
    return profile


def compare(
    contents: Contents, X: Any, tables: Mapping[str, Any], unread: Mapping[str, str] | None = None
) -> Comparison:
    """`unread` says what is wrong with each column that a reader of files has given up on."""
    check = _Check(contents, unread or {})
    frame = Frame(X, contents.inputs, "the plan", [contents.about.target])
    if frame.names and not len(frame):  # without columns, the findings name them all
        raise FetchError("There are no rows to check. Whatever produced them may have failed.")
    return Comparison(len(frame), check.run(frame, tables))


def warn_of_gross_changes(contents: Contents, frame: Frame, columns: Columns) -> None:
    """The words hold no figure, so that batches with the same fault repeat one warning."""
    if contents.profile is None or len(frame) < _LARGE_BATCH:
        return
    summaries, rows = profile_in(contents).inputs, sampled(len(frame), _GLANCED_ROWS)
    test, found = Test.over(len(columns)).gross, dict[str, list[Name]]()
    for read in (read for read in contents.needed if read.label in summaries):
        for change in changes(Pair(summaries[read.label], columns[read.label][rows], read), test):
            found.setdefault(change.kind, []).append(read.name)
    faults = [f"{words} in {listing(found[k])}" for k, words in _FAULTS.items() if k in found]
    if faults:
        warn(
            f"These rows differ grossly from the training rows: {'; '.join(faults)}. "
            "plan.check(X) (fetchfe check) gives the figures."
        )


class _Check:
    """The columns of each table, then the links, then the features.

    Each step leaves out what needs a column that an earlier step could not read.
    """

    def __init__(self, contents: Contents, unread: Mapping[str, str]) -> None:
        self._contents, self._unread = contents, unread
        self._profile = profile = profile_in(contents)
        linked = len(profile.links) + sum(map(len, profile.tables.values()))
        self._test = Test.over(len(profile.inputs) + len(profile.features) + linked)
        self._checked: dict[Place, Checked] = {}

    def run(self, frame: Frame, tables: Mapping[str, Any]) -> list[Checked]:
        contents, past = self._contents, None
        required = set(map(str, contents.required))
        known = {field.label: field for field in (*contents.linking, *contents.fields)}
        fields = {n: known[n] for n in map(str, contents.inputs) if n in required and n in known}
        columns = self._columns(None, frame, fields, self._profile.inputs)
        if contents.queries:
            past = past_of(contents, frame, tables)
            for name in contents.tables:
                self._table(name, past.index.tables[name] if name in tables else None)
            for table in contents.links:
                self._link(past, table)
        applier = sample_applier(contents, columns, len(frame), past, COMPARED_ROWS)
        features = [self._feature(applier, o.name, o.expr) for o in contents.outputs if o.found]
        return [*dict.fromkeys(self._checked.values()), *features]

    def _columns(
        self, table: str | None, frame: Frame, fields: dict[str, Field], old: Mapping[str, Any]
    ) -> Columns:
        """Read and compare them, and return those that could be read."""
        columns, rows = {}, sampled(len(frame), COMPARED_ROWS)
        for label, read in fields.items():
            own = Checked(f"{table}.{label}", "linked") if table else Checked(read.name, "input")
            self._checked[table, label] = own
            try:
                if table is None and label in self._unread:
                    raise FetchError(self._unread[label])
                columns[label] = read.read(frame.column(read.name))
            except KeyError:
                own.found.append(Change("missing", "The column is missing."))
            except FetchError as error:
                own.found.append(Change("unreadable", str(error)))
            if label in columns and label in old:
                own.pair = Pair(old[label], columns[label][rows], read)
                own.found = changes(own.pair, self._test)
        return columns

    def _table(self, name: str, frame: Frame | None) -> None:
        fields, table = self._contents.linked_fields[name], self._contents.schema.table(name)
        if frame is None:
            sentence = f"The table was not given. Pass it as tables={{{name!r}: ...}} (--tables)."
            absent = Checked(name, "linked", [Change("missing", sentence)])
            self._checked |= {(name, label): absent for label in fields}
            return
        old: dict[str, Any] = self._profile.tables.get(name, {})
        columns = self._columns(name, frame, fields, old)
        clock, recent = table.time.label if table.time else "", None
        if clock in columns and clock in old and old[clock].edges:
            recent = (columns[clock] > old[clock].edges[-1]).nonzero()[0][-COMPARED_ROWS:]
        for label in columns.keys() & old.keys():
            # An older past does no harm, and the latest targets are not known yet.
            normal = {clock: {"range"}, table.target: {"sparse"}}.get(label, set())
            own = self._checked[name, label]
            own.found = [change for change in own.found if change.kind not in normal]
            # A long past would hide a fault in the rows that the table has gained since training.
            if recent is not None and all(change.kind == "range" for change in own.found):
                pair = Pair(old[label], columns[label][recent], fields[label])
                kinds = _FAULTS.keys() - ({"empty", *normal} if normal else set())
                faults = [each for each in changes(pair, self._test.gross) if each.kind in kinds]
                if faults:
                    own.pair = pair
                    own.found = [Change(k, f"In the rows since training: {s}") for k, s in faults]

    def _link(self, past: "Past", table: Table) -> None:
        old = next((each for each in self._profile.links if each.link == table.link), None)
        if not (old and table.keys) or any(each.is_unusable for each in self._at(_ends(table))):
            return
        found = self._checked[table.parent, table.parent_keys[0].label].found
        try:
            new = matches(past, table)
        except FetchError as error:  # a link can read its key more strictly than a formula does
            found.append(Change("unreadable", str(error)))
            return
        # In training the history was the rows themselves, so its share says nothing of later rows.
        if new.rows < FEWEST_VARIED or (table.name == HISTORY and new.matched):
            return
        # New keys have no past yet, so only a lookup must match nearly as often as it did.
        size = ANY if not new.matched else NOTABLE if table.lookup else GROSS
        matched = Share(new.matched, new.rows, old.matched, old.rows)
        if self._test.rose(matched.rest, size):
            keys = listing(field.name for field in table.parent_keys)
            figures = matched.of(f"the rows find their {keys} in {table.name!r}")
            cause = "That table may be incomplete, or the keys may be written differently."
            found.append(Change("unmatched", f"{figures} {cause}"))

    def _feature(self, applier: Applier, name: str, expr: Expr) -> Checked:
        own, sources = Checked(name, "feature", formula=expr.text), self._at(self._sources(expr))
        old = self._profile.features.get(expr.text)
        if old is None or not applier.rows or any(each.is_unusable for each in sources):
            return own
        try:
            own.pair = Pair(old, applier.values(expr), None, scope_of(self._profile, expr))
        except FetchError as error:
            return replace(own, found=[Change("unreadable", f"It cannot be computed. {error}")])
        causes = [each.column for each in sources if each.found]
        cause = f" It reads {listing(causes)}, which changed." if causes else ""
        found = [*changes(own.pair, self._test), *self._unknown_words(applier, expr)]
        return replace(own, found=[Change(kind, sentence + cause) for kind, sentence in found])

    def _unknown_words(self, applier: Applier, expr: Expr) -> Iterator[Change]:
        """A training row helped to make its own words known, so only a gross rise counts."""
        texts = scored_texts(expr, self._contents.states)
        for (text, term), old in zip(texts, self._profile.words.get(expr.text, ()), strict=False):
            unknown = Share(*term.unfamiliar(applier.values(text)), *old)
            if unknown.of_new >= FEWEST_VARIED and self._test.rose(unknown, GROSS):
                figures = f"Most words of {text.text} are unknown in {unknown.of('the rows')}"
                yield Change("words", f"{figures} Its language may have changed.")

    def _sources(self, expr: Expr) -> set[Place]:
        schema = self._contents.schema
        found: set[Place] = {(None, name) for name in column_names([expr])}
        for query in (part.query for part in linked_parts([expr])):
            found |= {(each.table, each.field.label) for each in query.attributes}
            for table in schema.joins(query.table, query.attributes):
                found |= _ends(table)
                if table.time and schema.time:
                    found |= {(table.name, table.time.label), (None, schema.time.label)}
        return found

    def _at(self, places: set[Place]) -> list[Checked]:
        return [each for place, each in self._checked.items() if place in places]


def _ends(table: Table) -> set[Place]:
    ends: set[Place] = {(table.name, field.label) for field in table.keys}
    return ends | {(table.parent, field.label) for field in table.parent_keys}


def scope_of(profile: Profile, expr: Expr) -> Scope:
    """How much of a feature should stay as it was.

    What follows the calendar or sums up a lifetime may rise for ever, or stand still. A window on
    the past was not yet full in the first training rows, and a statistic of other rows had each
    training row among them.
    """
    scope: Scope = "constant" if expr.reads_others else "all"
    for part in variables([expr]):
        query = part.query if isinstance(part, Linked) else None
        if query is None:
            old = profile.inputs.get(part.name)
        else:
            old = query.column and profile.tables.get(query.column.table, {}).get(part.name)
        if part.kind is Kind.DATE or (isinstance(old, Numbers) and old.serial):
            return "missing"
        if query and query.statistic and query.table.timed:
            if query.window is None and query.statistic.window == "last":
                return "missing"
            scope = "window"
        elif scope == "all" and isinstance(old, Levels) and not old.levels:
            scope = "constant"
    return scope
