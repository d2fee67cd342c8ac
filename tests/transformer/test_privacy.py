"""With the defaults, what occurs in one training row is in nothing that a fit hands on."""

import pickle
import re
import stat
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchWarning

ROWS = 400
LOOKUPS = [
    "count(email)",
    "count(member)",
    "target_mean(email)",
    "group_mean(lat, member)",
    "target_mean(cross(email, member))",
    "linear(email, lat, lon)",
]


def people():
    """Every second row has an address and an id of its own. All have a place and a salary."""
    rng = np.random.default_rng(0)
    alone, office = np.arange(ROWS) % 2 == 0, rng.integers(8, size=ROWS)
    X = pd.DataFrame(
        {
            "email": [
                f"lone{i}@example.org" if alone[i] else f"desk{office[i]}@example.org"
                for i in range(ROWS)
            ],
            "member": np.where(alone, rng.integers(10**8, 10**9, ROWS), office),
            "lat": rng.uniform(47, 48, ROWS).round(7),
            "lon": rng.uniform(11, 12, ROWS).round(7),
            "born": ["1990-02-01", "1985-07-23", "1971-11-30"] * (ROWS // 3) + ["lone-birth"],
            "passport": [f"lone-passport-{i}" for i in range(ROWS)],
            "fee": [f"lone-remark-{i}" if i % 4 == 0 else str(i % 97) for i in range(ROWS)],
        }
    )
    field = np.sin(9 * X.lat) * np.sin(9 * X.lon) + 0.2 * rng.normal(size=ROWS)
    return X, (50_000 + 9_000 * field).round(3).rename("salary")


def handed_on(search, folder):
    sql_without = [name for name, text in search.formulas_.items() if "neighbours(" in text]
    search.plan_.save(folder / "plan.json")
    return {
        "plan": (folder / "plan.json").read_bytes(),
        "warnings": str(search.plan_.warnings).encode(),
        "report": search.report().encode(),
        "python": search.plan_.to_python().encode(),
        "sql": search.plan_.drop(sql_without).to_sql().encode(),
        "pickle": pickle.dumps(search),
    }


def traces(blob, X, y):
    """The single rows' texts and numbers in it, be they spelt out or packed as doubles."""
    own = np.concatenate([X.member[::2], X.lat, X.lon, y])
    spelt = np.array(re.findall(rb"(?<![\d.])\d{2,9}(?:\.\d+)?", blob), float)
    packed = [
        np.frombuffer(blob, order, (len(blob) - offset) // 8, offset)
        for order in ("<f8", ">f8")
        for offset in range(8)
    ]
    numbers = np.concatenate([spelt, *packed])
    return [*re.findall(rb"lone[\w-]+", blob), *own[np.isin(own, numbers)]]


@pytest.fixture
def fit(searcher):
    def fit(X, y, **options):
        required = [*LOOKUPS, {"near": "neighbours(lat, lon, k=12)"}]
        search = searcher(
            required=required, categorical=["member"], protected=["born", "passport"], **options
        )
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FetchWarning)
            return search.fit(X, y), " ".join(str(each.message) for each in caught)

    return fit


@pytest.mark.parametrize("output", ["model", "categorical"])
def test_nothing_of_a_single_row_is_handed_on(fit, tmp_path, output):
    X, y = people()
    search, printed = fit(X, y, output=output)
    assert "lone-birth" in printed
    assert "lone-remark" in printed
    files = handed_on(search, tmp_path)
    assert all(b"desk3@example.org" in files[name] for name in ("plan", "python", "sql", "pickle"))
    assert {name: traces(blob, X, y) for name, blob in files.items()} == {
        name: [] for name in files
    }


def test_a_floor_of_one_opts_out(fit, tmp_path):
    X, y = people()
    files = handed_on(fit(X, y, min_group_size=1, operators=[])[0], tmp_path)
    for name in ("plan", "python", "sql", "pickle"):
        assert {b"lone0", X.member[0]} <= set(traces(files[name], X, y))
    assert X.lat.isin(traces(files["plan"], X, y)).any()


def test_a_class_of_one_row_is_named_only_on_the_screen(judge, searching, tmp_path):
    X, y = people()
    classes = np.where(X.index == 7, "lone-class", np.where(y > y.median(), "high", "low"))
    with pytest.warns(FetchWarning, match="lone-class"):
        search = judge(required=["lat * lon"]).fit(X[["lat", "lon"]], classes)
    assert not traces(b" ".join(handed_on(search, tmp_path).values()), X, y)
    parts = searching(X[["lat", "lon"]], classes)
    offered = parts.generator.formulas("neighbours", *parts.inputs)
    assert {formula.label for formula in offered} == {"high", "low"}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such permissions")
def test_a_checkpoint_is_readable_by_its_owner_alone(judge, tmp_path):
    X, y = people()
    judge(checkpoint=tmp_path / "search").fit(X[["lat", "lon"]], y)
    assert stat.S_IMODE((tmp_path / "search").stat().st_mode) == 0o600
