"""Peak memory and speed of `fetchfe transform`, on a file and on one with ten times the rows."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from fetchfe import Plan
from fetchfe._expr.computing import CrossFit, Fitter
from fetchfe._expr.parsing import parse
from fetchfe._plan.building import build
from fetchfe._plan.contents import About
from fetchfe._plan.layout import LAYOUTS
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields
from fetchfe._table.target import read_target

ROWS = 100_000
NUMBERS = 9
FORMULAS = [
    *(f"x{i} / square(x{j})" for i in range(4) for j in range(4, NUMBERS)),
    *(f"group_mean(x{i}, city)" for i in range(5)),
]
WRITERS = {"csv": pyarrow.csv.CSVWriter, "parquet": pyarrow.parquet.ParquetWriter}
# A child starts from its parent's peak memory, so a small parent must stand between us.
_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(megabytes, usage.ru_utime + usage.ru_stime)
"""


def measure() -> dict[str, float]:
    """Return the figures by readable name."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({f"x{i}": random.normal(size=ROWS).round(4) for i in range(NUMBERS)})
    table["city"] = random.choice([f"city {i}" for i in range(50)], ROWS)
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, "plan.json")
        _plan(table).save(plan)
        for kind in WRITERS:
            few_megabytes, few_seconds = _transform(plan, pa.table(table), kind, copies=1)
            megabytes, seconds = _transform(plan, pa.table(table), kind, copies=10)
            figures |= {
                f"{kind}: peak MB for {ROWS:,} rows": few_megabytes,
                f"{kind}: peak MB for {10 * ROWS:,} rows": megabytes,
                f"{kind}: peak memory ratio, ten times the rows": megabytes / few_megabytes,
                f"{kind}: rows a CPU second": 9 * ROWS / (seconds - few_seconds),
            }
    return figures


def _plan(table: pd.DataFrame) -> Plan:
    frame = Frame(table)
    fields = infer_fields(frame)
    fitter = Fitter(frame.read(fields), read_target(table["x0"], len(table)), CrossFit([]))
    exprs = [parse(text, {field.label: field.kind for field in fields}) for text in FORMULAS]
    return Plan(build(fitter, frame.names, fields, exprs, (), LAYOUTS["all"], About()))


def _transform(plan: Path, table: pa.Table, kind: str, copies: int) -> tuple[float, float]:
    """Return the command's peak megabytes and its CPU seconds."""
    data, output = plan.with_name(f"data.{kind}"), plan.with_name(f"output.{kind}")
    with WRITERS[kind](data, table.schema) as writer:
        for _ in range(copies):
            writer.write_table(table)
    command = [sys.executable, "-m", "fetchfe", "transform", plan, data, "--output", output]
    megabytes, seconds = subprocess.check_output([sys.executable, "-c", _WATCHER, *command]).split()
    return float(megabytes), float(seconds)
