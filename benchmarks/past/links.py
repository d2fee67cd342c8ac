"""Whether the links and times of each task are inferred from its bare tables.

    python -m benchmarks.past.links FOLDER [--events 10000000]

A link that index.json lacks is listed as further, to be judged by eye. With --events, it also
times the inference on a made-up log, against sorting that log by key and time.
"""

import json
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import command
from benchmarks.past.gain import Task
from fetchfe import FetchError
from fetchfe._history.inference import Links, infer_links
from fetchfe._history.related import key_pairs, parents
from fetchfe._table.frame import Frame


def compare(entry: dict[str, Any], links: Links) -> dict[str, Any]:
    stated = {
        (name, table["parent"], frozenset(table["on"].items()), table["time"])
        for name, table in entry["tables"].items()
    }
    found = {
        (name, parent, frozenset(key_pairs(each)), each.time)
        for name, each in links.related.items()
        for parent in parents(each)
    }
    missed, further = (
        "; ".join(sorted(f"{n} under {p or 'main'} by {dict(on)} at {t}" for n, p, on, t in side))
        for side in (stated - found, found - stated)
    )
    return {
        "found": f"{len(stated & found)} of {len(stated)}",
        "missed": missed,
        "further": further,
    }


def check(task: Task) -> dict[str, dict[str, Any]]:
    """As a fit infers them, and as `Labels` does, which knows the key but has no main table."""
    entry, rows = task.entry, {}
    main = Frame(task.rows.drop(columns=entry["target"]))
    key = next(list(table["on"]) for table in entry["tables"].values() if not table["parent"])
    routes: dict[str, Any] = {"fit": {"main": main, "needs_time": True}, "labels": {"per": key}}
    for route, given in routes.items():
        start = time.process_time()
        try:
            links = infer_links(task.related, **given)
            rows[route] = compare(entry, links)
            rows[route]["main time"] = links.time == entry["time"] if route == "fit" else ""
        except FetchError as error:
            rows[route] = {"asks": str(error)}
        rows[route]["seconds"] = time.process_time() - start
    return rows


def speed(events: int) -> pd.DataFrame:
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=365)
    customers, products = np.arange(events // 20), np.arange(5_000)
    orders = pd.DataFrame({"id": np.arange(events), "placed": rng.choice(days, events)})
    orders["customer_id"], orders["product_id"] = (
        rng.choice(ids, events) for ids in (customers, products)
    )
    tables = {
        "orders": orders,
        "customers": pd.DataFrame({"id": customers, "born": pd.Timestamp("1990-01-01")}),
        "products": pd.DataFrame({"id": products, "price": rng.random(len(products))}),
    }
    main = Frame(pd.DataFrame({"customer_id": customers, "date": rng.choice(days, len(customers))}))
    seconds = {}
    for name, work in {
        "fit": lambda: infer_links(tables, main),
        "labels": lambda: infer_links(tables, per=["customer_id"]),
        "sorting": lambda: orders.sort_values(["customer_id", "placed"]),
    }.items():
        start = time.process_time()
        work()
        seconds[name] = time.process_time() - start
    return pd.DataFrame({"seconds": seconds}).assign(ratio=lambda f: f / seconds["sorting"])


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="tables and their index.json")
    parser.add_argument("--events", type=int)
    args = parser.parse_args()
    entries = json.loads((args.folder / "index.json").read_text())
    rows = {
        (entry["name"], route): row
        for entry in entries
        if entry["tables"]
        for route, row in check(Task.read(args.folder, entry)).items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["task", "route"])
    command.show("Inferred links", table)
    if args.events:
        command.show(f"{args.events:,} events", speed(args.events))


if __name__ == "__main__":
    main()
