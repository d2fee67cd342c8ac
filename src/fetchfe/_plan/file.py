"""The plan file: versioned JSON that holds only data, with a checksum of its content."""

import hashlib
import re
import zoneinfo
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.computing import Applier
from fetchfe._expr.nodes import calls
from fetchfe._expr.parsing import parse
from fetchfe._expr.states import AnyState
from fetchfe._history.schema import Schema
from fetchfe._plan.contents import About, Category, Contents, Output, Reading, Record, Scaling
from fetchfe._plan.migrations import migrated
from fetchfe._plan.summaries import Levels, Profile
from fetchfe._plan.tables import Answered
from fetchfe._table.date_formats import check_date_format
from fetchfe._table.infer import MAX_COLUMNS
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Kind

FORMAT = "fetchfe-plan"
VERSION = 3
MAX_OUTPUTS = 100_000

_OFFSET = re.compile(r"[+-]([01][0-9]|2[0-3]):[0-5][0-9]")


class _Header(msgspec.Struct):
    format: str
    version: int


class _Output(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    formula: str
    found: bool = True
    scaling: Scaling | None = None


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    """The parts of `Contents` in the file's order, with formulas as text."""

    about: About
    outputs: list[_Output]
    kept: tuple[Name, ...]
    dropped: tuple[Name, ...]
    inputs: tuple[Name, ...]
    fields: tuple[Field, ...]
    states: dict[str, AnyState]
    reading: Reading = Reading()
    schema: Schema = Schema()
    categories: tuple[Category, ...] = ()
    record: Record | None = None
    profile: Profile | None = None


class _File(_Header, forbid_unknown_fields=True):
    sha256: str
    plan: msgspec.Raw


def encode(contents: Contents) -> bytes:
    about, gain = contents.about, contents.about.gain
    if gain and not np.isfinite([gain.estimate, gain.low, gain.high]).all():
        about = msgspec.structs.replace(about, gain=None)  # JSON has no such numbers
    outputs = [_Output(o.name, o.expr.text, o.found, o.scaling) for o in contents.outputs]
    body = {name: getattr(contents, name) for name in _Body.__struct_fields__}
    body |= {"about": about, "outputs": outputs}
    # A line per part keeps the formulas readable without a line per stored number.
    parts = [
        b'"%s": %s' % (part.name.encode(), msgspec.json.encode(body[part.name], enc_hook=_plain))
        for part in msgspec.structs.fields(_Body)
        if part.required or body[part.name] != part.default
    ]
    plan = b"{\n" + b",\n".join(parts) + b"\n}"
    return msgspec.json.encode(_File(FORMAT, VERSION, checksum(plan), msgspec.Raw(plan))) + b"\n"


def _plain(value: np.ndarray | np.generic) -> Any:
    return value.tolist()


def checksum(plan: bytes) -> str:
    """Of the JSON without its layout, so that a checkout with other line ends still opens."""
    return hashlib.sha256(msgspec.json.format(plan, indent=-1)).hexdigest()


def decode(content: bytes, source: str) -> Contents:
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format != FORMAT or header.version < 1:
            raise ValueError("it is another kind of file")
        if header.version <= VERSION:
            file = msgspec.json.decode(content, type=_File)
            if checksum(bytes(file.plan)) != file.sha256:
                raise ValueError("it was changed after it was saved")
            plan = file.plan if header.version == VERSION else migrated(bytes(file.plan))
            return _contents(msgspec.json.decode(plan, type=_Body, dec_hook=_array))
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise FetchError(f"{source} is not a usable plan: {error}") from None
    raise FetchError(
        f"{source} has plan format {header.version}, but this fetchfe reads up to {VERSION}. "
        "Upgrade fetchfe."
    )


def _array(_: type, value: Any) -> np.ndarray:
    """Text, or numbers in one or two dimensions with null for NaN."""
    parts = msgspec.convert(value, list[Any])
    if parts and isinstance(parts[0], str):
        return np.array(msgspec.convert(parts, list[str]), dtype=object)
    return np.array(msgspec.convert(parts, list[float | list[float | None] | None]), dtype=float)


def _contents(body: _Body) -> Contents:
    if len(body.inputs) > MAX_COLUMNS or len(body.outputs) > MAX_OUTPUTS:
        raise ValueError(f"the limits are {MAX_COLUMNS} inputs and {MAX_OUTPUTS} outputs")
    body.schema.check()
    for field in (*body.fields, *body.schema.fields):
        _check_dates(field)
    kinds = {field.label: field.kind for field in body.fields}
    outputs = tuple(
        Output(o.name, parse(o.formula, kinds, body.schema), o.found, o.scaling)
        for o in body.outputs
    )
    parts: dict[str, Any] = msgspec.structs.asdict(body) | {"outputs": outputs}
    contents = Contents(**parts)
    _check_names(contents)
    _check_levels(contents, kinds)
    _check_formulas(contents)
    return contents


def _check_names(contents: Contents) -> None:
    labels = [field.label for field in contents.fields]
    if not {*map(str, contents.kept + contents.dropped), *labels} <= set(map(str, contents.inputs)):
        raise ValueError("it uses a column that is not among its inputs")
    for names in (contents.columns, contents.inputs, labels):
        if len(set(map(str, names))) < len(names):
            raise ValueError("two columns share a name")
    if contents.record and not set(labels).isdisjoint(map(str, contents.record.protected)):
        raise ValueError("it uses a column that it calls protected")


def _check_levels(contents: Contents, kinds: dict[str, Kind]) -> None:
    """The categories and the profile must suit the types of their columns."""

    def typed(levels: Iterable[Any], kind: Kind) -> bool:
        return all(isinstance(level, str) == (kind is Kind.TEXT) for level in levels)

    for category in contents.categories:
        kind, levels = kinds.get(str(category.name)), list(category.levels)
        is_input = category.name in contents.kept
        if not (kind and is_input and typed(levels, kind) and levels == sorted(set(levels))):
            raise ValueError(f"the levels of {category.name!r} do not suit it")
    profile = contents.profile or Profile()
    pairs = [(field, profile.inputs) for field in contents.fields]
    for name, fields in contents.linked_fields.items():
        pairs += [(field, profile.tables.get(name, {})) for field in fields.values()]
    for field, summary in ((f, each[f.label]) for f, each in pairs if f.label in each):
        suits = isinstance(summary, Levels) == (field.kind in (Kind.TEXT, Kind.CODE))
        if not suits or (isinstance(summary, Levels) and not typed(summary.levels, field.kind)):
            raise ValueError(f"the profile of {field.name!r} does not suit it")


def _check_dates(field: Field) -> None:
    if field.date_format is not None:
        check_date_format(field.date_format)
    try:
        if field.timezone is not None and not _OFFSET.fullmatch(field.timezone):
            zoneinfo.ZoneInfo(field.timezone)
    except (zoneinfo.ZoneInfoNotFoundError, OSError, ValueError):
        raise ValueError(f"the time zone {field.timezone!r} is unknown") from None


def _check_formulas(contents: Contents) -> None:
    for call in calls(output.expr for output in contents.outputs):
        if call.operator.state is not None:
            state = contents.states.get(call.text)
            if not isinstance(state, call.operator.state):
                raise ValueError(f"the statistics of {call.text} are missing")
            state.check([arg.kind is Kind.TEXT for arg in call.args])  # type: ignore[attr-defined]
    blank = {field.label: field.read_cell(None) for field in contents.needed}
    answers = {
        query: query.column.field.read_cell(None)
        if query.column and not query.statistic
        else np.zeros(1)
        for query in contents.queries
    }
    applier = Applier(blank, 1, contents.states, Answered(answers, slice(None)))
    for output in contents.outputs:
        if output.expr.kind in (Kind.TEXT, Kind.DATE) or len(applier.values(output.computed)) != 1:
            raise ValueError(f"{output.name} is not a number")
