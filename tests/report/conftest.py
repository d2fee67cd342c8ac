import numpy as np
import pandas as pd
import pytest

from fetchfe._expr import printing
from fetchfe._expr.computing import CrossFit, Fitter
from fetchfe._expr.parsing import parse
from fetchfe._fit.findings import Findings, Tried
from fetchfe._fit.profiles import profiles
from fetchfe._plan.building import build
from fetchfe._plan.contents import About, Gain
from fetchfe._plan.layout import LAYOUTS
from fetchfe._search.epoch import Epoch
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields
from fetchfe._table.target import read_target

ROWS = 120
GAIN = Gain(12.34, 8.0, 16.5, "rmse", 1500)


def _findings(
    formulas=("a / b", "square(a)"),
    *,
    name="c",
    y=None,
    dropped=(),
    gain=GAIN,
    layout="all",
    values=None,
    smallest=1,
    **changes,
):
    """Findings for a table with the numbers `a` and `b`, and a category called `name`.

    `values` are plotted in place of each feature's own.
    """
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    table = pd.DataFrame({"a": rng.normal(size=ROWS), "b": rows % 4})
    table[name] = np.resize([name, "other", "third"], ROWS)
    frame = Frame(table)
    fields = infer_fields(frame)
    target = read_target(table["a"].rename("price") * 3 if y is None else y, ROWS)
    folds = CrossFit([(rows[rows % 2 != k], rows[rows % 2 == k]) for k in range(2)])
    fitter = Fitter(frame.read(fields), target, folds)
    exprs = [parse(text, {field.label: field.kind for field in fields}) for text in formulas]
    about = About(target.name, target.task, "lightgbm", ROWS, gain)
    contents = build(fitter, frame.names, fields, exprs, dropped, LAYOUTS[layout], about)
    samples = {
        output.name: fitter.values(output.expr) if values is None else np.resize(values, ROWS)
        for output in contents.outputs
        if output.found
    }
    weights = 3.0 ** -np.arange(len(samples))
    defaults = {
        "metric": "rmse",
        "seconds": 9.5,
        "stopped_by": "time budget",
        "history": [Epoch(i, 1.0 + i, 700 * i, i, 0.1 * i, 0, 0, 0, 0, 0) for i in range(4)],
        "contributions": dict(zip(samples, weights / weights.sum(), strict=True)),
        "searched": None,
        "warnings": [],
        "skipped": 0,
        "favoured": {"a": {"square": 7, "divide": 31}, name: {"count": 2}},
    }
    return Findings(contents, profiles=profiles(samples, target, smallest), **defaults | changes)


@pytest.fixture
def make_findings():
    return _findings


@pytest.fixture(
    params=[
        "</script><script>alert(1)</script>",
        'x"; DROP TABLE t; --',
        '"><img src=x onerror=alert(1)>',
        "[red]x[/blue] :smile:",
        r"$\frac$",
        "{{ 7 * 7 }} {0}",
        "価格",
    ]
)
def hostile(request):
    """A text, and findings that have it as a column, a category, the target and a class."""
    text = request.param
    column = printing.column(text)
    return text, _findings(
        [f"count({column})", f"equals({column}, level={printing.literal(text)})"],
        name=text,
        y=pd.Series(np.resize([text, "p", "q", "p"], ROWS), name=text),
        dropped=[text],
        gain=Gain(2.0, 1.0, 3.0, text, 50),
        metric=text,
        warnings=[f"{text} may leak."],
        tried=(Tried(f"abs({column})", -0.2, "does not help"),),
    )
