from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fetchfe._expr.computing import CrossFit, Fitter
from fetchfe._expr.parsing import parse
from fetchfe._fit.options import Options, search_config
from fetchfe._fit.reading import read_problem
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._plan.building import build, training_values
from fetchfe._plan.contents import About
from fetchfe._plan.layout import LAYOUTS
from fetchfe._plan.plan import Plan
from fetchfe._policy.base import HeuristicPolicy
from fetchfe._search.budget import Budget
from fetchfe._search.config import PRESETS
from fetchfe._search.loop import Search
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields
from fetchfe._table.target import read_target

BACKENDS = {
    "pandas": lambda table: table,
    "pandas-nullable": lambda table: table.convert_dtypes(),
    "pandas-arrow": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "numpy": lambda table: table.to_numpy(),
}


@pytest.fixture(params=BACKENDS)
def as_table(request):
    """Makes each kind of table from a dict or a pandas frame. An array loses the names."""
    return lambda columns: BACKENDS[request.param](pd.DataFrame(columns))


class Fitted:
    """A table and a target, ready to compute formulas and plans with no search."""

    def __init__(self, table, y=None, *, names=None, cross_fit=None, weight=None, **options):
        self.frame = Frame(pd.DataFrame(table) if isinstance(table, dict) else table, names)
        rows = np.arange(len(self.frame))
        self.fields = infer_fields(self.frame, **options)
        self.kinds = {field.label: field.kind for field in self.fields}
        self.splits = [(rows[rows % 3 != k], rows[rows % 3 == k]) for k in range(3)]
        target = read_target(rows / 7 if y is None else y, len(rows), sample_weight=weight)
        columns = self.frame.read(self.fields)
        self.fitter = Fitter(columns, target, cross_fit or CrossFit(self.splits))

    def values(self, formula):
        return self.fitter.values(parse(formula, self.kinds))

    def contents(self, *formulas, layout="new", dropped=(), about=None):
        features = [parse(formula, self.kinds) for formula in formulas]
        inputs = self.frame.names
        layout = LAYOUTS.get(layout, layout)
        return build(self.fitter, inputs, self.fields, features, dropped, layout, about or About())

    def plan(self, *formulas, **options):
        return Plan(self.contents(*formulas, **options))


@pytest.fixture(scope="session")
def fitted():
    return Fitted


@pytest.fixture(scope="session")
def linked_plan():
    def make(X, y, formulas, **options):
        """A plan of just these formulas, and the values that `fit_transform` would return."""
        problem = read_problem(X, y, model="linear", **options)
        features = [parse(formula, problem.kinds, problem.schema) for formula in formulas]
        fitter, about = problem.sample.fitter(0), About(problem.sample.target.name)
        inputs = problem.frame.names, problem.fields
        contents = build(fitter, *inputs, features, (), LAYOUTS["all"], about, problem.schema)
        return Plan(contents), training_values(fitter, contents).T

    return make


class Searching:
    """The parts of a search before its first epoch, with no clock. `config` changes the preset."""

    def __init__(self, X, y, model="lightgbm", preset="default", only=None, **config):
        evaluation = PRESETS[preset].evaluation
        self.problem = read_problem(pd.DataFrame(X), y, model=model, evaluation=evaluation)
        options = Options(preset=preset, operators=only)
        self.config = replace(search_config(self.problem, options), **config)
        problem, rows = self.problem, np.random.default_rng(0).permutation(len(y))
        given = problem.inputs, problem.model, problem.metric, 0, problem.given_folds or ()
        self.scorers = Scorers(problem.sample[rows], *given)
        self.workers, self.budget = Workers(self.scorers, None, 1, None), Budget(None, None)
        self.search = Search(
            self.scorers, self.workers, self.config, HeuristicPolicy(), self.budget
        )
        self.inputs, self.columns = self.problem.inputs, self.search.columns
        self.proxy, self.price = self.search.proxy, self.search.price

    def expr(self, formula):
        return parse(formula, self.problem.kinds)

    def exprs(self, *formulas):
        return tuple(map(self.expr, formulas))

    def environment(self, *formulas):
        """A fresh one, in which the feature set has these formulas beside the inputs."""
        features = (*self.inputs, *self.exprs(*formulas))
        return self.search.environment(replace(self.search.start(), features=features))

    @cached_property
    def generator(self):
        return self.environment().generator


@pytest.fixture(scope="session")
def searching():
    return Searching
