"""The plan file: versioned JSON that holds only data, with a checksum of its content."""

import hashlib
import re
import zoneinfo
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
from fetchfe._plan.profile import Profile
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
    about: About
    outputs: list[_Output]
    kept: list[Name]
    dropped: list[Name]
    inputs: list[Name]
    fields: list[Field]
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
    body = _Body(
        about,
        [_Output(o.name, o.expr.text, o.found, o.scaling) for o in contents.outputs],
        list(contents.kept),
        list(contents.dropped),
        list(contents.inputs),
        list(contents.fields),
        contents.states,
        contents.reading,
        contents.schema,
        contents.categories,
        contents.record,
        contents.profile,
    )
    # A line per part keeps the formulas readable without a line per stored number.
    parts = [
        b'"%s": %s' % (name.encode(), msgspec.json.encode(part, enc_hook=_plain))
        for name, part in msgspec.structs.asdict(body).items()
        if part not in (Reading(), Schema(), (), None)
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
    kinds = {field.label: field.kind for field in body.fields}
    inputs = set(map(str, body.inputs))
    if not {*map(str, body.kept), *map(str, body.dropped), *kinds} <= inputs:
        raise ValueError("it uses a column that is not among its inputs")
    renamed = {each.name: each.column for each in body.categories}
    names = [*(str(renamed.get(name, name)) for name in body.kept), *(o.name for o in body.outputs)]
    if (
        len(set(names)) < len(names)
        or len(kinds) < len(body.fields)
        or len(inputs) < len(body.inputs)
    ):
        raise ValueError("two columns share a name")
    if body.record and not kinds.keys().isdisjoint(map(str, body.record.protected)):
        raise ValueError("it uses a column that it calls protected")
    body.schema.check()
    for category in body.categories:
        _check_category(category, body.kept, kinds)
    for field in (*body.fields, *body.schema.fields):
        _check_dates(field)
    outputs = tuple(
        Output(o.name, parse(o.formula, kinds, body.schema), o.found, o.scaling)
        for o in body.outputs
    )
    contents = Contents(
        tuple(body.inputs),
        tuple(body.fields),
        tuple(body.kept),
        outputs,
        body.states,
        tuple(body.dropped),
        body.about,
        body.reading,
        body.schema,
        body.categories,
        body.record,
        body.profile,
    )
    _check_formulas(contents)
    if contents.profile is not None:
        contents.profile.check(contents)
    return contents


def _check_category(category: Category, kept: list[Name], kinds: dict[str, Kind]) -> None:
    kind, levels = kinds.get(str(category.name)), list(category.levels)
    typed = all(isinstance(level, str) == (kind is Kind.TEXT) for level in levels)
    if not (kind and category.name in kept and typed and levels == sorted(set(levels))):
        raise ValueError(f"the levels of {category.name!r} do not suit it")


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
