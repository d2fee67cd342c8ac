"""Comparing new rows with the profile of the training rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np
import pandas as pd

from fetchfe._errors import FetchError, listing, warn
from fetchfe._expr.computing import Applier
from fetchfe._expr.linked import Linked
from fetchfe._expr.nodes import Expr, column_names, variables
from fetchfe._expr.operators.word_score import scored_texts
from fetchfe._history.schema import HISTORY, Table
from fetchfe._plan import links
from fetchfe._plan.changes import FEWEST_VARIED, Change, Pair, Scope, changes, percent
from fetchfe._plan.contents import Contents, Output
from fetchfe._plan.profile import Profile
from fetchfe._plan.shares import Test
from fetchfe._plan.summaries import Levels, Numbers, sampled
from fetchfe._plan.tables import past_of
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Columns, Floats, Keys, Kind, Values

if TYPE_CHECKING:
    from fetchfe._history.sweeps import Past

COMPARED_ROWS = 50_000
_LARGE_BATCH = 200
_GLANCED_ROWS = 1_000
_GROSS = {
    "empty": "is empty",
    "gaps": "is mostly empty",
    "unit": "seems to be in another unit",
    "range": "is mostly outside its range",
    "case": "has another letter case",
    "unseen": "has mostly unseen levels",
}
_MOST_NAMED = 5

Role = Literal["input", "linked", "feature"]


@dataclass(eq=False)
class Checked:
    """A column and what was found in it. It has no `pair` if it could not be compared."""

    column: Name
    role: Role
    found: list[Change] = field(default_factory=list)
    pair: Pair | None = None
    formula: str = ""


@dataclass(frozen=True)
class Comparison:
    rows: int
    columns: list[Checked]

    def findings(self) -> pd.DataFrame:
        rows = [(each.column, change.sentence) for each in self.columns for change in each.found]
        return pd.DataFrame(rows, columns=["column", "finding"])


def profile_in(contents: Contents) -> Profile:
    if contents.profile is None:
        raise FetchError(
            "This plan holds no profile of its training rows, as an older fetchfe made it. "
            "plan.refit(X, y) (fetchfe refit) gives it one."
        )
    profile = contents.profile
    clock = str(contents.options.get("time_order"))
    if isinstance(times := profile.inputs.get(clock), Numbers):  # the fit was told that they rise
        inputs = profile.inputs | {clock: msgspec.structs.replace(times, serial=True)}
        return msgspec.structs.replace(profile, inputs=inputs)
    return profile


def compare(
    contents: Contents,
    X: Any,
    tables: Mapping[str, Any],
    unread: Mapping[str, str] | None = None,
) -> Comparison:
    """`unread` says what is wrong with each column that a reader of files has given up on."""
    profile_in(contents)
    frame = Frame(X, contents.inputs, "the plan", [contents.about.target])
    if frame.names and not len(frame):  # without columns, the findings name them all
        raise FetchError("There are no rows to check. Whatever produced them may have failed.")
    return Comparison(len(frame), _Check(contents, frame, tables, unread or {}).run())


def warn_of_gross_changes(
    contents: Contents, frame: Frame, columns: Columns, values: Floats
) -> None:
    """`columns` are the inputs that the plan has read, and `values` those that it computed.

    The words hold no figure, so that batches with the same fault repeat one warning.
    """
    if contents.profile is None or len(frame) < _LARGE_BATCH:
        return
    try:
        faults = _gross_changes(contents, columns, values)
    except Exception:  # a look at the rows is never worth the loss of their features
        return
    if faults:
        warn(
            f"These rows differ grossly from the training rows: {'; '.join(faults)}. "
            "plan.check(X) (fetchfe check) gives the figures."
        )


def _gross_changes(contents: Contents, columns: Columns, values: Floats) -> list[str]:
    """Not a mere shift, nor a constant feature alone: a batch from one shop has those."""
    profile, rows = profile_in(contents), sampled(values.shape[1], _GLANCED_ROWS)
    test, faults = Test.over(len(columns)).gross, []
    for read in contents.needed:
        pair = Pair(profile.inputs[read.label], columns[read.label][rows], read)
        kinds = (change.kind for change in changes(pair, test))
        faults += [f"{read.name!r} {_GROSS[kind]}" for kind in kinds if kind in _GROSS]
    if not faults:
        return []
    more = [f"{len(faults) - _MOST_NAMED} more such faults"] if faults[_MOST_NAMED:] else []
    constant = [
        output.name
        for output, computed in zip(contents.outputs, values, strict=True)
        if output.found
        for change in changes(_pair(profile, output.expr, computed[rows]), Test.over(len(values)))
        if change.kind == "constant"
    ]
    gone = [f"of the features, {listing(constant)} went constant"] if constant else []
    return [*faults[:_MOST_NAMED], *more, *gone]


class _Check:
    """Each step leaves out what needs a column that an earlier step could not read."""

    def __init__(
        self, contents: Contents, frame: Frame, tables: Mapping[str, Any], unread: Mapping[str, str]
    ) -> None:
        self._contents, self._frame, self._unread = contents, frame, unread
        self._profile = profile = profile_in(contents)
        self._tables = {name: tables[name] for name in contents.tables if name in tables}
        self._rows = sampled(len(frame), COMPARED_ROWS)
        linked = len(profile.links) + sum(map(len, profile.tables.values()))
        self._test = Test.over(len(profile.inputs) + len(profile.features) + linked)
        self._columns: Columns = {}
        self._checked: dict[tuple[str | None, str], Checked] = {}  # by table and label
        self._broken: set[tuple[str | None, str]] = set()

    def run(self) -> list[Checked]:
        contents, past = self._contents, None
        required = set(map(str, contents.required))
        read = {field.label: field for field in (*contents.linking, *contents.fields)}
        for label in map(str, contents.inputs):
            if label in required and label in read:
                self._input(read[label])
        if contents.queries:
            past = past_of(contents, self._frame, self._tables)
            for name, fields in links.columns(contents).items():
                self._table(past, name, fields)
            for table in contents.links:
                self._link(past, table)
        count = min(len(self._frame), COMPARED_ROWS)
        applier = Applier(self._columns, count, contents.states, past and past[self._rows])
        features = [self._feature(applier, output) for output in contents.outputs if output.found]
        return [*self._checked.values(), *features]

    def _input(self, field: Field) -> None:
        values = self._read(None, self._frame, field)
        if values is not None:
            values = values[self._rows]
            self._columns[field.label] = values.compact() if isinstance(values, Keys) else values
            if old := self._profile.inputs.get(field.label):
                self._compare(self._checked[None, field.label], Pair(old, values, field))

    def _read(self, table: str | None, frame: Frame, field: Field) -> Values | None:
        key = table, field.label
        self._checked[key] = checked = (
            Checked(field.name, "input")
            if table is None
            else Checked(f"{table}.{field.label}", "linked")
        )
        if table is None and field.label in self._unread:
            checked.found.append(Change("unreadable", self._unread[field.label]))
        else:
            try:
                return field.read(frame.column(field.name))
            except KeyError:
                checked.found.append(Change("missing", "The column is missing."))
            except FetchError as error:
                checked.found.append(Change("unreadable", str(error)))
        self._broken.add(key)
        return None

    def _compare(self, checked: Checked, pair: Pair) -> None:
        checked.pair, checked.found = pair, list(changes(pair, self._test))

    def _table(self, past: "Past", name: str, fields: dict[str, Field]) -> None:
        if name not in self._tables:
            sentence = f"The table was not given. Pass it as tables={{{name!r}: ...}} (--tables)."
            self._checked[name, ""] = Checked(name, "linked", [Change("missing", sentence)])
            self._broken |= {(name, label) for label in fields}
            return
        frame, table = past.index.tables[name], self._contents.schema.table(name)
        read = {label: self._read(name, frame, field) for label, field in fields.items()}
        summaries, rows = self._profile.tables.get(name, {}), sampled(len(frame), COMPARED_ROWS)
        clock = table.time.label if table.time else ""
        added = _added_rows(summaries.get(clock), read.get(clock))
        for label, values in read.items():
            if values is None or label not in summaries:
                continue
            pair = Pair(summaries[label], values[rows], fields[label])
            # An older past does no harm, and the latest targets are not known yet.
            checked, is_target = self._checked[name, label], label == table.target
            self._compare(checked, replace(pair, scope="gaps") if label == clock else pair)
            checked.found = [c for c in checked.found if not (is_target and c.kind == "gaps")]
            # The rows since training may tell why some of the table is out of range.
            if added is not None and all(change.kind == "range" for change in checked.found):
                self._added(checked, replace(pair, values=values[added]), is_target)

    def _added(self, checked: Checked, pair: Pair, is_target: bool) -> None:
        """A long past would hide a fault in the rows that a table has gained since training."""
        for kind, sentence in changes(pair, self._test.gross):
            if kind in _GROSS and not (is_target and kind in ("gaps", "empty")):
                others = [change for change in checked.found if change.kind != "range"]
                checked.found = [*others, Change(kind, f"In the rows since training: {sentence}")]
                checked.pair = pair

    def _link(self, past: "Past", table: Table) -> None:
        """New keys have no past yet, so only a lookup must match nearly as often as it did."""
        old = next((each for each in self._profile.links if each.link == table.link), None)
        if old is None or not table.keys or _ends(table) & self._broken:
            return
        checked = self._checked[table.parent, table.parent_keys[0].label]
        try:
            rows, matched = links.matches(past.index, table)
        except FetchError as error:  # a link can read its key more strictly than a formula does
            checked.found.append(Change("unreadable", str(error)))
            self._broken.add((table.parent, table.parent_keys[0].label))
            return
        test = self._test if table.lookup else self._test.gross
        # In training the history was the rows themselves, so its share says nothing of later rows.
        if rows < FEWEST_VARIED or (table.name == HISTORY and matched):
            return
        if (test if matched else test.of_faults).fell(old.matched, old.rows, matched, rows):
            keys = listing(field.name for field in table.parent_keys)
            sentence = (
                f"{percent(matched, rows)} of the rows find their {keys} in {table.name!r}, "
                f"against {percent(old.matched, old.rows)} in training. That table may be "
                "incomplete, or the keys may be written differently."
            )
            checked.found.append(Change("unmatched", sentence))

    def _feature(self, applier: Applier, output: Output) -> Checked:
        expr, checked = output.expr, Checked(output.name, "feature", formula=output.expr.text)
        sources = self._sources(expr)
        if sources & self._broken or expr.text not in self._profile.features or not applier.rows:
            return checked
        try:
            values = applier.values(expr)
        except FetchError as error:
            checked.found.append(Change("unreadable", f"It cannot be computed. {error}"))
            return checked
        self._compare(checked, _pair(self._profile, expr, values))
        checked.found += self._unfamiliar(applier, expr)
        if causes := [c.column for key, c in self._checked.items() if key in sources and c.found]:
            cause = f" It reads {listing(causes)}, which changed."
            checked.found = [Change(kind, sentence + cause) for kind, sentence in checked.found]
        return checked

    def _unfamiliar(self, applier: Applier, expr: Expr) -> Iterator[Change]:
        """A training row helped to make its own words known, so only a gross rise counts."""
        texts = scored_texts(expr, self._contents.states)
        for (text, term), old in zip(texts, self._profile.words.get(expr.text, ()), strict=False):
            new = term.unfamiliar(applier.values(text))
            if new[1] >= FEWEST_VARIED and old[1] and self._test.gross.rose(*old, *new):
                yield Change(
                    "words",
                    f"Most words of {text.text} are unknown in {percent(*new)} of the rows, "
                    f"against {percent(*old)} in training. Its language may have changed.",
                )

    def _sources(self, expr: Expr) -> set[tuple[str | None, str]]:
        schema = self._contents.schema
        found: set[tuple[str | None, str]] = {(None, name) for name in column_names([expr])}
        for query in (part.query for part in variables([expr]) if isinstance(part, Linked)):
            found |= {(each.table, each.field.label) for each in query.attributes}
            for table in schema.joins(query.table, query.attributes):
                found |= _ends(table)
                if table.time and schema.time:
                    found |= {(table.name, table.time.label), (None, schema.time.label)}
        return found


def _ends(table: Table) -> set[tuple[str | None, str]]:
    ends: set[tuple[str | None, str]] = {(table.name, field.label) for field in table.keys}
    return ends | {(table.parent, field.label) for field in table.parent_keys}


def _added_rows(old: Numbers | Levels | None, times: Any) -> Any:
    if not isinstance(old, Numbers) or not old.edges or times is None:
        return None
    later = np.flatnonzero(times > old.edges[-1])
    return later[sampled(len(later), COMPARED_ROWS)]


def _pair(profile: Profile, feature: Expr, values: Floats) -> Pair:
    return Pair(profile.features[feature.text], values, None, scope_of(profile, feature))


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
            return "gaps"
        if query and query.statistic and query.table.timed:
            if query.window is None and query.statistic.window == "last":
                return "gaps"
            scope = "window"
        elif scope == "all" and isinstance(old, Levels) and not old.levels:
            scope = "constant"
    return scope
