"""Wrote the files beside it, under fetchfe 0.1.0 (commit 3ef20a3). Never run it under another."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from fetchfe import FetchTransformer, pretrain

rng = np.random.default_rng(0)
table = pd.DataFrame(
    {
        "weight": rng.integers(45, 130, 400),
        "height": rng.integers(145, 205, 400),
        "visits": rng.integers(0, 9, 400),
        "city": rng.choice([f"city {i}" for i in range(12)], 400),
        "seen": (np.datetime64("2024-01-01") + rng.integers(0, 300, 400)).astype(str),
    }
)
weekend = pd.to_datetime(table.seen).dt.weekday > 4
risk = 1e4 * table.weight / table.height**2 + 6 * weekend + rng.normal(size=400)
table.assign(risk=risk.round().astype(int)).to_csv("table.csv", index=False)

X = pd.read_csv("table.csv")
y = X.pop("risk")
common = {"time_budget": None, "max_epochs": 2, "n_jobs": 1, "random_state": 0}
fits = {
    "trees": (FetchTransformer(checkpoint="checkpoint.safetensors", **common), y),
    "numeric": (FetchTransformer("linear", output="numeric", **common), y > 30),
}
for name, (search, target) in fits.items():
    search.fit(X, target)
    search.plan_.save(f"{name}.json")
    Path(f"{name}.pickle").write_bytes(pickle.dumps(search))
    search.transform(X[:25]).to_csv(f"{name}.csv", index=False)
pretrain(
    [(X, y)],
    "policy.safetensors",
    time_budget=None,
    max_steps=1,
    checkpoint="training.safetensors",
    n_jobs=1,
)
