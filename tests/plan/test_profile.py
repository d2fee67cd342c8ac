"""What a plan stores of its training rows for `check`."""

import json

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Plan
from fetchfe._expr.computing import CrossFit
from fetchfe._plan import file

pytestmark = pytest.mark.filterwarnings("error")


def table(rows):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "pay": random.lognormal(10, 1, rows),
            "bonus": np.where(np.arange(rows) % 50 == 0, 777.0, 0.0),
            "job": [
                "judge" if row % 50 == 0 else ["clerk", "nurse"][row % 2] for row in range(rows)
            ],
            "email": [f"person{row}@example.org" for row in range(rows)],
            "patient_id": [f"P{row % 100}" for row in range(rows)],
            "letter": ["Dear doctor, " * 10] * rows,
        }
    )


def stored(contents):
    return json.loads(file.encode(contents))["plan"]["profile"]


def test_identifiers_free_text_and_excluded_columns_are_not_stored(fitted):
    profile = stored(fitted(table(1_000), exclude=["pay"]).contents(layout="all"))
    assert list(profile["inputs"]) == ["bonus", "job", "email", "patient_id", "letter"]
    assert profile["inputs"]["job"]["levels"] == ["nurse", "clerk", "judge"]
    assert not any(text in json.dumps(profile) for text in ("example", "P1", "Dear"))


def test_nothing_stored_rests_on_fewer_rows_than_the_smallest_group(fitted):
    rows = table(1_000).assign(age=np.arange(1_000) % 50 + 20)
    contents = fitted(rows, cross_fit=CrossFit([], smallest_group=30)).contents(
        "log(pay)", layout="all"
    )
    profile = stored(contents)
    assert profile["inputs"]["job"]["levels"] == ["nurse", "clerk"]
    assert profile["inputs"]["bonus"].keys().isdisjoint({"edges", "scale"})
    for values, summary in [
        (rows.pay, profile["inputs"]["pay"]),
        (rows.age, profile["inputs"]["age"]),
        (np.log(rows.pay), profile["features"]["log(pay)"]),
    ]:
        assert (
            min((values < summary["edges"][0]).sum(), (values > summary["edges"][-1]).sum()) >= 30
        )
    assert Plan(contents).check(rows).empty
    assert list(Plan(contents).check(rows.assign(pay=rows.pay * 100))["column"]) == [
        "pay",
        "log_pay",
    ]


def test_copies_of_one_row_do_not_make_its_level_common(fitted):
    rows = pd.DataFrame({"job": ["clerk"] * 20 + ["judge"] * 9})
    cross_fit = CrossFit([], originals=np.arange(21), smallest_group=3)
    profile = stored(fitted(rows, cross_fit=cross_fit).contents(layout="all"))
    assert profile["inputs"]["job"]["levels"] == ["clerk"]


def test_a_profile_of_many_rows_is_small_and_always_the_same(fitted):
    rows = table(12_000)
    first, second = (fitted(rows).contents("target_mean(job)", layout="all") for _ in range(2))
    assert stored(first) == stored(second)
    assert len(json.dumps(stored(first))) < 2_000
    assert file.decode(file.encode(first), "It").profile == first.profile


def test_an_edit_leaves_the_profile_of_the_plan_that_remains(fitted):
    fit = fitted(table(200))
    edited = fit.plan("log(pay)", "count(job)").drop("log_pay")
    assert stored(edited._contents) == stored(fit.contents("count(job)"))


@pytest.mark.parametrize("values", [[1e308, -1e308], [5e-324, 1e-300], [np.nan, np.inf], [0, 0]])
def test_extreme_numbers_are_profiled_saved_and_checked(fitted, values, tmp_path):
    rows = pd.DataFrame({"x": np.array(values * 20, float)})
    plan = Plan(file.decode(file.encode(fitted(rows).contents(layout="all")), "It"))
    assert plan.check(rows, report=tmp_path / "page.html").empty
    assert not plan.check(pd.DataFrame({"x": [3.0, 4.0] * 20})).empty
    assert len(fitted(pd.DataFrame({"x": [3.0, 4.0] * 20})).plan(layout="all").check(rows))


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("pay", {"gaps": 201}),
        ("pay", {"rows": -1}),
        ("pay", {"ranks": [0]}),
        ("pay", {"scale": 0}),
        ("job", {"counts": [1]}),
        ("job", {"levels": [1, 2]}),
        ("job", {"type": "numbers"}),
    ],
)
def test_a_profile_that_no_fit_gives_is_refused(fitted, column, change):
    saved = json.loads(file.encode(fitted(table(200)).contents(layout="all")))
    saved["plan"]["profile"]["inputs"][column] |= change
    saved["sha256"] = file.checksum(json.dumps(saved["plan"]).encode())
    with pytest.raises(FetchError, match=r"not a usable plan.*profile"):
        file.decode(json.dumps(saved).encode(), "It")
