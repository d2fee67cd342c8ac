"""Keys, and statistics of the training rows that share one."""

from functools import partial

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.operator import Option, Reads, Slot, operator, with_one_of
from fetchfe._expr.roles import IN_ORDER, PERIODS, Role, Use
from fetchfe._expr.states import Lookup, Pairs, Steps
from fetchfe._table.values import Floats, Keys, Kind

# In a smaller group a training row would mostly describe itself. Unlike `min_group_size`, which
# protects rows, this is part of the operators' definitions.
SMALLEST_GROUP = 3
_DECILES = np.arange(1, 10) / 10

numbering = partial(operator, reads=Reads.COLUMN, discrete=True, sql="{found}")
"""Declares an operator that numbers the values, or ranges of values, seen at fit."""


def quantile_cuts(x: Floats, parts: int) -> Floats:
    """Cuts into equal parts. Each lies midway between two values, safe from rounding."""
    ordered = np.sort(x[~np.isnan(x)])
    if not len(ordered) or ordered[0] == ordered[-1]:
        return np.empty(0)
    below = ordered[(np.arange(1, parts) * len(ordered) - 1) // parts]
    above = np.minimum(ordered.searchsorted(below, "right"), ordered.searchsorted(ordered[-1]))
    return ordered[above - 1] / 2 + ordered[above] / 2


@numbering(
    Slot.NUMBER,
    name="bin",
    output=Kind.CODE,
    options={"bins": int},
    fit=lambda x, bins: Steps(np.unique(quantile_cuts(x, bins))),
    state=Steps,
    complete=with_one_of("bins", [4, 8, 16, 32]),
    uses=(IN_ORDER,),
    prior=0.3,
    complexity=0.5,
    sentence="the band of {0}, out of {bins}",
)
def quantile_bin(steps: Steps, x: Floats, bins: int) -> Floats:
    return steps.find(x)


def _fit_pairs(left: Keys, right: Keys) -> Pairs:
    known = (left.codes >= 0) & (right.codes >= 0)
    pairs = np.unique(left.codes[known] * float(len(right.levels)) + right.codes[known])
    return Pairs(left.levels, right.levels, pairs)


@numbering(
    Slot.KEY,
    Slot.KEY,
    output=Kind.CODE,
    commutative=True,
    fit=_fit_pairs,
    state=Pairs,
    sentence="combination of {all}",
    missing="an operand is missing, or the pair was not seen at fit",
)
def cross(pairs: Pairs, left: Keys, right: Keys) -> Floats:
    return pairs.find(left, right)


@operator(
    Slot.KEY,
    reads=Reads.PEERS,
    fit=lambda key: Lookup(key.levels, key.sizes().astype(float)[:, None], np.zeros(1)),
    state=Lookup,
    counts_rows=True,
    prior=3.0,
    many_levels=True,
    sentence="how many training rows have the same {0}",
    missing=(
        "never: a key that is unseen, missing or rarer than `min_group_size` counts 0. "
        "A training row leaves itself out of a count of up to 10"
    ),
    sql="{found}",
)
def count(table: Lookup, key: Keys) -> Floats:
    return table.find(key)[:, 0]


def _known(x: Floats, key: Keys) -> tuple[Floats, Keys]:
    known = ~np.isnan(x) & (key.codes >= 0)
    return (x, key) if known.all() else (x[known], key[known])


def _group_table(key: Keys, per_group: Floats, overall: Floats) -> Lookup:
    large = key.sizes() >= SMALLEST_GROUP
    return Lookup(key.levels, np.where(large[:, None], per_group, overall), overall)


def _means(x: Floats, key: Keys) -> Floats:
    return np.bincount(key.codes, x, len(key.levels)) / key.sizes()


def _fit_mean(x: Floats, key: Keys) -> Lookup:
    x, key = _known(x, key)
    return _group_table(key, _means(x, key)[:, None], np.array([x.sum() / np.float64(len(x))]))


def _fit_std(x: Floats, key: Keys) -> Lookup:
    x, key = _known(x, key)
    spread = np.sqrt(_means((x - _means(x, key)[key.codes]) ** 2, key))
    return _group_table(key, spread[:, None], np.array([x.std() if len(x) else np.nan]))


def _fit_extreme(extreme: np.ufunc, x: Floats, key: Keys) -> Lookup:
    x, key = _known(x, key)
    per_group = np.zeros(len(key.levels))
    per_group[key.codes] = x  # any member will do as a start
    extreme.at(per_group, key.codes, x)
    overall = extreme.reduce(x) if len(x) else np.nan
    return _group_table(key, per_group[:, None], np.array([overall]))


def _by_group(x: Floats, key: Keys) -> tuple[Floats, Floats]:
    """The values in rising order, and in rising order within one group after another."""
    order = np.argsort(x)
    return x[order], x[order[np.argsort(key.codes[order], kind="stable")]]


def _fit_quantile(x: Floats, key: Keys, share: float) -> Lookup:
    x, key = _known(x, key)
    if not len(x):
        return _group_table(key, np.zeros((1, 1)), np.full(1, np.nan))
    sizes, (ordered, grouped) = key.sizes(), _by_group(x, key)
    starts, place = np.cumsum(sizes) - sizes, (sizes - 1) * share
    low, high = (
        grouped.take(starts + side(place).astype(int), mode="clip") for side in (np.floor, np.ceil)
    )
    per_group = low + (high - low) * (place % 1)
    return _group_table(key, per_group[:, None], np.quantile(ordered, [share]))


def _fit_deciles(x: Floats, key: Keys) -> Lookup:
    x, key = _known(x, key)
    if not len(x):
        return _group_table(key, np.zeros((1, 9)), np.full(9, np.nan))
    # Just above a training value, so that a tie stays one where a logarithm rounds another way.
    x = x + 1e-13 * np.abs(x)
    sizes, (ordered, grouped) = key.sizes(), _by_group(x, key)
    offsets = (np.cumsum(sizes) - sizes)[:, None] + (sizes[:, None] * _DECILES).astype(int)
    overall = ordered[(len(x) * _DECILES).astype(int)]
    return _group_table(key, grouped[np.minimum(offsets, len(x) - 1)], overall)


_FALLBACK = f"a key that is missing or has under {SMALLEST_GROUP} rows uses all training rows"
_grouped = partial(
    operator,
    Slot.NUMBER,
    Slot.KEY,
    reads=Reads.PEERS,
    state=Lookup,
    complexity=1.5,
    uses=(Use(Role.AMOUNT), Use(Role.POSITION, units=lambda unit: unit not in PERIODS)),
    missing=f"the number is missing; {_FALLBACK}",
)
# These are the same in all rows of a group.
_of_key = partial(
    _grouped, many_levels=True, prior=0.5, missing=f"never: {_FALLBACK}", sql="{found}"
)


@_of_key(fit=_fit_mean, sentence="the mean {0} of rows with the same {1}")
def group_mean(table: Lookup, x: Floats, key: Keys) -> Floats:
    return table.find(key)[:, 0]


@_of_key(fit=_fit_std, sentence="the spread of {0} among rows with the same {1}")
def group_std(table: Lookup, x: Floats, key: Keys) -> Floats:
    return table.find(key)[:, 0]


@_of_key(
    fit=partial(_fit_extreme, np.minimum),
    stores_rows=True,
    sentence="the lowest value of {0} among rows with the same {1}",
)
def group_min(table: Lookup, x: Floats, key: Keys) -> Floats:
    return table.find(key)[:, 0]


@_of_key(
    fit=partial(_fit_extreme, np.maximum),
    stores_rows=True,
    sentence="the highest value of {0} among rows with the same {1}",
)
def group_max(table: Lookup, x: Floats, key: Keys) -> Floats:
    return table.find(key)[:, 0]


def valid_share(value: Option) -> float:
    if isinstance(value, str) or not 0 <= value <= 1:
        raise FetchError("share in group_quantile must be a number from 0 to 1.")
    return float(value)


@_of_key(
    options={"share": valid_share},
    fit=_fit_quantile,
    stores_rows=True,
    complete=with_one_of("share", [0.25, 0.5, 0.75]),
    sentence="the {share} quantile of {0} among rows with the same {1}",
)
def group_quantile(table: Lookup, x: Floats, key: Keys, share: float) -> Floats:
    return table.find(key)[:, 0]


@_grouped(
    fit=_fit_mean,
    prior=2.0,
    sentence="how far {0} is above its mean for rows with the same {1}",
    sql="{0} - {found}",
)
def group_diff(table: Lookup, x: Floats, key: Keys) -> Floats:
    return x - table.find(key)[:, 0]


@_grouped(
    fit=_fit_mean,
    uses=(Use(Role.QUANTITY),),
    sentence="{0} as a multiple of its mean for rows with the same {1}",
    missing=f"the number is missing or the mean is zero; {_FALLBACK}",
    sql="{0} / NULLIF({found}, 0)",
)
def group_ratio(table: Lookup, x: Floats, key: Keys) -> Floats:
    return x / table.find(key)[:, 0]


@_grouped(
    fit=_fit_deciles,
    stores_rows=True,
    sentence="the decile of {0} among rows with the same {1}",
    sql="{passed}",
)
def group_rank(table: Lookup, x: Floats, key: Keys) -> Floats:
    return np.where(np.isnan(x), np.nan, (table.find(key) < x[:, None]).sum(axis=1))
