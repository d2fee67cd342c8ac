"""Wrote the files beside it, under commit f0b7017. Never run it under another."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from fetchfe import FetchTransformer, Related, pretrain
from fetchfe._cli import main

COMMON = {"time_budget": None, "max_epochs": 2, "n_jobs": 1, "random_state": 0}
rng = np.random.default_rng(0)


def store(name, search, rows):
    search.plan_.save(f"{name}.json")
    Path(f"{name}.pickle").write_bytes(pickle.dumps(search))
    search.transform(rows).to_csv(f"{name}.csv", index=False)


X = pd.read_csv("../3ef20a3/table.csv")
y = X.pop("risk")
stored = ["target_mean(city)", "neighbours(height, weight, k=12)", "count(weight)"]
fits = {
    "trees": (FetchTransformer(checkpoint="checkpoint.safetensors", **COMMON), y),
    "numeric": (FetchTransformer("linear", output="numeric", **COMMON), y > 30),
    "categorical": (FetchTransformer(output="categorical", protected=["visits"], **COMMON), y),
    "statistics": (FetchTransformer(required=stored, **COMMON), y),
}
for name, (search, target) in fits.items():
    store(name, search.fit(X, target), X[:25])
pretrain(
    [(X, y)],
    "policy.safetensors",
    time_budget=None,
    max_steps=1,
    checkpoint="training.safetensors",
    n_jobs=1,
)


# Zoned times on both sides of a change of clocks, where a day is not 24 hours.
def moments(rows):
    hours = pd.to_timedelta(rng.integers(0, 24 * 60, rows), "h")
    return pd.Timestamp("2024-03-01", tz="UTC") + hours


def read(name):
    table = pd.read_csv(f"{name}.csv")
    return table.assign(at=pd.to_datetime(table["at"], utc=True).dt.tz_convert("Europe/Rome"))


amounts = rng.integers(1, 90, 900)
orders = pd.DataFrame({"user": rng.integers(0, 8, 900), "at": moments(900), "amount": amounts})
visits = pd.DataFrame({"user": rng.integers(0, 8, 400), "at": moments(400), "page": amounts[:400]})
visits["spent"] = (visits["user"] + rng.normal(size=400)).round(2)
orders.to_csv("orders.csv", index=False)
visits.to_csv("visits.csv", index=False)
orders, visits = read("orders"), read("visits")
linked = FetchTransformer(
    time_order="at",
    horizon="2D",
    history=["user"],
    related={"orders": Related(orders, on="user", time="at")},
    required=[
        'count(orders, last="1D")',
        'sum(orders.amount, last="30D")',
        'latest(orders.amount, back="7D")',
        'decayed_mean(orders.amount, half_life="3D")',
        'mean(history.spent, by=user, last="7D")',
        'target_mean(bin(count(orders, last="14D"), bins=4))',
    ],
    checkpoint="linked.safetensors",
    **COMMON,
)
linked.fit(visits.drop(columns="spent"), visits["spent"])
store("linked", linked, visits.drop(columns="spent")[:300])

# The command line's plan remembers a mark for missing values.
marked = X.assign(weight=X["weight"].mask(X.index % 10 == 0, -999), risk=y)
marked.to_csv("marked_table.csv", index=False)
marked[:25].to_csv("marked_new.csv", index=False)
fit = "fit marked_table.csv --target risk --missing -999 --epochs 0 --plan marked.json --quiet"
main([*fit.split(), "--require", "weight / height"])
main(["transform", "marked.json", "marked_new.csv", "--output", "marked.csv"])
