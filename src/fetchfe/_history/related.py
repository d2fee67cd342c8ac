"""How a user describes a table that belongs with the main one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fetchfe._errors import FetchError
from fetchfe._history.schema import HISTORY
from fetchfe._table.schema import Name

MOST_TABLES = 100


@dataclass(frozen=True, eq=False)
class Related:
    """A table, and its link to the main table or to another related one.

    With unique keys and no time it is a lookup. Otherwise its rows are aggregated. What is left
    unset is inferred from names, types and values, and where that is ambiguous the error gives
    the choices. A bare frame in place of a `Related` leaves everything unset.

    Parameters
    ----------
    frame : pandas, Polars or Arrow table
        The named levels of a pandas index count as columns.
    on : dict, column or list of columns
        The parent's key columns, mapped to this table's. Names alone serve if both agree. `[]` is
        no key: every row belongs to every row of the parent, as the weather does.
    time : column
        When a row became known. It counts for main rows that are strictly later. It holds dates,
        Unix times (in UTC), or steps such as the cycles 1, 2, 3.
    parent : str, or list of str
        The related table that it hangs from. Unset, it is the main table if that has the columns
        in `on`. A lookup may have a list of parents, in which None is the main table.
    categorical : list of columns
        Columns to treat as categories although they hold numbers.
    unchanging : bool
        Declares that every row was known before the first main row, so that it has no time.
    """

    __module__ = "fetchfe"

    frame: Any = field(repr=False)
    on: Mapping[Any, Any] | Iterable[str] | str | None = None
    time: str | int | None = None
    parent: str | Sequence[str | None] | None = None
    categorical: Iterable[str] | None = None
    unchanging: bool = False


def checked_related(related: Any) -> dict[str, Related]:
    related = {} if related is None else related
    if not isinstance(related, Mapping) or not all(n and isinstance(n, str) for n in related):
        raise FetchError("related must map each table's name to a frame, or to a Related(frame).")
    if HISTORY in related:
        raise FetchError(f"{HISTORY!r} names the main table's own past. Rename that related table.")
    if len(related) > MOST_TABLES:
        raise FetchError(f"There are {len(related)} related tables; the limit is {MOST_TABLES}.")
    return {n: each if isinstance(each, Related) else Related(each) for n, each in related.items()}


def as_columns(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def key_pairs(related: Related) -> list[tuple[Name, Name]]:
    """Each key column of the parent, with the table's own."""
    on = related.on
    return list(on.items()) if isinstance(on, Mapping) else [(c, c) for c in as_columns(on)]


def parents(related: Related) -> list[str | None]:
    return as_columns(related.parent) or [None]


def ambiguous(problem: str, choices: Sequence[str], advice: str = "") -> FetchError:
    """The error for readings that exclude each other, with what to say for each."""
    in_file = " A tables file takes the same options." if choices[0].startswith("Related") else ""
    return FetchError(
        f"{problem} in {len(choices)} ways. Say which: {' or '.join(choices)}.{advice}{in_file}"
    )
