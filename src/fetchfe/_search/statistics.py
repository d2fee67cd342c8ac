"""Statistics of columns and of pairs of columns. None depends on the order of the rows."""

from typing import NamedTuple

import numpy as np

from fetchfe._table.values import Floats

Singles = np.ndarray


class Profile(NamedTuple):
    """A column in the forms that pair statistics need, each with a mean square of one."""

    forms: Singles  # [form, row]: standard score, uncentred, reciprocal, rank
    shape: Singles  # skew, tails, missing share, signs, repeats and offset
    spread: float
    size: float

    @property
    def standard(self) -> Singles:
        return self.forms[0]

    @property
    def ranks(self) -> Singles:
        return self.forms[3]


def _unit(values: Floats) -> Floats:
    return values / (np.sqrt(values @ values / len(values)) or 1.0)


def profile(values: Floats) -> Profile:
    rows = len(values)
    missing = np.isnan(values)
    ordered = (
        np.clip(np.sort(values[~missing]), -1e100, 1e100) if not missing.all() else np.zeros(1)
    )
    trim = len(ordered) // 100
    filled = np.where(missing, ordered[len(ordered) // 2], values)
    held = np.clip(filled, ordered[trim], ordered[-1 - trim])
    if ordered[trim] == ordered[-1 - trim]:
        held = np.clip(filled, ordered[0], ordered[-1])
    centred = held - held.mean() if ordered[0] < ordered[-1] else np.zeros(rows)
    spread, standard = float(np.sqrt(centred @ centred / rows)), _unit(centred)

    sizes = np.abs(ordered[ordered != 0])
    floor = np.partition(sizes, len(sizes) // 30)[len(sizes) // 30] if len(sizes) else 1.0
    reciprocal = np.sign(held) / np.maximum(np.abs(held), max(floor, 1e-100))
    _, level, counts = np.unique(filled, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts + rows) / 2)[level]

    squared = standard * standard
    shape = [
        np.arcsinh(squared @ standard / rows) / 2,
        np.log1p(squared @ squared / rows) / 3,
        missing.sum() / rows,
        np.count_nonzero(ordered == 0) / rows,
        np.count_nonzero(ordered < 0) / rows,
        np.log(len(counts)) / np.log(rows + 1),
        len(counts) <= 2,
        counts.max() / rows,
        not (ordered % 1).any(),
        np.arcsinh(held.mean() / spread if spread else 0.0) / 4,
    ]
    forms = np.array([standard, _unit(held), _unit(reciprocal), _unit(ranks)], dtype=np.float32)
    size = float(np.sqrt(held @ held / rows))
    return Profile(forms, np.array(shape, dtype=np.float32), spread, size)


def squash(share: Singles, rows: int) -> Singles:
    """A share of variance on a scale where chance is near 0 and a strong effect near 1."""
    return np.log1p(np.maximum(share, 0) * np.float32(rows / 4)) / 4


def pair_signals(profiles: list[Profile], views: Singles) -> Singles:
    """[feature, column, partner]: what each pair of columns would explain.

    For each view (a row of `views`, with mean 0 and variance 1) there are eight features: the
    squared correlation that a + b, a − b, a × b, a / b, b / a and the best weighted sum add to the
    better of the two columns, then interactions of their ranks of first and second order. All
    follow from products of the columns' forms, so no candidate is ever computed.
    """
    standard, uncentred, reciprocal, ranks = np.stack([p.forms for p in profiles], axis=1)
    rows = standard.shape[1]

    def mean(left: Singles, right: Singles) -> Singles:
        return left @ right.T / np.float32(rows)

    spread = np.log([p.spread + 1e-300 for p in profiles])
    ratio = np.exp(np.clip(spread - spread[:, None], -12, 12)).astype(np.float32)
    alike = mean(standard, standard)
    squares, quadratic = uncentred * uncentred, ranks * ranks - 1
    product_variance = mean(squares, squares) - mean(uncentred, uncentred) ** 2
    ratio_variance = mean(squares, reciprocal * reciprocal) - mean(uncentred, reciprocal) ** 2

    features = []
    for view in views:
        b = standard @ view / np.float32(rows)
        a = b[:, None]
        better = np.maximum(a * a, b * b)
        divided = mean(uncentred * view, reciprocal) ** 2 / (np.abs(ratio_variance) + 1e-4)
        explained = [
            (a + ratio * b) ** 2 / (np.abs(1 + ratio * (ratio + 2 * alike)) + 1e-4),
            (a - ratio * b) ** 2 / (np.abs(1 + ratio * (ratio - 2 * alike)) + 1e-4),
            mean(uncentred * view, uncentred) ** 2 / (np.abs(product_variance) + 1e-4),
            divided,
            divided.T,
            (a * a + b * b - 2 * a * b * alike) / (1.001 - np.minimum(alike * alike, 1)),
        ]
        features += [(np.minimum(share, 1) - better) / (1.02 - better) for share in explained]
        curved = mean(quadratic * view, ranks) ** 2
        features += [mean(ranks * view, ranks) ** 2, (curved + curved.T) / 2]
    return squash(np.array(features), rows)


def likeness(profiles: list[Profile]) -> Singles:
    """[feature, column, partner]: their correlation, its square, and how near their scales are."""
    standard = np.array([p.standard for p in profiles])
    alike = standard @ standard.T / np.float32(standard.shape[1])
    scales = np.log(np.array([(p.size, p.spread) for p in profiles]) + 1e-300)
    shared_scale = np.exp(-np.abs(scales[:, None] - scales).sum(axis=2))
    return np.array([alike, alike * alike, shared_scale], dtype=np.float32)
