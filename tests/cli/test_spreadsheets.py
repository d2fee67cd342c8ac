"""What a spreadsheet saves is read as it was meant, and what it opens is never run."""

import csv
import random
import subprocess
import sys
import zipfile
from datetime import time, timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

from fetchfe import FetchError, FetchWarning
from fetchfe._cli.files import writing
from fetchfe._cli.files.loading import as_frame
from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source

FORMULAS = ["=2+3", "@SUM(A1)", "-2+3", "+A1", " =x", "\t=x", "-1+cmd|' /C calc'!A0", "\uff1dA1"]
PLAIN = ["@handle", "-", "--", "+/-", "=", "-5", "+5", "-1,234.5", "-1e-05", "-1,5E+7", "-$5"]
PLAIN += ["-5%", "-inf", "- a note", "+44 20 7946 0958", "'tis", "'", "a=b", "'@handle"]


def cells(path, **options):
    return Source(Path(path), ReadOptions(**options)).load().to_pydict()


def write(name, **columns):
    writing.write_file(Path(name), iter([pa.table(columns)]), ",")
    return name


def workbook(*rows, **replacements):
    """The replacements, of a number by XML, stand for what other programs save."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = replacements.pop("uncomputed", False)
    for row in rows:
        book.active.append(row)
    book.save("draft.xlsx")
    with zipfile.ZipFile("draft.xlsx") as old, zipfile.ZipFile("book.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).decode()
            for key, xml in replacements.items():
                content = content.replace(f't="n"><v>{key[1:]}</v>', xml)
            new.writestr(name, content)
    return "book.xlsx"


def test_formulas_get_an_apostrophe_and_other_text_does_not():
    texts = [*FORMULAS, "'=2+3", *PLAIN]
    write("out.csv", **{"=name()": texts, "-n": [-1e-7] * len(texts)})
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name()", "-n"]
    assert [row[0] for row in rows] == [*(f"'{text}" for text in FORMULAS), "''=2+3", *PLAIN]
    assert {float(row[1]) for row in rows} == {-1e-7}


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.csv.zst", "a.xlsx", "a.parquet"])
def test_any_text_comes_back_as_it_was(name):
    draw, pieces = random.Random(0), ["'", "'", "=", "-", "+", "@", " ", "A1", "2", "(", '"', ","]
    texts = ["".join(draw.choices(pieces, k=draw.randint(1, 5))) for _ in range(300)]
    table = {"=a": texts + FORMULAS + PLAIN}
    table["'=b"] = ["x"] * len(table["=a"])
    assert cells(write(name, **table)) == table


def test_a_table_for_a_database_is_refused_rather_than_changed():
    writing.check_exact(Path("t.csv"), pa.table({"key": PLAIN}))
    writing.check_exact(Path("t.parquet"), pa.table({"key": FORMULAS}))
    with pytest.raises(FetchError, match=r"'=2\+3' as a formula.*Parquet"):
        writing.check_exact(Path("t.csv"), pa.table({"key": PLAIN + FORMULAS}))


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_a_duration_comes_back_as_seconds(name, unit):
    waits = pa.array([timedelta(hours=26), timedelta(seconds=1.5)], pa.duration(unit))
    assert cells(write(name, wait=waits)) == {"wait": ["93600", "1.5"]}


def test_minutes_and_seconds_are_a_duration_but_hours_are_a_time_of_day():
    book = openpyxl.Workbook()
    book.active.append(["lap", "start"])
    book.active.append([time(0, 1, 30), time(9, 30)])
    book.active["A2"].number_format = "mm:ss.0"
    book.save("book.xlsx")
    assert cells("book.xlsx") == {"lap": ["90"], "start": ["09:30:00"]}


def test_every_digit_is_written():
    texts = ["123456789012345678", "100000000000000000", "1234567890.12345678", "2.5"]
    columns = {f"d{i}": [Decimal(text)] for i, text in enumerate(texts)}
    write("out.xlsx", **columns, whole=[2**60 + 1], real=[0.1 + 0.2])
    _, row = openpyxl.load_workbook("out.xlsx").active.values
    assert row == (*texts[:3], 2.5, "1152921504606846977", 0.30000000000000004)


def test_every_digit_is_read():
    saved = {"_1": "123456789012345678", "_2": "123456789012345679.0"}
    saved |= {"_3": "1.23456789012345677E+17", "_4": "1.5E+20"}
    path = workbook(["id"], [1], [2], [3], [4], **{k: f"><v>{v}</v>" for k, v in saved.items()})
    assert cells(path)["id"] == [*(f"12345678901234567{last}" for last in "897"), "1.5e+20"]


def test_a_formula_without_a_saved_value_is_an_error_unless_it_is_left_out():
    path = workbook(["a", "b"], [1, 2], [3, 4], ["Total", "=B2+B3"])
    with pytest.raises(FetchError, match=r"Cell B4 of book\.xlsx has a formula without a saved"):
        cells(path)
    assert cells(path, skip_footer=1) == {"a": ["1", "3"], "b": ["2", "4"]}


def test_a_formula_may_give_empty_text_or_zero_once_it_was_computed():
    rows = ["a", "b", "c"], [0, 7, 8]
    saved = {"_7": 't="str"><f>""</f><v></v>', "_8": "><f>A2</f><v>0</v>"}
    assert cells(workbook(*rows, **saved)) == {"a": ["0"], "b": [""], "c": ["0"]}
    with pytest.raises(FetchError, match="Cell C2"):
        cells(workbook(*rows, **saved, uncomputed=True))


def test_the_first_sheet_with_a_table_is_read_unless_another_continues_it():
    book = openpyxl.Workbook()
    for name, rows in {"Old": ["ab", "00"], "Jan": ["ab", "12"], "Notes": ["n"]}.items():
        book.create_sheet(name)
        for row in rows:
            book[name].append(list(row))
    book["Old"].sheet_state = "hidden"
    book.save("book.xlsx")
    with pytest.warns(FetchWarning, match="'Jan', 'Notes'. Read the first"):
        assert cells("book.xlsx") == {"a": ["1"], "b": ["2"]}
    book.copy_worksheet(book["Jan"]).title = "Feb"
    book.save("book.xlsx")
    with pytest.raises(FetchError, match=r"'Jan', 'Feb' .* same columns.*--sheet"):
        cells("book.xlsx")


def for_a_fit(**columns):
    source = Source(Path(write("data.csv", **columns)), ReadOptions())
    return as_frame(source, source.load(), ())[0].to_dict("list")


def test_subtotals_are_refused_where_the_numbers_bear_them_out():
    kinds = ["a", "b", "Subtotal", "c", "d", "Subtotal", "e", "f", "g"]
    for numbers in [1, 2, 3, 4, 5, 9, 1, 1, 2], [1, 2, 9, 4, 5, 4, 1, 1, 2]:
        with pytest.raises(FetchError, match=r"subtotals, first in data row 3"):
            for_a_fit(kind=kinds, n=numbers)
    table = {"kind": kinds, "n": [1, 2, 4, 4, 5, 1, 1, 1, 2]}
    assert for_a_fit(**table) == table


def test_an_ordinary_value_that_equals_a_sum_by_chance_is_no_total():
    mixed = [1.5, -2.25, 0.88, 0.13]
    assert for_a_fit(x=mixed, y=[1, 2, 3, 4])["x"] == mixed
    for table in ({"x": mixed, "y": mixed}, {"x": [1, 2, 4, 7]}):
        with pytest.raises(FetchError, match="looks like a total"):
            for_a_fit(**table)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_leaves_no_rows_of_a_workbook_behind(tmp_path, monkeypatch):
    script = (
        "import pathlib, signal, pyarrow; from fetchfe._cli.files import writing\n"
        "def batches(): yield pyarrow.table({'a': [1]}); signal.raise_signal(signal.SIGTERM)\n"
        "writing.write_file(pathlib.Path('out.xlsx'), batches(), ',')"
    )
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert subprocess.run([sys.executable, "-c", script]).returncode == 128 + 15
    assert not list(tmp_path.iterdir())
