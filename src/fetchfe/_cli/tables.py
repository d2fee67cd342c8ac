"""A command's data files, and the TOML file that says how they link."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from fetchfe._cli.files.loading import as_frame, as_moments
from fetchfe._cli.files.numerals import holds_long_ids
from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source
from fetchfe._cli.files.writing import check_format
from fetchfe._cli.flags import UsageError
from fetchfe._cli.groups import Files, check_outputs, split_names
from fetchfe._cli.recording import Rules
from fetchfe._errors import FetchError, listing, overheard, unknown
from fetchfe._files import checked_size, same_file
from fetchfe._history.related import Related
from fetchfe._history.schema import HISTORY, Table
from fetchfe._history.spans import read_horizon
from fetchfe._labels.question import of_plan
from fetchfe._plan.contents import Contents
from fetchfe._table.frame import as_pandas, match_names
from fetchfe._table.infer import declared_date
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind


class _File(ReadOptions):
    file: str | None = None
    date_format: dict[str, str] = dataclasses.field(default_factory=dict)


class _History(_File):
    keys: list[str | list[str]]


class _Related(_File):
    on: str | list[str] | dict[str, str] | None = None
    time: str | None = None
    parent: str | list[str] | None = None
    categorical: tuple[str, ...] = ()
    unchanging: bool = False
    exclude: tuple[str, ...] = ()


class _Links(msgspec.Struct, forbid_unknown_fields=True):
    horizon: str | int | float | None = None
    history: _History | None = None
    related: dict[str, _Related] = {}


class DataFiles:
    """The first file is the `main` one, unless a question `asks` for the rows. Each of the others
    is FILE or NAME=FILE, and is read as the flags say, unless the tables file has a section for it.
    """

    def __init__(self, given: Files, asks: bool) -> None:
        if not (given.data or (asks and given.tables)):
            raise UsageError("Missing argument 'DATA'.")
        self.main, self._path = None if asks else Path(given.data[0]), given.tables
        self._links = links = _load(self._path) if self._path else _Links()
        self._entries: dict[str, _File] = {**links.related}
        if links.history:
            self._entries[HISTORY] = links.history
        folder = self._path.parent if self._path else Path()
        self._paths = {name: folder / e.file for name, e in self._entries.items() if e.file}
        self._listed = _named(given.data if asks else given.data[1:], self._paths)
        self._paths |= self._listed
        for name in (name for name in self._listed if name not in self._entries):
            self._entries[name] = links.related[name] = _Related(**vars(given.reading))
        # Of the tables read so far, for a plan to record.
        self.excluded: list[str] = []
        self.warnings: list[str] = []
        self.rules: dict[str, Rules] = {}

    def check_outputs(self, inputs: Mapping[str, Path], outputs: Mapping[str, Path | None]) -> None:
        """None may replace these files or the further `inputs`."""
        tables = {f"the table {name!r}": path for name, path in self._paths.items()}
        check_outputs({**inputs, "the data": self.main, **tables, "--tables": self._path}, outputs)
        if output := outputs["--output"]:
            check_format(output)

    def set_horizon(self, option: str, span: str | None) -> None:
        if span is None:
            return
        if self._links.horizon is not None and str(self._links.horizon) != span:
            raise FetchError(f"{option} differs from the horizon in {self._path}. Give only one.")
        self._links.horizon = span

    def take_columns(self, key: str, lists: Sequence[str], main: Source | None) -> list[str]:
        """Add to each table's `exclude` or `categorical` those of its columns that an option
        names, and return the other names."""
        others = []
        for name in split_names(lists, lambda text: main and main.find(text)):
            for entry, column in (owners := self._owners(name, main)):
                setattr(entry, key, (*getattr(entry, key), column))
            others += [] if owners else [name]
        return others

    def take_times(self, names: Sequence[str]) -> None:
        for name in names:
            if not (owners := self._owners(name, None)):
                raise FetchError(f"--time names {name!r}, which no related table has.")
            for entry, column in owners:
                entry.time = entry.time or column.strip()

    def take_date_formats(self, texts: Sequence[str], main: Source | None) -> list[str]:
        """As `take_columns`, for each COLUMN=FORMAT."""
        others = []
        for text in texts:
            name, _, pattern = text.rpartition("=")
            for entry, column in (owners := self._owners(name, main) if name else []):
                entry.date_format.setdefault(column, pattern)
            if not (owners or main):
                raise FetchError(f"--date-format takes a table's COLUMN=FORMAT here, not {text!r}.")
            others += [] if owners else [text]
        return others

    def _owners(self, name: str, main: Source | None) -> list[tuple[_Related, str]]:
        """The tables that have a COLUMN or TABLE.COLUMN, unless the main one does."""
        if main and main.find(name):
            return []
        related = self._links.related.items()
        found = ((e, self._source(t).find(name.removeprefix(f"{t}."))) for t, e in related)
        return [(entry, column) for entry, column in found if column]

    def options(self) -> dict[str, Any]:
        """For `FetchTransformer`."""
        links, related = self._links, {}
        for name, entry in links.related.items():
            keys = entry.on.values() if isinstance(entry.on, dict) else entry.on or ()
            frame = self._frame(
                name, [*([keys] if isinstance(keys, str) else keys), *entry.categorical]
            )
            related[name] = Related(
                frame, entry.on, entry.time, entry.parent, entry.categorical, entry.unchanging
            )
        history = links.history and links.history.keys
        return {"horizon": links.horizon, "history": history, "related": related}

    def earlier(self, main: Source, X: pd.DataFrame) -> pd.DataFrame | None:
        """The history's file for a fit, with the types of `X`, if it is not the training file."""
        if HISTORY not in self._paths or same_file(self._paths[HISTORY], main.path):
            return None
        texts = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
        return self._frame(HISTORY, texts, main.names)

    def tables(self, contents: Contents, own_history: bool = False) -> dict[str, pd.DataFrame]:
        """Those that the plan and its question read. What was no number at fit stays as it is
        written. Rows that are their `own_history` need no file of earlier ones."""
        if not (self._path or self._listed or contents.question):
            return {}
        self._check_links(contents)
        schema, read, frames = contents.schema, contents.linked_fields, {}
        texts = {field.label for field in schema.fields if field.kind is Kind.TEXT}
        names = [*contents.tables, *(of_plan(contents)[0].tables if contents.question else ())]
        for name in dict.fromkeys(names):
            if name != HISTORY or name in self._paths or not own_history:
                known = list(map(str, schema.columns(name)))
                fields = [f for f in read.get(name, {}).values() if f.label not in texts]
                marks = (f.decimal for t in schema.tables if t.name == name for f in t.fields)
                usual = next(filter(None, marks), None)
                frames[name] = self._frame(name, texts.intersection(known), known, fields, usual)
        return frames

    def _check_links(self, contents: Contents) -> None:
        """A plan keeps the links of its fit, so a change to them here would pass unnoticed."""
        names, clock = contents.schema.names, contents.schema.time
        if stray := [name for name in self._listed if name not in (*names, HISTORY)]:
            raise FetchError(
                f"The plan has no table {stray[0]!r}. A table is named by its file, or as "
                f"NAME=FILE. The plan's tables are: {listing(names) or 'none'}."
            )
        changed = [
            f"`{key}` under [related.{table.name}]"
            for table in contents.links
            if (entry := self._links.related.get(table.name))
            for key in _changed_keys(entry, table)
        ]
        if (horizon := self._links.horizon) and contents.record:
            fitted = contents.options.get("horizon")
            if not fitted or len({read_horizon(h, clock).length for h in (horizon, fitted)}) > 1:
                changed.insert(0, f"the horizon, which was {fitted or 'not set'},")
        if changed:
            raise FetchError(
                f"In {self._path}, {changed[0]} differs from the fit's. A plan keeps its links and "
                "its horizon, so restore it or fit anew."
            )

    def _source(self, name: str, decimal: str | None = None, known: Collection[str] = ()) -> Source:
        if name not in self._paths:
            section = name if name == HISTORY else f"related.{name}"
            raise FetchError(
                f"The table {name!r} is needed. Add {name}=FILE to the command, or else "
                f"{self._path or '--tables'} must name a file under [{section}]."
            )
        entry = self._entries[name]
        return Source(self._paths[name], entry, decimal, known, entry.date_format)

    def _frame(
        self,
        name: str,
        as_text: Collection[str],
        known: Collection[str] = (),
        fields: Collection[Field] = (),
        usual_decimal: str | None = None,
    ) -> pd.DataFrame:
        source, entry = self._source(name, usual_decimal, known), self._entries[name]
        try:
            dated = {source.column(n): pattern for n, pattern in entry.date_format.items()}
            unwanted = list(map(source.column, getattr(entry, "exclude", ())))
        except FetchError as error:
            raise FetchError(f"In {source.path}: {error}") from None
        texts = [*filter(None, map(source.find, as_text)), *dated, *unwanted]
        saved, dates = source.load(), {}
        # Any column may turn out to be a key, which must keep every digit.
        texts += [column for column in source.names if holds_long_ids(saved[column])]
        with overheard() as warned:
            frame, decimal = as_frame(source, saved, texts, fields)
        for column in dated.keys() - {field.label for field in fields}:
            dates[column.strip()] = field = declared_date(column, frame[column], dated[column])
            frame[column] = as_pandas(as_moments(field, frame[column], dated[column]))
        self.warnings += warned
        self.excluded += [f"{name}.{column.strip()}" for column in unwanted]
        self.rules[name] = Rules(tuple(entry.missing), decimal, dates)
        return frame.drop(columns=unwanted).rename(columns=str.strip)


def _load(path: Path) -> _Links:
    try:
        given = msgspec.toml.decode(checked_size(path, "tables file").read_text("utf-8-sig"))
        links = msgspec.convert(given, _Links)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise FetchError(f"{path} is not a usable tables file: {error}") from None
    sections = [(given["related"][name], entry) for name, entry in links.related.items()]
    for keys, entry in [*sections, (given.get("history"), links.history)]:
        if entry and (stray := keys.keys() - (known := dataclasses.asdict(entry))):
            raise FetchError(f"In {path}: {unknown('key', min(stray), known)}")
    return links


def _named(files: Iterable[str], stated: Mapping[str, Path]) -> dict[str, Path]:
    """A file keeps the name that the tables file gives it, and else has its own, up to a dot."""
    paths: dict[str, Path] = {}
    for text in files:
        name, _, rest = text.partition("=")
        path = Path(text if not rest or Path(text).exists() else rest)
        if path == Path(text):
            same = (each for each, other in stated.items() if same_file(path, other))
            name = next(same, path.name.partition(".")[0])
        if name in paths:
            raise FetchError(f"Two files give the table {name!r}. Name one otherwise: NAME=FILE.")
        paths[name] = path
    return paths


def _changed_keys(entry: _Related, table: Table) -> list[str]:
    """What is left unsaid was inferred, and stays as the plan has it."""

    def alike(given: Iterable[str | None], fields: Iterable[Field | None]) -> bool:
        names = [name for name in given if name]
        labels = [field.label.strip() for field in fields if field]
        return len(names) == len(labels) == len(match_names(map(str.strip, names), labels))

    on = [entry.on] if isinstance(entry.on, str) else entry.on
    parents = [entry.parent] if isinstance(entry.parent, str) else entry.parent
    same = {
        "on": on is None
        or (
            alike(on, table.parent_keys)
            and alike(on.values() if isinstance(on, dict) else on, table.keys)
        ),
        "time": entry.time is None or alike([entry.time], [table.time]),
        "parent": not parents or table.parent in parents,
    }
    return [key for key, unchanged in same.items() if not unchanged]
