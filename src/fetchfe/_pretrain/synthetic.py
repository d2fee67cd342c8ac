"""Endless made-up tables, and made-up targets for any table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fetchfe._expr.nodes import Expr
from fetchfe._pretrain.effects import KINDS, draw_block
from fetchfe._pretrain.planting import normal_ranks, plant
from fetchfe._table.values import Floats

_WIDE_SHARE = 0.15


class Task(NamedTuple):
    features: pd.DataFrame
    target: np.ndarray  # empty for a table that has none
    classify: bool
    planted: tuple[Expr, ...] = ()
    options: Mapping[str, Any] | None = None  # for `read_problem`: the time, and linked tables

    @property
    def has_target(self) -> bool:
        return len(self.target) > 0


def numbers(rows: int, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Columns of mixed shapes and scales, some of which move together."""
    factors = rng.standard_normal((4, rows))
    scale_spread, most_loading = rng.choice([0.0, 0.3, 1.0]), rng.choice([0.0, 0.5, 0.85])
    columns = {}
    for i in range(count):
        loading = rng.uniform(0, most_loading)
        z = loading * factors[rng.integers(4)] + np.sqrt(1 - loading**2) * rng.normal(size=rows)
        shapes = (
            z,
            z + rng.uniform(3, 6),
            np.exp(z * rng.uniform(0.3, 0.9)),
            normal_ranks(z) + rng.uniform(1.8, 4),
            np.round(3 * np.exp(0.6 * z)) + 1,
        )
        shape = rng.choice(len(shapes), p=[0.15, 0.2, 0.3, 0.25, 0.1])
        columns[f"x{i}"] = shapes[shape] * np.exp(scale_spread * rng.normal())
    return pd.DataFrame(columns)


def synthetic_task(rng: np.random.Generator, rows: int = 2_000) -> Task:
    wide = rng.random() < _WIDE_SHARE
    kinds = [make for make, share in KINDS.items() if not wide and rng.random() < share]
    blocks = [draw_block(make, rows, rng) for make in kinds]
    count = rng.integers(60, 101) if wide else rng.choice([6, 10, 20, 30, 45][: 3 if blocks else 5])
    features = numbers(rows, int(count), rng)
    for i in range(rng.choice([0, 0, 2, 3])):
        sizes = rng.dirichlet(np.ones(rng.choice([3, 8, 25, 80])))
        features[f"group{i}"] = pd.Categorical(rng.choice(len(sizes), rows, p=sizes).astype(str))
    formulas = [0.0, 0.8, 0.2] if wide else [0.35, 0.55, 0.1] if blocks else [0.1, 0.7, 0.2]
    orders = rng.choice([1, 2, 3, 4], rng.choice(3, p=formulas), p=[0.1, 0.2, 0.35, 0.35])
    effects = sum((effect for _, effect in blocks), np.zeros(rows))
    task = planted_task(features, orders.tolist(), rng, effects=effects)
    # The blocks join last, so that no formula uses an idle one, and at random places.
    parts = [{name: column} for name, column in features.items()]
    for block, _ in blocks:
        parts.insert(rng.integers(len(parts) + 1), {**block})
    return task._replace(features=pd.DataFrame({k: v for part in parts for k, v in part.items()}))


def planted_task(
    features: pd.DataFrame,
    orders: list[int],
    rng: np.random.Generator,
    held_out: bool = False,
    effects: Floats | float = 0.0,
) -> Task:
    """A target made of formulas, group effects, a few plain effects as distractors, and noise."""
    columns = {
        str(name): column.to_numpy(float, na_value=np.nan)
        for name, column in features.select_dtypes("number").items()
        if column.nunique() > 2
    }
    plants = [p for order in orders if (p := plant(columns, order, rng, held_out)) is not None]
    signal = sum((_linked(values, rng) for _, values in plants), np.zeros(len(features)))
    signal += effects
    for values in [*columns.values()][:: max(len(columns) // 3, 1)]:
        signal += rng.uniform(0, 0.2) * normal_ranks(values)
    groups = [
        column.cat.codes.to_numpy() for _, column in features.select_dtypes("category").items()
    ]
    if groups and columns:
        measure = columns[rng.choice(list(columns))]
        signal += rng.uniform(0, 1) * _group_effect(groups, measure, rng)
    target, classify = noisy_target(signal, rng)
    return Task(features, target, classify, tuple(formula for formula, _ in plants))


def noisy_target(signal: Floats, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    """The signal with noise, and whether that was then cut into classes."""
    target = signal + rng.uniform(0.1, 0.6) * rng.normal(size=len(signal))
    classes = rng.choice([0, 2, 3], p=[0.6, 0.32, 0.08])
    if classes:
        cuts = np.quantile(target, (np.arange(1, classes) + rng.uniform(-0.4, 0.4)) / classes)
        target = cuts.searchsorted(target)
    return target, bool(classes)


def _linked(values: Floats, rng: np.random.Generator) -> Floats:
    """The formula's effect: its ranks, or its values with the tails pulled in."""
    held = np.clip(values, *np.nanquantile(values, [0.02, 0.98]))
    if rng.random() < 0.5 or not np.nanstd(held):
        return normal_ranks(values)
    return np.nan_to_num((held - np.nanmean(held)) / np.nanstd(held))


def _group_effect(groups: list[np.ndarray], measure: Floats, rng: np.random.Generator) -> Floats:
    """A level per group or per pair of groups, the group's size, or a place within the group."""
    first, second = (groups[i].astype(int) + 1 for i in rng.permutation(len(groups))[[0, -1]])
    by_group = pd.Series(measure).groupby(first)
    effects = (
        rng.normal(size=first.max() + 1)[first],
        rng.normal(size=(first.max() + 1, second.max() + 1))[first, second],
        np.bincount(first)[first],
        measure - by_group.transform("mean"),
        by_group.transform("mean"),
    )
    return normal_ranks(np.asarray(effects[rng.integers(len(effects))], float))
