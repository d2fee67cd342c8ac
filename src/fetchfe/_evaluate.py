"""Cross-validation of one table, as the search scores it."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fetchfe._errors import FetchError
from fetchfe._expr.computing import CrossFit, Fitter, Split
from fetchfe._fit.options import check_options, read_seed
from fetchfe._fit.reading import read_problem
from fetchfe._kernels.forest import forest_codes
from fetchfe._models.models import quiet_fits
from fetchfe._models.proxies import ForestProxy
from fetchfe._models.workers import open_workers
from fetchfe._rows.sample import Fold, as_numbers
from fetchfe._table.values import Floats, Keys, Values

_CELLS_BINNED_AT_ONCE = 2**15  # enough to spread the cost of a call, yet small enough to cache


def evaluate(
    X: Any,
    y: Any,
    model: Any = "forest",
    *,
    task: str | None = None,
    metric: Any = None,
    cv: Any = None,
    categorical: Iterable[str | int] | None = None,
    date_format: str | Mapping[str | int, str] | None = None,
    exclude: Iterable[str | int] | None = None,
    time_order: bool | str | int | None = None,
    preset: str = "paper",
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = 1,
    random_state: Any = 0,
) -> Floats:
    """Cross-validate a table as it is, and return a score per fold; higher is better.

    Parameters
    ----------
    model : str or estimator
        "forest" is the compiled 10-tree random forest. Any other model of `FetchTransformer`
        works too, more slowly.
    preset : "paper" or "default"
        Five unshuffled folds, by micro F1 or 1 − relative absolute error; or five shuffled folds,
        by negative log loss or negative RMSE.
    task, metric, cv, categorical, date_format, exclude, time_order, n_jobs, random_state
        As in `FetchTransformer`.
    groups, sample_weight
        As in its `fit`.
    """
    check_options({"model": model, "preset": preset, "n_jobs": n_jobs})
    seed = read_seed(random_state)
    with quiet_fits():
        problem = read_problem(
            X,
            y,
            model=model,
            preset=preset,
            task=task,
            metric=metric,
            cv=cv,
            categorical=categorical,
            date_format=date_format,
            exclude=exclude,
            time_order=time_order,
            min_group_size=1,  # nothing is stored
            groups=groups,
            sample_weight=sample_weight,
        )
    sample = problem.sample
    splits = sample.splitter.folds(5, seed) if problem.given_folds is None else problem.given_folds
    weight = sample.target.weight
    if not splits or not all(weight[side].any() for split in splits for side in split):
        raise FetchError("Each fold needs training and test rows whose weight is above zero.")

    fitter = Fitter(sample.columns, sample.target, CrossFit([]))

    def model_score(split: Split) -> float:
        fold = Fold(sample, split, seed, fitter)
        predicted = problem.model.predict(fold, problem.inputs, seed)
        return problem.metric.score(fold.test_target, predicted)

    with open_workers(None, n_jobs, None) as workers:
        if not isinstance(model, str) or model != "forest":
            return np.array(workers.local(model_score, splits))
        forest = ForestProxy(fitter, splits, problem.metric)
        columns, step = list(sample.columns.values()), max(1, _CELLS_BINNED_AT_ONCE // len(sample))
        batches = [columns[start : start + step] for start in range(0, len(columns), step)]
        codes = np.concatenate(workers.local(_codes, batches))
        shares = np.array_split(np.arange(len(splits)), min(workers.width, len(splits)))
        return np.concatenate(workers.local(partial(forest.fold_scores, codes, seed), shares))


def _codes(columns: list[Values]) -> NDArray[np.uint8]:
    block = np.array([as_numbers(each) if isinstance(each, Keys) else each for each in columns])
    return forest_codes(as_numbers(block))
