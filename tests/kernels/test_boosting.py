from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss, mean_squared_error

from fetchfe._kernels.binning import N_BINS
from fetchfe._kernels.boosting import boost
from fetchfe._kernels.boosting_split import L2
from fetchfe._kernels.boosting_tree import MIN_LEAF_ROWS


def run(codes, target, n_classes=0, *, weight=None, categorical=False, **settings):
    """Train on the first half of the rows and test on the second."""
    half = len(target) // 2
    weight = np.ones(len(target)) if weight is None else weight
    return boost(
        codes[:, :half],
        codes[:, half:],
        np.full(len(codes), categorical),
        *np.split(target, [half]),
        *np.split(weight, [half]),
        n_classes,
        **{"trees": 60, "depth": 4, "learning_rate": 0.1, "seed": 0} | settings,
    )


def table(n_classes, *, rows=4000, columns=10, seed=0):
    """Return codes, and a target that depends on the first three columns."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(N_BINS, size=(columns, rows), dtype=np.uint8)
    codes[0, rng.random(rows) < 0.2] = 0
    first, second, third = codes[:3] / 32 - 1
    target = np.where(codes[0], first, 1) + np.sin(3 * second) + first * third
    target += rng.normal(0, 0.4, rows)
    if n_classes:
        cuts = np.quantile(target, np.arange(1, n_classes) / n_classes)
        target = np.searchsorted(cuts, target).astype(float)
    return codes, target


def naive_tree(codes, gradient, hessian, rows, test_rows, depth):
    """Return the step of each row in `test_rows`, after trying every split in turn."""

    def quality(part):
        return (gradient[part].sum(0) ** 2).sum() / (hessian[part].mean(1).sum() + L2)

    step = np.outer(test_rows, -gradient[rows].sum(0) / (hessian[rows].sum(0) + L2))
    lowest = [[0, 1] if (column[rows] == 0).any() else [0] for column in codes]
    splits = [
        (low <= column) & (column <= high)
        for column, lows in zip(codes, lowest, strict=True)
        for low in lows
        for high in range(codes.max() if depth else 0)
    ] + [column > 0 for column in codes if depth]
    splits = [s for s in splits if min((rows & s).sum(), (rows & ~s).sum()) >= MIN_LEAF_ROWS]
    gains = [quality(rows & left) + quality(rows & ~left) - quality(rows) for left in splits]
    if max(gains, default=0) <= 0:
        return step
    left = splits[np.argmax(gains)]
    return sum(
        naive_tree(codes, gradient, hessian, rows & side, test_rows & side, depth - 1)
        for side in (left, ~left)
    )


def naive_boost(codes, target, weight, n_classes, trees, depth, learning_rate):
    train = np.arange(len(target)) < len(target) // 2
    weight = weight[:, None] / weight[train].mean()
    truth = np.eye(n_classes)[target.astype(int)] if n_classes else target[:, None]
    total = (weight * truth)[train].sum(0)
    score = np.tile(np.log(total + 0.5) if n_classes else total / train.sum(), (len(target), 1))
    free = slice(1, 2) if n_classes == 2 else slice(None)
    for _ in range(trees):
        fitted = softmax(score, axis=1) if n_classes else score
        curvature = fitted * (1 - fitted) if n_classes else np.ones_like(score)
        curvature *= n_classes / (n_classes - 1) if n_classes > 2 else 1
        gradient, hessian = (weight * (fitted - truth))[:, free], (weight * curvature)[:, free]
        step = naive_tree(codes, gradient, hessian, train, train | ~train, depth)
        score[:, free] += learning_rate * (step.clip(-4, 4) if n_classes else step)
    return (softmax(score, axis=1) if n_classes else score)[~train]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_classes", [0, 2, 3, 7])
def test_predictions_match_the_naive_twin(n_classes, seed):
    codes, target = table(n_classes, rows=1200, columns=3, seed=seed)
    codes //= 8
    weight = np.random.default_rng(seed).uniform(1, 5, len(target))
    settings = {"trees": 3, "depth": 3, "learning_rate": 0.3}
    result = run(codes, target, n_classes, weight=weight, **settings)
    expected = naive_boost(codes, target, weight, n_classes, **settings)
    np.testing.assert_allclose(result.prediction, expected, atol=1e-6)
    metric = log_loss if n_classes else mean_squared_error
    assert result.loss == pytest.approx(metric(target[600:], expected, sample_weight=weight[600:]))


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_loss_is_close_to_lightgbm(n_classes, categorical):
    codes, target = table(n_classes)
    features = codes.T if categorical else np.where(codes, codes, np.nan).T
    levels = list(range(len(codes))) if categorical else []
    train = lightgbm.Dataset(features[:2000], target[:2000], categorical_feature=levels)
    settings = {
        "objective": {0: "l2", 2: "binary", 5: "multiclass"}[n_classes],
        "num_class": n_classes if n_classes > 2 else 1,
        "max_depth": 4,
        "min_data_in_leaf": MIN_LEAF_ROWS,
        "lambda_l2": L2,
        "feature_fraction": 0.7,
        "early_stopping_round": 8,
        "num_threads": 1,
        "verbose": -1,
    }
    test = train.create_valid(features[2000:], target[2000:])
    # The draw of columns moves either loss by a few percent, so both are averaged over seeds.
    ours, theirs = [], []
    for seed in range(4):
        model = lightgbm.train(settings | {"seed": seed}, train, 60, [test])
        theirs.extend(model.best_score["valid_0"].values())
        ours.append(run(codes, target, n_classes, categorical=categorical, seed=seed).loss)
    assert np.mean(ours) < 1.05 * np.mean(theirs)


@pytest.mark.parametrize("n_classes", [0, 2, 10])
def test_importance_finds_the_signal_and_sums_to_the_improvement(n_classes):
    codes, target = table(n_classes)
    result = run(codes, target, n_classes)
    improvement = run(codes, target, n_classes, trees=0).loss - result.loss
    assert result.importance.sum() == pytest.approx(improvement, rel=0.05)
    assert result.importance[:3].min() > 0.02 * improvement
    assert result.importance[3:].max() < 0.005 * improvement


def test_one_split_parts_scattered_levels():
    codes = np.random.default_rng(0).integers(N_BINS, size=(1, 8000), dtype=np.uint8)
    target = (codes[0] % 3 == 0).astype(float)
    assert run(codes, target, categorical=True, trees=1, depth=1, learning_rate=1).loss < 1e-5


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_scale_of_target_and_weights_does_not_matter(scale):
    codes, target = table(0, rows=600)
    scaled = run(codes, target * scale, weight=np.full(600, scale))
    assert scaled.loss / scale**2 == pytest.approx(run(codes, target).loss)


def test_a_seed_fixes_the_result_across_threads():
    codes, target = table(3, rows=1000)
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda seed: run(codes, target, 3, seed=seed).loss, [0, 0, 1])
    first, again, other = results
    assert first == again != other


@pytest.mark.parametrize("seed", range(60))
def test_degenerate_tables_do_no_worse_than_the_constant(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([2, 3, 9, 40, 300]), rng.choice([0, 1, 6])
    n_classes = int(rng.choice([0, 1, 2, 10]))
    codes = rng.integers(rng.choice([1, 2, N_BINS]), size=(columns, rows), dtype=np.uint8)
    target = rng.integers(rng.integers(n_classes or 5) + 1, size=rows).astype(float)
    weight = rng.choice([0, 1, 1e6], rows)
    weight[[0, -1]] = 1
    settings = {"weight": weight, "categorical": seed % 2 == 0, "depth": 12, "learning_rate": 1}
    result = run(codes, target, n_classes, **settings)
    assert result.prediction.shape == (rows - rows // 2, max(n_classes, 1))
    assert np.isfinite(result.prediction).all()
    assert np.isfinite(result.importance).all()
    assert 0 <= result.loss <= run(codes, target, n_classes, trees=0, **settings).loss


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"codes": np.full((1, 4), N_BINS, np.uint8)}, "codes below 64"),
        ({"codes": np.zeros((1, 5), np.uint8)}, "test has shape"),
        ({"target": np.full(4, np.nan)}, "must be finite"),
        ({"target": np.full(4, 3.0), "n_classes": 3}, "class indices below 3"),
        ({"weight": np.zeros(4)}, "a row of positive weight"),
        ({"depth": 0}, "depth must be at least 1"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        run(**{"codes": np.zeros((1, 4), np.uint8), "target": np.zeros(4)} | change)
