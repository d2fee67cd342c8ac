"""`fetchfe transform`."""

import csv
import io
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fetchfe._cli.files import excel

TRANSFORM = "transform plan.json data.csv"
TO_PARQUET = f"{TRANSFORM} --output out.parquet"
HOSTILE = ["</script>", 'x"; DROP TABLE t; --', "[red]", "=1+1", "#N/A", "two\nlines"]


def test_matches_by_name_and_passes_other_columns_as_they_came(run, save, ratio_plan):
    save('zip, b ,y,a\n00123,2.50,N/A,5\n"a,b",0,1e3,\n')
    assert run(TRANSFORM).out == 'zip, b ,y,a,a_over_b\n00123,2.50,N/A,5,2\n"a,b",0,1e3,,\n'


def test_a_file_with_decimal_commas_gets_them_back(run, save, ratio_plan):
    save("a;b\n1.000;2,5\n1;4\n")
    assert run(TRANSFORM).out == "a;b;a_over_b\n1.000;2,5;400\n1;4;0,25\n"


def test_a_column_that_no_formula_reads_shows_the_decimal_mark(run, save, save_plan):
    save_plan(pd.DataFrame({"a": [1, 2], "b": [1, 2]}), ["square(a)"])
    save("a\tb\n1.000\t2,5\n")
    assert run(TRANSFORM).out.split()[-1] == "1000000"


@pytest.mark.parametrize(
    ("layout", "options", "columns"),
    [
        ("all", "", "row order_id day a b y a_over_b"),
        ("new", "", "row order_id day b y a_over_b"),
        ("new", "--passthrough a", "row order_id day a b y a_over_b"),
        ("numeric", "", "row order_id_original day b y order_id day_number_day a a_over_b"),
    ],
)
def test_ids_times_and_dropped_inputs_stay(run, save, save_plan, layout, options, columns):
    X = pd.DataFrame({"row": [1, 2], "order_id": [7, 8], "day": ["2021-01-01", "2021-01-02"]})
    save_plan(X.assign(a=[1, 2], b=[3, 4]), ["a / b"], {"b"}, layout, exclude=["row"])
    save("row,order_id,day,a,b,y\n1,9,2021-01-03,2,4,0\n")
    written = run(f"{TRANSFORM} {options}").table()
    assert list(written) == columns.split()
    assert written.iloc[0, :3].tolist() == [1, 9, "2021-01-03"]


def test_an_empty_plan_and_an_empty_table_give_valid_files(run, save, save_plan, ratio_plan):
    save("a,b\n")
    assert run(TRANSFORM).out == "a,b,a_over_b\n"
    assert run(TO_PARQUET).status == 0
    assert pd.read_parquet("out.parquet").shape == (0, 3)
    save_plan(pd.DataFrame({"a": [1, 2], "b": [3, 4]}), [])
    save("a,b\n1,2\n")
    assert run(TRANSFORM).out == "a,b\n1,2\n"


def test_declared_missing_marks_are_gaps_but_pass_through(run, save, ratio_plan):
    save("a,b\n-999,2\nnone yet,2\n")
    result = run(f"{TRANSFORM} --missing -999 --missing", "none yet")
    assert result.out == "a,b,a_over_b\n-999,2,\nnone yet,2,\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,c\n1,2\n", "lacks 'b'"),
        (
            "a,b\n" + "1,2\n" * 4 + "1,#DIV/0!\n",
            "'b' holds numbers, but has '#DIV/0!' in data row 5",
        ),
        ("a,b\nabout 5,2\n", "'about 5'"),
        ("a,b,a_over_b\n1,2,3\n", "already has 'a_over_b'"),
    ],
)
@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.xlsx"])
@pytest.mark.usefixtures("ratio_plan", "small_batches")
def test_a_failure_names_its_cause_and_spares_the_old_output(run, save, content, cause, output):
    save(content)
    old = save("precious", output)
    assert cause in run(f"{TRANSFORM} --output {output}").error
    assert old.read_text() == "precious"
    assert len(list(Path().iterdir())) == 3


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("name", ["data.csv", "data.tsv.gz", "data.parquet", "data.xlsx"])
def test_every_format_gives_the_numbers_of_pandas_and_polars(run, save_plan, name):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": np.where(random.random(15) < 0.2, np.nan, random.normal(size=15).round(9)),
            "city": random.choice(["Rome", "Oslo", None], 15),
            "zip": random.choice(["00123", "10456"], 15),
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 9999, 15), "h"),
            "paid": random.random(15) < 0.5,
        }
    )
    formulas = ["group_mean(x, city)", "count(zip)", "hour(day)", "count(paid)", "square(x)"]
    plan = save_plan(X, formulas)
    if name.endswith("parquet"):
        X.to_parquet(name)
    elif name.endswith("xlsx"):
        X.to_excel(name, index=False)
    else:
        X.to_csv(name, index=False, sep="\t" if "tsv" in name else ",")
    assert run(f"transform plan.json {name} --output out.csv.xz").status == 0
    new = list(plan.formulas)
    written = pd.read_csv("out.csv.xz", dtype=str)[new].astype(float)
    np.testing.assert_array_equal(written, plan.transform(X)[new])
    np.testing.assert_array_equal(written, plan.transform(pl.from_pandas(X))[new].to_numpy())


@pytest.mark.usefixtures("ratio_plan", "small_batches")
def test_parquet_gets_types_where_nothing_is_lost(run, save):
    columns = {
        "a": (["1", "N/A", "1,234.5"], [1.0, None, 1234.5]),
        "b": (["1", "", "3"], [1, None, 3]),
        "id": (["1", "2", str(2**62 + 1)], [1, 2, 2**62 + 1]),
        "rate": (["0.5", "0.012345678901234567", "1e-9"], [0.5, 0.012345678901234567, 1e-9]),
        "paid": (["True", "false", ""], [True, False, None]),
        "day": (["2021-04-03", "", ""], [date(2021, 4, 3), None, None]),
        "at": (["2021-04-03T05:00", "", ""], [datetime(2021, 4, 3, 5), None, None]),
        "price": (["1.10", "2", "3.25"], [1.1, 2.0, 3.25]),
        "share": (["1.0", "0.25", "1.5e3"], [1.0, 0.25, 1500.0]),
        "late_text": (["1", "", "x"], ["1", None, "x"]),
    }
    texts = {
        "zip": ["1", "2", "00123"],
        "version": ["1.10", "2", "1.1"],
        "code": ["120", "450", "12e3"],
        "phone": ["+4412", "+4413", "+4414"],
        "long": ["1", "2", "9" * 25],
        "zoned": ["2021-04-03T05:00+02:00"] * 3,
        "answer": ["None", "NA", "-"],
    }
    pd.DataFrame({n: cells for n, (cells, _) in columns.items()} | texts).to_csv(
        "data.csv", index=False
    )
    assert run(TO_PARQUET).status == 0
    written = pq.read_table("out.parquet").drop_columns("a_over_b").to_pydict()
    assert repr(written) == repr({name: values for name, (_, values) in columns.items()} | texts)


def test_parquet_columns_pass_through_untouched(run, ratio_plan):
    table = pa.table(
        {
            "a": pa.array([1, None], pa.int8()),
            "b": [2.0, 4.0],
            "id": [2**62 + 1, None],
            "tags": [[1], []],
        }
    )
    pq.write_table(table, "data.parquet")
    assert run("transform plan.json data.parquet --output out.parquet").status == 0
    assert (
        pq.read_table("out.parquet").drop_columns("a_over_b").equals(pq.read_table("data.parquet"))
    )
    assert run("transform plan.json data.parquet").out.splitlines()[1] == f"1,2,{2**62 + 1},[1],0.5"


def test_text_stays_text_in_csv_and_excel(run, ratio_plan):
    rows = [["a", "b", "=name()"], *(["1", "2", text] for text in [*HOSTILE, "00123"])]
    with Path("data.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    assert [row[:3] for row in csv.reader(io.StringIO(run(TRANSFORM).out))] == [
        [f"'{cell}" if cell.startswith("=") else cell for cell in row] for row in rows
    ]
    assert run(f"{TRANSFORM} --output out.xlsx").status == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["C"]] == [(row[2], "s") for row in rows]
    assert [cell.value for cell in sheet[2]] == [1, 2, HOSTILE[0], 0.5]


def test_a_carriage_return_in_a_cell_does_not_split_its_row(run, save, ratio_plan):
    save('a,b,note\n1,2,"x\ry"\n')
    assert run(TRANSFORM).table()["note"].tolist() == ["x\ry"]


def test_refuses_what_excel_cannot_hold(run, save, ratio_plan, monkeypatch):
    save(f"a,b,note\n1,2,{'x' * 200_000}\n")
    assert "too long" in run(f"{TRANSFORM} --output out.xlsx").error
    for character in "\x1b\uffff":
        save(f"a,b,note\n1,2,x{character}\n")
        assert "Cannot write out.xlsx" in run(f"{TRANSFORM} --output out.xlsx").error
    monkeypatch.setattr(excel, "MAX_ROWS", 2)
    save("a,b\n1,2\n3,4\n")
    assert "rows at most" in run(f"{TRANSFORM} --output out.xlsx").error


def test_keeps_and_drops_features(run, save, save_plan):
    save_plan(pd.DataFrame({"a": [1, 2], "b": [3, 4]}), ["a / b", "square(a)"])
    save("a,b\n3,4\n")
    assert run(f"{TRANSFORM} --keep square_a").out == "a,b,square_a\n3,4,9\n"
    assert run(f"{TRANSFORM} --drop square_a").out == "a,b,a_over_b\n3,4,0.75\n"
    assert "Did you mean 'square_a'" in run(f"{TRANSFORM} --drop squar_a").error


def test_spaces_around_a_category_do_not_make_it_unseen(run, save, save_plan):
    save_plan(pd.DataFrame({"n": [1, 2, 3], "city": ["Oslo", "Oslo ", "Rome"]}), ["count(city)"])
    save("n, city\n1, Oslo\n2, Rome \n")
    assert run(TRANSFORM).out == "n, city,count_city\n1, Oslo,2\n2, Rome ,1\n"


@pytest.mark.usefixtures("ratio_plan", "small_batches")
def test_a_cell_in_a_later_batch_settles_the_decimal_mark(run, save):
    save("a\tb\n" + "1.234\t1\n" * 4 + "2,5\t1\n")
    assert run(TO_PARQUET).status == 0
    written = pd.read_parquet("out.parquet")
    assert written["a"].tolist() == written["a_over_b"].tolist() == [1234] * 4 + [2.5]


@pytest.mark.parametrize(
    ("mark", "cells", "expected"),
    [
        ("-999", ["-999.0", "-999.000", "-9.99e2", "-999,000", "9.5"], [-999000, 9.5]),
        ("-999", ["-999,0", "-999,000", "-999.000", "9,5"], [-999000, 9.5]),
        ("-99.90", ["-99,9", "2"], [2]),
        ("1.000", ["1000", "1", "2,5"], [1, 2.5]),
        ("0.0", ["0", "-0", "2"], [2]),
    ],
)
def test_a_missing_mark_that_is_a_number_matches_its_other_spellings(
    run, save, ratio_plan, mark, cells, expected
):
    save("a\tb\n" + "".join(f"{cell}\t1\n" for cell in cells))
    assert run(f"{TO_PARQUET} --delimiter tab --missing {mark}").status == 0
    written = pd.read_parquet("out.parquet")
    assert written["a"].dropna().tolist() == written["a_over_b"].dropna().tolist() == expected


def test_a_missing_mark_matches_parquet_numbers_but_not_padded_codes(run, save_plan):
    X = pd.DataFrame({"n": [7, 8], "zip": ["007", "7"]})
    save_plan(X, ["is_missing(n)", "is_missing(zip)"], layout="new")
    X.to_parquet("data.parquet")
    result = run("transform plan.json data.parquet --missing 7.0").table()
    assert result.to_numpy().tolist() == [[1, 0], [0, 1]]


def test_a_missing_mark_suits_a_file_without_rows(run, save, ratio_plan):
    save("a,b\n")
    assert run(f"{TO_PARQUET} --missing -999").status == 0


def test_names_in_another_case_are_read_and_come_out_as_at_fit(run, save, save_plan):
    X = pd.DataFrame({"Zip": ["1.1", "x", "x"], "Café": [1.0, 2, 3], "gone": [1, 2, 3]})
    plan = save_plan(X, ["square(`Café`)"], dropped={"gone"})
    save("ZIP;CAFE\u0301;GONE;OTHER\n12;1,5;1;k\n")
    assert run(TO_PARQUET).status == 0
    [square] = plan.formulas
    expected = {"Zip": ["12"], "Café": [1.5], "gone": [1], "OTHER": ["k"], square: [2.25]}
    assert pq.read_table("out.parquet").to_pydict() == expected


def test_the_target_never_stands_in_for_an_input(run, save, save_plan):
    save_plan(pd.DataFrame({"Target": [1, 2]}), ["square(Target)"])
    save("target,n\n1,2\n")
    assert "lacks 'Target'" in run(TRANSFORM).error


def test_a_title_as_wide_as_the_table_gets_the_option_that_skips_it(run, save, ratio_plan):
    save("Source,us\n\na,b\n1,2\n")
    assert "--skip-rows 2" in run(TRANSFORM).error
    assert "--skip-rows 2" in run("fit data.csv --target b").error
    assert run(f"{TRANSFORM} --skip-rows 2").out == "a,b,a_over_b\n1,2,0.5\n"


@pytest.mark.usefixtures("ratio_plan", "small_batches")
def test_the_output_has_the_decimal_mark_that_a_late_row_shows(run, save):
    save("a;b\n" + "1;2\n" * 4 + "1,5;2\n")
    assert run(TRANSFORM).out == "a;b;a_over_b\n" + "1;2;0,5\n" * 4 + "1,5;2;0,75\n"


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        (",-,-\nx,1,2\ny,3,4\n", "--header-rows 2"),
        ("x,1,2\ny,3,4\nTotal,4,6\n", "looks like a total"),
        ("x,,\ny,3,4\nz,4,6\n", None),
    ],
)
def test_warns_of_a_row_that_is_no_data_and_keeps_it(run, save, ratio_plan, rows, doubt):
    save("name,a,b\n" + rows)
    result = run(TRANSFORM)
    assert len(result.table()) == 3
    assert doubt in result.err if doubt else not result.err


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("cell", "warnings"),
    [("OSLO", 1), ("Oslo.", 1), ("\uff2fslo", 1), ("Forli\u0300", 0), ("Rome", 0), ("oslo ", 0)],
)
def test_warns_once_of_a_category_in_a_new_spelling(run, save, save_plan, cell, warnings):
    save_plan(pd.DataFrame({"city": ["Oslo", "oslo", "Forlì"]}), ["count(city)"])
    save("n,city\n" + f"1,{cell}\n" * 5)
    assert run(TRANSFORM).err.count("another category than") == warnings
