"""Made-up columns that arithmetic cannot use: dates, text, places, families and remainders."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._expr.operators.holidays import calendar_of, days_until
from fetchfe._pretrain.planting import normal_ranks
from fetchfe._table.values import Floats

Block = tuple[dict[str, Any], Floats]  # columns, and what they could do to a target

DAY = 86_400
COUNTRY = "US"  # whose holidays every training task may read
_IDLE_SHARE = 0.4  # or the policy would learn that every date and text is worth taking apart
_SYLLABLES = [consonant + vowel for consonant in "bdklmnrstv" for vowel in "aeiou"]


def draw_block(
    make: Callable[[int, np.random.Generator], Block], rows: int, rng: np.random.Generator
) -> Block:
    """The effect is scaled to rival a planted formula's, or is zero."""
    columns, effect = make(rows, rng)
    strength = 0.0 if rng.random() < _IDLE_SHARE else rng.uniform(0.4, 1.2)
    return columns, strength * normal_ranks(effect)


def dates(rows: int, rng: np.random.Generator) -> Block:
    """One date or two. The hour, weekday, month, trend, holidays or the days between matter."""
    span, grain = rng.choice([90, 400, 1_500, 4_000]) * DAY, rng.choice([60, DAY])
    seconds = (rng.uniform(1e9, 1.4e9) + rng.uniform(0, span, rows)) // grain * grain
    start = pd.to_datetime(seconds, unit="s")
    first, second = rng.choice(
        ["date", "opened", "created", "start", "sold", "seen"], 2, replace=False
    )
    columns = {str(first): start}
    effects = [_cycle(start.day_of_week, 7, rng), _cycle(start.month, 12, rng), seconds]
    until_holiday = days_until(calendar_of(COUNTRY), seconds // DAY)
    effects.append(np.minimum(until_holiday, rng.choice([1, 14])))
    if grain < DAY:
        effects += [_cycle(start.hour, 24, rng)] * 2
    if rng.random() < 0.5:
        wait = rng.exponential(span * rng.uniform(0.01, 0.1), rows) // grain * grain
        columns[str(second)] = pd.to_datetime(seconds + wait, unit="s")
        effects += [wait] * 3
    chosen = rng.choice(len(effects), rng.integers(1, 3), replace=False)
    return columns, np.sum([normal_ranks(effects[i]) for i in chosen], axis=0)


def _cycle(place: Any, period: int, rng: np.random.Generator) -> Floats:
    """A wave, with a little of its own for each place on it."""
    wave = np.sin(2 * np.pi * (np.arange(period) / period + rng.random()))
    return (wave + rng.normal(0, 0.4, period))[np.asarray(place) % period]


def measures(rows: int, rng: np.random.Generator) -> Block:
    """Text such as "23.4 kmpl", whose number matters."""
    units = {"mileage": "kmpl", "engine": "CC", "power": "bhp", "area": "sq ft", "load": "kg"}
    name = str(rng.choice(list(units)))
    values = rng.lognormal(rng.uniform(3, 6), rng.uniform(0.3, 0.8), rows).round(rng.integers(2))
    missing = rng.random(rows) < rng.choice([0, 0.03])
    texts = [
        None if is_missing else f"{value:g} {units[name]}"
        for value, is_missing in zip(values.tolist(), missing, strict=True)
    ]
    return {name: pd.Categorical(texts)}, np.where(missing, np.nan, values)


def titles(rows: int, rng: np.random.Generator) -> Block:
    """Text such as "Brand Model x", whose first word matters."""
    words = ["".join(parts).title() for parts in rng.choice(_SYLLABLES, (120, 3))]
    sizes = rng.dirichlet(np.full(rng.choice([6, 15, 40]), 2.0))
    brand = rng.choice(len(sizes), rows, p=sizes)
    parts = zip(brand, rng.integers(40, 120, rows), rng.choice(list("xsle"), rows), strict=True)
    texts = [f"{words[first]} {words[second]} {trim}" for first, second, trim in parts]
    name = str(rng.choice(["name", "model", "title", "product"]))
    return {name: pd.Categorical(texts)}, rng.normal(size=len(sizes))[brand]


def prose(rows: int, rng: np.random.Generator) -> Block:
    """Up to three texts, short or long, with Zipf's frequencies. A few words matter, or most."""
    columns, effect = {}, np.zeros(rows)
    names = rng.choice(["headline", "review", "notes", "summary"], rng.integers(1, 4), False)
    for name in names.tolist():
        size, length = [(150, 2), (800, 4), (3_000, 8), (6_000, 40)][rng.integers(4)]
        words = np.array(["".join(parts) for parts in rng.choice(_SYLLABLES, (size, 4))])
        chances = (np.arange(size) + 3.0) ** -rng.uniform(0.9, 1.3)
        weights = rng.normal(size=size) * (rng.random(size) < rng.choice([0.03, 0.2, 1]))
        ends = np.cumsum(1 + rng.poisson(length - 1, rows // rng.choice([1, 1, 4]) + 1))
        texts = np.split(rng.choice(size, ends[-1], p=chances / chances.sum()), ends[:-1])
        own = rng.permutation(rows) % len(texts)
        columns[name] = pd.Categorical(np.array([" ".join(words[text]) for text in texts])[own])
        sums = np.array([weights[np.unique(text)].sum() for text in texts])
        effect += rng.choice([0, 0.5, 1, 1]) * normal_ranks(sums[own])
    return columns, effect


def tags(rows: int, rng: np.random.Generator) -> Block:
    """A list such as "Action|Comedy", in which one tag matters, or a few."""
    words = np.array(["".join(parts).title() for parts in rng.choice(_SYLLABLES, (30, 3))])
    has = rng.random((rows, len(words))) < 0.5 / np.arange(1, len(words) + 1) ** 0.7
    joined = map(str(rng.choice(["|", ", ", ";"])).join, (words[row] for row in has))
    name = str(rng.choice(["tags", "genres", "amenities"]))
    chosen = rng.choice(len(words) // 2, rng.choice([1, 2, 6]), replace=False)
    effect = has[:, chosen] @ rng.normal(size=len(chosen))
    return {name: pd.Categorical([text or None for text in joined])}, effect


def places(rows: int, rng: np.random.Generator) -> Block:
    """Coordinates that cluster in towns, under one hill or many."""
    towns = rng.normal(size=(rng.integers(1, 9), 2))
    points = towns[rng.integers(len(towns), size=rows)] + rng.normal(
        0, rng.uniform(0.3, 1), (rows, 2)
    )
    hills = points[rng.integers(rows, size=rng.choice([1, 8, 30, 60]))]
    widths = rng.uniform(0.7, 1.4, len(hills)) * 1.5 / len(hills) ** 0.4
    squares = ((points[:, None] - hills) ** 2).sum(axis=2)
    field = np.exp(-squares / (2 * widths**2)) @ rng.normal(size=len(hills))
    names = [("latitude", "longitude"), ("lat", "lon"), ("east", "north")][rng.integers(3)]
    degrees = points * rng.choice([0.05, 0.5, 2]) + rng.uniform([-50, -120], [50, 120])
    columns = dict(zip(names, degrees.T, strict=True))
    if rng.random() < 0.25:  # a trip, whose length matters
        ends = degrees[rng.permutation(rows)]
        columns |= {f"to_{name}": end for name, end in zip(names, ends.T, strict=True)}
        return columns, np.hypot(*(degrees - ends).T)
    if rng.random() < 0.5:  # sizes differ between places, and hide what the place adds
        size = rng.normal(size=rows) + rng.normal() * normal_ranks(field)
        return columns | {"floor_area": np.exp(4 + size / 2).round()}, size + normal_ranks(field)
    return columns, field


def families(rows: int, rng: np.random.Generator) -> Block:
    """Like columns, pay_1 to pay_6, of which a sum, trend, spread or extreme matters."""
    steps = np.linspace(-1, 1, rng.integers(3, 11))
    level, slope = (rng.normal(0, rng.uniform(0.2, 1), (rows, 1)) for _ in range(2))
    values = level + slope * steps + rng.normal(size=(rows, len(steps)))
    shapes = (values + 6, np.exp(0.5 * values + rng.uniform(0, 7)), np.round(values + 3).clip(0, 6))
    values = shapes[rng.integers(len(shapes))]
    effects = (values.sum(axis=1), values @ steps, values.std(axis=1), values.max(axis=1))
    stem = rng.choice(["pay", "bill", "score", "sensor", "week", "item"])
    columns = {f"{stem}_{i}": column for i, column in enumerate(values.T, start=1)}
    return columns, effects[rng.choice(len(effects), p=[0.45, 0.3, 0.15, 0.1])]


def remainders(rows: int, rng: np.random.Generator) -> Block:
    """A price whose cents matter, or a whole number whose last digits do."""
    if rng.random() < 0.4:
        cents = rng.lognormal(rng.uniform(8, 10), 0.7, rows).round()
        return {str(rng.choice(["price", "amount", "fee"])): cents / 100}, cents % 100
    step = int(rng.choice([10, 100]))
    values = rng.integers(step, step * rng.choice([60, 300]), rows).astype(float)
    return {str(rng.choice(["room", "ticket", "slot"])): values}, values % step


def specifications(rows: int, rng: np.random.Generator) -> Block:
    """Text such as "1.2 kg, 10-15 cm" beside "800 g, 20-22 cm", of which one number matters."""
    mass, low, width = rng.lognormal([7, 3, 2], 0.7, (rows, 3)).round().T
    masses = [f"{g / 1000:g} kg" if g >= 1000 else f"{g:g} g" for g in mass]
    texts = [f"{m}, {a:g}-{a + w:g} cm" for m, a, w in zip(masses, low, width, strict=True)]
    return {"size": pd.Categorical(texts)}, (mass, mass, low, low + width)[rng.integers(4)]


def codes(rows: int, rng: np.random.Generator) -> Block:
    """Text such as "ba12-ko-407", whose start or middle part matters."""
    groups, mark = rng.integers(rng.choice([8, 20, 50]), size=(2, rows)), rng.choice(list("-/_"))
    parts = zip(*np.take(_SYLLABLES, groups), *rng.integers(1000, size=(2, rows)), strict=True)
    texts = [f"{start}{i}{mark}{middle}{mark}{j}" for start, middle, i, j in parts]
    name = str(rng.choice(["code", "sku", "reference"]))
    return {name: pd.Categorical(texts)}, rng.normal(size=50)[groups[rng.integers(2)]]


# How often a synthetic table has each kind.
KINDS = {dates: 0.3, measures: 0.15, titles: 0.15, places: 0.35, families: 0.25, remainders: 0.1}
KINDS |= {prose: 0.2, tags: 0.07, specifications: 0.1, codes: 0.1}
