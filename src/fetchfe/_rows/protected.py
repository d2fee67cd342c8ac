"""Protected columns: kept from every formula, and compared with what the model is given."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.stats import rankdata

from fetchfe._errors import FetchError, warn
from fetchfe._expr.operators.keys import quantile_cuts
from fetchfe._history.index import Index, read_table
from fetchfe._history.related import Related
from fetchfe._history.schema import HISTORY, Attribute
from fetchfe._rows.names import as_list, read_names
from fetchfe._table.frame import Frame, as_name, match_names
from fetchfe._table.infer import infer_fields
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Floats, Indices, Keys, Kind, Values, as_keys, missing_mask

Place = tuple[str | None, Name]  # a related table, or None for the main one, and its column

_MOST_ROWS = 20_000
_BANDS = 20
_FOLDS = 5
_MOST_CLASSES = 10
_FEWEST_ROWS = 20  # the AUC of a smaller class is mostly luck


class Protected(NamedTuple):
    kind: Kind
    values: Values | None  # None if it is unreadable, or a main row has many of them


class Proxy(NamedTuple):
    """How well one column of the output, on its own, predicts a protected one."""

    feature: Name
    protected: Name
    measure: str
    score: float


def locate(frame: Frame, given: Any, related: Mapping[str, Related]) -> list[Place]:
    """A name covers every table that has such a column, and "table.column" only that one."""
    names, places = as_list(given), list[Place]()
    frames = {table: read_table(table, each.frame) for table, each in related.items() if names}
    for name in names:
        text = str(as_name(name)) if isinstance(name, Hashable) else ""
        elsewhere = [
            (table, other.find(column))
            for table, other in frames.items()
            for column in dict.fromkeys([text, text.removeprefix(f"{table}.")])
            if match_names([column], map(str, other.names))
        ]
        if match_names([text], map(str, frame.names)) or not elsewhere:
            places += [(None, own) for own in read_names(frame, "protected", [name])]
        places += elsewhere
    return list(dict.fromkeys(places))


def protect(
    frame: Frame,
    index: Index | None,
    places: Sequence[Place],
    categorical: Sequence[Name],
    date_format: Any,
) -> tuple[Index | None, dict[Name, Protected]]:
    """The linked tables without the protected columns, and each of those for the main rows."""
    own = (name for table, name in places if table is None)
    found = {name: _read(frame, name, categorical, date_format) for name in own}
    if index is None or not places:
        return index, found
    schema, tables = index.schema, []
    for table in schema.tables:
        home = None if table.name == HISTORY else table.name
        _refuse_links(places, table.parent, table.parent_keys)
        _refuse_links(places, home, [*table.keys, *([table.time] if table.time else ())])
        _refuse_links(places, None, [schema.time] if schema.time and table.timed else [])
        hidden = [field for field in table.fields if (table.name, field.name) in places]
        for field in hidden:
            attribute = Attribute(table.name, field)
            is_own = attribute in schema.attributes(None)
            values = index.values(None, attribute, slice(None)) if is_own else None
            found[f"{table.name}.{field.name}"] = Protected(field.kind, values)
        tables.append(replace(table, fields=tuple(f for f in table.fields if f not in hidden)))
    index.schema = replace(schema, tables=tuple(tables))
    return index, found


def _read(frame: Frame, name: Name, categorical: Sequence[Name], date_format: Any) -> Protected:
    others = [other for other in frame.names if other != name]
    try:
        (field,) = infer_fields(frame, categorical, date_format, others)
        return Protected(field.kind, field.read(frame.column(name)))
    except FetchError as error:  # the search has no need of it
        warn(
            f"{name!r} is protected, but its cells could not be read, so how well it can be "
            "predicted is not measured.",
            quoting=str(error),
        )
        return Protected(Kind.TEXT, None)


def _refuse_links(places: Sequence[Place], table: str | None, fields: Sequence[Field]) -> None:
    for field in fields:
        if (table, field.name) in places:
            raise FetchError(
                f"{field.name!r} is protected, but it is a key or a time that links the tables, so "
                "formulas would read it. To keep it only from the model, use exclude."
            )


def proxies(
    outputs: Mapping[Name, Values], protected: Mapping[Name, Protected], rows: Indices
) -> tuple[Proxy, ...]:
    """The strongest first. Each row is predicted by the others in its band of the output.

    `rows` are in random order.
    """
    if not outputs or not protected:
        return ()
    rows, found = rows[:_MOST_ROWS], list[Proxy]()
    bands = np.array([_bands(values[rows]) for values in outputs.values()])
    for name, (kind, values) in protected.items():
        if values is None:
            continue
        known = ~missing_mask(values[rows])
        measure, scores = _scores(bands[:, known], values[rows][known], kind)
        names, order = list(outputs), np.argsort(-scores, kind="stable")
        found += [Proxy(names[i], name, measure, float(scores[i])) for i in order]
    return tuple(found)


def _scores(bands: Indices, values: Values, kind: Kind) -> tuple[str, Floats]:
    """For classes, the AUC of the one that is easiest to tell from the rest."""
    keys, unknown = as_keys(values), np.full(len(bands), np.nan)
    if kind in (Kind.NUMBER, Kind.DATE) and len(keys.levels) > 2:
        assert not isinstance(values, Keys)
        y = values / np.abs(values).max()
        return "R²", np.maximum(1 - ((_guesses(bands, y) - y) ** 2).mean(axis=1) / y.var(), 0)
    sizes, scores = keys.sizes(), []
    for level in np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]:
        inside, outside = sizes[level], len(keys) - sizes[level]
        if min(inside, outside) >= _FEWEST_ROWS:
            members = keys.codes == level
            ranks = rankdata(_guesses(bands, members.astype(float)), axis=1)[:, members]
            scores.append((ranks.mean(axis=1) - (inside + 1) / 2) / outside)
    return "AUC", np.maximum(np.max(scores, axis=0), 0.5) if scores else unknown


def _bands(values: Values) -> Indices:
    """Missing values have a band of their own."""
    if not isinstance(values, Keys) and len(np.unique(values)) > _BANDS:
        cuts = np.unique(quantile_cuts(values, _BANDS))
        return np.where(np.isnan(values), 0, 1 + cuts.searchsorted(values))
    return as_keys(values).codes + 1


def _guesses(bands: Indices, y: Floats) -> Floats:
    """[output, row]: the mean of the row's band in the other folds, pulled towards that of all."""
    fold, guesses = np.arange(len(y)) % _FOLDS, []
    for band in bands:
        cell = band * _FOLDS + fold
        totals, sizes = (
            np.bincount(band, part)[band] - np.bincount(cell, part)[cell] for part in (y, None)
        )
        guesses.append((totals + y.mean()) / (sizes + 1))
    return np.array(guesses)
