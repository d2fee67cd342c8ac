"""The check of a user's own labels for windows that the log only partly covers."""

import numpy as np

from fetchfe._errors import listing, warn
from fetchfe._history.index import Index
from fetchfe._history.schema import HISTORY
from fetchfe._labels.cutoffs import after, in_words
from fetchfe._labels.log import COVERED, extent
from fetchfe._table.target import Target

_UNLIKE = 3  # standard errors


def warn_of_unfinished_labels(index: Index, target: Target) -> None:
    """The labels may come from elsewhere than the log, so they must also differ from the others."""
    schema = index.schema
    logs = [t for t in schema.tables if t.time and t.name != HISTORY]
    logs = [table for table in logs if len(index.linked(table).times)]
    if not (logs and schema.horizon and schema.time):
        return
    end, moments = max(extent(index, table).end for table in logs), index.moments()
    short = end - moments < COVERED * (after(moments, schema.horizon, schema.zone) - moments)
    if short.all() or not (moments[short] < end).any():
        return
    late, others = target.channels[short], target.channels[~short]
    error = target.channels.std(axis=0) * np.sqrt(1 / len(late) + 1 / len(others))
    if (np.abs(late.mean(axis=0) - others.mean(axis=0)) > _UNLIKE * error).any():
        cutoffs = in_words(np.unique(moments[short]), schema)
        warn(
            f"The related tables end before the horizon of {len(late):,} rows does, and those "
            "rows' targets are unlike the others'. If the targets come from those tables they are "
            "unfinished: drop those rows, or let Labels make them.",
            quoting=f"Their cutoffs are {listing(cutoffs)}.",
        )
