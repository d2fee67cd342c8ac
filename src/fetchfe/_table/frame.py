"""One view of pandas, Polars, Arrow and NumPy tables, which returns the kind it was given."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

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


class Numbers(NamedTuple):
    """A column of NumPy integers or floats, or of categories that are such."""

    values: Floats  # with NaN for infinities
    dtype: np.dtype[Any]
    is_category: bool


def match_names(wanted: Iterable[Name], present: Iterable[str]) -> dict[str, str]:
    """Each wanted name's spelling among those present, for the names that have one.

    An exact match comes first, then one but for how accents are composed, then one but for letter
    case too. A loose match must be the only one on both sides, so list every name that is known.
    """
    names, spare = list(dict.fromkeys(map(str, wanted))), set(present)
    found = {name: name for name in names if name in spare}
    for fold in (str, str.casefold) if len(found) < len(names) else ():
        spare -= set(found.values())
        alike: dict[str, tuple[list[str], list[str]]] = {}
        for side, texts in enumerate(([name for name in names if name not in found], spare)):
            for text in texts:
                key = unicodedata.normalize("NFC", fold(unicodedata.normalize("NFD", text)))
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
        self.named = isinstance(table, pd.DataFrame) or nw.dependencies.is_into_dataframe(table)
        self._table: Any
        if isinstance(table, pd.DataFrame):
            self._table, labels = table, table.columns.tolist()
        elif self.named:
            # Arrow allows repeated names, which Narwhals would refuse with an error of its own.
            _refuse_repeats(getattr(table, "column_names", ()))
            self._table = nw.from_native(table, eager_only=True)
            labels = self._table.columns
        else:
            self._table = _as_array(table)
            labels = _array_names(self._table.shape[1], names, reader)
        if self.named and names and list(map(str, labels)) != list(map(str, names)):
            _refuse_repeats(map(as_name, labels))
            labels = respelt(labels, [*names, *others])
            if isinstance(table, pd.DataFrame):
                self._table = with_labels(table, labels)
        self.names: list[Name] = list(map(as_name, labels))
        self._position = {str(name): i for i, name in enumerate(self.names)}
        if len(self._position) < len(self.names):
            _refuse_repeats(self.names)

    def __len__(self) -> int:
        return len(self._table)

    @property
    def native(self) -> Any:
        """The table as it was given."""
        return nw.to_native(self._table, pass_through=True)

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
        position = self._position[str(name)]
        if isinstance(self._table, pd.DataFrame):
            return as_pandas(self._table.iloc[:, position])
        if self.named:
            return as_pandas(self._series(position))
        return pd.Series(self._table[:, position], name=name, copy=False)

    def _series(self, position: int) -> Any:
        native = self.native
        if isinstance(native, pa.Table):
            return native.column(position)
        if nw.dependencies.is_polars_dataframe(native):
            return native.to_series(position)
        return self._table[:, position].to_native()

    @cached_property
    def numbers(self) -> dict[str, Numbers]:
        """The plain numeric columns of a small pandas or NumPy table, converted in one go."""
        table = self._table
        is_pandas = isinstance(table, pd.DataFrame)
        if (self.named and not is_pandas) or table.size > _MOST_CELLS_AT_ONCE:
            return {}
        plain = {}
        for i, dtype in enumerate(table.dtypes if is_pandas else [table.dtype] * len(self.names)):
            is_category = isinstance(dtype, pd.CategoricalDtype)
            stored = dtype.categories.dtype if is_category else dtype
            if isinstance(stored, np.dtype) and stored.kind in "iuf":
                plain[i] = stored, is_category
        if not plain:
            return {}
        if len(plain) < len(self.names):
            table = table.take(list(plain), axis=1)
        block = finite((table.to_numpy(float) if is_pandas else np.asarray(table, float)).T)
        return {
            str(self.names[i]): Numbers(values, *types)
            for (i, types), values in zip(plain.items(), block, strict=True)
        }

    def require(self, names: Iterable[Name]) -> None:
        if missing := [name for name in names if str(name) not in self._position]:
            self.refuse_index(missing)
            plural = "s" if len(missing) > 1 else ""
            raise FetchError(f"The table lacks the column{plural} {listing(missing)}.")

    @property
    def levels(self) -> list[Any]:
        """The names in a pandas index that no column has."""
        names = self._table.index.names if isinstance(self._table, pd.DataFrame) else ()
        return [n for n in names if n is not None and str(as_name(n)) not in self._position]

    def refuse_index(self, names: Iterable[Name]) -> None:
        if found := match_names(names, map(str, self.levels)):
            raise FetchError(
                f"The table has {listing(found.values())} in its index, not among its columns. "
                "Call reset_index() on it first."
            )

    def read(self, fields: Sequence[Field]) -> Columns:
        self.require(field.name for field in fields)
        # A plan may read only a few columns of a wide table.
        numbers = self.numbers if 2 * len(fields) > len(self.names) else {}
        columns: Columns = {}
        for field in fields:
            label = field.label
            if label in numbers and field.kind not in (Kind.TEXT, Kind.DATE):
                columns[label] = field.read_floats(numbers[label].values)
            else:
                columns[label] = field.read(self.column(field.name))
        return columns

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
        if categories and not self.named:
            codes = [np.where(each.codes < 0, np.nan, each.codes) for each in categories.values()]
            return np.vstack([*codes, values]).T
        if categories:
            return Frame(self._like(categories)).assemble(list(categories), names, values)
        positions = [self._position[str(name)] for name in kept]
        if isinstance(self._table, pd.DataFrame):
            new = pd.DataFrame(values.T, self._table.index, list(names), copy=False)
            old = self._table.take(positions, axis=1)
            return pd.concat([old, new], axis=1) if len(names) else old
        if not self.named:
            old = self._table[:, positions]
            if not len(names):
                return old
            if not positions:
                return values.T
            return np.hstack([old if old.dtype.kind in "biuf" else old.astype(object), values.T])
        native, labels = self.native, [*map(str, kept), *names]
        # Built from whole columns, since a Polars query takes a name such as ^a$ for a pattern.
        if polars := nw.dependencies.is_polars_dataframe(native) and nw.get_native_namespace(
            native
        ):
            added = [polars.Series(column, nan_to_null=True) for column in values]
            parts = zip([*map(self._series, positions), *added], labels, strict=True)
            return polars.DataFrame([series.alias(label) for series, label in parts])
        backend, width = self._table.implementation, len(self.names)
        spare = nw.generate_temporary_column_name(8, self._table.columns)
        whole = self._table.with_columns(
            nw.new_series(f"{spare}{i}", column, backend=backend).fill_nan(None)
            for i, column in enumerate(values)
        )[:, [*positions, *range(width, width + len(names))]]
        return whole.rename(dict(zip(whole.columns, labels, strict=True))).to_native()

    def _like(self, categories: Mapping[Name, pd.Categorical]) -> Any:
        """A table of this kind. Polars keeps the order of levels only in an Enum, which is text."""
        if isinstance(self._table, pd.DataFrame):
            return pd.DataFrame(dict(categories), self._table.index)
        if isinstance(self.native, pa.Table):
            return pa.table({str(name): pa.array(each) for name, each in categories.items()})
        cells, types = {}, {}
        for name, each in categories.items():
            labels = list(map(str, each.categories))
            cells[str(name)] = np.array([*labels, None], object)[each.codes].tolist()
            types[str(name)] = nw.Enum(labels)
        return nw.from_dict(cells, types, backend=self._table.implementation).to_native()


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


def _refuse_repeats(names: Iterable[Name]) -> None:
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
