"""Table 1 of the FETCH paper: our paper preset beside the published scores.

    python -m benchmarks.paper FOLDER [--held-out] [--policy random]

Each result is scored afresh by scikit-learn's forest, as `benchmarks.protocol` describes.
"""

from argparse import Namespace

import pandas as pd

from benchmarks import command, protocol
from benchmarks.ledger import Ledger
from benchmarks.tables import read_index, read_tables

DIGITS = 4  # of the published scores


def measure(args: Namespace, ledger: Ledger) -> None:
    variant = {"policy": args.policy}
    for table in read_tables(args.folder, args.only):
        protocol.record(args, ledger, variant, table, protocol.forest(table), **variant)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    index = read_index(args.folder)
    published = pd.DataFrame({name: entry["published"] for name, entry in index.items()}).T
    published = published.dropna(axis=1).rename_axis("table")
    for (policy, budget), run in rows.groupby(["policy", "budget"]):
        ours = protocol.scores(run, ["table"]).add_prefix("our ")
        table = published.join(ours, how="inner")
        lead = table["our searched"].round(DIGITS) - table["fetch"]
        table.loc["mean"] = table.mean()
        command.show(f"Policy {policy}, {budget} s", table, DIGITS)
        print(
            f"Searched score at least FETCH's on {(lead >= 0).sum()} of {len(lead)} tables, "
            f"and above it on {(lead > 0).sum()}."
        )
        if "our held-out gain" in ours:
            gain = ours["our held-out gain"].dropna()
            print(
                f"Held out: median gain {gain.median():.4f}; {(gain > 0).sum()} better and "
                f"{(gain < 0).sum()} worse of {len(gain)}."
            )
        print()


def main() -> None:
    parser = protocol.options(__doc__, budget=60)
    parser.add_argument("--policy", default="pretrained")
    args = parser.parse_args()
    command.run(
        args, protocol.open_ledger(args.results / "paper.csv", "policy"), measure, summarise
    )


if __name__ == "__main__":
    main()
