"""A first search, on a made-up table whose answer is known."""

import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source
from fetchfe._cli.fitting import fit_file
from fetchfe._cli.messages import say
from fetchfe._cli.training import Roles
from fetchfe._files import replacing

ROWS = 4_000
# No clock, so that every machine finds the same plan.
SETTINGS = {"max_epochs": 2, "time_budget": None, "random_state": 0, "verbose": 1, "output": "all"}


def heart_table(rows: int, seed: int) -> pd.DataFrame:
    """Made-up patients, whose risk rises with age, smoking and an unusual BMI."""
    random = np.random.default_rng(seed)
    age = random.integers(30, 80, rows)
    height = random.normal(1.70, 0.10, rows).round(2)
    weight = (random.lognormal(np.log(26), 0.17, rows) * height**2).round(1)
    smoker = random.random(rows) < 0.25
    cholesterol = random.normal(200, 35, rows).round()
    log_odds = 0.6 * (np.abs(weight / height**2 - 24) - 4) + 0.04 * (age - 55) + 0.7 * smoker
    return pd.DataFrame(
        {
            "age": age,
            "height": height,
            "weight": weight,
            "smoker": np.where(smoker, "yes", "no"),
            "cholesterol": cholesterol.astype(int),
            "resting_pulse": random.normal(72, 9, rows).round().astype(int),
            "disease": (log_odds > random.logistic(size=rows)).astype(int),
        }
    )


def new_patients() -> pd.DataFrame:
    """Rows to apply the plan to. On its training rows, a feature may have seen the target."""
    return heart_table(100, seed=1).drop(columns="disease")


def run_demo(folder: Path) -> int:
    folder = new_folder(folder)
    table, new, plan = folder / "heart.csv", folder / "new.csv", folder / "plan.json"
    with replacing(table) as draft:
        heart_table(ROWS, seed=0).to_csv(draft, index=False)
    with replacing(new) as draft:
        new_patients().to_csv(draft, index=False)
    say(f"Made {table}: {ROWS:,} synthetic patients, not real people or medical evidence.")
    say("Their risk depends on the body mass index, weight / height², which is not a column.")
    say("The search is not told so. Its first run also compiles a while.")
    settings = SETTINGS | {"cv": 5, "max_epochs": 1}  # brief, but every row is tested
    status = fit_file(Source(table, ReadOptions()), Roles("disease"), settings, plan)

    suggest(
        ["show", plan],
        ["transform", plan, new, "--output", folder / "features.csv"],
        ["export", plan, "--to", "sql"],
        [
            "fit",
            table,
            "--target",
            "disease",
            "--plan",
            folder / "longer.json",
            "--output",
            folder / "train.csv",
            "--report",
            folder / "report.html",
        ],
    )
    return status


def suggest(*commands: Sequence[object]) -> None:
    print("\nNext, try:")
    for command in commands:
        print(f"  {spelt(command)}")


def spelt(command: Sequence[object]) -> str:
    return shlex.join(["fetchfe", *map(str, command)])


def new_folder(folder: Path) -> Path:
    """The folder if it is new or empty, or else the first such among folder-2, folder-3, ..."""
    numbers = count(2)
    choice = folder
    while choice.exists() and (not choice.is_dir() or any(choice.iterdir())):
        choice = folder.resolve().with_name(f"{folder.resolve().name}-{next(numbers)}")
    choice.mkdir(parents=True, exist_ok=True)
    return choice
