"""Moving the rules by which an older plan's training file was read into its fields."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fetchfe._history.schema import HISTORY
from fetchfe._table.cells import plain_marks
from fetchfe._table.centuries import first_year_of_run, years_of
from fetchfe._table.spellings import FIRST_YEAR

_OLD_FIRST_YEAR = 1969

Json = dict[str, Any]


def migrate(body: Json) -> Json:
    reading, profile = body.get("reading", {}), body.get("profile", {})
    marks = plain_marks(reading.get("missing", ()), reading.get("decimal"))
    for table, field in _fields(body):
        is_main = table in (None, HISTORY)
        if is_main and marks:
            field["missing"] = marks
        if is_main and field["kind"] == "number" and reading.get("decimal"):
            field["decimal"] = reading["decimal"]
        if field["kind"] == "date":
            summaries = profile.get("inputs") if is_main else profile.get("tables", {}).get(table)
            edges = (summaries or {}).get(str(field["name"]), {}).get("edges", ())
            field["first_year"] = _first_year(years_of(np.array(edges, float)))
    return body


def _fields(body: Json) -> Iterator[tuple[str | None, Json]]:
    """Each with the name of its table, or None for the main one."""
    schema = body.get("schema", {})
    yield from ((None, field) for field in [*body["fields"], schema.get("time")] if field)
    for table in schema.get("tables", ()):
        yield from ((table.get("parent"), field) for field in table["parent_keys"])
        own = [*table["keys"], *table["fields"], table.get("time")]
        yield from ((table["name"], field) for field in own if field)


def _first_year(years: np.ndarray) -> int:
    """From the years that the fit saw, with 65 as 2065. They stay unless plainly wrong."""
    if not len(years) or years.max() < FIRST_YEAR + 100:
        return FIRST_YEAR
    return first_year_of_run(years % 100) or _OLD_FIRST_YEAR
