"""Bringing the JSON of a plan of version 1 or 2 to today's version."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from fetchfe._expr.parsing import parse
from fetchfe._history.clock import DAY
from fetchfe._history.schema import HISTORY, Schema
from fetchfe._history.spans import Span, read_span
from fetchfe._table.cells import plain_marks
from fetchfe._table.centuries import first_year_of_run, years_of
from fetchfe._table.spellings import FIRST_YEAR
from fetchfe._table.values import Kind

Json = dict[str, Any]

_OLD_FIRST_YEAR = 1969
# Quoted names and texts are matched too, so that nothing inside them is taken for a window.
_DAYS = re.compile(r'\b(last|back|half_life)="([0-9]+)D"|`[^`]*`|"(?:[^"\\]|\\.)*"')
_ISO_MONTHS = re.compile(r"\s*P([0-9]+)M(.*)")
_MISREAD = (
    "The release that fitted this plan read its horizon of months as minutes, so the search saw "
    "targets that were still open. The features keep the horizon that was meant. Fit again."
)


def migrated(plan: bytes) -> bytes:
    """Version 2 only added optional parts, so both versions take the same steps."""
    body = msgspec.json.decode(plan, type=Json)
    try:
        _move_reading_rules(body)
        _fix_spans(body)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"a part of it has the wrong shape ({error})") from None
    return msgspec.json.encode(body)


def _move_reading_rules(body: Json) -> None:
    """Give each field the rules by which the training file was read."""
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


def in_hours(formula: str, schema: Schema) -> str:
    """An older formula's text, as it must be written to compute the same."""
    if not (schema.time and schema.time.timezone):
        return formula
    return _DAYS.sub(lambda m: f'{m[1]}="{int(m[2]) * 24}h"' if m[1] else m[0], formula)


def _fix_spans(body: Json) -> None:
    """In older plans a day was 24 hours, and pandas read the horizon."""
    record, stored = body.get("record") or {}, body.get("schema", {})
    options, fields = record.get("options", {}), {str(f["name"]): f for f in body["fields"]}
    clock = stored.get("time") or fields.get(str(options.get("time_order")))
    # An excluded column may have had a zone, and hours are right on either kind of clock.
    zoned = clock is None or "timezone" in clock
    horizon = _exact(stored.pop("horizon", 0), zoned)
    if written := options.get("horizon"):
        if months := _ISO_MONTHS.fullmatch(written):
            horizon = read_span(written) or _at_least(int(months[1]), months[2])
            warnings = [*body["about"].get("warnings", ()), _MISREAD]
            body["about"] |= {"gain": None, "warnings": warnings}
        else:
            horizon = _exact(_seconds(written), zoned)
        options["horizon"] = horizon.written
    if not stored:
        return
    stored["horizon"] = msgspec.to_builtins(horizon)
    for table in stored.get("tables", ()):
        if "time" in table:
            table["by_day"] = None
    if "time" in stored and zoned:
        stored["zone"] = fields.get(str(stored["time"]["name"]), {}).get("timezone", "UTC")
        _rewrite(body, {label: Kind(field["kind"]) for label, field in fields.items()})


def _seconds(written: str) -> float:
    """As it was meant: pandas reads "P1.5D" as five days and a second."""
    span = read_span(written)
    return pd.Timedelta(written).total_seconds() if span is None else span.length


def _exact(seconds: float, zoned: bool) -> Span:
    return Span(seconds=seconds) if zoned or seconds % DAY else Span(days=int(seconds // DAY))


def _at_least(months: int, rest: str) -> Span:
    """For months mixed with shorter units, which a span cannot hold."""
    return Span(seconds=months * 31 * DAY + _seconds(f"P{rest}"))


def _rewrite(body: Json, kinds: dict[str, Kind]) -> None:
    schema = msgspec.convert(body["schema"], Schema)

    def text(formula: str) -> str:
        """Printed anew, as the operands of a sum are ordered by their text."""
        changed = in_hours(formula, schema)
        return formula if changed == formula else parse(changed, kinds, schema).text

    for output in body["outputs"]:
        output["formula"] = text(output["formula"])
    body["states"] = {text(formula): state for formula, state in body["states"].items()}
    if features := (body.get("profile") or {}).get("features"):
        body["profile"]["features"] = {text(formula): part for formula, part in features.items()}
    if required := (body.get("record") or {}).get("required"):
        body["record"]["required"] = [each if each in kinds else text(each) for each in required]
