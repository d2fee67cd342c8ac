"""The findings in a pickle of version 0.1.0, which hold sampled rows in place of plot groups."""

import sys
from importlib import import_module

import numpy as np

from fetchfe._fit.findings import Findings
from fetchfe._fit.profiles import profiles
from fetchfe._plan.contents import Contents, Scaling
from fetchfe._table.values import Floats


def from_old_pickle(old: Findings, contents: Contents) -> Findings:
    """`old` is as it was unpickled, with the attributes of its day. `contents` replace its own."""
    parts = vars(old)
    features = {
        output.name: _unscaled(parts["sample_features"][output.name], output.scaling)
        for output in contents.outputs
        if output.found
    }
    return Findings(
        contents,
        old.metric,
        old.seconds,
        old.stopped_by,
        old.history,
        old.contributions,
        old.searched,
        list(contents.about.warnings),
        old.skipped,
        old.favoured,
        profiles(features, parts["sample_target"], contents.smallest_group),
        parts.get("path", ()),  # the earliest pickles lack these two
        parts.get("proxies", ()),
    )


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
