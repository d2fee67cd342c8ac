"""From a made-up shop's log and one question to a model's scores for today."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from typer import Typer

from fetchfe._cli.demo import new_folder, spelt, suggest
from fetchfe._cli.demo_shop import LINKS, monthly_rows, shop_log
from fetchfe._cli.messages import say
from fetchfe._cli.running import run
from fetchfe._files import write_whole

QUESTION = [
    *("--per", "customer"),
    *("--predict", "count(orders) == 0"),
    *("--within", "30D"),
    *("--where", "days_since(orders) <= 90"),
]


def run_related_demo(app: Typer, folder: Path) -> int:
    folder, tables = new_folder(folder), shop_log(seed=0)
    for name, table in (tables | monthly_rows(tables["orders"])).items():
        write_whole(folder / f"{name}.csv", table.to_csv(index=False).encode())
    write_whole(folder / "tables.toml", LINKS.encode())
    say(f"Made a synthetic shop's orders.csv and products.csv in {folder}.")
    say("A customer leaves more often after buying a product that has a low rating.")
    say("The search is not told so. Its first run also compiles a while.")

    log = [folder / f"{name}.csv" for name in tables]
    plan, train, today = (folder / name for name in ("plan.json", "train.csv", "today.csv"))
    # No clock, so that every machine finds the same plan.
    fit = ["fit", *log, *QUESTION, "--epochs", 2, "--plan", plan, "--output", train]
    for command in (fit, ["transform", plan, *log, "--output", today]):
        print(f"\n$ {spelt(command)}", flush=True)
        if status := run(app, list(map(str, command))):
            return status
    _score(train, today, folder / "scores.csv")
    suggest(
        ["show", plan],
        ["transform", plan, *log, "--at", "2025-06-01", "--output", folder / "june.csv"],
        ["export", plan, "--to", "sql", "--labels"],
    )
    return 0


def _score(train: Path, today: Path, path: Path) -> None:
    X, rows = pd.read_csv(train), pd.read_csv(today)
    y = X.pop("label")
    model = lightgbm.LGBMClassifier(num_leaves=8, learning_rate=0.05, verbosity=-1).fit(X, y)
    risk = np.asarray(model.predict_proba(rows[X.columns]))[:, 1]
    scores = rows[["customer"]].assign(risk=risk.round(3))
    scores = scores.sort_values("risk", ascending=False, kind="stable")
    write_whole(path, scores.to_csv(index=False).encode())
    print(f"\nLightGBM learned from {train.name}, and scored {today.name} into {path}.")
    print("These customers are the least likely to order in the next 30 days:")
    print(scores.head().to_string(index=False))
