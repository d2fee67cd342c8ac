"""Run the README's main job on every table, as a CSV with only its target named.

    python -m benchmarks.every_table FOLDER [FOLDER ...]

Each folder holds Parquet files and an `index.json`. A second run skips the tables that passed.
"""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.ledger import Ledger
from benchmarks.tables import read_index
from fetchfe import Plan
from fetchfe._cli import main as fetchfe

RESULTS = Path(__file__).parent / "results" / "every_table.csv"
KEYS = ["folder", "table", "time_budget"]
VALUES = ["rows", "fit_seconds", "transform_seconds", "features", "warnings", "error"]
INTERRUPTED = 130

Runner = Callable[[list[str]], tuple[int, str]]  # arguments -> exit status and standard error


def in_this_process(arguments: list[str]) -> tuple[int, str]:
    """Start-up and compilation are then paid once, by the first table."""
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        return fetchfe(arguments), err.getvalue()


def in_a_new_process(arguments: list[str]) -> tuple[int, str]:
    done = subprocess.run(
        [sys.executable, "-m", "fetchfe", *arguments], capture_output=True, text=True
    )
    return done.returncode, done.stderr


def try_table(table: pd.DataFrame, target: str, seconds: float, run: Runner) -> dict[str, Any]:
    """A row of results, in which `error` is empty if the table passed."""
    row: dict[str, Any] = {"rows": len(table), "warnings": 0}
    with tempfile.TemporaryDirectory() as folder:
        names = "in.csv", "new.csv", "p.json", "train.csv", "report.html", "out.csv"
        data, new, plan, train, report, output = (str(Path(folder, name)) for name in names)
        held_out = np.arange(len(table)) % 4 == 3
        table[~held_out].to_csv(data, index=False)
        table[held_out].drop(columns=target).to_csv(new, index=False)
        written = "--plan", plan, "--output", train, "--report", report
        for command in (
            ["fit", data, "--target", target, "--time-budget", str(seconds), *written],
            ["transform", plan, new, "--output", output],
        ):
            started = time.perf_counter()
            status, messages = run(command)
            if status == INTERRUPTED:
                raise KeyboardInterrupt
            row[f"{command[0]}_seconds"] = round(time.perf_counter() - started, 1)
            lines = messages.replace(folder, "").splitlines()
            row["warnings"] += sum(line.startswith("Warning: ") for line in lines)
            if status:
                return row | {"error": f"{command[0]} gave {status}. {''.join(lines[-1:])}"}
        features = list(Plan.load(plan).formulas)
        return row | {"features": len(features), "error": _fault(new, output, features)}


def _fault(data: str, output: str, features: list[str]) -> str:
    before, after = (pd.read_csv(path, dtype=str, na_filter=False) for path in (data, output))
    passed = after.drop(columns=features)
    given = before[passed.columns]
    guarded = passed.eq("'" + given) & given.apply(lambda cells: cells.str.match(r"\s*['=+@-]"))
    if not (passed.eq(given) | guarded).all(axis=None):  # a spreadsheet would run such text
        return "The columns that pass through have changed."
    if np.isinf(pd.read_csv(output)[features].to_numpy(float)).any():
        return "A feature is infinite."
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--time-budget", type=float, default=5.0, metavar="SECONDS")
    parser.add_argument("--processes", action="store_true", help="start one for each command")
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()

    tables = [
        (folder, entry)
        for folder in options.folders
        for name, entry in read_index(folder).items()
        if not options.only or name in options.only
    ]
    if unknown := set(options.only or ()) - {entry["name"] for _, entry in tables}:
        parser.error(f"no table is called {sorted(unknown)}")
    ledger = Ledger(options.results, KEYS, VALUES)
    run = in_a_new_process if options.processes else in_this_process
    done = {tuple(row[name] for name in KEYS) for row in ledger.rows() if not row["error"]}
    failed = 0
    for folder, entry in tables:
        key = (folder.resolve().name, entry["name"], str(options.time_budget))
        if key in done:
            continue
        table = pd.read_parquet(folder / entry["file"])
        row = try_table(table, entry["target"], options.time_budget, run)
        ledger.append(dict(zip(KEYS, key, strict=True)) | row)
        failed += bool(row["error"])
        outcome = row["error"] or f"{row['features']} features in {row['fit_seconds']} s"
        print(f"{key[0]}/{key[1]}: {outcome}", flush=True)
    print(f"{len(tables) - failed} of {len(tables)} tables passed.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
