"""Files as people save them give the clean file's table, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import random
import warnings
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from fetchfe import FetchError, FetchWarning
from fetchfe._cli.files import source
from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source

CLEAN = "id,città,size\n001,Forlì,1\n002,€uro,2\n003,Roma,3\n"
CELLS = {"id": ["001", "002", "003"], "città": ["Forlì", "€uro", "Roma"], "size": ["1", "2", "3"]}


def cells(path, **options):
    return Source(path, ReadOptions(**options)).load().to_pydict()


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("plain.csv", CLEAN, {}),
        ("semicolons.csv", CLEAN.replace(",", ";"), {}),
        ("tabs.tsv", CLEAN.replace(",", "\t"), {}),
        ("tabs.txt", CLEAN.replace(",", "\t"), {}),
        ("pipes", CLEAN.replace(",", "|"), {}),
        ("spaces.txt", CLEAN.replace(",", " "), {"delimiter": " "}),
        ("aligned.txt", CLEAN.replace(",", " ").replace("\n", "\n  ", 2), {"delimiter": " "}),
        ("spaced-quotes.csv", 'id, "città",size\n001, "Forlì" ,1\n002,€uro,2\n003,Roma, "3"', {}),
        ("colons.csv", CLEAN.replace(",", ":"), {"delimiter": ":"}),
        ("mark.csv", "\ufeff" + CLEAN, {}),
        ("windows.csv", CLEAN.replace("\n", "\r\n").encode("cp1252"), {"encoding": "cp1252"}),
        ("mac.csv", CLEAN.replace("\n", "\r"), {}),
        ("wide.csv", CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        ("marked.csv", ("\ufeff" + CLEAN).encode("utf-16-le"), {"encoding": "utf-16-le"}),
        ("trailing.csv", CLEAN.replace("\n", ",\n"), {}),
        ("unended.csv", CLEAN.strip(), {}),
        ("padded.csv", "\n" + CLEAN + "\n\n", {}),
        ("title.csv", 'The "best, of,all\n' + CLEAN, {"skip_rows": 1}),
        ("units.csv", CLEAN.replace("size\n", "size\n,,m\n"), {"header_rows": 2}),
        ("footer.csv", CLEAN + "Total,,6\nSource: us\n", {"skip_footer": 2}),
        ("[odd]*'name.csv", CLEAN, {}),
        ("DATA.CSV.GZ", gzip.compress(CLEAN.encode()), {}),
        ("data.csv.bz2", bz2.compress(CLEAN.encode()), {}),
        ("data.csv.xz", lzma.compress(CLEAN.encode()), {}),
        ("data.csv.zst", pa.compress(CLEAN.encode(), "zstd", asbytes=True), {}),
        ("data.zip", zipped(table=CLEAN), {}),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_gives_the_clean_table(save, name, content, options):
    assert cells(save(content, name), **options) == CELLS


@pytest.mark.parametrize("title", ["Sales\n\n", "Sales,,\n,,\n", "Sales\nMade today\n"])
def test_skips_a_title_and_says_so(save, title):
    with pytest.warns(FetchWarning, match="line 3 of .* as the header"):
        assert cells(save(title + CLEAN)) == CELLS


def test_skips_empty_rows_and_counts_them(save):
    with pytest.warns(FetchWarning, match="Skipped 2 empty rows"):
        assert cells(save(CLEAN.replace("002", "\n,,\n002"))) == CELLS


def test_a_quote_left_open_is_found_by_its_line(save):
    with pytest.raises(FetchError, match=r"Line 5 .* quote"):
        cells(save(CLEAN + '004,x,"4\n005,y,5\n'), delimiter=",")


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("cell", ['5" disk', "padded\0", "O'Hara"])
def test_odd_characters_in_a_bare_cell_are_kept(save, delimiter, cell):
    content = CLEAN.replace(",", delimiter).replace("Roma", cell)
    assert cells(save(content))["città"] == ["Forlì", "€uro", cell]


def test_reads_a_single_column(save):
    assert cells(save("a\n1\n2\n")) == {"a": ["1", "2"]}


def test_an_empty_line_in_a_single_column_is_a_missing_value(save):
    assert cells(save('a\n1\n\n2\n""\n\n')) == {"a": ["1", "", "2", ""]}
    assert cells(save("a\n1\n\nSource: us\n"), skip_footer=1) == {"a": ["1"]}


@pytest.mark.parametrize("above", [0, 150])
def test_only_spaces_around_a_quoted_cell_are_dropped_wherever_it_lies(save, above):
    rows = ' 1, "x, y" , z\n2, "p, ""q"" ,\n, ""r"" " , "s"\n3, "Big" Jim," ""t"""\n'
    read = cells(save("a,b,c\n" + "0,0,0\n" * above + rows))
    assert {name: column[above:] for name, column in read.items()} == {
        "a": [" 1", "2", "3"],
        "b": ["x, y", 'p, "q" ,\n, "r" ', ' "Big" Jim'],
        "c": [" z", "s", ' "t"'],
    }


def test_an_unnamed_index_is_not_taken_for_a_title(save):
    assert cells(save(",a\n0,5\n1,6\n")) == {"Unnamed: 0": ["0", "1"], "a": ["5", "6"]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("short.csv", CLEAN + "004,x\n005,y,5\n", "Line 5 .* 2 cells, but the header .* has 3"),
        ("labelled.csv", "a,b\n" + "1,2,3\n" * 9, "Line 2 .* 3 cells, but the header .* has 2"),
        ("long.csv", CLEAN + "004,x,4,5\n", "Line 5 .* 4 cells"),
        ("note.csv", CLEAN + "Source: us\n", "Line 5 .*--skip-footer"),
        ("open.csv", CLEAN + '004,x,"4\n005,y,5\n', "quote .* left open"),
        ("late.csv", "a,b,\n" + "1,2,\n" * 300 + "1,2,3\n", "Line 302 .* '3' .* no name"),
        ("twice.csv", "x,y,x\n1,2,3\n", "More than one column is called 'x'"),
        ("windows.csv", CLEAN.encode("cp1252"), "--encoding"),
        ("windows-late.csv", ("a,b\n" + "1,2\n" * 9000 + "é,1\n").encode("cp1252"), "--encoding"),
        ("wide.csv", CLEAN.encode("utf-16"), "--encoding"),
        ("empty.csv", "", "no header"),
        ("cut.csv.gz", gzip.compress(CLEAN.encode())[:-12], "Cannot read .*cut.csv.gz"),
        ("two.zip", zipped(a=CLEAN, b=CLEAN), "holds 2 files"),
        ("text.parquet", CLEAN, "Cannot read .* as a .parquet file"),
        ("text.xlsx", CLEAN, "Cannot read .* as a .xlsx file"),
        ("old.xls", CLEAN, "Cannot read .xls"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_names_the_cause(save, name, content, cause):
    with pytest.raises(FetchError, match=cause):
        cells(save(content, name))


@pytest.mark.parametrize("seed", range(20))
def test_awkward_cells_survive_any_delimiter(save, seed):
    draw = random.Random(seed)
    pieces = ["a", "7", "1,5", ";", '"', "\n", "\r\n", "|", "'", "#", " x", "\\", "é", "\t"]
    table = {
        name: ["v" + "".join(draw.choices(pieces, k=draw.randint(0, 2))) for _ in range(30)]
        for name in "abcd"[: draw.randint(2, 4)]
    }
    text = io.StringIO()
    csv.writer(text, delimiter=draw.choice(",;\t|")).writerows(
        [table, *zip(*table.values(), strict=True)]
    )
    assert cells(save(text.getvalue())) == table


def test_the_size_limit_counts_unpacked_bytes(save, monkeypatch):
    monkeypatch.setattr(source, "MAX_LOADED_BYTES", 10_000)
    path = save(gzip.compress(b"a,b\n" + b"1,2\n" * 5000), "data.csv.gz")
    with pytest.raises(FetchError, match="the limit for fit"):
        cells(path)


def test_reads_a_sheet_with_a_title_a_margin_and_an_error_cell(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Sales")
    sheet.append(["Report"])
    sheet.append([None, "code", "day", "price"])
    sheet.append([None, "007", datetime(2021, 4, 3), 1.234])
    sheet.append([None, "008", datetime(2021, 4, 3, 5), "#DIV/0!"])
    sheet.append([None, "009"])
    book.save("book.xlsx")
    with pytest.warns(FetchWarning, match="line 2"):
        assert cells(tmp_path / "book.xlsx", sheet="Sales") == {
            "code": ["007", "008", "009"],
            "day": ["2021-04-03", "2021-04-03 05:00:00", ""],
            "price": ["1.234", "#DIV/0!", ""],
        }
    with pytest.raises(FetchError, match="Did you mean 'Sales'"):
        cells(tmp_path / "book.xlsx", sheet="sale")


def test_refuses_repeated_names_in_parquet(tmp_path):
    pa.parquet.write_table(pa.table([[1], [2]], names=["x", "x"]), "data.parquet")
    with pytest.raises(FetchError, match="More than one column is called 'x'"):
        cells(tmp_path / "data.parquet")


def test_parquet_keeps_its_types(tmp_path):
    pd.DataFrame({"id": pd.array([2**60 + 1, None], "Int64")}).to_parquet("data.parquet")
    assert cells(tmp_path / "data.parquet") == {"id": [2**60 + 1, None]}


def test_decimal_commas_do_not_outvote_a_single_semicolon(save):
    assert cells(save("x;y\n0,13;0,01\n0,5;0,25\n")) == {
        "x": ["0,13", "0,5"],
        "y": ["0,01", "0,25"],
    }


def written(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def as_rows(table):
    return [list(table), *map(list, zip(*table.values(), strict=True))]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("title", ["", "Sales\n", "Export\nSource: us, them\nUnit: EUR; m\n\n"])
def test_the_delimiter_is_found_whatever_the_cells_hold(save, delimiter, title):
    draw = random.Random(0)
    kinds = ["1,5", "2.25", "1.234,5", "1,234.5", "Li, Na", "a|b|c|d", "x;y;z", '5" disk', "7"]
    kinds += ["1 High St,\nLeeds, UK", "13/03/2021, 10:05", '{"a": 1, "b": [2, 3]}']
    for _ in range(25):
        row = draw.choices(kinds, k=draw.choice([2, 3, 6] if len(title) < 9 else [3, 6]))
        names = [draw.choice(["c", "size, m "]) + str(i) for i in range(len(row))]
        rows = [names, *[row] * draw.choice([4, 30, 150])]
        with warnings.catch_warnings(action="ignore" if title else "error"):
            assert as_rows(cells(save(title + written(rows, delimiter)))) == rows


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("lines", [2, 3, 7, 500])
def test_cells_of_several_lines_are_whole_wherever_the_sample_ends(save, delimiter, lines):
    rows = [["n", "address", "x"], *[["1", "1 High St,\n" * (lines - 1) + "Leeds", "2,5"]] * 300]
    assert as_rows(cells(save(written(rows, delimiter)))) == rows


@pytest.mark.parametrize("title", ["Sales", "Sales, 2021", "sep=;", "Sales;"])
def test_reads_a_title_above_semicolons_and_decimal_commas(save, title):
    with pytest.warns(FetchWarning, match="line 2"):
        assert cells(save(f"{title}\nx;y\n1,5;2,25\n")) == {"x": ["1,5"], "y": ["2,25"]}


@pytest.mark.parametrize(
    ("header", "known", "names"),
    [
        ("SUBURB, cafe\u0301 ,Other", ["Suburb", "Café"], ["Suburb", "Café", "Other"]),
        ("a,B,c", ["a", "A", "b"], ["a", "b", "c"]),
        ("ab,AB,c", ["Ab"], ["ab", "AB", "c"]),
        ("a, a,a ", ["a", "A"], ["a", " a", "a "]),
        ("x, a,a ", ["a"], ["x", " a", "a "]),
    ],
)
def test_takes_a_known_name_only_where_that_is_unambiguous(save, header, known, names):
    assert Source(save(f"{header}\n1,2,3\n"), ReadOptions(), known=known).names == names
