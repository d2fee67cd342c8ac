"""A plan within a model validator's limits, on a table with two classes.

    python -m benchmarks.scorecard FOLDER --only hmeq

The search gets 75% of the rows. A logistic regression on its output is scored on the rest.
"""

from argparse import Namespace

import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import command, holdout
from benchmarks.ledger import Ledger, Row
from benchmarks.tables import read_tables
from fetchfe import FetchTransformer

LIMITS = {"max_columns": 10, "max_complexity": 3, "min_group_size": 30, "exportable": True}
VALUES = ["raw_auc", "auc", "columns", "sql_lines", "inputs", "formulas"]


def auc(train: pd.DataFrame, test: pd.DataFrame, split: holdout.Split) -> float:
    inputs = holdout.encode(train, like=train), holdout.encode(test, like=train)
    shares = holdout.MODELS["linear"](*inputs, split.y_train, True)
    return float(roc_auc_score(split.y_test, shares[:, 1]))


def trial(args: Namespace, split: holdout.Split) -> Row:
    search = FetchTransformer(
        "linear", **LIMITS, time_budget=args.budget, n_jobs=args.jobs, random_state=split.seed
    )
    train, plan = search.fit_transform(split.train, split.y_train), search.plan_
    return {
        "raw_auc": auc(split.train, split.test, split),
        "auc": auc(train, plan.transform(split.test), split),
        "columns": len(plan.columns),
        "sql_lines": len(plan.to_sql().splitlines()),
        "inputs": ", ".join(str(name) for name in plan.columns if name not in plan.formulas),
        "formulas": "; ".join(plan.formulas.values()),
    }


def measure(args: Namespace, ledger: Ledger) -> None:
    for table in read_tables(args.folder, args.only):
        if table.classify and len(set(table.target)) == 2:
            for seed in range(args.seeds):
                key = {"table": table.name, "budget": args.budget, "seed": seed}
                ledger.fill(key, trial, args, holdout.splits(table, seed)[0])


def summarise(_: Namespace, rows: pd.DataFrame) -> None:
    for (table, budget), runs in rows.groupby(["table", "budget"]):
        command.show(f"{table}, {budget} s", runs.set_index("seed").sort_index()[VALUES[:4]], 4)
        print(f"Mean AUC: {runs['raw_auc'].mean():.4f} raw, {runs['auc'].mean():.4f} planned.\n")


def main() -> None:
    parser = command.options(__doc__)
    parser.add_argument("--budget", type=int, default=60, help="seconds for each fit")
    parser.add_argument("--seeds", type=int, default=5, help="each has a split of its own")
    args = parser.parse_args()
    ledger = Ledger(args.results / "scorecard.csv", ["table", "budget", "seed"], VALUES)
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
