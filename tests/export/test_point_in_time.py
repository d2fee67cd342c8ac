"""On random schemas, every way to compute a feature agrees with a loop over the rows' past."""

import pickle
import statistics
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cache
from itertools import cycle

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Related

from .engines import CHOSEN

pytestmark = pytest.mark.filterwarnings("ignore::fetchfe.FetchWarning")

DAY = pd.Timedelta("1D")
SPANS = {
    "0D": 0 * DAY,
    "12h": DAY / 2,
    "36h": 1.5 * DAY,
    "1D": pd.DateOffset(days=1),
    "3D": pd.DateOffset(days=3),
    "P1M": pd.DateOffset(months=1),
}
# The zone, the horizon, and the tables whose times are only days.
WORLDS = [
    (None, "3D", ""),
    (None, "0D", "orders fairs"),
    (None, "P1M", "items reviews"),
    ("Europe/Berlin", "1D", ""),
    (None, "P1M", "history orders"),
    ("Europe/Berlin", "36h", "items fairs"),
    ("Europe/Berlin", "3D", "history orders"),
    ("Europe/Berlin", "P1M", "orders"),
]
SEEDS = range(len(WORLDS))
# Around the ends of three months, and the last Sunday of the third, when Berlin changes its clocks.
SEASONS = [
    [*pd.date_range(end, periods=5) - 3 * DAY]
    for end in ("2024-01-31", "2024-02-29", "2024-03-31", "2024-08-31", "2024-09-30", "2024-10-28")
]
OF_ROWS = ["count", "count_times", "days_since", "days_since_first", "share"]
OF_COLUMNS = ["sum", "mean", "std", "min", "max", "distinct", "latest", "trend", "decayed_mean"]
NEED_A_TIME = {"count_times", "days_since", "days_since_first", "latest", "trend", "decayed_mean"}
WINDOW_WORDS = {"latest": "back", "days_since": "back", "decayed_mean": "half_life"}


class World:
    """Unsorted tables with gaps, tied times, and keys that have no past."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.zone, self.horizon, by_day = WORLDS[seed]
        self.by_day, self.text_keys = by_day.split(), seed % 2
        self.days = [day for days in SEASONS[3 * (seed in (3, 6)) :][:3] for day in days]
        self.rows = self.table(40, "customer", "shop", gaps=False)
        self.rows["date"] = self.times("history", 40)
        self.rows = self.rows.assign(id=range(40), customer=self.gappy(self.rows.customer))
        self.y = pd.Series(rng.normal(size=40).round(2), name="y")
        on = {"customer": "buyer", **({"shop": "shop"} if rng.random() < 0.4 else {})}
        orders = self.table(150, "buyer", "shop", "product", timed="orders").assign(
            number=range(150)
        )
        items = self.table(200, timed="items" if seed % 2 else None)
        items["order"] = rng.integers(160, size=200)
        self.related = {
            "orders": Related(orders, on, "at"),
            "products": Related(self.lookup("code"), {"product": "code"}, parent="orders"),
            "items": Related(items, {"number": "order"}, "at" if seed % 2 else None, "orders"),
            "reviews": Related(self.table(30, "code", timed="reviews"), "code", "at", "products"),
            "people": Related(self.lookup("person", "town"), {"customer": "person"}),
            "towns": Related(self.lookup("town"), "town", parent="people"),
            "fairs": Related(self.table(40, "town", timed="fairs"), "town", "at", "people"),
            "staff": Related(self.table(20, "shop"), "shop", unchanging=True),
        }
        self.tables = {name: each.frame for name, each in self.related.items()}
        self.tables["history"] = self.rows.assign(y=self.y)
        names = cycle(rng.permutation(OF_ROWS + OF_COLUMNS))
        places = ["orders", "history", "items", "history", "orders", "reviews", "fairs", "staff"]
        asked = (self.question(next(names), table) for table in places * 5)
        self.questions = list({q.text: q for q in asked if q}.values())

    def keys(self, values):
        return pd.Series([f"k'{v}" for v in values] if self.text_keys else values)

    def gappy(self, series):
        return series.mask(self.rng.random(len(series)) < 0.08)

    def times(self, table, size):
        hours = self.rng.choice([0] if table in self.by_day else [0, 2.5, 10, 23.5], size)
        wall = pd.DatetimeIndex(self.rng.choice(self.days, size)) + pd.to_timedelta(hours, "h")
        first = self.rng.random(size) < (1 if table == "history" else 0.5)
        return pd.Series(wall.tz_localize(self.zone, first, nonexistent="shift_forward"))

    def table(self, size, *keys, timed=None, gaps=True):
        rng = self.rng
        columns = {
            key: self.keys(rng.integers(3 if key == "shop" else 7, size=size)) for key in keys
        }
        columns["kind"] = pd.Series(rng.choice(["a", "b", "c"], size))
        if timed:
            columns["at"] = self.times(timed, size)
        columns = {name: self.gappy(c) if gaps else c for name, c in columns.items()}
        return pd.DataFrame(columns | {"x": self.gappy(pd.Series(rng.integers(-9, 30, size) / 4))})

    def lookup(self, key, *others):
        return self.table(6, *others).assign(**{key: self.keys(self.rng.permutation(7)[:6])})

    def question(self, name, table):
        rng, timed = self.rng, table != "staff"
        if name in NEED_A_TIME and not timed:
            return None
        lookup = "products." if table == "orders" else ""
        column = ["x", f"{lookup}x", "y" if table == "history" else "x"][rng.integers(3)]
        column = "kind" if name == "distinct" and rng.random() < 0.5 else column
        where = ["kind", f"{lookup}kind"][rng.integers(2)]
        window = [None, 1, 2, 4, "1D", "3D", "12h", "P1M"][rng.integers(name == "decayed_mean", 8)]
        return Question(
            name,
            table,
            column if name in OF_COLUMNS else None,
            where if name == "share" or rng.random() < 0.3 else None,
            window if timed else None,
            [("customer",), ("customer", "shop")][rng.integers(2)],
        )

    def options(self):
        history = ["customer", ["customer", "shop"]]
        return {"time_order": "date", "horizon": self.horizon, "history": history}

    def formulas(self):
        return [question.text for question in self.questions] + ["people.x", "towns.x"]

    def known_at(self, moment):
        """Later rows are deleted or changed, and so are the targets that are still open."""
        tables = dict(self.tables)
        for name, table in self.tables.items():
            time = "date" if name == "history" else self.related[name].time
            if time:
                later = table[time] >= moment
                changed = table.assign(x=table.x.mask(later, 1e6), kind=table.kind.mask(later, "a"))
                asking = (table[time] == moment) & (name == "history")
                tables[name] = changed[~later | asking | (self.rng.random(len(table)) < 0.5)]
        past = tables["history"]
        is_open = ~past.date.map(lambda time: time < moment and self.settled(time, moment))
        return tables | {"history": past.assign(y=past.y.mask(is_open, -1e6))}

    def settled(self, time, moment):
        """Whether the target of a row at that time is known at the moment."""
        horizon, wall = SPANS[self.horizon], time.tz_localize(None)
        if isinstance(horizon, pd.Timedelta):
            return time + horizon <= moment
        known = wall + horizon
        if self.horizon == "P1M" and known.day < wall.day and "history" not in self.by_day:
            known = known.normalize() + DAY
        return known <= moment.tz_localize(None)

    def before(self, moment, span):
        """Of a wall time's two readings, the earlier."""
        if isinstance(SPANS[span], pd.Timedelta) or not self.zone:
            return moment - SPANS[span]
        wall = (moment.tz_localize(None) - SPANS[span]).to_pydatetime()
        readings = (wall.replace(tzinfo=moment.tz, fold=fold).astimezone(UTC) for fold in (0, 1))
        return pd.Timestamp(min(readings)).tz_convert(self.zone)


@dataclass
class Question:
    name: str
    table: str
    column: str | None
    where: str | None
    window: int | str | None
    by: tuple

    @property
    def text(self):
        window = f'"{self.window}"' if isinstance(self.window, str) else self.window
        parts = [
            ".".join(filter(None, [self.table, self.column])),
            self.table == "history" and f"by=({', '.join(self.by)})",
            self.where and f'where {self.where} = "a"',
            window and f"{WINDOW_WORDS.get(self.name, 'last')}={window}",
        ]
        return f"{self.name}({', '.join(filter(None, parts))})"


@cache
def last_second(day):
    return day + SPANS["1D"] - pd.Timedelta("1s")


class Loop:
    """The definition, one row and one event at a time."""

    def __init__(self, world):
        self.world, self.matches = world, {}
        self.records = {name: table.to_dict("records") for name, table in world.tables.items()}

    def matching(self, row, table, on):
        wanted = (table, *((b, row[a]) for a, b in on.items()))
        if wanted not in self.matches:
            self.matches[wanted] = [
                r for r in self.records[table] if all(row[a] == r[b] for a, b in on.items())
            ]
        return self.matches[wanted]

    def reached(self, row, table):
        """Each of the table's rows that belongs to the main row, with the times on the way."""
        link = self.world.related[table]
        on = link.on if isinstance(link.on, dict) else {link.on: link.on}
        parents = self.reached(row, link.parent) if link.parent else [(row, [])]
        return [
            (child, [*times, *([(table, child[link.time])] if link.time else [])])
            for parent, times in parents
            for child in self.matching(parent, table, on)
        ]

    def cell(self, event, column):
        if "." not in column:
            return event[column]
        products = self.matching(event, "products", {"product": "code"})
        return products[0][column.split(".")[1]] if products else None

    def moment(self, row, times):
        """The row's time, or its day's start if the event is known only by its day."""
        by_day = times and times[-1][0] in self.world.by_day
        return row["date"].normalize() if by_day else row["date"]

    def time(self, times):
        """An event with a time of day waits for the end of a parent's day."""
        ends = () if times[-1][0] in self.world.by_day else self.world.by_day
        return max(last_second(time) if table in ends else time for table, time in times)

    def inside(self, q, time, moment):
        world, use = self.world, WINDOW_WORDS.get(q.name, "last")
        waits = q.column == "y" and world.horizon != "0D"
        if time >= moment or (waits and not world.settled(time, moment)):
            return False
        if use == "half_life" or not isinstance(q.window, str):
            return True
        bound = world.before(moment, q.window)
        if use == "back":
            return time <= bound
        return not world.settled(time, bound) if waits else time >= bound

    def pairs(self, row, q):
        """The age and value of each known event in the span that passes the filter."""
        if q.table == "history":
            same = self.matching(row, "history", dict(zip(q.by, q.by, strict=True)))
            events = [(event, [("history", event["date"])]) for event in same]
        else:
            events = self.reached(row, q.table)
        for event, times in events:
            if any(pd.isna(time) for _, time in times):
                continue
            if times and not self.inside(q, self.time(times), self.moment(row, times)):
                continue
            value = self.cell(event, q.column) if q.column else 1.0
            if q.where:
                level = self.cell(event, q.where)
                if pd.isna(level) or (level != "a" and q.name != "share"):
                    continue
                value = float(level == "a") if q.name == "share" else value
            if pd.notna(value):
                yield (row["date"] - self.time(times) if times else DAY), value

    def window(self, row, q):
        pairs, use = list(self.pairs(row, q)), WINDOW_WORDS.get(q.name, "last")
        count = q.window if isinstance(q.window, int) else None
        if use == "half_life" or (use == "last" and not count):
            return pairs
        ages, count = sorted({age for age, _ in pairs}), count or 1
        return [
            p for p in pairs if p[0] in (ages[:count] if use == "last" else ages[count - 1 : count])
        ]

    def answer(self, row, q):
        if not (pairs := self.window(row, q)):
            return 0 if q.name in ("count", "count_times", "sum", "distinct") else np.nan
        ages, values = [age / DAY for age, _ in pairs], [value for _, value in pairs]
        match q.name:
            case "decayed_mean" if isinstance(q.window, str):
                days = 365.2425 / 12 if q.window == "P1M" else pd.Timedelta(q.window) / DAY
                lives = [(age - min(ages)) / days for age in ages]
                return np.average(values, weights=0.5 ** np.array(lives))
            case "decayed_mean":
                lives = [sorted(set(ages)).index(age) / q.window for age in ages]
                return np.average(values, weights=0.5 ** np.array(lives))
            case "trend" if len(set(ages)) > 1:
                return -statistics.linear_regression(ages, values).slope
            case "std" if len(values) > 1:
                return statistics.stdev(values)
            case "trend" | "std":
                return np.nan
        simple = {
            "count": len,
            "sum": sum,
            "min": min,
            "max": max,
            "distinct": lambda v: len(set(v)),
        }
        by_age = {"days_since": min, "days_since_first": max, "count_times": lambda a: len(set(a))}
        return by_age[q.name](ages) if q.name in by_age else simple.get(q.name, np.mean)(values)

    def features(self, row):
        found = (self.reached(row, table) for table in ("people", "towns"))
        looked_up = [rows[0][0]["x"] if rows else np.nan for rows in found]
        return [*(self.answer(row, q) for q in self.world.questions), *looked_up]


@cache
def case(seed):
    world = World(seed)
    loop = Loop(world)
    return world, np.array([loop.features(row) for row in world.rows.to_dict("records")], float)


@cache
def fitted(linked_plan, seed):
    """The world's plan, and the values of its training rows."""
    world, _ = case(seed)
    options = world.options()
    return linked_plan(world.rows, world.y, world.formulas(), related=world.related, **options)


def assert_agrees(actual, expected, formulas):
    for formula, ours, theirs in zip(formulas, actual.T, expected.T, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-9, 1e-9, err_msg=formula)


def test_the_worlds_give_every_statistic_several_values():
    varied = set()
    for world, expected in map(case, SEEDS):
        columns = zip(world.questions, expected.T, strict=False)
        varied |= {q.name for q, values in columns if len(set(values[~np.isnan(values)])) > 3}
    assert varied == {*OF_ROWS, *OF_COLUMNS}


@pytest.mark.parametrize("seed", SEEDS)
def test_training_rows_get_what_the_loop_gives_whatever_came_later(linked_plan, seed):
    world, expected = case(seed)
    formulas, options = world.formulas(), world.options()
    assert_agrees(fitted(linked_plan, seed)[1], expected, formulas)

    moment = world.rows.date.sort_values().iloc[28]
    tables = world.known_at(moment)
    related = {n: replace(r, frame=tables[n]) for n, r in world.related.items()}
    rows = tables["history"]
    _, values = linked_plan(rows.drop(columns="y"), rows.y, formulas, related=related, **options)
    now = (rows.date == moment).to_numpy()
    assert now.any()
    assert_agrees(values[now], expected[rows.id[now]], formulas)


@pytest.mark.parametrize("runtime", ["transform", "record", "python", *CHOSEN])
@pytest.mark.parametrize("seed", SEEDS)
def test_new_rows_get_what_the_loop_gives_whatever_came_later(
    linked_plan, run_linked, runtime, seed
):
    world, expected = case(seed)
    formulas = world.formulas()
    plan, _ = fitted(linked_plan, seed)
    if runtime in ("sqlite", "mysql", "mariadb") and world.zone:
        with pytest.raises(FetchError, match="no time zones"):
            plan.to_sql("t", runtime)
        return
    plan, rows = pickle.loads(pickle.dumps(plan)), world.rows[: 4 if runtime == "record" else None]
    assert_agrees(run_linked(runtime, plan, rows, world.tables), expected[: len(rows)], formulas)
    # The tables held later events already, and planning a query again is most of a test's time.
    if runtime == "duckdb" and seed not in (2, 7):
        return

    moment = world.rows.date.sort_values().iloc[28]
    rows = world.rows[world.rows.date == moment]
    values = run_linked(runtime, plan, rows, world.known_at(moment))
    assert_agrees(values, expected[rows.id], formulas)


@pytest.fixture
def subscriptions(linked_plan):
    """Each customer always pays one price."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=400)
    rows = pd.DataFrame({"id": range(30), "date": days[-30:]})
    paid = pd.DataFrame({"id": np.arange(600) % 30, "at": rng.choice(days[:-30], 600)})
    paid["price"] = rng.uniform(1, 99, 30)[paid.id]
    options = {"time_order": "date", "related": {"paid": Related(paid, "id", "at")}}
    formulas = ["std(paid.price)", "trend(paid.price)"]
    return linked_plan(rows, rng.normal(size=30), formulas, **options)[0], rows, paid


@pytest.mark.parametrize("runtime", ["transform", "python", *CHOSEN])
def test_equal_values_have_no_spread_or_trend_at_all(subscriptions, run_linked, runtime):
    plan, rows, paid = subscriptions
    assert not run_linked(runtime, plan, rows, {"paid": paid}).any()


def test_the_python_export_refuses_times_in_another_manner(subscriptions, run_linked):
    plan, rows, paid = subscriptions
    paid["at"] = paid["at"].dt.tz_localize("UTC")
    with pytest.raises(ValueError, match="'at' had no time zone"):
        run_linked("python", plan, rows, {"paid": paid})
