"""Short sums and products of powers, fitted to the target and then rounded to plain numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fetchfe._errors import FetchError
from fetchfe._expr import simplifying
from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operator import Scene, Slot, rounded
from fetchfe._expr.operators.arithmetic import log
from fetchfe._expr.roles import Role
from fetchfe._table.values import Floats

MOST_TERMS = 4
_OFFERED = 10  # important columns, from which further terms are taken
_STEP_GAIN = 0.02  # of the variance left, for a further term
_SLICES = 32
HIGHEST_POWER = 4


class _Index(NamedTuple):
    """The weighted sum of columns that best orders the rows as the target does."""

    columns: list[Expr]
    weights: Floats
    values: Floats  # [column, row], centred


def weighted_sum(scene: Scene, a: Expr, b: Expr) -> Expr:
    return _plain_sum(_fit(scene, a, b, False, int(scene.rng.integers(2, MOST_TERMS + 1))))


def log_sum(scene: Scene, a: Expr, b: Expr) -> Expr:
    index = _fit(scene, a, b, True, int(scene.rng.integers(2, MOST_TERMS + 1)))
    return _plain_sum(index._replace(columns=[Call(log, [column]) for column in index.columns]))


def power_product(scene: Scene, a: Expr, b: Expr) -> Expr:
    """The whole exponents that point most nearly the fitted way, at the straightest scale."""
    columns, weights, logs = _fit(scene, a, b, True, MOST_TERMS + 1)
    direction = weights / np.abs(weights).max()
    choices = np.round(np.arange(1, HIGHEST_POWER + 1)[:, None] * direction)
    error = 1 - _agreement(choices @ logs, weights @ logs)
    # A higher power has to halve the error, and none is worth it once the fit is close.
    powers = choices[np.argmin((error + 0.002) * 2.0 ** np.arange(len(choices)))]
    scales = np.array([1, -1, 0.5, -0.5, 2, -2][: 6 if np.abs(powers).max() == 1 else 4])
    products = np.exp(np.clip(scales[:, None] * (powers @ logs), -50, 50))
    powers *= scales[np.argmax(_agreement(products, scene.target))]
    if np.count_nonzero(powers) > MOST_TERMS:
        raise FetchError("The product is too long to read.")
    return simplifying.product(dict(zip(columns, powers.tolist(), strict=True)))


def _plain_sum(index: _Index) -> Expr:
    """The strongest term has the weight 1, and so has any that comes close."""
    sizes = np.abs(index.weights) * index.values.std(axis=1)
    weights = index.weights / index.weights[sizes.argmax()]
    plain = [np.sign(w) if 0.85 < abs(w) < 1.15 else rounded(w, 2) for w in weights]
    terms = zip(index.columns, plain, sizes > 0.1 * sizes.max(), strict=True)
    return simplifying.weighted_sum({column: float(w) for column, w, counts in terms if counts})


def _fit(scene: Scene, a: Expr, b: Expr, logs: bool, most: int) -> _Index:
    """Forward selection from the two columns, then sliced inverse regression, which finds the
    direction whatever rising function of it the target is."""
    role = Role.COORDINATE if scene.meaning(a).role is Role.COORDINATE else Role.AMOUNT
    offered = dict.fromkeys(
        [a, b, *scene.ranked(Slot.NUMBER, Role.QUANTITY if logs else role)[:_OFFERED]]
    )
    columns, values = _usable(scene, list(offered), logs)
    if columns[:2] != [a, b]:
        raise FetchError("A column is constant, or has no logarithm.")
    spread = values.std(axis=1)
    scores, rows = values / spread[:, None], len(scene.target)
    ordered = np.sort(scene.target)
    below, up_to = ordered.searchsorted(scene.target), ordered.searchsorted(scene.target, "right")
    shares = (below + up_to) / (2 * rows)
    signal = ndtri(shares) - ndtri(shares).mean()
    chosen = _forward(scores, signal, most)
    inverse = np.linalg.inv(scores[chosen] @ scores[chosen].T + 1e-6 * rows * np.eye(len(chosen)))
    slices = (shares * _SLICES).astype(int)
    for _ in range(3):
        weights = inverse @ (scores[chosen] @ signal)
        totals = np.bincount(slices, weights @ scores[chosen])
        signal = (totals / np.maximum(np.bincount(slices), 1))[slices]
    if not weights.any():
        raise FetchError("The target is constant on these rows.")
    return _Index([columns[i] for i in chosen], weights / spread[chosen], values[chosen])


def _usable(scene: Scene, columns: Sequence[Expr], logs: bool) -> tuple[list[Expr], Floats]:
    """Centred, with missing values at the mean."""
    values = np.clip([scene.values(c)[: len(scene.target)] for c in columns], -1e100, 1e100)
    usable = ~(values <= 0).any(axis=1) if logs else np.ones(len(columns), bool)
    values = np.log(np.where(values <= 0, 1, values)) if logs else values
    missing = np.isnan(values)
    values[missing] = 0
    values -= (values.sum(axis=1) / np.maximum((~missing).sum(axis=1), 1))[:, None]
    values[missing] = 0
    usable &= values.std(axis=1) > 0
    return [column for column, use in zip(columns, usable, strict=True) if use], values[usable]


def _forward(scores: Floats, signal: Floats, most: int) -> list[int]:
    """Sweeps the first two columns out of the products of all, and then each that helps most."""
    joined = np.vstack([scores, signal])
    products, chosen = joined @ joined.T / len(signal), list[int]()
    while len(chosen) < most:
        gains = products[-1, :-1] ** 2 / (products.diagonal()[:-1] + 1e-3)
        best = len(chosen) if len(chosen) < 2 else int(gains.argmax())
        if len(chosen) >= 2 and gains[best] <= _STEP_GAIN * products[-1, -1]:
            break
        chosen.append(best)
        products -= np.outer(products[best], products[best]) / (products[best, best] + 1e-9)
    return chosen


def _agreement(rows: Floats, other: Floats) -> Floats:
    """Squared correlations."""
    rows, other = rows - rows.mean(axis=1, keepdims=True), other - other.mean()
    return (rows @ other) ** 2 / np.maximum((rows**2).sum(axis=1) * (other @ other), 1e-300)
