"""The fitted result of a search, which computes its features for any rows."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import msgspec
import narwhals.stable.v2 as nw
import pandas as pd

from fetchfe._errors import FetchError, unknown
from fetchfe._files import MAX_FILE_BYTES, StrPath, checked_size, write_whole
from fetchfe._plan import batch, drift, editing, file, training_rows
from fetchfe._plan import tables as linked
from fetchfe._plan.assessment import Assessment
from fetchfe._plan.compiled import Compiled
from fetchfe._plan.contents import Contents, Gain
from fetchfe._table.schema import Name


class Plan:
    """Formulas with their frozen statistics. Get one from `Plan.load` or a fitted search.

    A row's features depend only on that row and the linked tables, never on the rows transformed
    with it. A plan never changes: an edit or a refit returns a new one. Plans are equal if they
    would save the same file. In every method, `tables` holds the linked tables by name.
    """

    __module__ = "fetchfe"

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    @classmethod
    def load(cls, path: StrPath) -> "Plan":
        """Read a saved plan. The file is only data, so loading runs no code."""
        return cls(file.decode(checked_size(path, "plan").read_bytes(), str(path)))

    def save(self, path: StrPath) -> None:
        """Write the plan as JSON. If the write fails, a file already there stays whole."""
        content = file.encode(self._contents)
        if len(content) > MAX_FILE_BYTES:
            raise FetchError(
                f"The plan is over {MAX_FILE_BYTES >> 20} MB, so it could not be loaded again. "
                "Drop the features that store a value per key."
            )
        write_whole(path, content)

    @property
    def formulas(self) -> dict[str, str]:
        """Each new column's formula, unscaled. The required come first, then the most useful."""
        return {o.name: o.expr.text for o in self._contents.outputs if o.found}

    @property
    def columns(self) -> list[Name]:
        """The names of the columns that `transform` returns."""
        return self._contents.columns

    @property
    def dropped(self) -> list[Name]:
        """Inputs that the model did better without, or that `max_columns` left no room for."""
        return list(self._contents.dropped)

    @property
    def tables(self) -> list[str]:
        """The names of the tables that `transform` needs besides the rows."""
        return self._contents.tables

    @property
    def question(self) -> dict[str, Any] | None:
        """The `question`, `per`, `within`, `every` and `where` of the fit's `Labels`, if any."""
        if (question := self._contents.question) is None:
            return None
        parts = {name: getattr(question, name) for name in ("question", "within", "every", "where")}
        return parts | {"per": list(question.per)}

    @property
    def gain(self) -> Gain | None:
        """The gain measured on unused rows; None if there were none, or the plan has changed."""
        return self._contents.about.gain

    @property
    def warnings(self) -> list[str]:
        """The fit's doubts about its result, such as a leak, or a gain that later rows may lack."""
        return list(self._contents.about.warnings)

    @property
    def record(self) -> dict[str, Any] | None:
        """How the plan was made, as plain data. None if it is older than such records.

        It has the library's `version`, the `options`, the `seed`, the `required` formulas, the
        `excluded` and `protected` columns, later `edits`, and the fit's `warnings`. `fingerprint`
        and `table_fingerprints` are SHA-256 digests of the cells behind the statistics, and
        `searched_fingerprint` of those that chose the formulas, which a refit leaves.
        """
        if self._contents.record is None:
            return None
        record = msgspec.json.decode(msgspec.json.encode(self._contents.record))
        for part in ("sketch", "searched_sketch", "input_fingerprints"):
            del record[part]  # it says nothing to a reader
        return record | {"warnings": self.warnings}

    def transform(
        self, X: Any, tables: Mapping[str, Any] | None = None, *, frozen: bool = False
    ) -> Any:
        """Return the kept columns and then the new ones, in the kind of table that came in.

        Categories for a model come in a pandas frame, whatever came in.
        Columns are matched by name, and those that the plan does not know are left out.
        A Dask DataFrame stays lazy. `tables` holds the related tables and the "history".
        If a feature has learned from the target, the training table is refused unless `frozen`
        asks for the stored statistics.
        """
        contents, tables = self._contents, linked.given(self._contents, tables)
        if nw.dependencies.is_dask_dataframe(X):
            each = partial(self.transform, tables=tables, frozen=frozen)
            return X.map_partitions(each, meta=each(X._meta))
        frame = batch.framed(contents, X)
        if not frozen and len(frame) == contents.about.rows:
            training_rows.refuse(contents, [frame])
        columns = frame.read(contents.needed)
        values = batch.compute(contents, frame, columns, tables)
        drift.warn_of_gross_changes(contents, frame, columns)
        return batch.assemble(contents, frame, columns, values)

    def transform_record(
        self, record: Mapping[Any, Any], tables: Mapping[str, Any] | None = None
    ) -> dict[Name, Any]:
        """Transform one row given as a dict, without the cost of a frame. Missing is NaN."""
        return self._compiled(record, linked.given(self._contents, tables))

    @cached_property
    def _compiled(self) -> Compiled:
        return Compiled(self._contents)

    def check(
        self, X: Any, tables: Mapping[str, Any] | None = None, *, report: StrPath | None = None
    ) -> pd.DataFrame:
        """Compare new rows with the training rows: ranges, missing values, levels and constants.

        The result has a row per finding, with its `column` and the `finding`. Empty, all is well.
        `report` is where to write a page with plots.
        """
        comparison = drift.compare(self._contents, X, linked.given(self._contents, tables))
        if report is not None:
            from fetchfe._report.drift import write_page

            write_page(report, self._contents, comparison)
        return comparison.findings()

    def evaluate(
        self,
        X: Any = None,
        y: Any = None,
        tables: Mapping[str, Any] | None = None,
        *,
        model: Any = None,
        metric: Any = None,
        cv: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        time_order: bool | str | None = None,
        frozen: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> Assessment:
        """Cross-validate a model on these rows, without the plan and with it.

        Each fold learns the statistics afresh, from at most 100,000 rows, so no row sees its own
        target. With `frozen` they stay as stored, which shows whether they have aged. That is
        right only for rows that the plan has never seen, and an error on its training rows.

        `model`, `metric` and `time_order` are the fit's unless you give others. A plan cannot hold
        your own estimator or scorer, so pass it again, and `groups` and `sample_weight` if the fit
        had them. Unset, `cv` is five folds, or as many of them as test 20,000 rows. `n_jobs` and
        `random_state` are the threads and the seed.

        A plan from `Labels` needs only `tables`. It is then tested on the cutoffs after its fit's.
        """
        from fetchfe._upkeep.evaluating import evaluate

        tables = linked.given(self._contents, tables)
        given = linked.GivenRows(X, y, tables, groups, sample_weight, time_order)
        return evaluate(self._contents, given, model, metric, cv, frozen, n_jobs, random_state)

    def refit(
        self,
        X: Any = None,
        y: Any = None,
        tables: Mapping[str, Any] | None = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        time_order: bool | str | None = None,
    ) -> "Plan":
        """A plan with the same formulas and names, and statistics learned from these rows.

        The scaling, the categories and the profile are learned again too. Numbers and levels that
        are written in a formula stay, and so do the indicators. On the fit's own rows the plan
        comes out equal, and on others its `gain` is None. It is an error if the rows newly leave
        a column empty, or a feature constant or all missing.

        `groups`, `sample_weight` and `time_order` are as for `evaluate`. A plan from `Labels` needs
        only `tables`, and learns from the rows of `Labels.of(plan, tables)`.
        """
        return self._refitted(X, y, tables, groups, sample_weight, time_order)[0]

    def refit_transform(
        self,
        X: Any = None,
        y: Any = None,
        tables: Mapping[str, Any] | None = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        time_order: bool | str | None = None,
    ) -> tuple["Plan", Any]:
        """The refitted plan, and these rows' features, none of which reads its own row's target."""
        plan, features = self._refitted(X, y, tables, groups, sample_weight, time_order)
        return plan, features()

    def _refitted(self, X: Any, y: Any, tables: Any, *rest: Any) -> tuple["Plan", Any]:
        from fetchfe._upkeep.refitting import refit

        given = linked.GivenRows(X, y, linked.given(self._contents, tables), *rest)
        contents, features = refit(self._contents, given)
        return Plan(contents), features

    def rename(self, names: Mapping[str, str]) -> "Plan":
        """A plan in which new features have other names, given as {old: new}. The gain stays."""
        if not isinstance(names, Mapping):
            raise FetchError('rename takes old and new names, as in rename({"old": "new"}).')
        self._known(names)
        return Plan(editing.renamed(self._contents, names))

    def keep(self, features: str | Iterable[str]) -> "Plan":
        """A plan with only the named new features."""
        return self.drop(self.formulas.keys() - self._known(features))

    def drop(self, features: str | Iterable[str]) -> "Plan":
        """A plan without the named new features and their statistics. It has no `gain`."""
        unwanted = self._known(features)
        return Plan(editing.without(self._contents, unwanted)) if unwanted else self

    def to_sql(
        self,
        table: str = "t",
        dialect: str = "duckdb",
        *,
        passthrough: str | Iterable[str] = (),
        tables: Mapping[str, str] | None = None,
        lookups: str = "inline",
    ) -> str:
        """A SELECT over `table`, in a database's `dialect`, that returns what `transform` does.

        `passthrough` names further columns to return first, such as a row's id. `tables` gives a
        linked table's name in the database, where that is another. With `lookups="join"`, what is
        stored per key stays out of the query, which joins the tables of `lookup_tables`.
        """
        from fetchfe._export.sql import to_sql

        names = [passthrough] if isinstance(passthrough, str) else passthrough
        return to_sql(self._contents, table, dialect, names, tables, lookups)

    def lookup_tables(self) -> dict[str, pd.DataFrame]:
        """The tables that `to_sql(lookups="join")` reads, by the names to load them under."""
        from fetchfe._export.sql_lookups import lookup_tables

        return lookup_tables(self._contents)

    def to_python(self) -> str:
        """The source of a module with `transform(frame)` that needs only pandas and NumPy.

        If the plan reads linked tables, it is `transform(frame, tables)`.
        """
        from fetchfe._export.python import to_python

        return to_python(self._contents)

    def _known(self, features: str | Iterable[str]) -> set[str]:
        names = {features} if isinstance(features, str) else set(features)
        for name in sorted(names - self.formulas.keys(), key=str):
            raise unknown("feature", name, self.formulas)
        return names

    def __getstate__(self) -> bytes:
        """Pickle as the versioned file, which later releases can read."""
        return file.encode(self._contents)

    def __setstate__(self, content: bytes) -> None:
        self._contents = file.decode(content, "The pickle")

    def __eq__(self, other: object) -> bool:
        """Equal plans save equal files."""
        if not isinstance(other, Plan):
            return NotImplemented
        return self is other or file.encode(self._contents) == file.encode(other._contents)

    def __hash__(self) -> int:
        return hash(tuple(self.columns))

    def __repr__(self) -> str:
        return f"<Plan: {len(self.formulas)} new features, {len(self.dropped)} inputs dropped>"


def _from_bytes(content: bytes) -> Plan:
    """Pickles of version 0.1.0 call this."""
    return Plan(file.decode(content, "The pickle"))
