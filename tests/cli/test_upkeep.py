"""`fetchfe evaluate`, `refit` and `edit`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fetchfe import Plan

QUICK = "--target y --policy random --model linear --jobs 1 --epochs 0 --operators square --quiet"
FIT = f"fit data.csv {QUICK} --require level=target_mean(shop) --require r=a/b --max-features 2"


def shops(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform(1, 3, (150, 3)).round(2), columns=["a", "b", "w"])
    table["shop"] = np.resize(["007", "008", "009"], 150)
    table["chain"], table["day"] = np.arange(150) % 12, random.permutation(150)
    noise = random.normal(seed, 0.05, 150)
    return table.assign(y=(table.a / table.b + np.arange(150) % 3 + noise).round(3))


@pytest.fixture
def files():
    shops(0).to_csv("data.csv", index=False)
    shops(5).to_csv("new.csv", index=False)


@pytest.mark.parametrize(
    "options",
    [
        "--groups chain --weight w --categorical day --layout categorical",
        "--time-order day --exclude day --protected w --layout numeric",
    ],
)
def test_a_refit_on_the_training_file_repeats_the_fit(run, options):
    table = shops(0)
    table.loc[3, "a"], table.loc[9, "y"] = -999, None
    table.to_csv("data.csv", index=False, sep=";", decimal=",")
    assert run(f"{FIT} {options} --missing -999 --drop-missing-target --output a.csv").status == 0
    assert run("refit plan.json data.csv --output b.csv").status == 0
    assert Path("refitted.json").read_bytes() == Path("plan.json").read_bytes()
    assert Path("b.csv").read_bytes() == Path("a.csv").read_bytes()


def test_a_refit_learns_from_the_new_file_and_claims_no_gain(run, files):
    run(f"{FIT} --weight w")
    new = shops(5).drop(columns="w").rename(columns={"y": "sales"})
    new.assign(one=1).to_csv("new.csv", index=False)
    refit = "refit plan.json new.csv --target sales --plan new.json"
    assert "lacks 'w', which the fit had as --weight" in run(refit).error
    assert run(f"{refit} --weight one").status == 0
    level = run("transform new.json new.csv --frozen").table().level
    np.testing.assert_allclose(level, shops(5).groupby("shop").y.transform("mean"), atol=0.2)
    shown = run("show new.json").out
    assert "was refitted after its search" in shown
    assert "gain" not in shown


def test_evaluate_gives_what_the_library_does_and_no_gain_on_the_searched_rows(run, files):
    run(f"{FIT} --groups chain --weight w")
    X, metric = shops(5), "neg_mean_absolute_error"
    given = {"groups": X.chain.astype(str), "sample_weight": X.w, "n_jobs": 1}
    expected = Plan.load("plan.json").evaluate(
        X, X.pop("y"), metric=metric, cv=3, frozen=True, random_state=4, **given
    )
    command = f"evaluate plan.json new.csv --metric {metric} --folds 3 --frozen --seed 4 --jobs 1"
    result = json.loads(run(f"{command} --json").out)
    assert (result["before"], result["after"]) == (expected.before, expected.after)
    assert (result["gain"]["low"], result["searched"]) == (expected.gain.low, None)
    assert result["features"] == expected.features.to_dict("records")
    printed = run(command).out
    assert f"went from {expected.before:.4g} to {expected.after:.4g}" in printed
    assert f"the gain was {expected.gain.estimate:+.1f}%" in printed
    assert f"{expected.features.adds[1]:+.1f}%" in printed

    searched = "evaluate plan.json data.csv --folds 2 --jobs 1 --drop level"
    printed, result = run(searched).out, json.loads(run(f"{searched} --json").out)
    assert "searched drop" in printed
    assert "gain" not in printed
    assert result["gain"] is None
    assert result["searched"]["estimate"] > 0
    assert [feature["feature"] for feature in result["features"]] == ["r"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate plan.json data.csv", "the plan's target. Name the column with --target"),
        ("evaluate plan.json data.csv --target a", "is an input of the plan"),
        ("evaluate plan.json data.csv --target y --weight y", "is the target"),
        ("evaluate plan.json narrow.csv --target y", "lacks 'b', which the plan needs"),
        ("refit plan.json bad.csv --target y", "has 'x' in data row 2"),
        ("refit plan.json data.csv --target y", "too small"),
        ("refit plan.json data.csv --plan plan.json", "the same file as the old plan"),
        ("refit plan.json data.csv --output new.json", "Name the new plan with --plan"),
        ("edit plan.json", "Say what to change"),
        ("edit plan.json --rename r", "OLD=NEW"),
        ("edit plan.json --rename a_over_c=r", "Did you mean 'a_over_b'"),
        ("edit plan.json --rename a_over_b=A", "a column is called 'a'"),
        ("edit plan.json --rename a_over_b=r --rename a_over_b=s", "twice"),
        ("edit plan.json --drop a_over_b --plan plan.json", "the same file as the old plan"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(run, save, ratio_plan, command, cause):
    save("a,b,y\n1,2,3\n2,3,5\n")
    save("a,y\n1,3\n", "narrow.csv")
    save("a,b,y\n1,2,3\nx,3,5\n", "bad.csv")
    save("an earlier result", "refitted.json")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run(command).error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_edit_renames_and_drops_whatever_the_names_hold(run, save, save_plan):
    save_plan(pd.DataFrame({"a": [1.0, 2], "b": [4.0, 5]}), ["a / b", "a * b", "square(a)"])
    assert run("edit plan.json --rename a_over_b=x=1,2 --drop square_a").status == 0
    assert run("edit edited.json --keep x=1,2 --rename x=1,2=r --plan last.json").status == 0
    assert list(Plan.load("edited.json").formulas) == ["x=1,2", "a_times_b"]
    save("a,b\n1,4\n")
    assert run("transform last.json data.csv").out == "a,b,r\n1,4,0.25\n"


def test_a_released_plan_is_shown_measured_and_refitted(run):
    samples = Path(__file__).parents[1] / "releases" / "3ef20a3"
    plan, table = str(samples / "trees.json"), str(samples / "table.csv")
    shown = run("show", plan).out
    assert "judged by" in shown
    assert "Seed" not in shown
    assert "went from" in run("evaluate --model linear --folds 2 --jobs 1", plan, table).out
    assert run("refit", plan, table).status == 0
    shown = run("show refitted.json").out
    assert "Refitted by: fetchfe" in shown
    assert "Seed" not in shown
