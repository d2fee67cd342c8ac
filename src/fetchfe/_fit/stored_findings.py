"""Findings in a pickled transformer: versioned JSON, or in version 0.1.0 objects with rows."""

import json
import sys
from functools import partial
from importlib import import_module
from typing import get_type_hints

import msgspec
import numpy as np

from fetchfe._errors import FetchError
from fetchfe._fit.findings import Findings
from fetchfe._fit.profiles import profiles
from fetchfe._plan.contents import Contents, Scaling
from fetchfe._rows.protected import Proxy
from fetchfe._table.values import Floats

_VERSION = 1
_TYPES = get_type_hints(Findings, localns={"Proxy": Proxy})
del _TYPES["contents"]


def to_bytes(findings: Findings) -> bytes:
    """Without the plan's contents."""
    parts = {"version": _VERSION} | {name: getattr(findings, name) for name in _TYPES}
    # msgspec's own encoder would write NaN and both infinities alike, as null.
    return json.dumps(msgspec.to_builtins(parts, enc_hook=lambda array: array.tolist())).encode()


def from_bytes(content: bytes, contents: Contents) -> Findings:
    parts = json.loads(content)
    if parts["version"] > _VERSION:
        raise FetchError("A newer release of fetchfe pickled this transformer. Upgrade fetchfe.")
    read = partial(msgspec.convert, dec_hook=lambda _, cells: np.array(cells))
    return Findings(contents, **{name: read(parts[name], kind) for name, kind in _TYPES.items()})


def from_old_pickle(old: Findings, contents: Contents) -> Findings:
    """`old` is as it was unpickled, with the attributes of its day. `contents` replace its own."""
    parts = vars(old)
    features = {
        output.name: _unscaled(parts["sample_features"][output.name], output.scaling)
        for output in contents.outputs
        if output.found
    }
    kept = {name: parts[name] for name in _TYPES if name in parts}
    kept["warnings"] = list(contents.about.warnings)
    kept["profiles"] = profiles(features, parts["sample_target"], contents.smallest_group)
    return Findings(contents, **kept)


def _unscaled(values: Floats, scaling: Scaling | None) -> Floats:
    """In the formula's unit. Standardising wrote 0 for a missing value, and for a constant."""
    if scaling is None:
        return values
    digits = 9 - int(np.log10(scaling.scale))  # any further ones are rounding error
    unscaled = np.round(values * scaling.scale + scaling.centre, digits)
    return np.where((values == 0) & values.any(), np.nan, unscaled)


# A pickle imports `FetchTransformer`, and so this module, before it asks for these by their names.
sys.modules["fetchfe._search.findings"] = import_module("fetchfe._fit.findings")
sys.modules["fetchfe._data.protected"] = import_module("fetchfe._rows.protected")
