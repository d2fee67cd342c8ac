"""Speed of applying plans: to one record, and to a batch against plain NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.speed.stopwatch import cpu_seconds
from fetchfe import Plan
from fetchfe._expr.computing import CrossFit, Fitter
from fetchfe._expr.parsing import parse
from fetchfe._plan.building import build
from fetchfe._plan.contents import About, Contents
from fetchfe._plan.layout import LAYOUTS
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields
from fetchfe._table.target import read_target

TRAINING_ROWS = 20_000
BATCH_ROWS = (10_000, 200_000)
RECORDS = 200
FORMULAS = (
    "weight / square(height)",
    "debt / income",
    "log(income)",
    "sqrt(debt)",
    "age * weight",
    "income - debt",
    "log(income) / age",
    "linear(age, debt, height, tier)",
    "abs_diff(age, visits)",
    "max(debt, income)",
    "distance(east, north, 3.5, -1.25)",
    "hinge(age, at=50)",
    "row_mean(debt, income, weight)",
    "is_missing(income)",
    "month(joined)",
    "weekday(joined)",
    "days_between(joined, seen)",
    "rank(income)",
    "count(city)",
    "target_mean(city)",
    "target_mean(visits)",
    "target_mean(cross(bin(age, bins=8), tier))",
    "group_mean(income, city)",
    "group_ratio(debt, tier)",
    "number_in(tier)",
)
PLAIN = (
    *FORMULAS[:7],
    "abs_diff(age, visits)",
    "max(debt, income)",
    "(income - debt) / visits",
    "east * north + age",
    "square(east) + square(north)",
)
CONDITIONS = (
    'age >= 65 and tier == "unlimited"',
    "debt / income > 0.4 or visits == 0",
    "coalesce(income, debt * 3)",
    "if(visits > 5, log1p(debt), 0)",
    "weight / height ** 2",
    'joined < "2020-01-01"',
)
RECORD_PLANS = {
    "12 plain formulas": (PLAIN, "all"),
    "6 conditions and powers": (CONDITIONS, "all"),
    "25 formulas with lookups and dates": (FORMULAS, "all"),
    "the same as 70 scaled numbers": (FORMULAS, "numeric"),
}


def measure() -> dict[str, float]:
    """Return the figures by readable name."""
    contents = _fitted(FORMULAS)
    return {
        f"{rows:,} rows: {name}": figure
        for rows in BATCH_ROWS
        for name, figure in _measure_batch(contents, _table(rows, seed=2)).items()
    }


def measure_records() -> dict[str, float]:
    """Return the figures for one record at a time."""
    return {
        f"{plan}: {name}": figure
        for plan, (formulas, layout) in RECORD_PLANS.items()
        for name, figure in _measure_record(Plan(_fitted(formulas, layout))).items()
    }


def _measure_record(plan: Plan) -> dict[str, float]:
    table = _table(RECORDS, seed=1)
    records, frames = table.to_dict("records"), [table[i : i + 1] for i in range(RECORDS // 20)]
    new = list(plan.formulas)
    singly = pd.DataFrame(map(plan.transform_record, records))
    np.testing.assert_array_equal(singly[new], plan.transform(table)[new])
    ours, framed = cpu_seconds(
        lambda: list(map(plan.transform_record, records)), lambda: list(map(plan.transform, frames))
    )
    return {
        "microseconds a record": ours / len(records) * 1e6,
        "times as fast as a frame of one row": framed / len(frames) / (ours / len(records)),
    }


def _measure_batch(contents: Contents, table: pd.DataFrame) -> dict[str, float]:
    plan = Plan(contents)
    new = list(plan.formulas)
    np.testing.assert_allclose(plan.transform(table)[new], _direct(table, contents)[new])
    ours, direct = cpu_seconds(lambda: plan.transform(table), lambda: _direct(table, contents))
    return {
        "million rows a second": len(table) / ours / 1e6,
        "times as long as plain NumPy": ours / direct,
    }


def _table(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    joined = np.datetime64("2015-01-01", "us") + rng.integers(3_000, size=rows).astype("m8[D]")
    columns = {
        "age": rng.integers(18, 90, rows),
        "height": rng.normal(1.7, 0.1, rows),
        "weight": rng.normal(75, 12, rows),
        "income": np.where(rng.random(rows) < 0.05, np.nan, rng.lognormal(10, 1, rows)),
        "debt": rng.lognormal(8, 2, rows),
        "visits": rng.poisson(6, rows),
        "east": rng.normal(0, 5, rows),
        "north": rng.normal(0, 5, rows),
        "city": np.char.add("city ", rng.integers(500, size=rows).astype(str)),
        "tier": rng.choice(["5 GB", "20 GB", "100 GB", "unlimited"], rows),
        "joined": joined,
        "seen": joined + rng.integers(10**8, size=rows).astype("m8[s]"),
    }
    return pd.DataFrame(columns)


def _fitted(formulas: Sequence[str], layout: str = "all") -> Contents:
    table = _table(TRAINING_ROWS, seed=0)
    frame = Frame(table)
    fields = infer_fields(frame)
    target = read_target(table["weight"] + table["visits"], len(table))
    fitter = Fitter(frame.read(fields), target, CrossFit([]))
    features = [parse(text, {field.label: field.kind for field in fields}) for text in formulas]
    return build(fitter, frame.names, fields, features, (), LAYOUTS[layout], About())


@np.errstate(all="ignore")
def _direct(table: pd.DataFrame, contents: Contents) -> pd.DataFrame:
    """FORMULAS as one would write them by hand, with no checks, from a frame to a frame."""
    names = ["age", "height", "weight", "income", "debt", "visits", "east", "north"]
    age, height, weight, income, debt, visits, east, north = (
        table[name].to_numpy(float) for name in names
    )
    joined, seen = table["joined"].to_numpy(), table["seen"].to_numpy()
    city, tier = pd.factorize(table["city"]), pd.factorize(table["tier"])
    states = contents.states

    def positions(known: np.ndarray, column: Any) -> np.ndarray:
        if isinstance(column, tuple):
            codes, levels = column
            return positions(known, levels.to_numpy(object))[codes]
        nearest = np.minimum(known.searchsorted(column), len(known) - 1)
        return np.where(known[nearest] == column, nearest, -1)

    def find(state: Any, column: Any) -> np.ndarray:
        return np.append(state.values, state.default)[positions(state.keys, column)]

    log_income, missing = np.log(income), np.isnan(income)
    pairs = states["cross(bin(age, bins=8), tier)"]
    band = states["bin(age, bins=8)"].edges.searchsorted(age, "right")
    pair = positions(pairs.pairs, band * len(pairs.right) + positions(pairs.right, tier))
    model = states["linear(age, debt, height, tier)"]
    *terms, levels = model.terms
    slopes = (
        np.clip(x, term.low, term.high) * term.slope
        for x, term in zip((age, debt, height), terms, strict=True)
    )
    gigabytes = [float(text.split()[0]) if text[0].isdigit() else np.nan for text in tier[1]]
    values = [
        weight / height**2,
        debt / income,
        log_income,
        np.sqrt(debt),
        age * weight,
        income - debt,
        log_income / age,
        model.intercept + sum(slopes) + find(levels, tier),
        np.abs(age - visits),
        np.maximum(debt, income),
        np.sqrt((east - 3.5) ** 2 + (north + 1.25) ** 2),
        np.maximum(age - 50, 0),
        (debt + np.where(missing, 0, income) + weight) / (3 - missing),
        missing.astype(float),
        joined.astype("M8[M]").astype(int) % 12 + 1.0,
        (joined.astype("M8[D]").astype(int) + 3) % 7.0,
        (seen - joined) / np.timedelta64(1, "D"),
        np.where(missing, np.nan, states["rank(income)"].edges.searchsorted(income, "right") / 64),
        find(states["count(city)"], city),
        find(states["target_mean(city)"], city),
        find(states["target_mean(visits)"], visits),
        find(states["target_mean(cross(bin(age, bins=8), tier))"], pair),
        find(states["group_mean(income, city)"], city),
        debt / find(states["group_ratio(debt, tier)"], tier),
        np.array(gigabytes)[tier[0]],
    ]
    new = {output.name: column for output, column in zip(contents.outputs, values, strict=True)}
    return pd.concat([table, pd.DataFrame(new, table.index, copy=False)], axis=1)
