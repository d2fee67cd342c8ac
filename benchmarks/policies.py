"""Each policy's gain on unseen rows at each budget, on the field tables and the related tasks.

    python -m benchmarks.policies FIELD RELATED [--policies ...] [--budgets 5 ...] [--splits 1]

The protocols are those of `benchmarks.field`, for LightGBM at seed 0, and `benchmarks.past.gain`.
Several processes may share the work. The figure needs the four named policies and two budgets.
"""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks import command, field, fits, holdout, paired, plots
from benchmarks.ledger import Ledger, Row
from benchmarks.past import gain
from benchmarks.tables import read_index, read_table
from benchmarks.warming import warm_up

KEYS = ["suite", "table", "seed", "budget", "policy"]
VALUES = ["gain_percent", *fits.FACTS, *fits.ESTIMATE, "formulas"]
FULL_BUDGET = 30  # seconds, as in `benchmarks.field`

Trial = Callable[[Namespace], Row]


def trials(args: Namespace) -> Iterator[tuple[Row, Trial]]:
    """Each split of each task, and what measures it under given settings."""
    tables, tasks = read_index(args.folder), read_index(args.related)
    if unknown := set(args.only or ()) - {*tables, *tasks}:
        raise SystemExit(f"There is no table {sorted(unknown)} among {[*tables, *tasks]}.")
    for name in args.only or [*tables, *tasks]:
        if name in tasks:
            key = {"suite": "related", "table": name, "seed": 0}
            yield key, partial(gain.trial, entry=tasks[name])
            continue
        table = read_table(args.folder, tables[name])
        for split in holdout.splits(table)[: args.splits]:
            key = {"suite": "field", "table": name, "seed": split.seed}
            yield key, partial(field.judged, table, split)


def timed(trial: Trial, key: Row, args: Namespace) -> Row:
    warm_up(linked=key["suite"] == "related")
    settings = Namespace(
        **vars(args) | {"folder": args.related}, **key, model="lightgbm", earlier=0
    )
    return {name: value for name, value in trial(settings).items() if name in VALUES}


def measure(args: Namespace, ledger: Ledger) -> None:
    for budget in args.budgets:
        for split, trial in trials(args):
            # Rivals run back to back, so that they meet the same load on the machine.
            for policy in args.policies:
                key = {**split, "budget": budget, "policy": policy}
                ledger.fill(key, timed, trial, key, args)


def by_task(splits: pd.DataFrame) -> pd.DataFrame:
    """Each task's mean over the splits that no column lacks."""
    return splits.dropna().groupby(["suite", "table"]).mean()


def show_budget(budget: int, tasks: pd.DataFrame) -> None:
    suites = {str(suite): part for suite, part in tasks.groupby("suite")} | {"together": tasks}
    averages = {
        f"{suite} ({len(part)}), {average}": part.agg(average)
        for suite, part in suites.items()
        for average in ("mean", "median")
    }
    command.show(f"Gain in {budget} s, %", pd.DataFrame(averages))
    leads = pd.concat({name: paired.leads(part) for name, part in suites.items()}, names=["suite"])
    command.show(f"Paired difference in {budget} s and its 95% interval, points", leads)


def show_kept(gains: pd.DataFrame, path: Path) -> None:
    """Set each budget's field median against the full budget's, on the same splits."""
    rows = pd.read_csv(path).assign(suite="field")
    rows = rows[(rows[field.RUN] == ["lightgbm", "pretrained", FULL_BUDGET, 0]).all(axis=1)]
    full = rows.set_index(KEYS[:3])["gain_percent"]
    for budget, short in gains.xs("pretrained", axis=1, level="policy").items():
        tables = by_task(pd.DataFrame({"short": short, "full": full}))
        if len(tables) and (whole := tables["full"].median()) > 0:
            part = tables["short"].median()
            print(
                f"On {len(tables)} field tables, {budget} s keep {part / whole:.0%} of the "
                f"{FULL_BUDGET} s median gain: {part:.2f}% against {whole:.2f}%.\n"
            )


def plot(tasks: pd.DataFrame) -> Figure:
    means = tasks.mean().unstack("policy")
    figure = Figure((6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    styles = zip(command.POLICIES, (plots.OURS, *plots.OTHERS), "os^D", strict=False)
    for policy, colour, marker in styles:
        axes.plot(means.index, means[policy], color=colour, marker=marker, label=policy)
    axes.set(xscale="log", xlabel="Time budget, seconds (log scale)")
    axes.set_ylabel(f"Drop in LightGBM's error on unseen rows, %\n(mean of {len(tasks)} tasks)")
    axes.set_xticks(means.index, map(str, means.index))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(command.POLICIES), frameon=False)
    return figure


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    rows = rows[(rows["seed"] < args.splits) & rows["table"].isin(args.only or rows["table"])]
    wanted = pd.MultiIndex.from_product([args.budgets, args.policies], names=KEYS[3:])
    gains = rows.pivot(index=KEYS[:3], columns=KEYS[3:], values="gain_percent")
    gains = gains.reindex(columns=wanted)
    for budget in args.budgets:
        if len(tasks := by_task(gains[budget])):
            show_budget(budget, tasks)
        else:
            print(f"No task has results for all of these policies at {budget} s.\n")
    if "pretrained" in args.policies and (args.results / "field.csv").exists():
        show_kept(gains, args.results / "field.csv")
    tasks = by_task(gains)
    if len(tasks) and len(args.budgets) > 1 and {*command.POLICIES} <= {*args.policies}:
        plots.save(plot(tasks), args.plot)


def main() -> None:
    parser = command.options(__doc__)
    parser.add_argument("related", type=Path, help="tasks with related tables, and their index")
    parser.add_argument("--policies", nargs="+", default=command.POLICIES, help="names or files")
    parser.add_argument("--budgets", nargs="+", type=int, default=[2, 5, 15], help="seconds")
    parser.add_argument("--splits", type=int, choices=[1, 2, 3], default=3, help="of small tables")
    parser.add_argument("--plot", type=Path, default=command.IMAGES / "policies.svg")
    args = parser.parse_args()
    command.run(args, Ledger(args.results / "policies.csv", KEYS, VALUES), measure, summarise)


if __name__ == "__main__":
    main()
