"""How a user describes a table that belongs with the main one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Related:
    """A table, and its link to the main table or to another related one.

    With unique keys and no `time` it is a lookup. Otherwise its rows are aggregated.

    Parameters
    ----------
    frame : pandas, Polars or Arrow table
    on : dict, column or list of columns
        The parent's key columns, mapped to this table's. Names alone serve if both agree.
    time : column
        When a row became known. It counts for main rows that are strictly later.
    parent : str
        The related table that it hangs from. Unset, the main table.
    categorical : list of columns
        Columns to treat as categories although they hold numbers.
    unchanging : bool
        Declares that every row was known before the first main row, so that no time is needed.
    """

    __module__ = "fetchfe"

    frame: Any = field(repr=False)
    on: Mapping[str, str] | Iterable[str] | str
    time: str | None = None
    parent: str | None = None
    categorical: Iterable[str] | None = None
    unchanging: bool = False
