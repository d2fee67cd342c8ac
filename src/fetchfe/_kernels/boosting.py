"""A small histogram gradient booster that stands in for LightGBM when tables are ranked."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.binning import N_BINS, Doubles
from fetchfe._kernels.boosting_tree import (
    GRADIENT,
    HESSIAN,
    Rows,
    Tree,
    allocate_tree,
    fit_values,
    grow,
)
from fetchfe._kernels.caching import inner_kernel, kernel
from fetchfe._kernels.lanes import borrowed, keep_loops_rolled

COLUMN_SHARE = 0.7
PATIENCE = 8
MAX_LOGIT_STEP = 4.0

# Rows' worth of weight that every class starts with, so that an absent one has a finite logit.
_CLASS_PRIOR = 0.5


class Boosted(NamedTuple):
    """A booster's results on the test rows, at the round where their loss was least."""

    prediction: Doubles  # [rows, max(n_classes, 1)] values or class probabilities
    loss: float  # weighted mean squared error or log loss
    importance: Doubles  # [columns] the drop in that loss owed to each column's splits


def boost(
    train: NDArray[np.uint8],
    test: NDArray[np.uint8],
    categorical: NDArray[np.bool_],
    train_target: Doubles,
    test_target: Doubles,
    train_weight: Doubles,
    test_weight: Doubles,
    n_classes: int,
    *,
    trees: int,
    depth: int,
    learning_rate: float,
    seed: int,
    column_share: float = COLUMN_SHARE,
) -> Boosted:
    """Fit on the bin codes `train` [columns, n], and score on `test` [columns, m].

    Targets are values if `n_classes` is 0, and class indices otherwise. Boosting stops after
    `PATIENCE` rounds without a better test loss; the constant model counts as round zero.
    """
    n_columns = len(categorical)
    if depth < 1:
        raise ValueError(f"depth must be at least 1, not {depth}.")
    _check_rows("train", train, train_target, train_weight, n_columns, n_classes)
    _check_rows("test", test, test_target, test_weight, n_columns, n_classes)
    if n_classes == 1:
        return Boosted(np.ones((len(test_target), 1)), 0.0, np.zeros(n_columns))
    n_train = len(train_target)
    weight = np.concatenate(
        [each / each.mean() for each in (train_weight, test_weight)], dtype=float
    )

    centre, scale = 0.0, 1.0
    if n_classes:
        start = _prior_logits(train_target, weight[:n_train], n_classes)
    else:
        # Histograms are float32, so the target is brought to a scale they can hold.
        start = np.zeros(1)
        centre = float(np.mean(train_target * weight[:n_train]))
        scale = float(np.abs(train_target - centre).max()) or 1.0
    target = (np.concatenate([train_target, test_target], dtype=float) - centre) / scale
    score = np.tile(start, (len(target), 1))
    codes = np.ascontiguousarray(np.hstack([train, test]))
    rows = Rows(n_train, codes, target, weight, score, np.empty((*score.shape, 2)))

    columns = _draw_columns(n_columns, trees if n_columns else 0, column_share, seed)
    tree = allocate_tree(rows, np.array(categorical, bool), columns.shape[1], depth)
    best_score, importance = score[n_train:].copy(), np.zeros((len(columns), n_columns))
    loss, rounds = _run_rounds(
        tree, rows, columns, n_classes > 0, float(learning_rate), best_score, importance
    )

    # The rounds minimise a sum, and in regression one of half the squared errors.
    unit = (1 if n_classes else 2 * scale * scale) / len(test_target)
    prediction = _probabilities(best_score, n_classes) if n_classes else centre + scale * best_score
    return Boosted(prediction, loss * unit, importance[:rounds].sum(axis=0) * unit)


def _check_rows(
    name: str,
    codes: NDArray[np.uint8],
    target: Doubles,
    weight: Doubles,
    n_columns: int,
    n_classes: int,
) -> None:
    if codes.shape != (n_columns, len(target)) or len(weight) != len(target):
        raise ValueError(
            f"{name} has shape {codes.shape} and {len(weight)} weights, "
            f"but there are {n_columns} columns and {len(target)} targets."
        )
    if codes.dtype != np.uint8 or codes.max(initial=0) >= N_BINS:
        raise ValueError(f"{name} must hold uint8 codes below {N_BINS}.")
    if not 0 < weight.sum() < np.inf or weight.min() < 0:
        raise ValueError(f"{name} needs finite, non-negative weights and a row of positive weight.")
    if not np.isfinite(target).all():
        raise ValueError(f"{name}_target must be finite.")
    if n_classes and not 0 <= target.min() <= target.max() <= n_classes - 1:
        raise ValueError(f"{name}_target must hold class indices below {n_classes}.")


def _prior_logits(target: Doubles, weight: Doubles, n_classes: int) -> Doubles:
    logits = np.log(np.bincount(target.astype(np.intp), weight, n_classes) + _CLASS_PRIOR)
    return np.diff(logits) if n_classes == 2 else logits


def _probabilities(score: Doubles, n_classes: int) -> Doubles:
    if n_classes == 2:
        score = np.column_stack([np.zeros(len(score)), score])
    odds = np.exp(score - score.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _draw_columns(n_columns: int, trees: int, share: float, seed: int) -> NDArray[np.int64]:
    """Return the columns of each tree. With one seed, appended columns leave earlier draws be."""
    lots = np.random.default_rng(seed).random((n_columns, trees)).T
    chosen = np.argsort(lots, axis=1)[:, : math.ceil(share * n_columns)]
    return np.ascontiguousarray(np.sort(chosen, axis=1), np.int64)


@kernel
def _run_rounds(
    tree: Tree,
    rows: Rows,
    columns: NDArray[np.int64],
    classify: bool,
    learning_rate: float,
    best_score: Doubles,
    importance: Doubles,
) -> tuple[float, int]:
    """Boost, and return the least test loss and the number of rounds that reached it.

    That round's test scores go to `best_score`, and every round's gains to `importance[round]`.
    """
    keep_loops_rolled()
    tree, rows, columns, importance = borrowed((tree, rows, columns, importance))
    n_train, codes, target, weight, score, derivatives = rows
    max_step = MAX_LOGIT_STEP if classify else np.inf
    best_loss, best_round = np.inf, 0
    for round_ in range(len(columns) + 1):
        loss = _differentiate(n_train, target, weight, score, derivatives, classify)
        if loss < best_loss:
            best_loss, best_round = loss, round_
            for place in range(best_score.size):
                best_score.flat[place] = score.flat[n_train * score.shape[1] + place]
        if round_ == len(columns) or round_ - best_round >= PATIENCE:
            break
        count = grow(tree, codes, derivatives, columns[round_])
        nodes, gains = tree.nodes[:count], importance[round_]
        fit_values(
            nodes, tree.steps, tree.order, derivatives, learning_rate, max_step, score, gains
        )
    return best_loss, best_round


@inner_kernel
def _differentiate(
    n_train: int,
    target: Doubles,
    weight: Doubles,
    score: Doubles,
    derivatives: Doubles,
    classify: bool,
) -> float:
    """Refresh every row's gradient and hessian, and return the summed loss of the test rows."""
    keep_loops_rolled()
    rows, outputs = score.shape
    loss = 0.0
    for row in range(rows):
        share, truth, tested = weight[row], target[row], row >= n_train
        if not classify:
            error = score[row, 0] - truth
            derivatives[row, 0, GRADIENT], derivatives[row, 0, HESSIAN] = share * error, share
            if tested:
                loss += share * error * error / 2
        elif outputs == 1:
            odds = math.exp(-score[row, 0])  # against the class; steps are too short to overflow it
            probability = 1 / (1 + odds)
            derivatives[row, 0, GRADIENT] = share * (probability - truth)
            derivatives[row, 0, HESSIAN] = share * probability * (1 - probability)
            if tested:
                loss += share * (math.log(1 + odds) + (1 - truth) * score[row, 0])
        else:
            # The diagonal understates the curvature of softmax when all logits move at once.
            curvature = share * (outputs / (outputs - 1))
            top, total = -np.inf, 0.0
            for output in range(outputs):
                top = max(top, score[row, output])
            for output in range(outputs):
                derivatives[row, output, GRADIENT] = odds = math.exp(score[row, output] - top)
                total += odds
            for output in range(outputs):
                probability = derivatives[row, output, GRADIENT] / total
                derivatives[row, output, GRADIENT] = share * (probability - (output == truth))
                derivatives[row, output, HESSIAN] = curvature * probability * (1 - probability)
            if tested:
                loss += share * (math.log(total) + top - score[row, np.intp(truth)])
    return loss
