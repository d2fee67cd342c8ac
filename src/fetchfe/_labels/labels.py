"""The public `Labels`."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
import pandas as pd

from fetchfe._errors import FetchError, warn
from fetchfe._history.index import Index
from fetchfe._history.leaks import later_dates
from fetchfe._labels import cutoffs as calendar
from fetchfe._labels import opening
from fetchfe._labels.log import Rows
from fetchfe._labels.question import CUTOFF, question_of
from fetchfe._table.frame import Frame
from fetchfe._table.values import Floats, Kind

if TYPE_CHECKING:
    from fetchfe._plan.plan import Plan

_SHOWN = 200  # cutoffs


class Labels:
    """Training rows from an event log: one for each entity and cutoff, labelled by its future.

    A label reads the events from its cutoff up to, but not including, the cutoff plus `within`.
    Features read those strictly before the cutoff, so no event is in both. Print the object to see
    the links, times and cutoffs that it inferred.

    Parameters
    ----------
    question : str
        A formula whose statistics look forward, such as ``"count(orders) == 0"`` or
        ``'sum(orders.amount, where channel = "web")'``. They are `count`, `sum`, `mean`, `min`,
        `max`, `std`, `distinct`, `share` and `count_times`, of any tables that have a time. A row
        whose answer is missing, as the mean of no rows is, is left out.
    per : column or list of columns
        The key of the entity that is asked about, or the name of the table that lists them.
    within : str, timedelta or number
        How far a label looks ahead, such as "30D", "1 month" or "12h". A number is in the unit of
        times that are numbers.
    tables : dict of str to table or Related
        The log and its lookups, by name, as pandas, Polars or Arrow tables. Links and times are
        inferred, except for what a `Related` states.
    every : str, timedelta or number, optional
        The time between cutoffs. Unset, it is `within`.
    where : str, optional
        A formula over the past that says who gets a row, such as
        ``'count(orders, last="90D") > 0'``. It may also read lookups, the key and ``cutoff``. Only
        an entity with an event before the cutoff ever gets one.

    Attributes
    ----------
    X : DataFrame
        The key and "cutoff", in order of cutoff and key.
    y : Series
        The labels, named "label". A yes is 1 and a no is 0.
    options : dict
        The options for `FetchTransformer`: `time_order`, `horizon`, `history`, `related`, the
        `question` for the plan to keep, the `task` if the label is a number, and `exclude`, which
        keeps the key and the cutoff from the model. Change one with ``labels.options | {...}``.

    Raises
    ------
    FetchError
        If the links are ambiguous, the log covers fewer than two windows, all labels are equal,
        or there would be over 30 million rows.

    Notes
    -----
    Cutoffs are firsts of months, midnights or round times, as `every` suggests. They are counted
    back from the last whose window every table of the question covers. A table covers the time up
    to its last event, or to the end of that day if its times are only days. A few events long after
    all the others are taken for mistakes, with a warning. Days and months are those of the log's
    time zone.

    Examples
    --------
    >>> labels = Labels("count(orders) == 0", per="customer", within="30D",
    ...                 tables={"orders": orders, "products": products})
    >>> search = FetchTransformer(**labels.options)
    >>> train = search.fit_transform(labels.X, labels.y)
    >>> today = search.transform(labels.rows_at())
    """

    __module__ = "fetchfe"

    def __init__(
        self,
        question: str,
        *,
        per: str | Iterable[str],
        within: str | timedelta | float,
        tables: Mapping[str, Any],
        every: str | timedelta | float | None = None,
        where: str | None = None,
    ) -> None:
        opened = opening.inferred(question, per, within, tables, every, where)
        self._question, self._related, self._log = opened
        _ = self._labelled  # so that an error comes where the question is asked
        self._refuse_later_dates()

    @classmethod
    def of(cls, plan: "Plan", tables: Mapping[str, Any]) -> Self:
        """The labels for a plan's question, from a newer log.

        The tables are linked and read as they were at fit. Labels are computed on first use, so
        `rows_at` works on a log that is too short for them.

        Parameters
        ----------
        plan : Plan
            One that was fitted with the `options` of a `Labels`.
        tables : dict of str to table
            Under the names that they had at fit.
        """
        labels = cls.__new__(cls)
        labels._question = question_of(plan._contents)
        labels._related, labels._log = opening.as_at_fit(plan._contents, tables)
        return labels

    @cached_property
    def X(self) -> pd.DataFrame:
        return self._frame(self._labelled[0])

    @cached_property
    def y(self) -> pd.Series:
        values = pd.Series(self._labelled[1], name=self._log.posed.name)
        return values.astype(np.int64) if values.isin((0, 1)).all() else values

    @property
    def options(self) -> dict[str, Any]:
        question = msgspec.structs.replace(self._question, searched=None, learned=None)
        options = {
            "time_order": CUTOFF,
            "horizon": question.within,
            "history": None,  # an earlier label is a window on the log, which features have anyway
            "related": dict(self._related),
            "exclude": [*question.per, CUTOFF],
            "question": msgspec.to_builtins(question),
        }
        # A count with few values would be taken for classes.
        return options | {"task": "regression"} if self.y.dtype == float else options

    def rows_at(self, moment: Any = None) -> pd.DataFrame:
        """The rows to predict for at one moment: who has a past by then, and meets `where`.

        Parameters
        ----------
        moment : str, datetime or number, optional
            Without a zone, it is in the log's. Unset, it is the first midnight after the log's
            last event, or the first round time if cutoffs are less than a day apart.

        Returns
        -------
        DataFrame
            The columns of `X`, in order of key.
        """
        log, posed = self._log, self._log.posed
        end = max(each.end for each in log.extents.values())
        today = np.array([calendar.today(end, posed.every, posed.schema.zone)])
        at = today if moment is None else calendar.read_moment(moment, posed.schema)
        if at > calendar.after(today, posed.schema.horizon, posed.schema.zone):
            warn(
                "The rows are asked for long after the log ends, so their recent past is missing.",
                quoting=f"It ends on {self._in_words(today)[0]}.",
            )
        (rows,) = log.rows(at)
        if not len(rows.entities):
            raise FetchError(f"At {self._in_words(at)[0]}, {self._nobody}.")
        return self._frame(rows)

    def to_sql(self, dialect: str = "duckdb", *, tables: Mapping[str, str] | None = None) -> str:
        """A SELECT over the log that returns `X` and `y`, for the same cutoffs.

        Parameters
        ----------
        dialect : str
            As for `Plan.to_sql`.
        tables : dict of str to str, optional
            A table's name in the database, where that is another.
        """
        from fetchfe._export.sql_labels import labels_sql

        return labels_sql(self._log.posed, self._cutoffs, dialect, tables)

    def __repr__(self) -> str:
        question, posed, (rows, values, undefined) = self._question, self._log.posed, self._labelled
        by_cutoff = pd.Series(values).groupby(rows.moments).agg(["size", "mean"])
        times = pd.Index(self._in_words(by_cutoff.index.to_numpy()), name=CUTOFF)
        table = by_cutoff.set_axis(times).set_axis(["rows", "mean label"], axis=1).reset_index()
        formats = {"rows": "{:,}".format, "mean label": "{:,.3f}".format}
        who = " and ".join(map(str, question.per))
        condition = f", where {posed.where.text}" if posed.where else ""
        lines = [
            f"{posed.label.text}, per {who}, within {question.within}",
            *(each.described(f"the {who}") for each in posed.schema.tables),
            f"A row for each {who} with a past{condition}: "
            f"{len(values):,} rows at {len(table):,} cutoffs, every {question.every}.",
            f"{undefined:,} more rows are left out, as their label is undefined." * bool(undefined),
            f"The log covers {self._covered_in_words}. A window that ends later is left out.",
            table.to_string(index=False, formatters=formats, max_rows=_SHOWN),
        ]
        return "\n".join(line for line in lines if line)

    @property
    def _covered(self) -> tuple[float, float]:
        """The time that all of the question's tables cover."""
        extents = [self._log.extents[table] for table in self._log.posed.asked]
        return max(each.start for each in extents), min(each.end for each in extents)

    @property
    def _covered_in_words(self) -> str:
        return " to ".join(self._in_words(np.floor(self._covered)))

    @cached_property
    def _cutoffs(self) -> Floats:
        posed, question = self._log.posed, self._question
        cutoffs = calendar.covered(
            *self._covered, posed.schema.horizon, posed.every, posed.schema.zone
        )
        if len(cutoffs) < 2:
            raise FetchError(
                f"The log is too short. It covers {self._covered_in_words}, which holds "
                f"{len(cutoffs)} window(s) of {question.within} every {question.every} after some "
                "past, and a fit needs two. Shorten within or every, or pass a longer log."
            )
        return cutoffs

    @cached_property
    def _labelled(self) -> tuple[Rows, Floats, int]:
        """The rows that have a label, their labels, and the number of those that have none."""
        log, question = self._log, self._question.question
        blocks = [rows for rows in log.rows(self._cutoffs) if len(rows.entities)]
        if not blocks:
            raise FetchError(f"At every cutoff, {self._nobody}.")
        values = np.concatenate([log.labels(rows) for rows in blocks])
        rows, known = Rows(*map(np.concatenate, zip(*blocks, strict=True))), ~np.isnan(values)
        if not known.any() or np.nanmin(values) == np.nanmax(values):
            answer = f"{np.nanmin(values):g}" if known.any() else "missing"
            raise FetchError(
                f"The answer to {question!r} is {answer} in every row, so nothing can be learned. "
                "Check its filter and its threshold, or change within."
            )
        return rows.kept(known), values[known], int(np.count_nonzero(~known))

    @property
    def _nobody(self) -> str:
        where = self._question.where
        return f"no entity has a past{f' that meets where={where!r}' if where else ''}"

    def _refuse_later_dates(self) -> None:
        """A fit leaves those out, so its plan could not ask the question again."""
        schema = self._log.posed.schema
        assert schema.time is not None
        for leaf in (leaf for leaf in self._log.posed.leaves if leaf.kind is Kind.DATE):
            index = Index(schema, Frame(self.X), self._log.index.tables)
            later = later_dates(index, leaf.query.table, schema.time)
            if any(each.field in later for each in leaf.query.attributes):
                raise FetchError(
                    f"{leaf.text} has dates after the cutoffs that read them. If those were known "
                    "in advance, declare unchanging=True. Otherwise give that table a time."
                )

    def _frame(self, rows: Rows) -> pd.DataFrame:
        keys = self._log.index.main.native[list(self._question.per)].take(rows.entities)
        cutoffs = calendar.as_column(rows.moments, self._log.posed.schema)
        return keys.reset_index(drop=True).assign(**{CUTOFF: cutoffs})

    def _in_words(self, instants: Floats) -> list[str]:
        return calendar.in_words(instants, self._log.posed.schema)
