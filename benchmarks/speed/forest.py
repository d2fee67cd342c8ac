"""`evaluate` with the compiled forest against scikit-learn's `cross_val_score`, on one core.

Both get the same pandas frame and score the paper's five folds, in a warm process.
"""

from collections.abc import Iterable
from functools import partial
from statistics import fmean, geometric_mean

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score

from benchmarks.speed.stopwatch import cpu_seconds
from benchmarks.tables import Table
from fetchfe import evaluate


def measure(tables: Iterable[Table]) -> dict[str, float]:
    speedups, differences = [], []
    for table in tables:
        ours, theirs = partial(compiled_scores, table), partial(reference_scores, table)
        differences.append(ours().mean() - theirs().mean())
        took, reference_took = cpu_seconds(ours, theirs, rounds=3)
        speedups.append(reference_took / took)
    return {
        "forest speed-up, geometric mean": geometric_mean(speedups),
        "forest speed-up, lowest": min(speedups),
        "forest score minus scikit-learn's, mean": fmean(differences),
        "forest score gap, largest": max(map(abs, differences)),
    }


def compiled_scores(table: Table) -> np.ndarray:
    task = "classification" if table.classify else "regression"
    return evaluate(table.features, table.target, model="forest", preset="paper", task=task)


def reference_scores(table: Table) -> np.ndarray:
    forest = RandomForestClassifier if table.classify else RandomForestRegressor
    scoring = "accuracy" if table.classify else make_scorer(one_minus_rae)
    model = forest(n_estimators=10, random_state=0)
    return cross_val_score(model, table.features, table.target, scoring=scoring, cv=5)


def one_minus_rae(truth: np.ndarray, predicted: np.ndarray) -> float:
    return 1 - np.abs(predicted - truth).sum() / np.abs(truth.mean() - truth).sum()
