"""The names of the user's tables and columns, as a database spells them and tells them apart."""

import re
from collections.abc import Collection, Iterable, Sequence

from fetchfe._errors import FetchError
from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_text import Sql, column, identifier, named


def users_table(dialect: Dialect, name: str | Sequence[str], columns: Collection[str]) -> Sql:
    """A table with those columns under the names that the plan has for them.

    In a single text, dots set off the schema. Where names are stored in capitals, they are so
    written, unless the table's is in quotes.
    """
    if not isinstance(name, str | Sequence):
        raise FetchError(f"SQL takes a table's name in the database, not a {type(name).__name__}.")
    parts = name.split(".") if isinstance(name, str) else name
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise FetchError(f"Expected a table's name, as in 'orders' or 'shop.orders', not {name!r}.")
    if not dialect.capitalises:
        return ".".join(map(identifier, parts))
    spelt = (part[1:-1] if re.fullmatch('".+"', part) else _capitalised(part) for part in parts)
    table = ".".join(map(identifier, spelt))
    if not columns or (isinstance(name, str) and name.endswith('"')):
        return table
    stored = {own: column(_capitalised(own)) for own in columns}
    if len(set(stored.values())) < len(stored):
        raise FetchError(
            f"Some columns of {name!r} differ only in case, so {dialect.title} needs quoted names "
            "for them. Give the table's name in double quotes."
        )
    return f"(SELECT {named(stored)} FROM {table} AS r)"


def _capitalised(name: str) -> str:
    """A name that needs quotes was stored as it is."""
    return name.upper() if re.fullmatch("[A-Za-z_][A-Za-z0-9_$]*", name) else name


def check_names(
    dialect: Dialect, what: str, used: Iterable[object], known: Iterable[object] = ()
) -> None:
    """Where case does not count, a name finds only the first of its spellings in `known`."""
    first: dict[object, str] = {}
    for name in map(str, known):
        first.setdefault(dialect.fold(name), name)
    for name in map(str, used):
        if (other := first.setdefault(dialect.fold(name), name)) != name:
            raise FetchError(
                f"The {what} {other!r} and {name!r} differ only in case, so {dialect.title} takes "
                "them for one. Rename one of them."
            )
