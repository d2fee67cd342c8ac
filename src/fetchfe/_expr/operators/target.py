"""Operators that learn from the target. Each returns a column per target channel."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import Draft, Reads, Scene, Slot, operator, with_one_of
from fetchfe._expr.operators.keys import SMALLEST_GROUP
from fetchfe._expr.pooling import cells_of, distinct_points
from fetchfe._expr.regression import fit_linear_model
from fetchfe._expr.roles import ON_A_MAP
from fetchfe._expr.small_groups import Floor
from fetchfe._expr.states import LinearModel, Lookup, Points
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Keys

MOST_DIMENSIONS = 12
MOST_POINTS = 30_000
MOST_TERMS = 40


def _mean(target: Target) -> Floats:
    return target.weight @ target.channels / max(target.weight.sum(), 1e-12)


def _sums(codes: np.ndarray, size: int, target: Target) -> tuple[Floats, Floats]:
    """The total weight, and the weighted total of each channel, per code."""
    totals = [np.bincount(codes, target.weight * y, size) for y in target.channels.T]
    return np.bincount(codes, target.weight, size).astype(float), np.column_stack(totals)


def _fit_target_mean(target: Target, key: Keys) -> Lookup:
    """Pull each mean towards the overall one, as far as the spread between keys is only noise."""
    prior = _mean(target)
    weight, totals = (part[1:] for part in _sums(key.codes + 1, len(key.levels) + 1, target))
    excess = totals - weight[:, None] * prior
    variance = target.weight @ (target.channels - prior) ** 2 / target.weight.sum()
    explained = (excess**2 / np.maximum(weight, 1e-12)[:, None]).sum(axis=0)
    seen = np.count_nonzero(weight)
    spare = max(weight.sum() - seen, 1.0)
    between = np.maximum((explained - seen * variance) / spare, 1e-300)
    smoothing = np.clip(np.nan_to_num((variance - between) / between), 0.5, 30)
    excess[key.sizes() < SMALLEST_GROUP] = 0  # so that freezing leaves these keys out
    return Lookup(key.levels, prior + excess / (weight[:, None] + smoothing), prior)


@operator(
    Slot.KEY,
    reads=Reads.TARGET,
    fit=_fit_target_mean,
    state=Lookup,
    prior=6.0,
    averages=True,
    sentence="the {outcome} among training rows with the same {0}",
    missing=f"never: a missing key or one with under {SMALLEST_GROUP} rows gets the overall mean",
    sql="{found}",
)
def target_mean(table: Lookup, key: Keys) -> Floats:
    return table.find(key)


def fit_points(target: Target, *columns: Floats, k: int, floor: Floor) -> Points:
    most = MOST_POINTS if len(columns) <= 3 else MOST_POINTS // 3  # wide trees are slow to search
    rows = np.flatnonzero(floor.counted)
    rows = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
    raw, target = np.column_stack([column[rows] for column in columns]), target[rows]
    known = [floor.on(rows).ordered(column) for column in raw.T]
    centre, scale = np.array([_centre_and_scale(each, floor.fewest) for each in known]).T
    prior = _mean(target)
    empty = Points(centre, scale, centre[None], np.zeros(1), 0 * prior[None], 0 * prior)
    if len(rows) < floor.fewest:
        return replace(empty, prior=np.full_like(prior, np.nan))
    placed = empty.place(np.where([len(each) > 0 for each in known], raw, np.nan))
    codes = distinct_points(placed)
    cells = cells_of(placed, codes, target, floor.fewest) + 1
    sizes = np.bincount(cells)[1:]
    weight, totals = (part[1:] for part in _sums(cells, len(sizes) + 1, target))
    middles = np.column_stack([np.bincount(cells, axis)[1:] / sizes for axis in placed.T])
    points = np.nan_to_num(centre + scale * np.sinh(middles))
    mean = totals / np.maximum(weight, 1e-12)[:, None]
    return Points(centre, scale, points, weight, mean, prior, float(codes.max() + 1) / len(sizes))


def _centre_and_scale(ordered: Floats, fewest: int) -> tuple[float, float]:
    """Each quantile is the mean of `fewest` values, so that it is no row's coordinate."""
    if not len(ordered):
        return 0.0, 1.0
    places = np.minimum(len(ordered) * np.array([0, 1, 5, 9, 10]) // 10, len(ordered) - fewest)
    least, low, middle, high, most = (ordered[places[:, None] + np.arange(fewest)] / fewest).sum(1)
    return middle, (high / 2 - low / 2) or (most / 2 - least / 2) or 1.0


_model = partial(operator, reads=Reads.TARGET, costly=True, complexity=3.0)
among_neighbours = partial(
    _model,
    Slot.NUMBER,
    Slot.NUMBER,
    options={"k": int},
    state=Points,
    uses=(ON_A_MAP,),
    averages=True,
    prior=4.0,
)


@among_neighbours(
    most_operands=MOST_DIMENSIONS,
    commutative=True,
    fit=fit_points,
    complete=with_one_of("k", [12, 12, 24]),
    sentence="the {outcome} at the {k} training points nearest in {all}",
    missing="never: a missing operand stands at its median",
)
def neighbours(points: Points, *columns: Floats, k: int) -> Floats:
    return points.find(*columns, k=k)


def _with_leading_terms(scene: Scene, first: Expr) -> Draft:
    leading = scene.ranked(Slot.TERM)[: scene.rng.choice([6, 12])]
    return list(dict.fromkeys([first, *leading])), {}


@_model(
    Slot.TERM,
    Slot.TERM,
    most_operands=MOST_TERMS,
    commutative=True,
    fit=fit_linear_model,
    state=LinearModel,
    stores_rows=True,  # a row alone in a combination of levels can show in their terms
    picks=1,
    complete=_with_leading_terms,
    sentence="a linear model's score for the {outcome}, from {all}",
    missing="never: a missing number has a term of its own, and an unseen level adds 0",
    sql="{found}",
)
def linear(model: LinearModel, *terms: Floats | Keys) -> Floats:
    return model.find(*terms)
