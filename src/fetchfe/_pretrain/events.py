"""Made-up event tables, and entities at cut-off times whose target lies in their past."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from fetchfe._history.related import Related
from fetchfe._pretrain.effects import DAY
from fetchfe._pretrain.planting import normal_ranks
from fetchfe._pretrain.synthetic import Task, noisy_target, numbers
from fetchfe._table.values import Floats, Indices

# Time is counted in periods, and becomes dates only in the tables.
_PERIODS = 64
_FIRST_CUT_OFF = 16
_PERIOD_SECONDS = (900, 3_600, 6 * 3_600, DAY, DAY, 7 * DAY, 7 * DAY, 30 * DAY)
_WINDOWS = (4, 7, 14, 30, _PERIODS)
_PLANTED_SHARE = 0.25
_ITEMS = 60
_TRAITS = 4  # shown by the rate of events, a number, a category and a lookup


class Events(NamedTuple):
    """In the order of entity, and then of time."""

    entity: Indices
    time: Floats
    value: Floats
    flagged: np.ndarray
    columns: dict[str, Any]


def event_task(rng: np.random.Generator, rows: int = 2_000) -> Task:
    paired = rng.random() < 0.2
    entities = int(rng.choice([30, 60, 120] if paired else [60, 150, 400, 800]))
    period, start = int(rng.choice(_PERIOD_SECONDS)), int(rng.integers(12_000, 17_000)) * DAY

    def dated(time: Floats) -> pd.DatetimeIndex:
        return pd.to_datetime(start + (time * period).astype(np.int64), unit="s")

    traits = _traits(entities, rng)
    who, when = _cut_offs(rows, entities, rng)
    keys = {"entity": who}
    if paired:
        keys = {"home": who, "away": (who + rng.integers(1, entities, rows)) % entities}
    count = 1 if paired else int(rng.integers(1, 3))
    tables = [_events(traits, 25_000 // count, rng) for _ in range(count)]

    # Both sides of a pair are asked the same question, and the difference counts.
    planted = rng.random() < _PLANTED_SHARE
    sides, times = np.concatenate([*keys.values()]), np.tile(when, len(keys))
    values = (
        _planted(tables[0], sides, times, rng) if planted else _latent(traits, sides, times, rng)
    )
    signal = normal_ranks(values[:rows] - values[rows:] if paired else values)

    features = numbers(rows, int(rng.integers(1, 7)), rng)
    signal += rng.uniform(0, 0.5) * normal_ranks(features["x0"].to_numpy())
    features = features.assign(time=dated(when), **{k: pd.Categorical(v) for k, v in keys.items()})
    related: dict[str, Related] = {}
    for name, events in zip(rng.permutation(["orders", "visits", "logs"]), tables, strict=False):
        frame = pd.DataFrame({"entity": events.entity, "at": dated(events.time)} | events.columns)
        items = _items(rng)
        for key in keys:
            linked = f"{key}_{name}" if paired else str(name)
            related[linked] = Related(frame, on={key: "entity"}, time="at")
            if "item" in frame:
                related[f"{linked}_items"] = Related(items, on="item", parent=linked)
    options: dict[str, Any] = {"time_order": "time", "related": related}
    if paired or rng.random() < 0.5:
        options |= {"history": list(keys), "horizon": f"{period * rng.integers(1, 3)}s"}
    target, classify = noisy_target(signal, rng)
    return Task(features, target, classify, options=options)


def _traits(entities: int, rng: np.random.Generator) -> Floats:
    """[trait, entity, period]: a lasting part and one that drifts, with a variance of 1 in all."""
    memory = np.exp(-1 / rng.choice([6, 15, 40], (_TRAITS, 1)))
    drift = rng.normal(size=(_TRAITS, entities, _PERIODS))
    for t in range(1, _PERIODS):
        drift[..., t] = memory * drift[..., t - 1] + np.sqrt(1 - memory**2) * drift[..., t]
    lasting = rng.uniform(0.1, 0.8, (_TRAITS, 1, 1))
    return np.sqrt(lasting) * rng.normal(size=(_TRAITS, entities, 1)) + np.sqrt(1 - lasting) * drift


def _cut_offs(rows: int, entities: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Entities and times: at any moment, or in snapshots at the start of a period."""
    possible = entities * (_PERIODS - _FIRST_CUT_OFF)
    cells = rng.choice(possible, rows, replace=possible < rows)
    period, entity = np.divmod(np.sort(cells), entities)
    return entity, _FIRST_CUT_OFF + period + rng.integers(2) * rng.random(rows)


def _events(traits: Floats, most: int, rng: np.random.Generator) -> Events:
    rates = np.exp(rng.uniform(0.5, 1.1) * traits[0]).ravel()
    counts = rng.multinomial(rng.integers(5_000, most), rates / rates.sum())
    cells = np.repeat(np.arange(len(rates)), counts)
    rows = len(cells)
    entity, period = np.divmod(cells, _PERIODS)
    time = np.sort(cells + rng.random(rows)) - entity * _PERIODS
    _, quality, risk, taste = traits[:, entity, period]

    measured = quality + rng.normal(0, rng.uniform(0.5, 2), rows)
    shapes = (measured + 10, np.exp(0.4 * measured + 3).round(2), (measured + 3).round().clip(1, 5))
    value = shapes[rng.integers(len(shapes))]
    flagged = rng.random(rows) < expit(1.2 * risk - rng.uniform(0.5, 2))
    levels = rng.permutation(list("abcdef"))[: rng.integers(2, 7)]
    status = np.where(flagged, 0, rng.integers(1, len(levels), rows))
    # Names and places are assigned at random, so that neither tells the signal from the noise.
    amounts = [value, *numbers(rows, int(rng.integers(4)), rng).to_numpy().T]
    labels = [pd.Categorical.from_codes(status, levels)]
    if rng.random() < 0.5:
        labels.append(pd.Categorical.from_codes(rng.integers(len(levels), size=rows), levels))
    columns: dict[str, Any] = {
        **dict(
            zip(
                rng.permutation(["amount", "score", "size", "cost"]).tolist(), amounts, strict=False
            )
        ),
        **dict(zip(rng.permutation(["status", "channel"]).tolist(), labels, strict=False)),
    }
    if rng.random() < 0.3:
        columns["item"] = (_ITEMS * expit(taste + rng.normal(size=rows))).astype(np.int64)
    return Events(entity, time, value, flagged, dict(sorted(columns.items())))


def _items(rng: np.random.Generator) -> pd.DataFrame:
    """A lookup whose price rises with the item's number, and so with its buyers' taste."""
    price = np.sort(rng.lognormal(3, 0.6, _ITEMS))
    return pd.DataFrame({"item": range(_ITEMS), "price": price, "weight": rng.permutation(price)})


def _latent(traits: Floats, entity: Indices, time: Floats, rng: np.random.Generator) -> Floats:
    """A mix of the traits as they are now. Those without a weight make their columns noise."""
    matters = rng.random(_TRAITS) < [0.7, 0.6, 0.4, 0.25]
    matters[rng.integers(2)] |= not matters[:3].any()
    weights = matters * rng.uniform(0.4, 1, _TRAITS) * rng.choice([-1, 1], _TRAITS)
    return np.asarray(weights @ traits[:, entity, time.astype(int)])


def _planted(events: Events, entity: Indices, time: Floats, rng: np.random.Generator) -> Floats:
    """An aggregate, or a recent one against the long run, or one against another."""
    window = float(rng.choice(_WINDOWS))
    recent, ever = (aggregates(events, entity, time, span) for span in (window, _PERIODS))
    first = str(rng.choice(list(recent)))
    if rng.random() < 0.5:
        return recent[first]
    against_itself = window < _PERIODS and first != "since"
    second = first if against_itself else "count" if first == "mean" else "mean"
    return recent[first] / np.where(ever[second] > 0, ever[second], np.nan)


def aggregates(events: Events, entity: Indices, time: Floats, window: float) -> dict[str, Floats]:
    """Of each entity's events in the `window` of periods before its `time`."""
    line, origin = events.entity * _PERIODS + events.time, entity * _PERIODS
    first, low, high = (
        line.searchsorted(origin + t) for t in (0, np.maximum(time - window, 0), time)
    )
    totals = np.pad(np.cumsum([events.value, events.flagged], axis=1), [(0, 0), (1, 0)])
    total, flagged = totals[:, high] - totals[:, low]
    count = np.where(high > low, high - low, np.nan)
    return {
        "count": np.nan_to_num(count),
        "sum": total,
        "mean": total / count,
        "share": flagged / count,
        "since": np.where(high > first, time - events.time[high - 1], np.nan),
    }
