"""A plan reads a value the same way on every route."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Plan
from fetchfe._plan.file import checksum

QUICK = "--target y --policy random --model linear --jobs 1 --epochs 1 --operators square --quiet"
TABLES = """
horizon = "1D"
[history]
keys = ["shop"]
file = "data.csv"
[related.orders]
file = "orders.csv"
on = "shop"
time = "at"
missing = ["-1"]
date_format.at = "%d/%m/%Y"
"""


def by_every_route(plan, frame, tables=None):
    module = {}
    exec(plan.to_python(), module)
    given = [tables] if tables else []
    records = pd.DataFrame([plan.transform_record(row, *given) for row in frame.to_dict("records")])
    results = plan.transform(frame, *given), records, module["transform"](frame, *given)
    return [result[list(plan.formulas)].to_numpy(float) for result in results]


def test_marks_and_separators_of_the_fit_hold_on_every_route(run, save):
    days = ["2021-03-05", "9999-12-31"] * 6
    rows = (f"{i},5;{'-999' if i < 4 else 'a'};{day};{i}\n" for i, day in enumerate(days))
    save("x;kind;day;y\n" + "".join(rows))
    formulas = "--require square(x) --require is_missing(kind) --require month(day)"
    assert run(f"fit data.csv {QUICK} {formulas} --missing -999 --missing 9999-12-31").status == 0
    plan, expected = Plan.load("plan.json"), [[np.nan, 1, np.nan], [1000.5**2, 0, 3]]
    text = pd.DataFrame({"x": ["-999,0", "1.000,5"], "kind": ["-999", "a"], "day": days[1::-1]})
    typed = text.assign(x=[-999, 1000.5], day=np.array(text.day, "M8[s]"))
    text.to_csv("new.csv", index=False, sep=";")
    typed.to_parquet("new.parquet")
    results = [*by_every_route(plan, text), *by_every_route(plan, typed)]
    for name in ("new.csv", "new.parquet"):
        assert run(f"transform plan.json {name} --output out.parquet").status == 0
        results.append(pd.read_parquet("out.parquet")[list(plan.formulas)].to_numpy())
    for result in results:
        np.testing.assert_array_equal(result, expected)
    with pytest.raises(FetchError, match=r"'1\.5', but should hold numbers with a decimal comma"):
        plan.transform(text.assign(x="1.5"))


@pytest.mark.parametrize(
    ("mark", "marked", "other"), [("1.000", 1000, "1"), ("9,999", 9.999, "9.999")]
)
def test_a_mark_with_decimal_commas_stands_for_one_number(run, save, mark, marked, other):
    save("x;y\n" + "".join(f"{i},5;{i}\n" for i in range(12)))
    assert run(f"fit data.csv {QUICK} --require square(x) --missing {mark}").status == 0
    plan, number = Plan.load("plan.json"), float(other.replace(".", ""))
    text, typed = pd.DataFrame({"x": [mark, other]}), pd.DataFrame({"x": [marked, number]})
    text.to_csv("new.csv", sep=";")
    assert run("transform plan.json new.csv --output out.parquet").status == 0
    written = pd.read_parquet("out.parquet")[list(plan.formulas)]
    for result in [written, *by_every_route(plan, text), *by_every_route(plan, typed)]:
        np.testing.assert_array_equal(result, [[np.nan], [number**2]])


def test_a_no_break_space_beside_a_category_gets_a_warning(run, save, save_plan):
    save_plan(pd.DataFrame({"city": ["Oslo", "Rome"] * 5}), ["count(city)"])
    save("city\nOslo\xa0\n")
    assert (
        r"'Oslo\xa0', which counts as another category" in run("transform plan.json data.csv").err
    )
    save("city\n Oslo \n")
    assert not run("transform plan.json data.csv").err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--target=", "Unknown column ''"),
        ("--target y --groups=", "Unknown column ''"),
        ("--target y --encoding hex", "Unknown encoding 'hex'"),
        ("--target y --weight city", "Column 'city' has the value 'Oslo'"),
        ("--target y --dialect postgresql", "Did you mean 'postgres'"),
    ],
)
def test_a_flag_that_cannot_be_used_is_named(run, save, flags, cause):
    save("x,city,y\n" + "".join(f"{i % 5},Oslo,{i}.5\n" for i in range(12)))
    assert cause in run(f"fit data.csv --quiet {flags}").error


def test_linked_tables_are_read_by_their_own_rules_and_keep_rows_without_a_target(run, save):
    days = pd.date_range("2021-03-01", periods=14, freq="2D")
    table = pd.DataFrame({"shop": "a", "day": days, "x": [-999, *range(13)], "y": range(14)})
    table.loc[5, "y"] = -999
    table.to_csv("data.csv", index=False)
    save("shop,at,amount\na,01/02/2021,-1\na,02/02/2021,-999\na,01/05/2021,7\n", "orders.csv")
    save(TABLES, "tables.toml")
    fit = f"fit data.csv {QUICK} --tables tables.toml --time-order day --missing -999"
    formulas = ["sum(orders.amount)", "min(history.y, by=shop)", "sum(history.x, by=shop)"]
    options = "--drop-missing-target --output train.csv"
    assert run(f"{fit} {options}", *(f"--require={text}" for text in formulas)).status == 0
    refit = "refit plan.json data.csv --tables tables.toml --output again.csv"
    assert run(refit).status == 0

    plan, last = Plan.load("plan.json"), table[-1:].drop(columns="y")
    last.to_csv("new.csv", index=False)
    written = run("transform plan.json new.csv --tables tables.toml").table()
    files = [written, pd.read_csv("train.csv")[-1:], pd.read_csv("again.csv")[-1:]]
    tables = {"history": table, "orders": pd.read_csv("orders.csv")}
    for result in [*by_every_route(plan, last, tables), *(f[list(plan.formulas)] for f in files)]:
        np.testing.assert_array_equal(result, [[-999, 0, sum(range(12))]])
    save(TABLES.replace("1D", "2D"), "tables.toml")
    assert "the horizon, which was 1D, differs" in run(refit).error


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("cells", "options", "months"),
    [
        (["03/07/2024", "2024-08-01", "01/09/2024 10:00", "24/10/2024"], "", [7, 8, 9, 10]),
        (["03/07/2024", "01/09/2024", "10/24/2024"], "", [3, 1, 10]),
        (["03/07/2024", "01/09/2024"], "--date-format %d/%m/%Y", [7, 9]),
        (["03/07/2024", "01/09/2024"], "", None),
        (["03/07/2024", "24/07/2024", "07/24/2024"], "", None),
    ],
)
def test_a_file_settles_its_own_order_of_day_and_month(
    run, save, save_plan, cells, options, months
):
    save_plan(pd.DataFrame({"day": ["2021-01-13"] * 2}), ["month(day)"])
    save("\n".join(["day", *cells]))
    result = run(f"transform plan.json data.csv {options}")
    if months:
        assert result.table().month_day.tolist() == months
    else:
        assert "--date-format" in result.error


def test_an_older_plan_gains_the_marks_of_its_file_and_the_century_of_its_births(save_plan):
    births = [f"13/03/{year}" for year in range(2025, 2069, 3)] + ["13/03/1975", "13/03/1990"] * 3
    save_plan(pd.DataFrame({"born": births, "x": 1}), ["year(born)", "square(x)"])
    old = json.loads(Path("plan.json").read_text())
    old["plan"]["reading"] = {"missing": ["-9,5"], "decimal": ","}
    old["plan"]["fields"][0] = {"name": "born", "kind": "date", "date_format": "%d/%m/%y"}
    old |= {"version": 2, "sha256": checksum(json.dumps(old["plan"]).encode())}
    Path("plan.json").write_text(json.dumps(old))
    new = pd.DataFrame({"born": ["13/03/65", "13/03/30"], "x": [-9.5, 2]})
    for result in by_every_route(Plan.load("plan.json"), new):
        np.testing.assert_array_equal(result, [[1965, np.nan], [1930, 4]])


def test_a_header_alone_passes_no_check(run, save, ratio_plan):
    save("a,b\n")
    assert "has a header, but no rows" in run("check plan.json data.csv").error


def test_a_file_split_by_spaces_gets_the_option(run, save):
    save("name kind y\nann cat yes\n")
    assert '--delimiter " "' in run("fit data.csv --target y").error


@pytest.mark.usefixtures("small_batches")
def test_the_training_file_is_recognised_across_batches_and_dropped_rows(run, save):
    rows = ["shop;x;y", *(f"{'ab'[i % 2]};{i},5;{i or 'NA'}" for i in range(13))]
    save("\n".join(rows))
    assert (
        run(f"fit data.csv {QUICK} --drop-missing-target --require target_mean(shop)").status == 0
    )
    assert "--frozen" in run("transform plan.json data.csv").error
    assert len(run("transform plan.json data.csv --frozen").out.splitlines()) == 14
    save("\n".join(rows[:-1]))
    assert run("transform plan.json data.csv").status == 0


def test_the_models_layout_is_the_same_for_training_and_new_rows(run, save):
    rows = (f"{i + 100},{'ab'[i % 2]},{i % 5},{i}\n" for i in range(12))
    save("order_id,kind:x,leak,y\n" + "".join(rows))
    fit = f"fit data.csv {QUICK} --model lightgbm --layout model --exclude leak --output train.csv"
    assert run(fit).status == 0
    train, applied = pd.read_csv("train.csv"), run("transform plan.json data.csv").table()
    assert list(train) == ["y", *Plan.load("plan.json").columns]
    pd.testing.assert_frame_equal(applied[list(train)], train)
    assert set(applied) - set(train) == {"order_id_original", "leak"}
