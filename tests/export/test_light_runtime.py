"""A program that only applies or exports a plan loads nothing that the search needs."""

import subprocess
import sys

import numpy as np
import pandas as pd

HEAVY = {"jax", "numba", "lightgbm", "sklearn", "dask", "distributed"}
PROGRAM = """
import sys
import pandas as pd
from fetchfe import Plan

plan = Plan.load("plan.json")
plan.transform(pd.read_csv("rows.csv"))
plan.transform_record({"x": 1, "z": 2.5, "key": "a", "day": "2024-05-01"})
plan.to_python()
plan.drop(list(plan.formulas)[0]).to_sql()
print(*{name.partition(".")[0] for name in sys.modules})
"""


def test_applying_a_plan_imports_nothing_heavy(make_plan, tmp_path):
    x, z = np.random.default_rng(0).normal(size=(2, 20))
    days = pd.date_range("2024-01-01", periods=20)
    frame = pd.DataFrame({"x": x, "z": z, "key": ["a", "b"] * 10, "day": days})
    texts = ["neighbours(x, z, k=3)", "linear(x, key)", "count(cross(key, month(day)))", "x / z"]
    make_plan(frame, texts).save(tmp_path / "plan.json")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True)
    assert "fetchfe" in output.split()
    assert not HEAVY & set(output.split())
