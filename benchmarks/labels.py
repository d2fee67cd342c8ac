"""The time and memory of `Labels` on a made-up log, against a DuckDB query for the same labels.

    python -m benchmarks.labels

Each has one core and a process of its own, and starts from the same pandas frame.
"""

import multiprocessing
import os
import resource
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

from benchmarks import command
from benchmarks.ledger import Ledger, Row
from fetchfe import Labels

START, DAYS, EVENTS_EACH = pd.Timestamp("2023-01-01"), 720, 50
# Each order is in one window, so a person would group by that and need no range join.
QUERY = f"""
WITH known AS (SELECT customer, MIN(placed_at) AS since FROM orders GROUP BY customer),
cutoffs AS (
    SELECT TIMESTAMP '{START}' + INTERVAL (30 * n) DAY AS cutoff FROM range(1, {DAYS // 30}) t(n)
),
bought AS (
    SELECT DISTINCT customer,
        time_bucket(INTERVAL 30 DAY, placed_at, TIMESTAMP '{START}') AS cutoff
    FROM orders
)
SELECT known.customer, cutoffs.cutoff, CAST(bought.customer IS NULL AS INTEGER) AS label
FROM known JOIN cutoffs ON since < cutoffs.cutoff
LEFT JOIN bought ON bought.customer = known.customer AND bought.cutoff = cutoffs.cutoff
"""


def log(events: int) -> dict[str, pd.DataFrame]:
    """The orders come in no order, and the last is just after the last window."""
    rng = np.random.default_rng(0)
    seconds = np.append(rng.integers(DAYS * 86_400, size=events - 1), DAYS * 86_400 + 1)
    orders = {
        "customer": rng.integers(events // EVENTS_EACH, size=events),
        "placed_at": START + pd.to_timedelta(seconds, "s"),
        "product": rng.integers(500, size=events),
        "amount": rng.gamma(2, 20, events),
    }
    products = pd.DataFrame({"product": np.arange(500), "price": rng.gamma(2, 5, 500)})
    return {"orders": pd.DataFrame(orders, copy=False), "products": products}


def ours(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """With the links and times inferred."""
    labels = Labels("count(orders) == 0", per="customer", within="30D", tables=tables)
    return labels.X.assign(label=labels.y)


def duck(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    import duckdb

    with duckdb.connect(config={"threads": 1}) as database:
        database.register("orders", tables["orders"])
        return database.sql(QUERY).df()


def timed(tool: str, events: int) -> tuple[float, float, int, int]:
    """Seconds of CPU, peak GB, the rows, and a digest of them that ignores their order."""
    run = {"fetchfe": ours, "duckdb": duck}[tool]
    run(log(10_000))  # compiles
    tables, start = log(events), time.process_time()
    rows = run(tables)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    rows = rows.astype({"cutoff": "M8[s]", "label": np.int64})
    return seconds, peak / 2**20, len(rows), int(pd.util.hash_pandas_object(rows, False).sum())


def figures(events: int) -> list[Row]:
    results = {}
    for tool in ("fetchfe", "duckdb"):
        # Any other kind of child would start from this process's peak memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
            results[tool] = process.submit(timed, tool, events).result()
    own, theirs = results.values()
    if own[2:] != theirs[2:]:
        raise SystemExit("The labels differ from DuckDB's.")
    found = {"rows": own[2], "seconds": own[0], "peak GB": own[1], "DuckDB's seconds": theirs[0]}
    found |= {"DuckDB's peak GB": theirs[1], "times as long as DuckDB": own[0] / theirs[0]}
    return [{"figure": name, "value": float(value)} for name, value in found.items()]


def measure(args: Namespace, ledger: Ledger) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    ledger.fill({"events": args.events}, figures, args.events)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for events, run in rows.groupby("events"):
        command.show(f"{events:,} events", run.set_index("figure")[["value"]])


def main() -> None:
    parser = command.options(__doc__, tables=False)
    parser.add_argument("--events", type=int, default=10_000_000)
    args = parser.parse_args()
    ledger = Ledger(args.results / "labels.csv", ["events"], ["figure", "value"])
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
