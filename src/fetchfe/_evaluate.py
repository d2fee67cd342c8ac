"""Cross-validation of one table, as the search scores it."""

import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.computing import CrossFit, Fitter, Split
from fetchfe._scoring.proxies import ForestProxy
from fetchfe._scoring.sample import Fold
from fetchfe._scoring.workers import open_workers
from fetchfe._search.options import check_options, read_seed
from fetchfe._search.presets import PRESETS
from fetchfe._search.problem import read_problem
from fetchfe._table.values import Floats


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
    """Return a score per fold; higher is better.

    "forest" is the compiled 10-tree random forest. Any other model of `FetchTransformer`, or any
    scikit-learn estimator, works too, more slowly. The paper preset scores five unshuffled folds
    by micro F1 or 1 − relative absolute error; the default preset scores five shuffled folds by
    negative log loss or negative RMSE.
    """
    check_options({"model": model, "preset": preset, "n_jobs": n_jobs})
    seed = read_seed(random_state)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        problem = read_problem(
            X,
            y,
            model=model,
            paper=not PRESETS[preset].sets_rows_aside,
            task=task,
            metric=metric,
            cv=cv,
            categorical=categorical,
            date_format=date_format,
            exclude=exclude,
            time_order=time_order,
            groups=groups,
            sample_weight=sample_weight,
        )
    sample, table = problem.sample, problem.inputs
    splits = sample.splitter.folds(5, seed) if problem.given is None else problem.given
    weight = sample.target.weight
    if not splits or not all(weight[side].any() for split in splits for side in split):
        raise FetchError("Each fold needs training and test rows whose weight is above zero.")

    def model_score(split: Split) -> float:
        fold = Fold(sample, split, seed)
        return problem.metric.score(fold.test_target, problem.model.predict(fold, table, seed))

    with open_workers(None, n_jobs, None) as workers:
        if not isinstance(model, str) or model != "forest":
            return np.array(workers.local(model_score, splits))
        fitter = Fitter(sample.columns, sample.target, CrossFit([]))
        forest = ForestProxy(fitter, splits, problem.metric)
        codes = np.array(workers.local(forest.codes, table))
        shares = np.array_split(np.arange(len(splits)), min(workers.width, len(splits)))
        return np.concatenate(workers.local(partial(forest.fold_scores, codes, seed), shares))
