"""The TOML file that names the linked tables' files and says how they link."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Self

import msgspec
import pandas as pd

from fetchfe._cli.files.loading import as_frame, as_moments
from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source
from fetchfe._cli.recording import Rules
from fetchfe._errors import FetchError, overheard
from fetchfe._files import checked_size
from fetchfe._history.related import Related
from fetchfe._history.schema import HISTORY, Table
from fetchfe._history.spans import read_horizon
from fetchfe._plan import links as plan_links
from fetchfe._plan.contents import Contents
from fetchfe._table.frame import as_pandas, match_names
from fetchfe._table.infer import declared_date
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind


class _File(ReadOptions, kw_only=True):
    file: str | None = None
    date_format: dict[str, str] = msgspec.field(default_factory=dict)


class _History(_File, kw_only=True):
    keys: list[str | list[str]]


class _Related(_File, kw_only=True):
    on: str | list[str] | dict[str, str]
    time: str | None = None
    parent: str | None = None
    categorical: tuple[str, ...] = ()
    unchanging: bool = False
    exclude: tuple[str, ...] = ()


class _Links(msgspec.Struct, forbid_unknown_fields=True):
    horizon: str | None = None
    history: _History | None = None
    related: dict[str, _Related] = {}


class TablesFile:
    def __init__(self, path: Path, links: _Links) -> None:
        self._path, self._links = path, links
        self._entries: dict[str, _File] = {**links.related}
        if links.history:
            self._entries[HISTORY] = links.history
        # Of the tables read so far, for a plan to record.
        self.excluded: list[str] = []
        self.warnings: list[str] = []
        self.rules: dict[str, Rules] = {}

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            text = checked_size(path, "tables file").read_text("utf-8-sig")
            return cls(path, msgspec.toml.decode(text, type=_Links))
        except (msgspec.MsgspecError, UnicodeDecodeError) as error:
            raise FetchError(f"{path} is not a usable tables file: {error}") from None

    @property
    def files(self) -> dict[str, Path]:
        """By the words that a message uses for each. Paths start from this file's folder."""
        named = ((name, entry.file) for name, entry in self._entries.items())
        found = {f"the table {name!r}": self._path.parent / file for name, file in named if file}
        return found | {"--tables": self._path}

    @property
    def history(self) -> str | None:
        """The file of earlier rows, if one is named."""
        return self._links.history.file if self._links.history else None

    def settings(self) -> dict[str, Any]:
        """For `FetchTransformer`. At fit, the history is the training file itself."""
        links, related = self._links, {}
        for name, entry in links.related.items():
            keys = entry.on.values() if isinstance(entry.on, dict) else entry.on
            frame = self._frame(
                name, [*([keys] if isinstance(keys, str) else keys), *entry.categorical]
            )
            related[name] = Related(
                frame, entry.on, entry.time, entry.parent, entry.categorical, entry.unchanging
            )
        history = links.history and links.history.keys
        return {"horizon": links.horizon, "history": history, "related": related}

    def tables(self, contents: Contents, own_history: bool = False) -> dict[str, pd.DataFrame]:
        """Those that the plan reads. What was no number at fit stays as it is written."""
        self._check_links(contents)
        schema, read, frames = contents.schema, plan_links.columns(contents), {}
        texts = {field.label for field in schema.fields if field.kind is Kind.TEXT}
        for name in (name for name in contents.tables if name != HISTORY or not own_history):
            known = list(map(str, schema.columns(name)))
            fields = [field for field in read[name].values() if field.label not in texts]
            frames[name] = self._frame(name, texts.intersection(known), known, fields)
        return frames

    def _check_links(self, contents: Contents) -> None:
        """A plan keeps the links of its fit, so a change to them here would pass unnoticed."""
        changed = [
            f"`{key}` under [related.{table.name}]"
            for table in contents.links
            if (entry := self._links.related.get(table.name))
            for key in _changed_keys(entry, table)
        ]
        if (horizon := self._links.horizon) and contents.record:
            fitted = contents.options.get("horizon")
            if not fitted or read_horizon(horizon).length != read_horizon(fitted).length:
                changed.insert(0, f"the horizon, which was {fitted or 'not set'},")
        if changed:
            raise FetchError(
                f"In {self._path}, {changed[0]} differs from the fit's. A plan keeps its links and "
                "its horizon, so restore it or fit anew."
            )

    def _frame(
        self,
        name: str,
        as_text: Collection[str],
        known: Collection[str] = (),
        fields: Collection[Field] = (),
    ) -> pd.DataFrame:
        entry = self._entries.get(name)
        if entry is None or entry.file is None:
            section = name if name == HISTORY else f"related.{name}"
            raise FetchError(f"{self._path} must name a file under [{section}].")
        usual = next((field.decimal for field in fields if field.decimal), None)
        source = Source(self._path.parent / entry.file, entry, usual, known, entry.date_format)
        try:
            dated = {source.column(n): pattern for n, pattern in entry.date_format.items()}
            unwanted = list(map(source.column, getattr(entry, "exclude", ())))
        except FetchError as error:
            raise FetchError(f"In {source.path}: {error}") from None
        texts = [*filter(None, map(source.find, as_text)), *dated, *unwanted]
        saved, dates = source.load(), {}
        with overheard() as warned:
            frame, decimal = as_frame(source, saved, texts, fields)
        for column in dated.keys() - {field.label for field in fields}:
            dates[column.strip()] = field = declared_date(column, frame[column], dated[column])
            frame[column] = as_pandas(as_moments(field, frame[column], dated[column]))
        self.warnings += warned
        self.excluded += [f"{name}.{column.strip()}" for column in unwanted]
        self.rules[name] = Rules(entry.missing, decimal, dates)
        return frame.drop(columns=unwanted).rename(columns=str.strip)


def _changed_keys(entry: _Related, table: Table) -> list[str]:
    def alike(given: Iterable[str | None], fields: Iterable[Field | None]) -> bool:
        names = [name for name in given if name]
        labels = [field.label.strip() for field in fields if field]
        return len(names) == len(labels) == len(match_names(map(str.strip, names), labels))

    on = [entry.on] if isinstance(entry.on, str) else entry.on
    same = {
        "on": alike(on, table.parent_keys)
        and alike(on.values() if isinstance(on, dict) else on, table.keys),
        "time": alike([entry.time], [table.time]),
        "parent": entry.parent == table.parent,
    }
    return [key for key, unchanged in same.items() if not unchanged]
