import io
from dataclasses import dataclass

import pandas as pd
import pytest

from fetchfe import Plan
from fetchfe._cli import main
from fetchfe._cli.files import source
from fetchfe._expr.computing import CrossFit, Fitter
from fetchfe._expr.parsing import parse
from fetchfe._plan.building import build
from fetchfe._plan.contents import About
from fetchfe._plan.layout import LAYOUTS
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields
from fetchfe._table.target import read_target


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))

    @property
    def error(self):
        *warnings, error = self.err.splitlines()
        assert self.status != 0
        assert all(line.startswith("Warning: ") for line in warnings), self.err
        assert error.startswith("Error: ")
        assert "FETCHFE_TRACEBACK" not in error
        return error


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(command, *more):
        status = main([*command.split(), *more])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(source, "BATCH_CELLS", 1)
    monkeypatch.setattr(source, "_FEWEST_BATCH_ROWS", 2)


@pytest.fixture
def save_plan():
    """Fit the given formulas, with no search, and save them as plan.json."""

    def save_plan(X, formulas, dropped=(), layout="all", **declared):
        frame = Frame(X)
        fields = infer_fields(frame, **declared)
        target = read_target([row / 7 for row in range(len(X))], len(X), "regression")
        fitter = Fitter(frame.read(fields), target, CrossFit([]))
        exprs = [parse(text, {f.label: f.kind for f in fields}) for text in formulas]
        plan = Plan(build(fitter, frame.names, fields, exprs, dropped, LAYOUTS[layout], About()))
        plan.save("plan.json")
        return plan

    return save_plan


@pytest.fixture
def ratio_plan(save_plan):
    """Adds a_over_b."""
    return save_plan(pd.DataFrame({"a": [1.0, 2, 3], "b": [4.0, 5, 6]}), ["a / b"])
