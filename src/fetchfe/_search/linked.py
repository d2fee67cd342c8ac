"""The linked tables as the search sees them: a token for each series, and one for each window."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.linked import Linked, is_aggregate, linked_parts
from fetchfe._expr.linked_actions import CONTRASTS, LEVELS, QUESTIONS
from fetchfe._expr.nodes import Expr
from fetchfe._expr.roles import Meaning, Role
from fetchfe._history.plain import plain_queries
from fetchfe._history.query import Filter, Query
from fetchfe._history.schema import Attribute, Table
from fetchfe._history.statistics import STATISTICS, Statistic
from fetchfe._history.sweeps import Past
from fetchfe._history.windows import ROWS, SPANS, Window
from fetchfe._policy.spaces import ACTIONS, POSITION
from fetchfe._search.config import Config
from fetchfe._search.roles import inferred
from fetchfe._table.values import Floats, Kind, Values, as_keys

_COUNT, _SUM, _MEAN, _DISTINCT = (STATISTICS[n] for n in ("count", "sum", "mean", "distinct"))
_LATEST = STATISTICS["latest"]
_PLAIN = {  # by whether a series is of a column, and whether it has a filter
    series: [STATISTICS[name] for name in names]
    for series, names in {
        (False, False): ("count", "days_since", "days_since_first"),
        (False, True): ("count", "share", "days_since"),
        (True, False): ("mean", "sum", "latest", "distinct"),
    }.items()
}
_NUMBERS = (Kind.NUMBER, Kind.BOOLEAN)
_PROFILED_EVENTS = 20_000


class Links:
    """A series is what statistics are taken of: a table's rows, some of them, or a column."""

    def __init__(self, past: Past, config: Config, smallest_group: int) -> None:
        self._past, self._config, self._schema = past, config, past.schema
        self._smallest_group = smallest_group
        tables = [table for table in past.schema.tables if not table.lookup]
        self._ladders = {table: self._ladder(table) for table in tables}
        self._meaning = cache(self._meaning_of)
        cells = [*self._lookups(), *(q for table in tables for q in self._latest_categories(table))]
        self._series = [*cells, *(q for table in tables for q in self._series_of(table))]
        self.looked_up: list[Expr] = list(map(Linked, cells))
        self._uses = cache(self._uses_of)
        events = np.mean([len(past.timeline(table).events.rows) for table in tables] or [0])
        work = len(past.rows) + events * config.event_cost
        self.draws = int(np.clip(config.swept_rows / work, *config.past_draws))

    def plain(self) -> list[Expr]:
        """The questions that anyone would ask, as many as two steps would draw. Recency, frequency
        and sums lead, then come those on the whole past, and then each table's windows in turn."""
        turns: dict[Query, int] = dict.fromkeys(plain_queries(self._past), -1)
        turns |= {query: -1 for query in self._lookups() if Linked(query).kind in _NUMBERS}
        for series in (*(Query(table, _COUNT) for table in self._ladders), *self._series):
            ladder = self._ladders.get(series.table, [])
            for statistic in _PLAIN[bool(series.column), bool(series.where)]:
                if not is_aggregate(Linked(series)) or not self._suits(statistic, series):
                    continue
                windows = [w for w in ladder if _takes(statistic, w)]
                if statistic.window == "back":  # a season shows as the value a span earlier
                    windows = [w for w in windows if not w.rows]
                # Every other window comes first, so that a short list still spans the ladder.
                for turn, window in enumerate([None, *windows[1::2], *windows[::2]]):
                    turns.setdefault(series._replace(statistic=statistic, window=window), turn)
        wanted = (q for q in sorted(turns, key=turns.__getitem__) if self._is_wanted(q))
        leaves = filter(self._config.limits.is_short, map(Linked, wanted))
        return list(islice(leaves, 2 * self.draws))

    def _is_wanted(self, query: Query) -> bool:
        """Whether the user's choice of operators allows it."""
        statistic, actions = query.statistic, self._config.operators
        if query.where and statistic and statistic.reads != "condition":
            return {"past_where", f"past_{statistic.name}"} <= actions
        return (f"past_{statistic.name}" if statistic else "look_up") in actions

    def in_view(
        self, gains: Callable[[Sequence[Expr]], Floats], rng: np.random.Generator
    ) -> list[Expr]:
        """Each table's count, the more promising series, each in some window, and the windows."""
        some = rng.permutation(len(self._series))[: self.draws // 2]
        series = [self._token(self._series[index], rng) for index in np.sort(some)]
        if len(series) > self._config.series_in_view:
            weights = np.sqrt(np.maximum(gains(series), 0)) + 1e-9
            turn = rng.exponential(size=len(series)) / (weights + weights.mean() / 4)
            series = [series[i] for i in np.sort(np.argsort(turn)[: self._config.series_in_view])]
        tables = list(self._ladders)
        tables = [
            tables[i] for i in rng.permutation(len(tables))[: self._config.series_in_view // 4]
        ]
        holders = {window: table for table in tables for window in self._ladders[table]}
        windows = sorted(holders, key=lambda window: (window.length, window.rows))
        return [
            *(Linked(Query(table, _COUNT)) for table in tables),
            *series,
            *(Linked(Query(holders[window], _COUNT, window=window)) for window in windows),
        ]

    def allowed(self, operands: Sequence[Expr]) -> np.ndarray:
        """[operand, action, partner]. One token stands for each series, window and filter."""
        allowed = np.zeros((len(operands), len(ACTIONS), len(operands)), bool)
        leaves = {i: expr.query for i, expr in enumerate(operands) if isinstance(expr, Linked)}
        leaves = {i: query for i, query in leaves.items() if not query.gives_category}
        backwards = list(leaves.items())[::-1]
        series = {(q.table, q.column, q.where): i for i, q in backwards if q.statistic}
        filters = {(q.table, q.where): i for i, q in backwards if q.where}
        windows = {q.window: i for i, q in leaves.items() if q.window}
        for i, query in leaves.items():
            allowed[i, self._uses(operands[i]), i] = True
            if query.statistic and not query.where:
                partners = [j for (table, _), j in filters.items() if table == query.table]
                allowed[i, POSITION["past_where"], partners] = True
        for i in series.values():
            ladder = [w for w in self._ladders[leaves[i].table] if windows.get(w, i) != i]
            for name, question in QUESTIONS.items():
                if question.statistic and self._suits(question.statistic, leaves[i]):
                    partners = [windows[w] for w in ladder if _takes(question.statistic, w)]
                    lifetime = [i] * (question.statistic.window != "half_life")
                    allowed[i, POSITION[name], partners + lifetime] = True
        unwanted = [name for name in QUESTIONS if name not in self._config.operators]
        allowed[:, [POSITION[name] for name in unwanted]] = False
        return allowed

    def meaning(self, query: Query) -> Meaning:
        """A typical latitude or year is still one. Any other statistic is a quantity."""
        if query.column and query.statistic and query.statistic.name in LEVELS:
            meaning = self._meaning(query.table, query.column)
            if meaning.role in Role.POSITION:
                return meaning
        return Meaning(Role.QUANTITY)

    def _meaning_of(self, table: Table, column: Attribute) -> Meaning:
        if column.field.kind not in _NUMBERS:
            return Meaning(Role.CODE)
        if not self._config.roles or column.field.label == table.target:
            return Meaning(Role.QUANTITY)
        return inferred(column.field.label, np.asarray(self._some_values(table, column)))

    def _suits(self, statistic: Statistic, series: Query) -> bool:
        """Codes are counted, and amounts are summed. That a number's values differ says little."""
        if series.column and statistic.reads in ("key", "number"):
            role = self._meaning(series.table, series.column).role
            if (role is Role.CODE) != (statistic.reads == "key"):
                return False
            if role in Role.POSITION and statistic is _SUM:
                return False
        window = ROWS[0] if series.table.timed else None
        return not series._replace(statistic=statistic, window=window).fault()

    def _uses_of(self, leaf: Linked) -> list[int]:
        """The actions that take it without a partner."""
        uses = ["look_up"] if not leaf.query.statistic and leaf.kind in _NUMBERS else []
        for contrast in CONTRASTS if "subtract" in self._config.operators else ():
            with suppress(FetchError):
                contrast(self._schema, leaf)
                uses.append(contrast.__name__)
        return [POSITION[name] for name in uses]

    def _token(self, series: Query, rng: np.random.Generator) -> Linked:
        """A series may show its worth only in the latest rows, or only in the long run."""
        ladder = self._ladders.get(series.table, [])
        if not ladder or series.gives_category or rng.random() < 1 / 3:
            return Linked(series)
        return Linked(series._replace(window=ladder[rng.integers(len(ladder))]))

    def _lookups(self) -> list[Query]:
        table = self._schema.table
        return [Query(table(each.table), column=each) for each in self._schema.attributes(None)]

    def _latest_categories(self, table: Table) -> list[Query]:
        asked = (Query(table, _LATEST, column) for column in self._schema.attributes(table))
        categories = (q for q in asked if q.gives_category and not q.fault())
        return list(filter(self._is_wanted, categories))

    def is_steady(self, query: Query) -> bool:
        """A slope through times that nearly coincide is huge, and says nothing of a trend."""
        if query.statistic is not STATISTICS["trend"]:
            return True
        sweep = self._past.sweep(query)
        if not (sweep.counts.any() and (sloped := (sweep.counts > 0) & (sweep.times() > 1)).any()):
            return False
        first, last = sweep.ages(sweep.start)[sloped], sweep.ages(sweep.stop - 1)[sloped]
        return bool(np.all(first - last >= self._config.least_trend_span * first))

    def _series_of(self, table: Table) -> Iterator[Query]:
        for column in self._schema.attributes(table):
            kind, is_target = column.field.kind, column.field.label == table.target
            if self._meaning(table, column).role is not Role.CODE:
                yield Query(table, _MEAN, column)
            elif kind is not Kind.DATE and not is_target:
                yield Query(table, _DISTINCT, column)
            if kind is not Kind.DATE and not (is_target and kind in _NUMBERS):
                for level in self._common_levels(table, column):
                    yield Query(table, _COUNT, where=Filter(column, level))

    def _some_values(self, table: Table, column: Attribute) -> Values:
        rows = self._past.timeline(table).events.rows
        return self._past.index.values(
            table.name, column, rows[:: 1 + len(rows) // _PROFILED_EVENTS]
        )

    def _common_levels(self, table: Table, column: Attribute) -> list[float | str]:
        """Of a category, or of a number that only takes a few values."""
        keys, config = as_keys(self._some_values(table, column)), self._config
        sizes = keys.sizes()
        if column.field.kind is Kind.NUMBER and np.count_nonzero(sizes) > config.few_levels // 2:
            return []
        shares = sizes / max(len(keys.codes), 1)
        common = np.argsort(-sizes, kind="stable")[: config.few_levels]
        common, rare = common[sizes[common] >= self._smallest_group], config.rarest_filter
        return [keys.levels.tolist()[i] for i in common if rare <= shares[i] <= 1 - rare]

    def _ladder(self, table: Table) -> list[Window]:
        """The round windows that differ, on these rows, from each other and from the whole past."""
        if not table.timed:
            return []
        config, spans = self._config, list[Window]()
        longer = self._past.values(Query(table, _COUNT)).mean()
        for window in reversed(SPANS):
            counts = self._past.values(Query(table, _COUNT, window=window))
            if np.mean(counts > 0) < config.rarest_filter:
                break
            if counts.mean() * config.window_step <= longer:
                spans.append(window)
                longer = counts.mean()
        times = self._past.values(Query(table, STATISTICS["count_times"]))
        return [*spans, *(w for w in ROWS if np.mean(times > w.rows) > 1 - config.defined_share)]


def _takes(statistic: Statistic, window: Window) -> bool:
    return ("rows" if window.rows else "time") in statistic.spans


def counts_behind(formula: Expr) -> set[Linked]:
    """These are zero on the rows that have nothing to aggregate."""
    leaves = filter(is_aggregate, linked_parts([formula]))
    return {Linked(Query(leaf.query.table, _COUNT)) for leaf in leaves}
