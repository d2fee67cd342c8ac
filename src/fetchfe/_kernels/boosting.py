"""A small histogram gradient booster that stands in for LightGBM when tables are ranked."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.binning import N_BINS
from fetchfe._kernels.boosting_tree import (
    Doubles,
    Sample,
    Tree,
    allocate_tree,
    credit_splits,
    fit_values,
    grow,
)
from fetchfe._kernels.caching import cached
from fetchfe._kernels.lanes import borrowed, inner_kernel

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
    train_weight, test_weight = _with_unit_mean(train_weight), _with_unit_mean(test_weight)

    centre, scale = 0.0, 1.0
    if n_classes:
        start = _prior_logits(train_target, train_weight, n_classes)
    else:
        # Histograms are float32, so the target is brought to a scale they can hold.
        start = np.zeros(1)
        centre = float(np.mean(train_target * train_weight))
        scale = float(np.abs(train_target - centre).max()) or 1.0
    fitted = _sample(train, (train_target - centre) / scale, train_weight, start)
    held_out = _sample(test, (test_target - centre) / scale, test_weight, start)

    columns = _draw_columns(n_columns, trees if n_columns else 0, column_share, seed)
    tree = allocate_tree(len(train_target), len(test_target), columns.shape[1], len(start), depth)
    score, importance = held_out.score.copy(), np.zeros(n_columns)
    categorical = np.array(categorical, np.bool_)
    loss = _run_rounds(
        tree,
        fitted,
        held_out,
        columns,
        categorical,
        n_classes > 0,
        float(learning_rate),
        score,
        importance,
    )

    # The rounds minimise a sum, and in regression one of half the squared errors.
    unit = (1 if n_classes else 2 * scale * scale) / len(test_target)
    prediction = _probabilities(score, n_classes) if n_classes else centre + scale * score
    return Boosted(prediction, loss * unit, importance * unit)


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


def _with_unit_mean(weight: Doubles) -> Doubles:
    return np.asarray(weight / weight.mean(), np.float64)


def _prior_logits(target: Doubles, weight: Doubles, n_classes: int) -> Doubles:
    logits = np.log(np.bincount(target.astype(np.intp), weight, n_classes) + _CLASS_PRIOR)
    return np.diff(logits) if n_classes == 2 else logits


def _probabilities(score: Doubles, n_classes: int) -> Doubles:
    if n_classes == 2:
        score = np.column_stack([np.zeros(len(score)), score])
    odds = np.exp(score - score.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _sample(codes: NDArray[np.uint8], target: Doubles, weight: Doubles, start: Doubles) -> Sample:
    score = np.tile(start, (len(target), 1))
    return Sample(
        codes=np.require(codes, requirements=["C", "W"]),
        target=np.asarray(target, np.float64),
        weight=weight,
        score=score,
        gradient=np.empty_like(score),
        hessian=np.empty_like(score),
        order=np.empty(len(target), np.uint32),
    )


def _draw_columns(n_columns: int, trees: int, share: float, seed: int) -> NDArray[np.int64]:
    """Return the columns of each tree. With one seed, appended columns leave earlier draws be."""
    lots = np.random.default_rng(seed).random((n_columns, trees)).T
    chosen = np.argsort(lots, axis=1)[:, : math.ceil(share * n_columns)]
    return np.ascontiguousarray(np.sort(chosen, axis=1), np.int64)


@cached(nogil=True, error_model="numpy")
def _run_rounds(
    tree: Tree,
    train: Sample,
    test: Sample,
    columns: NDArray[np.int64],
    categorical: NDArray[np.bool_],
    classify: bool,
    learning_rate: float,
    best_score: Doubles,
    best_importance: Doubles,
) -> float:
    """Boost; fill in the test scores and importance of the best round, and return its loss."""
    tree, train, test, columns, categorical = borrowed((tree, train, test, columns, categorical))
    max_step = MAX_LOGIT_STEP if classify else np.inf
    importance = np.zeros(len(best_importance))
    best_loss, best_round = _differentiate(test, classify, np.bool_(True)), -1
    for round_ in range(len(columns)):
        _differentiate(train, classify, np.bool_(False))
        nodes = grow(tree, train, test, columns[round_], categorical)
        fit_values(tree, nodes, train, test, learning_rate, max_step)
        credit_splits(tree, nodes, importance)
        loss = _differentiate(test, classify, np.bool_(True))
        if loss < best_loss:
            best_loss, best_round = loss, round_
            for place in range(best_score.size):
                best_score.flat[place] = test.score.flat[place]
            for column in range(len(importance)):
                best_importance[column] = importance[column]
        elif round_ - best_round >= PATIENCE:
            break
    return best_loss


@inner_kernel
def _differentiate(sample: Sample, classify: bool, with_loss: np.bool_) -> float:
    """Refresh the gradients and hessians. Return the summed loss, which holds if `with_loss`."""
    _, target, weight, score, gradient, hessian, _ = sample
    rows, outputs = score.shape
    loss = 0.0
    if not classify:
        for row in range(rows):
            error = score[row, 0] - target[row]
            gradient[row, 0], hessian[row, 0] = weight[row] * error, weight[row]
            loss += weight[row] * error * error / 2
    elif outputs == 1:
        for row in range(rows):
            probability = 1 / (1 + math.exp(-score[row, 0]))
            gradient[row, 0] = weight[row] * (probability - target[row])
            hessian[row, 0] = weight[row] * probability * (1 - probability)
            if with_loss:
                margin = score[row, 0] * (2 * target[row] - 1)
                loss += weight[row] * (math.log1p(math.exp(-abs(margin))) - min(margin, 0.0))
    else:
        # The diagonal understates the curvature of softmax when all logits move at once.
        curvature = outputs / (outputs - 1)
        for row in range(rows):
            label, top, total = int(target[row]), -np.inf, 0.0
            for output in range(outputs):
                top = max(top, score[row, output])
            for output in range(outputs):
                gradient[row, output] = math.exp(score[row, output] - top)
                total += gradient[row, output]
            for output in range(outputs):
                probability = gradient[row, output] / total
                gradient[row, output] = weight[row] * (probability - (output == label))
                hessian[row, output] = weight[row] * curvature * probability * (1 - probability)
            if with_loss:
                loss += weight[row] * (math.log(total) + top - score[row, label])
    return loss
