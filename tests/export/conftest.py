"""Plans made from formulas, and the runtimes that exports are run in."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import Plan
from fetchfe._expr.computing import CrossFit, Fitter
from fetchfe._expr.parsing import parse
from fetchfe._plan.building import build
from fetchfe._plan.contents import About
from fetchfe._plan.layout import LAYOUTS
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields
from fetchfe._table.target import read_target

from .engines import CHOSEN, run_sql


@pytest.fixture(scope="session")
def make_plan():
    def make(table, formulas, layout="all", categorical=(), y=None, date_format=None):
        frame, rows = Frame(table), np.arange(len(table))
        fields = infer_fields(frame, categorical, date_format)
        y = np.random.default_rng(0).normal(size=len(table)) if y is None else y
        splits = [(rows[rows % 2 != half], rows[rows % 2 == half]) for half in (0, 1)]
        fitter = Fitter(frame.read(fields), read_target(y, len(table)), CrossFit(splits))
        kinds = {field.label: field.kind for field in fields}
        exprs = list(dict.fromkeys(parse(formula, kinds) for formula in formulas))
        return Plan(build(fitter, frame.names, fields, exprs, (), LAYOUTS[layout], About()))

    return make


def run_python(plan, *given):
    module = {"__name__": __name__}
    exec(plan.to_python(), module)
    return module["transform"](*given)


@pytest.fixture(scope="session")
def run_linked():
    queries = {}  # of the latest plan, since writing a long one takes as long as running it

    def run(runtime, plan, rows, tables, names=None):
        """The new columns, as any runtime gives them. `names` renames tables in a database."""
        if runtime == "transform":
            result = plan.transform(rows, tables)
        elif runtime == "record":
            result = pd.DataFrame(plan.transform_record(r, tables) for r in rows.to_dict("records"))
        elif runtime == "python":
            result = run_python(plan, rows, tables)
        else:
            stored_as = {(names or {}).get(name, name): table for name, table in tables.items()}
            if queries.get("of") != (plan, runtime, names):
                queries["text"] = plan.to_sql("t", runtime, tables=names)
                queries["of"] = plan, runtime, names
            result = run_sql(runtime, queries["text"], stored_as | {"t": rows})
        return result[list(plan.formulas)].to_numpy(float)

    return run


@pytest.fixture(params=CHOSEN)
def dialect(request):
    return request.param


@pytest.fixture(params=[*CHOSEN, "python"])
def runtime(request):
    return request.param


@pytest.fixture(scope="session")
def check_export():
    def check(runtime, plan, table, name="t", lookups="inline", loose=False):
        """Assert that the export gives what `Plan.transform` does, and return its result."""
        expected = plan.transform(table)
        if runtime == "python":
            actual = run_python(plan, table)
            pd.testing.assert_frame_equal(actual, expected, rtol=1e-10, atol=1e-12)
            return actual
        tables = {name: table} | (plan.lookup_tables() if lookups == "join" else {})
        actual = run_sql(runtime, plan.to_sql(name, runtime, lookups=lookups), tables, loose)
        assert list(actual) == plan.columns
        for feature in expected.select_dtypes("float64").columns.difference(table.columns):
            formula = plan.formulas.get(feature, feature)
            assert all(v is None or (type(v) is float and np.isfinite(v)) for v in actual[feature])
            values = actual[feature].to_numpy(float)
            np.testing.assert_allclose(values, expected[feature], 1e-10, 1e-12, err_msg=formula)
        return actual

    return check
