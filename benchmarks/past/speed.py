"""The speed and memory of aggregates over a row's past, on made-up customers and orders.

    python -m benchmarks.past.speed --environments FOLDER

Every part has one core. Run nothing beside it.
"""

import multiprocessing
import os
import resource
import subprocess
import tempfile
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import command
from benchmarks.ledger import Ledger, Row
from benchmarks.peers.environment import ONE_THREAD, REQUIREMENTS, install
from benchmarks.speed.stopwatch import seconds
from fetchfe import FetchTransformer, Plan, Related
from fetchfe._expr.parsing import parse
from fetchfe._fit.reading import read_problem
from fetchfe._plan.building import build
from fetchfe._plan.contents import About
from fetchfe._plan.layout import LAYOUTS

HERE = Path(__file__).resolve().parent
PINS = {"featuretools": REQUIREMENTS / "featuretools.txt", "getml": HERE / "getml.txt"}
NUMBERS = [f"x{i}" for i in range(5)]
FORMULAS = [
    "count(orders)",
    *(f"{s}(orders.{x})" for s in ("sum", "mean", "min", "max") for x in NUMBERS),
]
PLANTED = 'mean(orders.x0, last="30D")'
START, DAYS, BUDGET = pd.Timestamp("2023-01-01"), 365, 100


def shop(rows: int, events: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Five rows a customer, each at a midnight of the second year. Orders come in no order."""
    rng, customers = np.random.default_rng(0), rows // 5
    days = DAYS + np.sort(rng.integers(DAYS // 5, size=(customers, 5)) + np.arange(5) * (DAYS // 5))
    main = pd.DataFrame(
        {
            "customer": np.arange(customers).repeat(5),
            "date": START + pd.to_timedelta(days.ravel(), "D"),
        }
    )
    moments = START + pd.to_timedelta(rng.integers(2 * DAYS * 43_200, size=events) * 2 + 1, "s")
    orders = {"customer": rng.integers(customers, size=events), "at": moments}
    orders |= {name: rng.normal(size=events) for name in NUMBERS}
    return main.assign(y=rng.normal(size=len(main))), pd.DataFrame(orders, copy=False)


def plan_of(formulas: list[str]) -> Plan:
    rows, orders = shop(100, 1_000)
    related = {"orders": Related(orders, "customer", "at")}
    problem = read_problem(rows, rows.pop("y"), model="linear", time_order="date", related=related)
    features = [parse(text, problem.kinds, problem.schema) for text in formulas]
    inputs = problem.frame.names, problem.fields
    plan = Plan(
        build(
            problem.sample.fitter(0), *inputs, features, (), LAYOUTS["new"], About(), problem.schema
        )
    )
    plan.transform(rows, {"orders": orders})  # compiles
    return plan


def quickest(plan: Plan, rows: pd.DataFrame, orders: pd.DataFrame) -> float:
    return min(seconds(plan.transform, rows, {"orders": orders}) for _ in range(3))


def against(tool: str, args: Namespace) -> dict[str, float]:
    """Our time includes reading and sorting the tables."""
    plan, (rows, orders) = plan_of(FORMULAS), shop(int(50_000 * args.size), int(1e6 * args.size))
    python = install(tool, args.environments, PINS[tool])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows.to_feather(folder / "rows.feather")
        orders.to_feather(folder / "orders.feather")
        run = [python, "-P", "-W", "ignore", HERE / "peers.py", tool]
        subprocess.run(
            run, cwd=folder, env=os.environ | ONE_THREAD, check=True, stdout=subprocess.DEVNULL
        )
        with np.load(folder / "result.npz") as result:
            theirs, took = np.nan_to_num(result["values"]), float(result["seconds"])
    ours = np.nan_to_num(plan.transform(rows, {"orders": orders}).to_numpy())
    same = min(max(np.isclose(a, b, atol=1e-6).mean() for b in theirs.T) for a in ours.T)
    own = quickest(plan, rows, orders)
    figures = {"its features": theirs.shape[1], "rows that agree on each of ours, %": 100 * same}
    return figures | {
        "its seconds": took,
        "our seconds": own,
        "times as fast, a feature": took / theirs.shape[1] / (own / len(FORMULAS)),
    }


def growth(args: Namespace) -> dict[str, float]:
    plan, rows = plan_of(FORMULAS), int(500_000 * args.size)
    few, many = (quickest(plan, *shop(rows, rows * each)) for each in (2, 20))
    small = quickest(plan, *shop(rows // 10, rows * 2))
    return {
        "seconds, 20 events a row": many,
        "against a tenth of the events": many / few,
        "against a tenth of the events and rows": many / small,
    }


def scale(args: Namespace) -> dict[str, float]:
    # Any other kind of child would start from this process's peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(_fit, args.size).result()


def _fit(size: float) -> dict[str, float]:
    rows, orders = shop(int(500_000 * size), int(1e7 * size))
    signal = plan_of([PLANTED]).transform(rows, {"orders": orders}).iloc[:, 0].fillna(0)
    related = {"orders": Related(orders, "customer", "at")}
    search = FetchTransformer(
        time_order="date", related=related, time_budget=BUDGET * size, n_jobs=1, random_state=0
    )
    took = seconds(search.fit_transform, rows.drop(columns="y"), rows["y"] + signal)
    return {
        "seconds": took,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "the planted formula is first (1 is yes)": list(search.formulas_.values())[:1] == [PLANTED],
    }


def figures(part: str, args: Namespace) -> list[Row]:
    found = against(part, args) if part in PINS else {"growth": growth, "scale": scale}[part](args)
    return [{"figure": name, "value": float(value)} for name, value in found.items()]


def measure(args: Namespace, ledger: Ledger) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for part in args.parts:
        ledger.fill({"size": args.size, "part": part}, figures, part, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for size, run in rows.groupby("size"):
        command.show(f"Size {size:g}", run.set_index("part")[["figure", "value"]])


def main() -> None:
    parser, parts = command.options(__doc__, tables=False), [*PINS, "growth", "scale"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--environments", type=Path, required=True, help="a folder for the peers")
    parser.add_argument("--size", type=float, default=1.0, help="scales the tables and the budget")
    args = parser.parse_args()
    ledger = Ledger(args.results / "past_speed.csv", ["size", "part"], ["figure", "value"])
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
