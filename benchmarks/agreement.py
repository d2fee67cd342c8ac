"""Whether two runs of `benchmarks.field`, on different splits, lead with the same features.

python -m benchmarks.agreement FOLDER
"""

import json

import numpy as np
import pandas as pd

from benchmarks import command, field
from benchmarks.tables import Table, read_tables
from fetchfe._fit.given import read_feature
from fetchfe._models.problem import read_problem

SEEDS = (0, 10)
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
    args = command.options(__doc__).parse_args()
    rows = pd.read_csv(args.results / "field.csv")
    wanted = (rows[field.RUN[:3]] == ["lightgbm", "pretrained", 30]).all(axis=1)
    runs = rows[wanted & rows["first_seed"].isin(SEEDS)]
    counts = {}
    for table in read_tables(args.folder, args.only):
        own = runs[runs["table"] == table.name]
        if own["gain_percent"].mean() > LEAST_GAIN:
            plans = own[own["seed"].isin(SEEDS)]["formulas"].map(json.loads)
            counts[table.name] = matches(table, list(plans))
    shown = pd.DataFrame(counts).T.rename_axis("table")
    shown.loc["all"] = shown.sum()
    command.show("Features that the other run also found", shown)


if __name__ == "__main__":
    main()
