"""The scikit-learn face of the search."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import asdict, fields
from functools import partial
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from fetchfe._errors import FetchError, warn
from fetchfe._expr.describing import sentence
from fetchfe._files import StrPath, write_whole
from fetchfe._fit import stored_findings
from fetchfe._fit.findings import Findings, Listener, Tried
from fetchfe._fit.given import CanExport, any_operator
from fetchfe._fit.options import Options
from fetchfe._fit.run import run_fit
from fetchfe._models.models import quiet_fits
from fetchfe._models.problem import Problem
from fetchfe._models.wrappers import unfitted
from fetchfe._plan import batch, drift
from fetchfe._plan import tables as linked
from fetchfe._plan.contents import Contents
from fetchfe._plan.plan import Plan
from fetchfe._plan.training_rows import is_training_table
from fetchfe._rows.protected import Proxy
from fetchfe._search.epoch import Epoch
from fetchfe._table.frame import Frame
from fetchfe._table.values import Columns, Floats

_INTERRUPTED = "The search was interrupted, so the plan is the best that was confirmed by then."
_LIGHTGBM = ("lightgbm", "LGBM")
_FROM_FINDINGS = {"gain_", "task_", "formulas_", "searched_score_", "stopped_by_", "summary_"}
_FROM_FINDINGS |= {"history_", "tried_", "path_", "protected_"}


class FetchTransformer(Options, TransformerMixin, BaseEstimator):
    """Finds a few readable formulas that make a model better on rows it never saw.

    Parameters
    ----------
    model : "lightgbm", "xgboost", "catboost", "forest", "linear" or an estimator
        The model that the features are for. Unset, "lightgbm", or "forest" for the paper preset.
    task : "regression", "classification", "binary" or "multiclass"
        Inferred from the target if unset.
    metric : str or scorer
        Any scikit-learn scorer. Unset, RMSE, log loss, or accuracy without probabilities.
    cv : int, splitter or list of splits
        The outer folds: the whole search runs inside each, and the model tests its plan there.
        Unset, up to five.
    categorical : list of columns
        Columns to treat as categories although they hold numbers.
    date_format : str or dict of column to str
        The format of dates given as text, where it cannot be inferred.
    holidays : str
        A country, such as "US" or "GB-SCT", whose public holidays the search may read off dates.
    exclude : list of columns
        Columns to leave out of both the search and the output.
    protected : list of columns
        Left out as `exclude` is, also in related tables, and then predicted from each feature.
    time_order : True or a column
        The rows are in time order, or that column gives it. Only earlier rows are learned from.
        Unset, it is inferred if related tables need it.
    horizon : str, timedelta or number
        How long after a row's time its target is known, such as "30D", "1 month" or "12h". Days
        and months are the calendar's, and a timedelta is exact. A number is in the unit of times
        that are numbers. Unset, no feature reads earlier targets through `history`.
    history : list of columns, list of lists of columns, or True
        The keys under which the table is its own past. With True it is one series, without a key.
    related : dict of str to table or Related
        Other tables to look up or aggregate, by name. Links and times left unsaid are inferred.
    question : dict
        From `Labels.options`. The plan keeps it, and so can make its rows from a newer log.
    preset : "default" or "paper"
        "paper" follows the FETCH paper's protocol, and reports a searched score but no gain.
    policy : "pretrained", "heuristic", "scratch", "random", "blind" or a file
        What proposes the formulas: the shipped network, which goes on learning on your table;
        fixed rules; an untrained network; chance; an untrained network that sees the formulas
        but not the data; or your own network from `pretrain`.
    operators : list of str
        The operators that formulas may use. Unset, the preset's. Naming one that another option
        bars is an error.
    formulas : list of str
        Your own formulas, such as "weight / height ** 2", each kept only if it helps.
    required : list of str, or dict of name to str, or list of both
        Formulas that are always kept, and inputs that are never dropped.
    max_features : int
        The most new features: if unset 15, or 20 with linked tables, and 30 for the paper preset.
    max_columns : int
        The most columns in the output, inputs, indicators and missing-value flags included.
    max_complexity : int
        The most operations in a formula that is not required. Each operator, and each statistic
        or column of a linked table, is one. An operator on a list of n operands is n − 1.
    min_group_size : int
        The fewest training rows that a stored statistic may rest on. Unset, 3; 1 opts out.
    exportable : bool or str
        Use only what SQL can express. A dialect's name also leaves out the text operators that it
        lacks.
    output : "model", "all", "new", "categorical" or "numeric"
        The table that `model` takes; the kept inputs as they came, and the features; only the
        features; all as categories and numbers; or all as standardised numbers, none missing.
    time_budget : float or None
        Seconds for the whole fit. Without a clock, a seed fixes the result.
    max_epochs : int or None
        The most epochs of each search, which runs at least one. The paper preset needs this or a
        `time_budget`.
    n_jobs : int
        Threads; -1 uses every core.
    scheduler : str
        The address of a Dask scheduler, whose workers then run the outer folds.
    checkpoint : path
        A file that is saved after every outer fold and final epoch, and from which a fit resumes.
    random_state : int, RandomState or None
        The seed. Unset, each fit draws a new one.
    verbose : int
        If positive, show the inferred types and the progress.

    Attributes
    ----------
    plan_ : Plan
        The result, which can be saved, exported and applied without this object.
    formulas_ : dict
        Each new column's formula: the required ones, and then the most useful first.
    summary_ : DataFrame
        A row per feature: its `formula` and `description`; `contribution`, its share of the new
        features' importance; and `found_again`, the share of the outer folds whose own search
        found it or its like. The shares are NaN where nothing was measured.
    tried_ : DataFrame
        Each `formula` that the final search tried or that you gave, the `reason` that it was kept
        or left, and its `effect`: the drop in error expected beside the others, in percent, which
        is no measured gain. "does not pay its price" means too little for its complexity, and
        "the plan was refused" that the outer folds did not show the search to help your model.
    path_ : DataFrame
        `searched_gain`, in percent, against the number of `features`, as the weakest are left out
        in turn. It comes from the rows that were searched, so it flatters.
    stopped_by_ : str
        Why the final search ended: "time budget", so a longer one may find more; "epoch limit";
        "no more progress" in several epochs; "too few rows" to hold any out; or "interrupt".
    history_ : DataFrame
        A row per `epoch` of the final search: the `seconds` and distinct `candidates` so far; the
        best set's `features` and `searched_score`; the actions' `mean_reward`, and `mean_credit`
        from the screen alone; and PPO's `entropy`, `kl` and `clip_fraction`.
    gain_ : Gain or None
        The drop in error on rows that each tested a plan found without them. None with the paper
        preset, or if the rows were too few, or the measuring was interrupted or failed.
    protected_ : DataFrame
        How well each `feature` of the output predicts each `protected` column, strongest first.
        The `measure` is R², or for classes the AUC of the one that is easiest to tell. Its `score`
        is cross-validated on up to 20,000 rows, and NaN if no class has 20 rows on either side.
    searched_score_ : float or None
        With the paper preset, the result's score on the folds that were searched.
    task_ : str
        "regression", "binary" or "multiclass".
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __module__ = "fetchfe"

    # `fit_transform` routes what `transform` requests, and must not be told otherwise by `fit`.
    __metadata_request__fit: ClassVar = {"tables": UNUSED}

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        tables: Mapping[str, Any] | None = None,
    ) -> Self:
        """Search for features. Rows with the same value in `groups` are never split apart.

        `tables` holds tables in place of those in `related`, or a "history" that is not `X`.
        """
        self._fit(X, y, groups, sample_weight, tables)
        return self

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        tables: Mapping[str, Any] | None = None,
    ) -> Any:
        """Fit, and return the training rows' features, none of which reads its own row's target.

        The few constants that a formula prints, such as a curve's heights, come from all searched
        rows.
        """
        problem, values = self._fit(X, y, groups, sample_weight, tables)
        return self._assembled(problem.frame, problem.sample.columns, values)

    def transform(self, X: Any, tables: Mapping[str, Any] | None = None) -> Any:
        """The features of new rows. The training table gets those of `fit_transform`.

        `tables` holds today's related tables and "history". One that it lacks is as it was at fit,
        and rows too far past its end are refused.
        """
        check_is_fitted(self)
        contents = self.plan_._contents
        given = linked.given(contents, tables)
        if nw.dependencies.is_dask_dataframe(X):
            each = partial(self.transform, tables=tables)
            return X.map_partitions(each, meta=each(X._meta))
        # scikit-learn's checks look for the estimator's name in the error about an array's width.
        frame = batch.framed(contents, self._named_as_at_fit(X), type(self).__name__)
        is_known = len(frame) == contents.about.rows and is_training_table(contents, [frame])
        kept = {name: table for name, table in self._fitted_tables.items() if name not in given}
        linked.refuse_stale(contents, frame, {} if is_known else kept)
        columns = frame.read(contents.needed)
        values = batch.compute(contents, frame, columns, {**kept, **given})
        if is_known:
            for own, output in zip(values, contents.outputs, strict=True):
                own[:] = self._cross_fitted.get(output.computed.text, own)
        else:
            drift.warn_of_gross_changes(contents, frame, columns)
        return self._assembled(frame, columns, values)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the output's columns."""
        check_is_fitted(self)
        names = [str(name) for name in self.plan_.columns]
        if input_features is not None:
            inputs = [str(name) for name in self._findings.contents.inputs]
            if len(input_features) != len(inputs):
                raise FetchError(f"input_features should have length equal to {len(inputs)}.")
            if hasattr(self, "feature_names_in_") and list(input_features) != inputs:
                raise FetchError("input_features is not equal to feature_names_in_.")
            renamed = dict(zip(inputs, input_features, strict=True))
            names = [renamed.get(name, name) for name in names]
        return np.array(names, dtype=object)

    def report(self, path: StrPath | None = None) -> str:
        """A self-contained HTML page about the result, also written to `path` if one is given."""
        from fetchfe._report.page import render_page

        check_is_fitted(self)
        page = render_page(self._findings)
        if path is not None:
            write_whole(path, page.encode())
        return page

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not hasattr(self, "plan_"):
            return super()._repr_mimebundle_(**kwargs)
        return {"text/plain": repr(self), "text/html": self._summary_html()}

    @property
    def _repr_html_(self) -> Any:
        return self._summary_html if hasattr(self, "plan_") else super()._repr_html_

    def _summary_html(self) -> str:
        from fetchfe._report.page import render_summary

        return render_summary(self._findings)

    def __getstate__(self) -> dict[str, Any]:
        """The findings go as versioned JSON, so that a pickle names no private class."""
        state = dict(super().__getstate__())
        if (findings := state.pop("_findings", None)) is not None:
            is_same = findings.contents is self.plan_._contents
            plan = self.plan_ if is_same else Plan(findings.contents)
            state = {name: value for name, value in state.items() if name not in _FROM_FINDINGS}
            state["_stored_findings"] = plan, stored_findings.to_bytes(findings)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An older pickle lacks some attributes, and holds its findings as objects."""
        stored = state.pop("_stored_findings", None)
        super().__setstate__({"_fitted_tables": {}, "_cross_fitted": {}} | state)
        if stored:
            self._describe(stored_findings.from_bytes(stored[1], stored[0]._contents))
        elif old := state.get("_findings"):
            self._describe(stored_findings.from_old_pickle(old, self.plan_._contents))

    def __sklearn_clone__(self) -> Self:
        bare = copy(self)
        bare.model = None
        cloned = BaseEstimator.__sklearn_clone__(bare)
        cloned.model = unfitted(self.model)
        return cloned

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit(self, *data: Any) -> tuple[Problem, Floats]:
        given = {name: getattr(self, name) for name in vars(Options())}  # a subclass may have more
        # An iterator could be read only once.
        given |= {name: list(each) for name, each in given.items() if isinstance(each, Iterator)}
        options = Options(**given)
        with quiet_fits():
            fit, findings, values = run_fit(options, data, self._can_export(), self._listener())
        self._keep(fit.problem, findings.contents, values)
        self._describe(findings)
        for message in fit.warnings:
            warn(message, quoting=fit.quoting.get(message, ""))
        if self.stopped_by_ == "interrupt":
            warn(_INTERRUPTED)
        return fit.problem, values

    def _can_export(self) -> CanExport:
        if not self.exportable:
            return any_operator
        from fetchfe._export.dialects import dialect_named

        lacks = dialect_named(self.exportable).lacks if isinstance(self.exportable, str) else ()
        return lambda operator: operator.sql is not None and operator.name not in lacks

    def _listener(self) -> Listener:
        if not self.verbose:
            return Listener()
        from fetchfe._report.terminal import TerminalListener

        return TerminalListener()

    def _keep(self, problem: Problem, contents: Contents, values: Floats) -> None:
        """All that `transform` needs."""
        names, past = problem.frame.names, problem.sample.past
        self.n_features_in_, self._fitted_on_frame = len(names), problem.frame.named
        if problem.frame.named and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self.plan_ = Plan(contents)
        tables = past.index.tables if past else {}
        self._fitted_tables = {name: tables[name].native for name in contents.tables}
        computed = zip((output.computed for output in contents.outputs), values, strict=True)
        self._cross_fitted = {expr.text: own.copy() for expr, own in computed if expr.reads_others}

    def _describe(self, findings: Findings) -> None:
        about, found = findings.contents.about, [o for o in findings.contents.outputs if o.found]
        self._findings, self.gain_, self.task_ = findings, about.gain, about.task
        self.formulas_ = {output.name: output.expr.text for output in found}
        self.searched_score_ = findings.searched[1] if findings.searched else None
        self.stopped_by_ = findings.stopped_by
        found_again = [findings.found_again.get(output.name, np.nan) for output in found]
        self.summary_ = pd.DataFrame(
            {
                "feature": list(self.formulas_),
                "formula": list(self.formulas_.values()),
                "description": [sentence(output.expr, about.target) for output in found],
                "contribution": [findings.contributions[output.name] for output in found],
                "found_again": np.divide(found_again, max(findings.folds, 1)),
            },
            dtype=None if found else object,
        )
        columns = [field.name for field in fields(Epoch)]
        self.history_ = pd.DataFrame(map(asdict, findings.history), columns=columns)
        self.tried_ = pd.DataFrame(findings.tried, columns=Tried._fields).astype({"effect": float})
        types = {"features": int, "searched_gain": float}
        self.path_ = pd.DataFrame(findings.path, columns=list(types)).astype(types)
        self.protected_ = pd.DataFrame(findings.proxies, columns=Proxy._fields)

    def _named_as_at_fit(self, X: Any) -> Any:
        """After a fit on an array, a frame with names of its own is read by position."""
        if self._fitted_on_frame or not nw.dependencies.is_into_dataframe(X):
            return X
        frame, inputs = nw.from_native(X, eager_only=True), self._findings.contents.inputs
        if len(frame.columns) != len(inputs) or set(frame.columns) == set(inputs):
            return X
        if isinstance(X, pd.DataFrame):  # renaming would leave labels of several levels alone
            return X.set_axis(inputs, axis=1)
        return frame.rename(dict(zip(frame.columns, map(str, inputs), strict=True))).to_native()

    def _assembled(self, frame: Frame, columns: Columns, values: Floats) -> Any:
        contents, chosen = self.plan_._contents, getattr(self, "_sklearn_output_config", {})
        wanted = chosen.get("transform", get_config()["transform_output"])
        is_for_lightgbm = self.output == "model" and contents.about.model.startswith(_LIGHTGBM)
        if wanted == "polars" and is_for_lightgbm and contents.categories:
            warn('LightGBM aborts on categories in Polars. Use set_output(transform="pandas").')
        table = batch.assemble(contents, frame, columns, values)
        # scikit-learn would turn Polars into pandas through NumPy, losing types, and not Arrow.
        if wanted == "pandas" and not isinstance(table, pd.DataFrame | np.ndarray):
            return nw.from_native(table, eager_only=True).to_pandas()
        return table
