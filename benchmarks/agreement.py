"""Whether two fits of `benchmarks.policies` at 30 s, on other rows, lead with the same features.

python -m benchmarks.agreement FIELD PAPER
"""

import json

import numpy as np
import pandas as pd

from benchmarks import command
from benchmarks.tables import Table, read_tables
from fetchfe._fit.given import read_feature
from fetchfe._fit.reading import read_problem

SEEDS = (0, 1)
LEAST_GAIN = 3  # percent, in the mean of both runs
TOP, MATCH = 3, 0.9


def matches(table: Table, plans: list[list[str]]) -> dict[str, float]:
    """Of both plans' leading features, how many rank the rows like one of the other plan's."""
    problem = read_problem(table.features, table.target, model="lightgbm")
    fitter = problem.sample.fitter(0)
    columns = [fitter.values(read_feature(text, problem)) for plan in plans for text in plan]
    size = len(plans[0])
    alike = pd.DataFrame(np.array(columns).T).rank().corr().abs().to_numpy()[:size, size:] > MATCH
    return {
        "leading": sum(len(plan[:TOP]) for plan in plans),
        "matched among the leading": sum(a[:TOP, :TOP].any(axis=1).sum() for a in (alike, alike.T)),
        "matched among all": sum(a[:TOP].any(axis=1).sum() for a in (alike, alike.T)),
    }


def main() -> None:
    args = command.options(__doc__, several=True).parse_args()
    rows = pd.read_csv(args.results / "policies.csv")
    runs = rows[(rows["policy"] == "pretrained") & (rows["budget"] == 30)]
    counts = {}
    for table in (table for folder in args.folders for table in read_tables(folder)):
        own = runs[(runs["table"] == table.name) & runs["seed"].isin(SEEDS)]
        if own["gain_percent"].mean() > LEAST_GAIN and table.name in (args.only or [table.name]):
            counts[table.name] = matches(table, list(own["formulas"].map(json.loads)))
    shown = pd.DataFrame(counts).T.rename_axis("table")
    shown.loc["all"] = shown.sum()
    command.show("Features that the other run also found", shown)


if __name__ == "__main__":
    main()
