"""A plan with fewer features, or with other names for them."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import calls
from fetchfe._plan.contents import Contents
from fetchfe._plan.profile import narrowed
from fetchfe._table.schema import Name


def without(contents: Contents, unwanted: Collection[str]) -> Contents:
    outputs = tuple(output for output in contents.outputs if output.name not in unwanted)
    used = {call.text for call in calls(output.expr for output in outputs)}
    states = {text: state for text, state in contents.states.items() if text in used}
    about = msgspec.structs.replace(contents.about, gain=None)  # it counted those features
    gone = [f"dropped {o.name} = {o.expr.text}" for o in contents.outputs if o.name in unwanted]
    edited = _noted(replace(contents, outputs=outputs, states=states, about=about), gone)
    return replace(edited, profile=contents.profile and narrowed(contents.profile, edited))


def renamed(contents: Contents, names: Mapping[str, str]) -> Contents:
    others = [name for name in contents.columns if name not in names]
    check_names(names.values(), [*contents.inputs, contents.about.target, *others])
    outputs = tuple(replace(o, name=names.get(o.name, o.name)) for o in contents.outputs)
    changes = [f"renamed {old} to {new}" for old, new in names.items() if old != new]
    return _noted(replace(contents, outputs=outputs), changes)


def _noted(contents: Contents, edits: Iterable[str]) -> Contents:
    if (record := contents.record) is None:
        return contents
    return replace(contents, record=msgspec.structs.replace(record, edits=(*record.edits, *edits)))


def check_names(names: Iterable[Any], taken: Iterable[Name]) -> None:
    """Databases ignore letter case, so no name may differ from another in that alone."""
    used = {_folded(str(name)): name for name in taken}
    for name in names:
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise FetchError(f"A feature's name must be one line of text, not {name!r}.")
        if (other := used.get(_folded(name))) is not None:
            raise FetchError(f"A feature cannot be called {name!r}: a column is called {other!r}.")
        used[_folded(name)] = name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
