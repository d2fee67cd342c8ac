"""Findings as a pickled transformer holds them: versioned JSON, without the plan's contents."""

import json
from typing import Any, get_type_hints

import msgspec
import numpy as np

from fetchfe._errors import FetchError
from fetchfe._fit.findings import Findings
from fetchfe._plan.contents import Contents
from fetchfe._rows.protected import Proxy

_VERSION = 1
_TYPES = get_type_hints(Findings, localns={"Proxy": Proxy})
del _TYPES["contents"]


def to_bytes(findings: Findings) -> bytes:
    parts = {"version": _VERSION} | {name: getattr(findings, name) for name in _TYPES}
    # msgspec's own encoder would write NaN and both infinities alike, as null.
    return json.dumps(msgspec.to_builtins(parts, enc_hook=lambda array: array.tolist())).encode()


def from_bytes(content: bytes, contents: Contents) -> Findings:
    parts = json.loads(content)
    if parts["version"] > _VERSION:
        raise FetchError("A newer release of fetchfe pickled this transformer. Upgrade fetchfe.")
    return Findings(contents, **{name: _read(parts[name], kind) for name, kind in _TYPES.items()})


def _read(part: Any, kind: Any) -> Any:
    return msgspec.convert(part, kind, dec_hook=lambda _, cells: np.array(cells))
