"""What `fetchfe fit` is told about its result, and what it records."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fetchfe import Plan
from fetchfe._cli.commands.fit import Limits
from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source

QUICK = "--target y --policy random --model linear --jobs 1 --epochs 0 --operators square --quiet"
FIT = f"fit data.csv {QUICK}"


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 2, (150, 3)).round(2), columns=["a", "b", "w"])
    table["sex"] = np.where(table.a > 1.5, "f", "m")
    table["town"] = np.resize(["=1+1", "st. ives", "york"], 150)
    table["zone"], table["id"] = np.resize([10, 20], 150), np.arange(150) // 2
    table["y"] = (table.a / table.b + random.normal(0, 0.05, 150)).round(3)
    table.to_csv("data.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("texts", "required"),
    [
        ([], None),
        (["r=a / b ** 2", " `a b` = a == 1"], {"r": "a / b ** 2", "a b": "a == 1"}),
        (["a == 1", "a>=1", "a != 1", "bin(a, bins=4)", "a > 1 and b = 2"], "as given"),
        (["A", "x=1", "r=a = 1"], ["a", "x=1", {"r": "a = 1"}]),
        (["r=a", "r=b"], [{"r": "a"}, {"r": "b"}]),
    ],
)
def test_a_name_is_told_from_a_comparison(save, texts, required):
    source = Source(save("a,b,x=1\n1,2,3\n"), ReadOptions())
    read = Limits(required=texts).options(source)["required"]
    assert read == (texts if required == "as given" else required)


def test_a_dialect_rules_out_the_operators_that_it_lacks(run, save):
    save("note,y\n" + "".join(f"{'good' if i % 2 else 'poor'} fit {i},{i}\n" for i in range(30)))
    fit = f"{FIT} --require word_score(note) --dialect"
    assert "word_score" in run(f"{fit} sqlite").error
    assert run(f"{fit} duckdb").status == 0
    assert run("export plan.json --to sql --dialect duckdb").status == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--require a=b", "write == to compare"),
        ("--require r=a/b --require r=a*b", "cannot be called 'r'"),
        ("--require r=a/b --protected b", "protected"),
        ("--require a --require b --max-columns 1", "required makes 2 columns"),
        ("--protected sex --passthrough sex", "is protected"),
        ("--protected y", "is the target"),
        ("--protected sx", "Did you mean 'sex'"),
        ("--min-group-size 0", "--min-group-size"),
    ],
)
def test_a_demand_that_cannot_be_met_is_refused(run, people, options, cause):
    assert cause in run(f"{FIT} {options}").error


def test_the_limits_hold_and_a_protected_column_reaches_no_file(run, people):
    limits = "--max-columns 3 --max-complexity 2 --min-group-size 9 --protected SEX --exclude id"
    result = run(f"{FIT} --require r=a/b --required a --required b>=1.5 {limits} --output t.csv")
    train, applied = pd.read_csv("t.csv"), run("transform plan.json data.csv").table()
    assert list(train)[:-1] == ["a", "y", "r"]
    assert list(applied)[:-1] == [*people.columns.drop("sex"), "r"]
    for table in (train, applied):
        np.testing.assert_allclose(table.iloc[:, -2:], np.c_[table.a / people.b, people.b >= 1.5])
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert "1.00 a" in lines or "0.99 a" in lines
    assert "a / b (required, as r)" in " ".join(lines)
    shown = run("show plan.json").out
    for words in ("r (required)", "max_complexity=2", "min_group_size=9", "Protected columns: sex"):
        assert words in shown


def test_the_record_names_the_columns_and_has_each_warning_but_no_path(run, people):
    people.loc[5, "town"] = "York"
    people["mixed"] = [*["?!"] * 40, *range(110)]
    people.to_csv("data.csv", index=False)
    options = f"{QUICK} --groups ID --weight w --exclude zone --require r=a/b"
    result, plan = run(f"fit data.csv {options} --report r.html"), Plan.load("plan.json")
    assert sorted(plan.record["excluded"]) == ["id", "w", "zone"]
    assert plan.record["options"].items() >= {"groups_column": "id", "weight_column": "w"}.items()
    printed = [line[9:] for line in result.err.splitlines() if line.startswith("Warning: ")]
    assert all(line.startswith(kept) for line, kept in zip(printed, plan.warnings, strict=True))
    for words in ("differ only in letter case", "in place of a number"):
        assert result.err.count(words) == Path("r.html").read_text("utf-8").count(words) == 1

    other = shutil.copy("data.csv", "other.csv")
    assert run(f"fit {other} {options} --plan other.json --checkpoint saved").status == 0
    assert Path("other.json").read_bytes() == Path("plan.json").read_bytes()


def test_categories_are_written_in_every_format_with_the_plans_levels(run, people):
    people.to_csv("data.csv", index=False, sep=";", decimal=",")
    layout = "--layout categorical --categorical zone --require town --require zone --require a"
    assert run(f"{FIT} {layout} --output train.parquet").status == 0
    train = pd.read_parquet("train.parquet")
    assert train.town.cat.categories.tolist() == ["=1+1", "st. ives", "york"]
    assert train.zone.astype(int).tolist() == people.zone.tolist()

    new = people[:3].assign(town=["st. ives", "hull", "=1+1"], zone=20)
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    for name, read in {
        "out.csv": lambda path: pd.read_csv(path, sep=";", decimal=","),
        "out.xlsx": pd.read_excel,
        "out.parquet": pd.read_parquet,
    }.items():
        assert run(f"transform plan.json new.csv --output {name}").status == 0
        written = read(name)
        formula = "'=1+1" if name == "out.csv" else "=1+1"
        assert written.town.astype(object).fillna("").tolist() == ["st. ives", "", formula]
        assert written.a.tolist() == new.a.tolist()
    for name in ("town", "zone"):
        assert written[name].cat.categories.tolist() == train[name].cat.categories.tolist()


def test_a_warning_quotes_cells_that_the_plan_does_not_keep(run, people):
    people.loc[:2, "town"] = ["Jane Rare", "Jane Rare", "JANE RARE"]
    people.to_csv("data.csv", index=False)
    assert "JANE RARE" in run(FIT).err
    assert "JANE RARE" not in Path("plan.json").read_text()
