"""The compiled forest against scikit-learn's, under the paper's five folds, on one core.

    python -m benchmarks.speed.forest FOLDER

FOLDER holds Parquet tables of numbers and an `index.json` with each one's task and target.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks import tables
from fetchfe._kernels.forest import Forest, forest_codes


class Table(NamedTuple):
    name: str
    columns: np.ndarray
    target: np.ndarray
    n_classes: int
    folds: list[tuple[np.ndarray, np.ndarray]]


class Comparison(NamedTuple):
    name: str
    rows: int
    speedup: float
    score: float
    reference_score: float


def read_tables(folder: Path, only: list[str] | None = None) -> Iterator[Table]:
    for table in tables.read_tables(folder, only):
        n_classes = int(table.target.max()) + 1 if table.classify else 0
        columns = np.ascontiguousarray(table.features.to_numpy(float).T)
        folds = list((StratifiedKFold if n_classes else KFold)(5).split(columns.T, table.target))
        yield Table(table.name, columns, table.target.astype(float), n_classes, folds)


def compiled_predictions(table: Table) -> list[np.ndarray]:
    codes = np.stack([forest_codes(column) for column in table.columns])
    forest = Forest(codes, table.target, table.n_classes)
    outputs = [forest.predict(train, test, seed=0) for train, test in table.folds]
    return [output.argmax(axis=1) if table.n_classes else output[:, 0] for output in outputs]


def reference_predictions(table: Table) -> list[np.ndarray]:
    forest = RandomForestClassifier if table.n_classes else RandomForestRegressor
    model, rows = forest(n_estimators=10, random_state=0), table.columns.T
    return [
        model.fit(rows[train], table.target[train]).predict(rows[test])
        for train, test in table.folds
    ]


def paper_score(table: Table, predictions: list[np.ndarray]) -> float:
    """Accuracy, or one minus the relative absolute error, averaged over the folds."""
    scores = []
    for (_, test), predicted in zip(table.folds, predictions, strict=True):
        truth = table.target[test]
        if table.n_classes:
            scores.append(np.mean(predicted == truth))
        else:
            scores.append(1 - np.abs(predicted - truth).sum() / np.abs(truth.mean() - truth).sum())
    return fmean(scores)


def time_and_score(
    predict: Callable[[Table], list[np.ndarray]], table: Table
) -> tuple[float, float]:
    """Return the mean CPU time of a run, over at least a fifth of a second, and the score."""
    start, runs = time.process_time(), 0
    while (elapsed := time.process_time() - start) < 0.2:
        predictions = predict(table)
        runs += 1
    return elapsed / runs, paper_score(table, predictions)


def compare(table: Table) -> Comparison:
    compiled_predictions(table)  # Compiling is paid once, so it is not timed.
    seconds, score = time_and_score(compiled_predictions, table)
    reference_seconds, reference_score = time_and_score(reference_predictions, table)
    speedup = reference_seconds / seconds
    return Comparison(table.name, len(table.target), speedup, score, reference_score)


def summarise(results: list[Comparison]) -> dict[str, float]:
    gaps = [result.score - result.reference_score for result in results]
    return {
        "forest speed-up, geometric mean": geometric_mean(result.speedup for result in results),
        "forest speed-up, lowest": min(result.speedup for result in results),
        "forest score minus scikit-learn's, mean": fmean(gaps),
        "forest score gap, largest": max(map(abs, gaps)),
    }


def measure(folder: Path, only: list[str] | None = None) -> dict[str, float]:
    """Return the headline figures over the tables in `folder`. Times include binning."""
    return summarise([compare(table) for table in read_tables(folder, only)])


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the compiled forest against scikit-learn's.")
    parser.add_argument("folder", type=Path, help="Parquet tables and their index.json")
    results = []
    print(f"{'table':<22}{'rows':>7}{'speed-up':>10}{'score':>8}{'scikit-learn':>14}")
    for table in read_tables(parser.parse_args().folder):
        results.append(compare(table))
        print("{:<22}{:>7}{:>9.1f}x{:>8.4f}{:>14.4f}".format(*results[-1]), flush=True)
    for name, figure in summarise(results).items():
        print(f"{name}: {figure:.4g}")


if __name__ == "__main__":
    main()
