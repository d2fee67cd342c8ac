"""Whether the features of texts are the same in DuckDB, PostgreSQL and Spark.

    FETCHFE_TEST_POSTGRES=... python -m benchmarks.words_in_sql FOLDER [--only TABLE ...]

Each table is fitted with exportable=True, and with a word_score of all its texts required. Unseen
rows then go through `transform` and through the exported SQL, with its lookups inline and joined,
on the engines of the tests. The command fails if a value differs by more than 1e-9, relative or
absolute, or is missing on one side only.
"""

import warnings
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import command
from benchmarks.tables import Table, read_tables
from fetchfe import FetchTransformer, FetchWarning
from tests.export.engines import ENGINES

TOLERANCE = 1e-9
ROW = "row number"


def compare(args: Namespace, table: Table) -> dict[str, float]:
    """The largest difference on each engine."""
    texts = table.entry["categorical"]
    X = table.features.astype(dict.fromkeys(texts, object))
    new = X.sample(args.rows, random_state=0)
    train = ~X.index.isin(new.index)
    operands = [f"`{name}`" for name in texts] + ['class="0"'] * table.classify
    search = FetchTransformer(
        output="all",
        task=table.entry["task"],
        categorical=texts,
        required=[f"word_score({', '.join(operands)})"],
        exportable=True,
        time_budget=args.budget,
        n_jobs=1,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=FetchWarning):
        plan = search.fit(X[train], table.target[train]).plan_
        expected = plan.transform(new)[list(plan.formulas)].to_numpy(float)
    print(table.name, *plan.formulas.values(), sep="\n  ", flush=True)
    given = {"unseen": new.assign(**{ROW: np.arange(len(new))})}

    def difference(engine: str, lookups: str) -> float:
        query = plan.to_sql("unseen", engine, passthrough=ROW, lookups=lookups)
        names, rows = ENGINES[engine].run(query, given | plan.lookup_tables())
        result = pd.DataFrame(rows, columns=names).sort_values(ROW)
        actual = result[list(plan.formulas)].to_numpy(float)
        if not np.array_equal(np.isnan(actual), np.isnan(expected)):
            return np.inf
        return np.nanmax(abs(actual - expected) / np.maximum(abs(expected), 1), initial=0)

    return {each: max(difference(each, how) for how in ("inline", "join")) for each in args.engines}


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="tables and their index.json")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--engines", nargs="+", default=["duckdb", "postgres", "spark"])
    parser.add_argument("--budget", type=float, default=3, help="seconds for each fit")
    parser.add_argument("--rows", type=int, default=300, help="unseen rows of each table")
    args = parser.parse_args()
    tables = read_tables(args.folder, args.only)
    results = pd.DataFrame({table.name: compare(args, table) for table in tables}).T
    shown = results.map("{:.0e}".format).rename_axis("table")
    command.show("The largest difference from transform", shown)
    raise SystemExit(int(results.to_numpy().max() > TOLERANCE))


if __name__ == "__main__":
    main()
