"""How the time of the exports grows with the events.

    python -m benchmarks.past.exports [--events 10000] [--parts duckdb python]

A plan with every statistic and kind of window runs on so many events, and on ten times as many in
the same two years. There is a main row for every fourth event. The command fails if the time grows
more than 15 times, or if a result is not that of `transform`. Times are of one core.
"""

import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from benchmarks import command
from benchmarks.past.speed import DAYS, START, plan_of
from fetchfe import Plan

MOST_GROWTH = 15
FORMULAS = [
    *(f'{name}(orders.x0, last="30D")' for name in ("sum", "mean", "std", "min", "max", "trend")),
    *(f"{name}(orders)" for name in ("count", "count_times", "days_since", "days_since_first")),
    'mean(orders.x0, last="3 months")',
    "max(orders.x0, last=20)",
    'distinct(orders.x1, last="90D")',
    "latest(orders.x0, back=2)",
    'decayed_mean(orders.x0, half_life="7D")',
]


def tables(events: int, keys: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(0)

    def table(size: int, time: str) -> pd.DataFrame:
        moments = START + pd.to_timedelta(rng.integers(2 * DAYS * 86_400, size=size), "s")
        return pd.DataFrame({"customer": rng.integers(keys, size=size), time: moments})

    orders = table(events, "at").assign(x0=rng.normal(size=events))
    rows = table(events // 4, "date").reset_index(names="id")
    return rows, orders.assign(x1=rng.integers(events // 10, size=events))


def in_duckdb(plan: Plan) -> Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]:
    query = plan.to_sql("main", passthrough="id")

    def run(rows: pd.DataFrame, orders: pd.DataFrame) -> pd.DataFrame:
        database = duckdb.connect(config={"threads": 1})
        database.register("main", rows).register("orders", orders)
        return database.sql(query).df().sort_values("id")

    return run


def in_python(plan: Plan) -> Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]:
    module: dict[str, Any] = {"__name__": __name__}
    exec(plan.to_python(), module)
    return lambda rows, orders: module["transform"](rows, {"orders": orders})


def growth(plan: Plan, part: str, events: int, one_key: bool) -> dict[str, float]:
    run, took = {"duckdb": in_duckdb, "python": in_python}[part](plan), []
    for size in (events, 10 * events):
        rows, orders = tables(size, 1 if one_key else size // 20)
        started = time.process_time()
        result = run(rows, orders)
        took.append(time.process_time() - started)
        expected = plan.transform(rows, {"orders": orders})
        np.testing.assert_allclose(result[plan.columns], expected, 1e-9, 1e-9)
    return {"seconds": took[0], "with ten times the events": took[1], "ratio": took[1] / took[0]}


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parts = ["duckdb", "python"]
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args, plan = parser.parse_args(), plan_of(FORMULAS)
    cases = {
        f"{part}, {keys}": growth(plan, part, args.events, keys == "one key")
        for part in args.parts
        for keys in ("one key", "20 events a key")
    }
    results = pd.DataFrame(cases).T.rename_axis("export")
    command.show(f"{len(FORMULAS)} features, from {args.events:,} events", results)
    raise SystemExit(int(results["ratio"].max() > MOST_GROWTH))


if __name__ == "__main__":
    main()
