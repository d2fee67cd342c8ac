"""One view of pandas, Polars, Arrow and NumPy tables, which returns the kind it was given."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from fetchfe._errors import FetchError, listing, unknown
from fetchfe._table.cells import unpacked
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Columns, Floats, Kind, finite

# With a null among them these would become floats, in which long ids run together.
_EXACT_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
# Above this, a copy of the whole table costs more than a pandas Series for each column does.
_MOST_CELLS_AT_ONCE = 2**22


def match_names(wanted: Iterable[Name], present: Iterable[str]) -> dict[str, str]:
    """Each wanted name's spelling among those present, for the names that have one.

    An exact match comes first, then one but for spaces around it and for how accents are composed,
    then one but for letter case too. A loose match must be the only one on both sides, so list
    every name that is known.
    """
    names, spare = list(dict.fromkeys(map(str, wanted))), set(present)
    found = {name: name for name in names if name in spare}
    for fold in (str, str.casefold) if len(found) < len(names) else ():
        spare -= set(found.values())
        alike: dict[str, tuple[list[str], list[str]]] = {}
        for side, texts in enumerate(([name for name in names if name not in found], spare)):
            for text in texts:
                key = unicodedata.normalize("NFC", fold(unicodedata.normalize("NFD", text.strip())))
                alike.setdefault(key, ([], []))[side].append(text)
        found |= {a[0]: b[0] for a, b in alike.values() if len(a) == len(b) == 1}
    return found


def as_name(label: Any) -> Name:
    """A column's label as a plan stores it. A tuple, a date or a float goes by its text."""
    return str(label) if isinstance(label, str) or not isinstance(label, Integral) else int(label)


def respelt(labels: Iterable[Any], known: Iterable[Name]) -> list[Any]:
    """The labels, with a known name in place of each that is another spelling of it."""
    labels = list(labels)
    texts = [label if type(label) is str else str(as_name(label)) for label in labels]
    changes = {own: name for name, own in match_names(known, texts).items() if own != name}
    return [changes.get(text, label) for text, label in zip(texts, labels, strict=True)]


def with_labels(table: pd.DataFrame, labels: list[Any]) -> pd.DataFrame:
    if list(map(str, labels)) == list(map(str, table.columns.tolist())):
        return table
    return table.set_axis(pd.Index(labels, name=table.columns.name, tupleize_cols=False), axis=1)


class Frame:
    """A user's table. An array's columns take the `names` given, or else x0, x1, ...

    A named column takes the spelling that it has among those names and the `others`. `reader` is
    what an error says is expecting the names.
    """

    def __init__(
        self,
        table: Any,
        names: Sequence[Name] | None = None,
        reader: str = "the plan",
        others: Sequence[Name] = (),
    ) -> None:
        self.named = nw.dependencies.is_into_dataframe(table)
        self.native: Any = table
        labels: Sequence[Any]
        if not self.named:
            self.native = _as_array(table)
            labels = _array_names(self.native.shape[1], names, reader)
        elif isinstance(table, pa.Table):
            labels = table.column_names
        elif nw.dependencies.is_polars_dataframe(table):
            labels = table.columns
        else:
            if not isinstance(table, pd.DataFrame):  # such as Modin's or cuDF's
                self.native = nw.from_native(table, eager_only=True).to_pandas()
            labels = self.native.columns.tolist()
        if self.named and names and list(map(str, labels)) != list(map(str, names)):
            refuse_repeats(labels)
            labels = respelt(labels, [*names, *others])
            if isinstance(self.native, pd.DataFrame):
                self.native = with_labels(self.native, labels)
        self.names: list[Name] = list(map(as_name, labels))
        self._position = {str(name): i for i, name in enumerate(self.names)}
        refuse_repeats(self.names)

    def __len__(self) -> int:
        return len(self.native)

    def find(self, label: Any, what: str = "column") -> Name:
        """The name of the column that an option means."""
        text = str(as_name(label))
        if text not in self._position:
            text = match_names([text], self._position).get(text, text)
        if text not in self._position:
            self.refuse_index([text])
            raise unknown(what, label, self.names)
        return self.names[self._position[text]]

    def column(self, name: Name) -> pd.Series:
        own = self._own_column(name)
        return as_pandas(own) if self.named else pd.Series(own, name=name, copy=False)

    def _own_column(self, name: Name) -> Any:
        """By position, since Polars takes a name such as ^a$ for a pattern."""
        position = self._position[str(name)]
        if isinstance(self.native, pd.DataFrame):
            return self.native.iloc[:, position]
        if isinstance(self.native, pa.Table):
            return self.native.column(position)
        return self.native.to_series(position) if self.named else self.native[:, position]

    def require(self, names: Iterable[Name]) -> None:
        if missing := [name for name in names if str(name) not in self._position]:
            self.refuse_index(missing)
            plural = "s" if len(missing) > 1 else ""
            raise FetchError(f"The table lacks the column{plural} {listing(missing)}.")

    @property
    def levels(self) -> list[Any]:
        """The names in a pandas index that no column has."""
        names = self.native.index.names if isinstance(self.native, pd.DataFrame) else ()
        return [n for n in names if n is not None and str(as_name(n)) not in self._position]

    def refuse_index(self, names: Iterable[Name]) -> None:
        if found := match_names(names, map(str, self.levels)):
            raise FetchError(
                f"The table has {listing(found.values())} in its index, not among its columns. "
                "Call reset_index() on it first."
            )

    def read(self, fields: Sequence[Field]) -> Columns:
        self.require(field.name for field in fields)
        read = self._plain_numbers(fields)
        return {
            f.label: read[f.label] if f.label in read else f.read(self.column(f.name))
            for f in fields
        }

    def _plain_numbers(self, fields: Sequence[Field]) -> Columns:
        """The columns of a small pandas or NumPy table that need only a cast, all in one go."""
        table = self.native
        if not self.named and table.dtype.kind in "iuf":
            table = pd.DataFrame(table, copy=False)
        if not isinstance(table, pd.DataFrame) or len(table) * len(fields) > _MOST_CELLS_AT_ONCE:
            return {}
        numeric = [isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in table.dtypes]
        plain = (
            f.label for f in fields if f.kind is Kind.NUMBER and f.bits == 64 and not f.missing
        )
        labels = [label for label in plain if numeric[self._position[label]]]
        block = table.take([self._position[label] for label in labels], axis=1).to_numpy(float)
        return dict(zip(labels, finite(block.T), strict=True))

    def assemble(
        self,
        kept: Sequence[Name],
        names: Sequence[str],
        values: Floats,
        categories: Mapping[Name, pd.Categorical] | None = None,
    ) -> Any:
        """The kept columns untouched, then the rows of `values` as new columns.

        Given `categories`, those are the kept columns. An array gets their codes.
        """
        table, positions = self.native, [self._position.get(str(name)) for name in kept]
        if isinstance(table, pd.DataFrame):
            old = (
                pd.DataFrame(categories, table.index)
                if categories
                else table.take(positions, axis=1)
            )
            new = pd.DataFrame(values.T, table.index, list(names), copy=False)
            return pd.concat([old, new], axis=1) if len(names) else old
        if not self.named:
            if categories:
                codes = [np.where(c.codes < 0, np.nan, c.codes) for c in categories.values()]
                return np.vstack([*codes, values]).T
            old = table[:, positions]
            if not (positions and len(names)):
                return values.T if len(names) else old
            return np.hstack([old if old.dtype.kind in "biuf" else old.astype(object), values.T])
        old = categories or {name: self._own_column(name) for name in kept}
        columns = dict(zip([*map(str, old), *names], [*old.values(), *values], strict=True))
        if isinstance(table, pa.Table):
            return pa.table({name: _for_arrow(column) for name, column in columns.items()})
        polars = nw.get_native_namespace(table)
        return polars.DataFrame({name: _for_polars(polars, c) for name, c in columns.items()})


def _for_arrow(column: Any) -> Any:
    return column if isinstance(column, pa.ChunkedArray) else pa.array(column, from_pandas=True)


def _for_polars(polars: Any, column: Any) -> Any:
    """Polars keeps the order of levels only in an Enum, which is text."""
    if isinstance(column, pd.Categorical):
        labels = list(map(str, column.categories))
        cells = np.array([*labels, None], object)[column.codes].tolist()
        return polars.Series(cells, dtype=polars.Enum(labels))
    return polars.Series(column, nan_to_null=True) if isinstance(column, np.ndarray) else column


def as_pandas(series: Any) -> pd.Series:
    if isinstance(series, pd.Series):
        return unpacked(series)
    if isinstance(series, pa.Array | pa.ChunkedArray):
        # Narwhals would take it through NumPy, which loses time zones and a dictionary's nulls.
        return series.to_pandas(types_mapper=_EXACT_INTEGERS.get if series.null_count else None)
    column = nw.from_native(series, series_only=True)
    name, column = column.name, column.alias("")  # Polars would take ^a$ for a pattern
    if column.dtype in (nw.Int128, nw.UInt128):  # which neither pandas nor Arrow has
        column = column.cast(nw.String)
    exact = column.dtype.is_integer() and column.null_count()
    return (as_pandas(column.to_arrow()) if exact else column.to_pandas()).rename(name)


def refuse_repeats(names: Iterable[Any]) -> None:
    if repeated := [name for name, n in Counter(map(str, names)).items() if n > 1]:
        raise FetchError(f"More than one column is called {listing(repeated)}. Rename them.")


def _as_array(table: Any) -> Any:
    if hasattr(table, "tocsr"):
        raise FetchError("Sparse input is not supported. Pass a dense table, as from .toarray().")
    if hasattr(table, "collect") or hasattr(table, "compute"):
        raise FetchError("This table is lazy. Load it first, with .collect() or .compute().")
    if isinstance(table, np.ma.MaskedArray):
        table = table.tolist()  # masked cells become None
    try:
        array = np.asarray(table)
    except ValueError:
        raise FetchError("The rows of the table differ in length.") from None
    if array.dtype.kind in "US" and not isinstance(table, np.ndarray):
        array = np.asarray(table, dtype=object)  # numbers beside text stay numbers
    if array.ndim != 2:
        raise FetchError(
            f"Expected a table of rows and columns, but got {array.ndim} dimension(s). "
            "Reshape your data, or pass a data frame."
        )
    return array


def _array_names(width: int, names: Sequence[Name] | None, reader: str) -> list[Name]:
    if names is None:
        return [f"x{i}" for i in range(width)]
    if len(names) != width:
        raise FetchError(
            f"X has {width} features, but {reader} is expecting {len(names)} features as input."
        )
    return list(names)
