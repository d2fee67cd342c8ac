"""Inputs as the plain numbers that a model takes. The search never proposes these."""

import numpy as np

from fetchfe._expr.operator import Slot, operator
from fetchfe._expr.operators.keys import numbering
from fetchfe._expr.states import Lookup
from fetchfe._table.values import Floats, Keys


def _fit_ordinal(key: Keys) -> Lookup:
    seen = key.sizes() > 0
    places = np.where(seen, np.cumsum(seen) - 1, np.nan)
    return Lookup(key.levels, places[:, None], np.full(1, np.nan))


@numbering(
    Slot.KEY,
    fit=_fit_ordinal,
    state=Lookup,
    picks=0,
    sentence="the place of {0} among its sorted training values",
    missing="the key is missing, or was not seen at fit",
)
def ordinal(table: Lookup, key: Keys) -> Floats:
    return table.find(key)[:, 0]


@operator(Slot.DATE, picks=0, sentence="{0} in seconds, counted from 1970", sql="{0}")
def timestamp(seconds: Floats) -> Floats:
    return seconds
