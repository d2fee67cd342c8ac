"""The default preset's gain on rows that it never saw, by the protocol of `benchmarks.holdout`.

    python -m benchmarks.field FOLDER [--model linear] [--seed 10] [--budget 10] [--policy random]

With --model tuned, the same fit is also scored by the best of five LightGBM settings, chosen for
each side. That shows which gains only stand in for tuning. Runs for LightGBM at seed 0 are
compared with the results of `benchmarks.peers`.
"""

import json
from argparse import Namespace
from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd

from benchmarks import command, fits, holdout
from benchmarks.ledger import Ledger, Row
from benchmarks.tables import Table, read_index, read_tables
from benchmarks.warming import warm_up
from fetchfe import FetchTransformer

RUN = ["model", "policy", "budget", "first_seed"]
OUTCOME = [field.name for field in fields(holdout.Outcome)]
VALUES = [*OUTCOME, "tuned_gain_percent", *fits.FACTS, *fits.ESTIMATE, "formulas"]
CLOSE = 0.5  # points of gain within which two results count as level


def searched_for(model: str) -> str:
    return "lightgbm" if model == "tuned" else model


def judged(table: Table, split: holdout.Split, args: Namespace, protocol: str = "field") -> Row:
    search = FetchTransformer(
        searched_for(args.model),
        output="all",
        policy=args.policy,
        time_budget=args.budget,
        n_jobs=args.jobs,
        random_state=0,
    )
    engineered = holdout.engineer(search, split)

    def outcome(model: str) -> holdout.Outcome:
        raw = holdout.raw_score(table, split, model, args.results / f"{protocol}_raw_{model}.csv")
        return holdout.compare(engineered, raw, split, model)

    row = asdict(outcome(search.model)) | fits.facts(search)
    if args.model == "tuned":
        row["tuned_gain_percent"] = outcome("tuned").gain_percent
    return row | {"formulas": json.dumps([*search.formulas_.values()])}


def run_of(args: Namespace) -> list[object]:
    return [searched_for(args.model), args.policy, args.budget, args.seed]


def measure(args: Namespace, ledger: Ledger) -> None:
    warm_up()
    run = dict(zip(RUN, run_of(args), strict=True))
    for table in read_tables(args.folder, args.only):
        for split in holdout.splits(table, args.seed):
            ledger.fill(run | {"table": table.name, "seed": split.seed}, judged, table, split, args)


def overview(splits: pd.DataFrame) -> pd.Series:
    """Figures over the tables, each of which is first averaged over its splits."""
    tables = splits.groupby("table")[OUTCOME].mean().dropna()
    gain = tables["gain_percent"]
    slowdown = tables["train_seconds"] / tables["raw_train_seconds"]
    return pd.Series(
        {
            "tables": len(tables),
            "median gain, %": gain.median(),
            "mean": gain.mean(),
            "worst": gain.min(),
            "better": (gain > CLOSE).sum(),
            "worse": (gain < -CLOSE).sum(),
            "median features": tables["new_features"].median(),
            "median fit, CPU s": tables["fit_seconds"].median(),
            "median training time, × raw": slowdown.median(),
        }
    )


def with_peers(ours: pd.DataFrame, results: Path) -> pd.DataFrame:
    """A row per tool and split, on the tables that we have run."""
    peers = pd.read_csv(results / "peers.csv")
    return pd.concat([ours.assign(tool="fetchfe"), peers[peers["table"].isin(ours["table"])]])


def gains(splits: pd.DataFrame) -> pd.DataFrame:
    """[table, tool], missing where a tool failed on every split."""
    return splits.groupby(["table", "tool"], sort=False)["gain_percent"].mean().unstack(sort=False)


def compare(splits: pd.DataFrame) -> None:
    by_table, tools = gains(splits), splits.groupby("tool", sort=False).apply(overview)
    failed = splits[splits["failure"].notna()].groupby("tool")["table"].nunique()
    tools["tables with a failure"] = failed.reindex(tools.index, fill_value=0)
    tools["our median on its tables"] = [
        by_table["fetchfe"][by_table[tool].notna()].median() for tool in tools.index
    ]
    command.show("Gain by tool, %", by_table)
    command.show("Each tool, on the tables that it finished", tools)
    best = by_table.drop(columns="fetchfe").max(axis=1).dropna()
    level = (by_table["fetchfe"][best.index] >= best - CLOSE).sum()
    print(f"At least the best peer's gain, less {CLOSE} points: {level} of {len(best)} tables.\n")


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    rows = rows[rows["table"].isin(read_index(args.folder))]
    command.show("Every run", rows.groupby(RUN).apply(overview))
    chosen = rows[(rows[RUN] == run_of(args)).all(axis=1)]
    if chosen.empty:
        return
    tables = chosen.groupby("table", sort=False)
    shown = ["gain_percent", "tuned_gain_percent", *fits.ESTIMATE, "features", "wall_seconds"]
    means = tables[shown].mean()
    means["stopped_by"] = tables["stopped_by"].agg(lambda reasons: reasons.mode()[0])
    command.show(f"{args.model}, {args.policy}, {args.budget} s, seed {args.seed}", means)
    command.show("The estimate against the measured gain", fits.honesty(chosen))
    if args.model != "linear" and not args.seed and (args.results / "peers.csv").exists():
        splits = with_peers(chosen, args.results)
        if splits["tool"].nunique() > 1:
            compare(splits)


def main() -> None:
    parser = command.options(__doc__)
    parser.add_argument("--model", choices=holdout.MODELS, default="lightgbm")
    parser.add_argument("--policy", default="pretrained")
    parser.add_argument("--budget", type=int, default=30, help="seconds for each fit")
    parser.add_argument("--seed", type=int, default=0, help="of each table's first split")
    args = parser.parse_args()
    ledger = Ledger(args.results / "field.csv", [*RUN, "table", "seed"], VALUES)
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
