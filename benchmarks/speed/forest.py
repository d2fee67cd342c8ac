"""`evaluate` with the compiled forest against scikit-learn's `cross_val_score`, on one core.

    python -m benchmarks.speed.forest FOLDER [--only NAME ...]

Both get the same pandas frame and score the paper's five folds, in a warm process. FOLDER holds
Parquet tables of numbers and an `index.json` with each one's task and target.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score

from benchmarks.tables import Table, read_tables
from fetchfe import evaluate

ROUNDS = 2


class Comparison(NamedTuple):
    name: str
    rows: int
    milliseconds: float
    speedup: float
    score: float
    reference_score: float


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


def time_and_score(scores: Callable[[Table], np.ndarray], table: Table) -> tuple[float, float]:
    """Return the mean CPU time of a call, over at least a tenth of a second, and the score."""
    start, calls = time.process_time(), 0
    while (elapsed := time.process_time() - start) < 0.1:
        score = scores(table).mean()
        calls += 1
    return elapsed / calls, score


def compare(table: Table) -> Comparison:
    compiled_scores(table)  # Compiling is paid once, so it is not timed.
    # The two take turns and each keeps its best round, so that a busy spell slows neither alone.
    rounds = [
        (time_and_score(compiled_scores, table), time_and_score(reference_scores, table))
        for _ in range(ROUNDS)
    ]
    (seconds, score), (reference_seconds, reference_score) = map(min, zip(*rounds, strict=True))
    speedup = reference_seconds / seconds
    return Comparison(table.name, len(table.target), 1e3 * seconds, speedup, score, reference_score)


def summarise(results: list[Comparison]) -> dict[str, float]:
    gaps = [result.score - result.reference_score for result in results]
    return {
        "forest speed-up, geometric mean": geometric_mean(result.speedup for result in results),
        "forest speed-up, lowest": min(result.speedup for result in results),
        "forest score minus scikit-learn's, mean": fmean(gaps),
        "forest score gap, largest": max(map(abs, gaps)),
    }


def measure(folder: Path, only: list[str] | None = None) -> dict[str, float]:
    """Return the headline figures over the tables in `folder`."""
    return summarise([compare(table) for table in read_tables(folder, only)])


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the compiled forest against scikit-learn's.")
    parser.add_argument("folder", type=Path, help="Parquet tables and their index.json")
    parser.add_argument("--only", nargs="+", help="names of tables")
    args = parser.parse_args()
    results = []
    print(f"{'table':<22}{'rows':>7}{'ms':>8}{'speed-up':>10}{'score':>8}{'scikit-learn':>14}")
    for table in read_tables(args.folder, args.only):
        results.append(compare(table))
        print("{:<22}{:>7}{:>8.1f}{:>9.1f}x{:>8.4f}{:>14.4f}".format(*results[-1]), flush=True)
    for name, figure in summarise(results).items():
        print(f"{name}: {figure:.4g}")


if __name__ == "__main__":
    main()
