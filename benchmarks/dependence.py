"""Whether `gain_` holds, or a warning says why not, when rows are copied or depend on each other.

    python -m benchmarks.dependence FIELD RELATED PRETRAIN

Each case is fitted with several seeds and without the option that it needs, and then judged on new
rows. Each pre-training table is fitted once, in its own row order, to count the warnings there.
"""

import warnings
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import command, fits, holdout
from benchmarks.ledger import Ledger, Row
from benchmarks.tables import Table, read_index, read_table
from fetchfe import FetchTransformer

Case = tuple[holdout.Split, dict[str, Any]]
CAUSES = "groups=", "time_order=", "are copies"


def _split(table: Table, train: np.ndarray, test: np.ndarray, seed: int) -> holdout.Split:
    X, y = table.features, np.asarray(table.target)
    return holdout.Split(seed, table.classify, X.iloc[train], X.iloc[test], y[train], y[test])


def _shuffled(folder: Path, name: str, rows: int, seed: int) -> tuple[Table, Any, Any]:
    table = read_table(folder, read_index(folder)[name])
    return table, *np.split(np.random.default_rng(seed).permutation(len(table.target)), [rows])


def oversampled(args: Namespace, seed: int) -> Case:
    table, train, test = _shuffled(args.folder, "telco_churn", 4_000, seed)
    churners = train[table.target[train] == 1]
    return _split(table, np.r_[train, churners, churners], test, seed), {"model": "lightgbm"}


def customers(args: Namespace, seed: int) -> Case:
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(1_800), 10)
    X = pd.DataFrame(rng.normal(size=(1_800, 3))[who], columns=["age", "income", "score"])
    X["amount"], X["discount"] = rng.normal(size=(2, len(X)))
    y = 1.5 * rng.normal(size=1_800)[who] + X["amount"] + X["age"] / 2 + rng.normal(0, 0.4, len(X))
    table = Table("customers", False, X, y.to_numpy(), {})
    return _split(table, rng.permutation(3_000), np.arange(3_000, len(X)), seed), {
        "model": "linear"
    }


def later(args: Namespace, seed: int) -> Case:
    X = pd.read_parquet(args.related / "beijing_pm25" / "main.parquet").sort_values("time")
    y, early = X.pop("pm25_in_24h").to_numpy(), X["time"] < "2014"
    table = Table("beijing_pm25", False, X, y, {})
    return _split(table, np.flatnonzero(early), np.flatnonzero(~early), seed), {"model": "lightgbm"}


def numeric(args: Namespace, seed: int) -> Case:
    options = {"model": "linear", "output": "numeric", "operators": ["hinge"], "max_features": 10}
    return _split(*_shuffled(args.folder, "hmeq", 4_000, seed), seed), options


def ordinary(args: Namespace, name: str) -> Case:
    table = read_table(args.pretrain, read_index(args.pretrain)[name])
    sides = _shuffled(args.pretrain, name, len(table.target) * 3 // 4, 0)[1:]
    return _split(table, *map(np.sort, sides), 0), {"model": "lightgbm"}


def judged(make: Callable[[Namespace, Any], Case], which: Any, args: Namespace) -> Row:
    split, options = make(args, which)
    search = FetchTransformer(
        **options, output="all", time_budget=args.budget, n_jobs=args.jobs, random_state=split.seed
    )
    with warnings.catch_warnings(action="ignore"):
        gain = holdout.judge(search, split, options["model"]).gain_percent
    return {"gain_percent": gain, "warnings": " ".join(search.plan_.warnings)} | fits.facts(search)


def measure(args: Namespace, ledger: Ledger) -> None:
    cases = (oversampled, customers, later, numeric)
    runs = [(make, seed) for seed in range(args.seeds) for make in cases]
    for make, which in (*runs, *((ordinary, name) for name in read_index(args.pretrain))):
        if not args.only or make.__name__ in args.only:
            ledger.fill({"case": make.__name__, "which": which}, judged, make, which, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    rows["holds"] = rows["gain_percent"].between(rows["low"], rows["high"]) | fits.is_empty(rows)
    rows["warned"] = rows["warnings"].fillna("").astype(str).str.contains("|".join(CAUSES))
    rows["either"], rows["empty"] = rows["holds"] | rows["warned"], fits.is_empty(rows)
    counts = rows.assign(fits=1).groupby("case")[["fits", "empty", "holds", "warned", "either"]]
    command.show("Fits whose interval holds the later gain, or that warn", counts.sum())
    command.show("On the pre-training tables", fits.honesty(rows[rows["case"] == "ordinary"]))
    for row in rows[(rows["case"] == "ordinary") & rows["warned"]].itertuples():
        print(f"{row.which}: {row.warnings}")


def main() -> None:
    parser = command.options(__doc__)
    parser.add_argument("related", type=Path, help="tasks with related tables")
    parser.add_argument("pretrain", type=Path, help="pre-training tables")
    parser.add_argument("--budget", type=int, default=6, help="seconds for each fit")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    values = ["gain_percent", *fits.FACTS, *fits.ESTIMATE, "warnings"]
    ledger = Ledger(args.results / "dependence.csv", ["case", "which"], values)
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
