"""The rows of the history: the main table's own, and any others that the caller passes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._history.index import Index, in_table, read_table
from fetchfe._history.schema import HISTORY, Schema, Table
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field
from fetchfe._table.values import Indices, Keys, Kind, as_keys


def history_frame(
    main: Frame, links: Sequence[Table], target: tuple[Field, pd.Series] | None, earlier: Any = None
) -> Frame:
    """A row that is in both tables counts once, with the target that it has in `main`."""
    named = {f.name: f for link in links for f in (*link.keys, *link.fields, link.time) if f}
    columns = {name: main.column(name) for name in named if name in main.names}
    columns |= {target[0].name: target[1]} if target else {}
    own = {name: column.reset_index(drop=True) for name, column in columns.items()}
    if earlier is None:
        return Frame(pd.DataFrame(own))
    given = read_table(HISTORY, earlier, list(named))
    shared = {name: c for name, c in own.items() if str(name) in map(str, given.names)}
    index = Index(Schema(), Frame(pd.DataFrame(own)), {HISTORY: given})
    with in_table(HISTORY):
        given.require([f.name for link in links for f in (*link.keys, link.time) if f])
    codes = pd.DataFrame({name: _codes(index, named[name], links[0].time) for name in shared})
    # Rows that agree in their targets too are paired first, as others may share their key and time.
    left = _unpaired(codes, np.arange(len(codes)), len(main))
    if target and target[0].name in shared:
        left = _unpaired(codes.drop(columns=target[0].name), left, len(main))
    others = left[left >= len(main)] - len(main)
    whole = {name: _joined(given.column(name).iloc[others], c) for name, c in shared.items()}
    return Frame(pd.DataFrame(whole))


def _codes(index: Index, field: Field, time: Field | None) -> Indices:
    """Equal for equal cells: the main rows', and then the passed rows'."""
    read = index.times if field == time else index.read
    sides = [read(None, field), read(HISTORY, field)]
    if isinstance(sides[0], Keys):
        sides = [np.array([*keys.levels, None], object)[keys.codes] for keys in map(as_keys, sides)]
    elif field.kind is Kind.NUMBER:  # a text file may have lost the last digits
        with np.errstate(over="ignore"):
            sides = [values.astype(np.float32) for values in sides]
    return pd.factorize(np.concatenate(sides))[0]


def _unpaired(codes: pd.DataFrame, rows: Indices, own: int) -> Indices:
    """Those of the rows that have no equal on the other side. The first `own` are one side."""
    kinds = pd.DataFrame({"kind": codes.iloc[rows].groupby(list(codes)).ngroup()})
    kinds["turn"] = kinds.groupby(["kind", rows < own]).cumcount()
    return rows[~kinds.duplicated(keep=False).to_numpy()]


def _joined(a: pd.Series, b: pd.Series) -> pd.Series:
    """Cells of two types stay as they are, since a common type could round long ids."""
    if not len(a):
        return b
    parts = [a, b] if a.dtype == b.dtype else [a.astype(object), b.astype(object)]
    return pd.concat(parts, ignore_index=True)
