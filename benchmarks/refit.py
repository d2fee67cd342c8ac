"""Whether a saved plan, refitted on its training rows, gives the same file and the same features.

python -m benchmarks.refit FOLDER RELATED
"""

import json
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import holdout
from benchmarks.past.gain import Task
from benchmarks.tables import read_tables
from fetchfe import FetchTransformer, Plan

Case = tuple[str, Any, Any, dict[str, Any]]


def cases(folder: Path, related: Path) -> Iterator[Case]:
    for table in read_tables(folder):
        split = holdout.splits(table)[0]
        yield table.name, split.train, split.y_train, {"model": "linear"}
    for entry in json.loads((related / "index.json").read_text()):
        task = Task.read(related, entry)
        X = task.train.copy()
        options = {name: entry[name] for name in ("task", "categorical", "horizon")}
        options |= {"time_order": entry["time"], "history": entry["entities"]}
        yield entry["name"], X, X.pop(entry["target"]), options | {"related": task.links()}


def is_same(search: FetchTransformer, X: Any, y: Any, folder: Path) -> bool:
    features = search.fit_transform(X, y)
    search.plan_.save(folder / "fitted.json")
    tables = {name: each.frame for name, each in (search.related or {}).items()}
    plan, again = Plan.load(folder / "fitted.json").refit_transform(X, y, tables)
    plan.save(folder / "refitted.json")
    files = {(folder / name).read_bytes() for name in ("fitted.json", "refitted.json")}
    return len(files) == 1 and again.equals(features)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="tables and their index.json")
    parser.add_argument("related", type=Path, help="tasks with related tables")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, X, y, options in cases(args.folder, args.related):
            search = FetchTransformer(**options, time_budget=8, n_jobs=1, random_state=0)
            verdict = "the same" if is_same(search, X, y, Path(folder)) else "DIFFERENT"
            print(f"{name}: {len(search.formulas_)} features, {verdict}", flush=True)


if __name__ == "__main__":
    main()
