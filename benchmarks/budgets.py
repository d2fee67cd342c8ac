"""Whether a fit ends on time, for each built-in model on tables of awkward shapes.

python -m benchmarks.budgets
"""

import time
import warnings
from argparse import Namespace

import numpy as np
import pandas as pd

from benchmarks import command
from benchmarks.ledger import Ledger, Row
from fetchfe import FetchTransformer, FetchWarning
from fetchfe._models.models import NAMES

# Rows, numeric columns, text columns, their levels, and classes (0 is regression).
SHAPES = {
    "wide": (3_000, 1_000, 0, 0, 0),
    "tall": (500_000, 20, 0, 0, 2),
    "many levels": (20_000, 3, 60, 50, 2),
    "identifiers": (50_000, 3, 5, 10_000, 0),
    "many classes": (10_000, 20, 0, 0, 10),
}


def table(shape: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Its target follows a ratio of two columns."""
    rows, numbers, texts, levels, classes = SHAPES[shape]
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 5, (rows, numbers))).add_prefix("x")
    for column in range(texts):
        X[f"text{column}"] = np.char.add("level ", rng.integers(levels, size=rows).astype(str))
    y = (X.x0 / X.x1 + rng.normal(0, 0.1, rows)).to_numpy()
    return X, pd.qcut(y, classes, labels=False) if classes else y


def fit_shape(shape: str, model: str, args: Namespace) -> Row:
    X, y = table(shape)
    search = FetchTransformer(model, time_budget=args.budget, n_jobs=args.jobs, random_state=0)
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=FetchWarning):
        search.fit(X, y)
    share = (time.perf_counter() - started) / args.budget
    return {"share_of_budget": share, "features": len(search.formulas_)}


def measure(args: Namespace, ledger: Ledger) -> None:
    X, y = table("many classes")
    FetchTransformer(time_budget=None, max_epochs=1).fit(X[:500], y[:500])  # loads the kernels
    for shape in [list(SHAPES)[task] for task in args.only or range(len(SHAPES))]:
        for model in args.models:
            key = {"budget": args.budget, "shape": shape, "model": model}
            ledger.fill(key, fit_shape, shape, model, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for budget, runs in rows.groupby("budget"):
        for value in ("share_of_budget", "features"):
            shown = runs.pivot(index="shape", columns="model", values=value)
            command.show(f"{value}, {budget} s", shown)


def main() -> None:
    parser = command.options(__doc__, tables=False)
    parser.add_argument("--models", nargs="+", default=NAMES, choices=NAMES)
    parser.add_argument("--budget", type=int, default=10, help="seconds for each fit")
    args = parser.parse_args()
    keys, values = ["budget", "shape", "model"], ["share_of_budget", "features"]
    command.run(args, Ledger(args.results / "budgets.csv", keys, values), measure, summarise)


if __name__ == "__main__":
    main()
