"""What a fit may depend on, and what it may touch."""

import os
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

import fetchfe

UNGUARDED_SCRIPT = """
import sys
import pandas as pd
from fetchfe import FetchTransformer

X, y = pd.read_pickle(sys.argv[1])
search = FetchTransformer(
    policy="random", max_epochs=2, time_budget=None, n_jobs=int(sys.argv[2]), random_state=0
).fit(X, y)
assert search.formulas_
print(search.formulas_, search.gain_, search.history_.drop(columns="seconds").to_csv())
print(search.transform(X).to_csv())
"""


def test_a_seed_fixes_the_plan_in_any_process_on_one_thread_or_two(raw_table, tmp_path):
    """The two scripts have no main guard, and run at once in one read-only folder."""
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    (tmp_path / "table").write_bytes(pickle.dumps(raw_table))
    folder = tmp_path / "read-only"
    folder.mkdir(0o555)
    processes = [
        subprocess.Popen(
            [sys.executable, tmp_path / "script.py", tmp_path / "table", number],
            cwd=folder,
            env=os.environ | {"PYTHONHASHSEED": number},
            stdout=subprocess.PIPE,
        )
        for number in "12"
    ]
    try:
        first, second = (process.communicate(timeout=600)[0] for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    assert first == second
    assert not list(folder.iterdir())  # root could have written there


def test_a_read_only_installation_compiles_its_kernels(tmp_path):
    package = tmp_path / "fetchfe"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(fetchfe.__file__).parent, package, ignore=ignored)
    (package / "_kernels" / "__pycache__").touch()  # unlike a mode, this stops root too
    script = (
        "import numpy as np; from fetchfe._kernels import binning\n"
        "x = np.arange(3.0)\n"
        "assert len(set(binning.bin_codes(x, binning.quantile_edges(x)))) == 3\n"
        "print(binning.__file__)"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert Path(printed.decode().strip()).is_relative_to(package)


@pytest.mark.parametrize("random_state", [0, None])
@pytest.mark.parametrize("model", ["lightgbm", ExtraTreesRegressor(3)], ids=["named", "unseeded"])
def test_global_random_state_is_untouched(searcher, ratio, model, random_state):
    def state():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    before = state()
    searcher(model=model, cv=2, operators=["divide"], random_state=random_state).fit(*ratio)
    assert state() == before


@pytest.mark.parametrize("make", [int, np.int64, np.random.RandomState, np.random.default_rng])
def test_each_kind_of_seed_fixes_the_rows_that_are_drawn(judge, ratio, make):
    first, again, other = (judge("a / b", random_state=make(n)).fit(*ratio) for n in (1, 1, 2))
    assert first.gain_ == again.gain_ != other.gain_
