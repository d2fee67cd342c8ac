from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchWarning
from fetchfe._table.frame import Frame
from fetchfe._table.infer import MAX_COLUMNS, infer_fields

pytestmark = pytest.mark.filterwarnings("error")

NUMERALS = [str(n) for n in range(20)]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        ([1, 2, None], "number", [1, 2, None]),
        ([1.5, np.inf, -np.inf], "number", [1.5, None, None]),
        ([" 1.5", "-2e3", "N/A", "", "?", "inf"], "number", [1.5, -2000, None, None, None, None]),
        (["05", "1.5"], "number", [5, 1.5]),
        ([Decimal("1.50"), None], "number", [1.5, None]),
        ([timedelta(minutes=2), None], "number", [120, None]),
        ([True, False], "boolean", [1, 0]),
        ([True, None], "boolean", [1, None]),
        (["TRUE", "false", ""], "boolean", [1, 0, None]),
        (["b", "NA", "", None], "text", ["b", "NA", None, None]),
        (["00123", "12345"], "text", ["00123", "12345"]),
        (
            ["9007199254740993", "9007199254740992"],
            "text",
            ["9007199254740993", "9007199254740992"],
        ),
        (["1248 CC", "998 CC"], "text", ["1248 CC", "998 CC"]),
        (["2", "3", "4", "5more"] * 5, "text", ["2", "3", "4", "5more"] * 5),
        (["1234-56-78", "4321-87-65"], "text", ["1234-56-78", "4321-87-65"]),
        (pd.Categorical(["b", "a", None], ["z", "b", "a"]), "text", ["b", "a", None]),
        ([date(1970, 1, 3), None], "date", [172_800, None]),
        ([datetime(1969, 12, 31, 23, 59), None], "date", [-60, None]),
    ],
)
def test_kind_and_values(field_of, read, cells, kind, expected):
    field = field_of(cells)
    assert field.kind == kind
    assert read(field, cells) == expected


def test_an_empty_column_is_all_missing(field_of, read):
    assert read(field_of([None, None]), [None, None]) == [None, None]


def test_numbers_can_be_declared_categories(field_of, read):
    assert field_of([10, 20], categorical=["c"]).kind == "code"
    assert field_of(["10", "x", *NUMERALS], categorical=["c"]).kind == "text"
    assert infer_fields(Frame(pd.DataFrame({"c": pd.Categorical([1, 2])})))[0].kind == "code"


def test_declared_ids_keep_every_digit(field_of, read):
    ids = [2**53, 2**53 + 1, 7]
    assert read(field_of(ids, categorical=["c"]), ids) == list(map(str, ids))


@pytest.mark.parametrize(
    "cells",
    [
        ["#DIV/0!", *NUMERALS],
        ["#DIV/0!"] * 30 + NUMERALS,
        ["about 5", *NUMERALS],
        ["about 5", "1", "2", "1"],
        ["about 5", "05", "1.5", "2"],
        ["1,234.5", "12"],
        ["1,5", "2,25"],
        ["Mar-21", "1200", "1350", "1400"],
    ],
)
def test_spoilt_numbers_name_the_column_and_the_cell(field_of, cells):
    with pytest.raises(FetchError, match=f"'c'.*'{cells[0]}'.*categorical="):
        field_of(cells)


def test_numbers_with_many_words_among_them_become_text_with_a_warning(field_of):
    with pytest.warns(FetchWarning, match="'c'.*'over 20'") as caught:
        assert field_of(["over 20"] * 10 + NUMERALS).kind == "text"
    assert "over 20" not in caught[0].message.stored


def test_a_word_that_repeats_among_numbers_marks_a_missing_one(field_of, read):
    with pytest.warns(FetchWarning, match="'c'.* 3 rows.*missing value.*'N.V.'"):
        field = field_of(["N.V."] * 3 + NUMERALS * 3)
    assert read(field, ["7", " N.V.", "8"]) == [7, None, 8]
    with pytest.raises(FetchError, match="'unknown'"):
        read(field, ["unknown"])


def test_codes_of_which_some_have_a_letter_are_text(field_of, read):
    invoices = [f"{'C' * (number % 50 == 0)}{number}" for number in range(536_000, 537_000)]
    assert read(field_of(invoices), invoices) == invoices


def test_excluded_columns_are_never_read():
    frame = Frame(pd.DataFrame({"tags": [[1], [2]], "x": [1, 2]}))
    with pytest.raises(FetchError, match="'tags' has cells such as lists"):
        infer_fields(frame)
    for exclude in (["tags"], "tags"):
        assert [field.name for field in infer_fields(frame, exclude=exclude)] == ["x"]


def test_complex_numbers_are_refused():
    with pytest.raises(FetchError, match=r"Complex.*'z'"):
        infer_fields(Frame(pd.DataFrame({"z": [1j]})))


@pytest.mark.parametrize("option", ["categorical", "exclude", "date_format"])
def test_a_misspelt_column_gets_a_suggestion(option):
    with pytest.raises(FetchError, match="Did you mean 'price'"):
        infer_fields(Frame(pd.DataFrame({"price": [1]})), **{option: {"Prize": "%Y"}})


def test_too_many_columns_are_refused():
    with pytest.raises(FetchError, match="limit is 10000"):
        infer_fields(Frame(np.zeros((1, MAX_COLUMNS + 1))))


@pytest.mark.parametrize("cells", [[20210304, 20210305], ["20210304", "20210305"], ["a", "b"]])
def test_a_shared_date_format_that_no_column_uses_is_refused(field_of, cells):
    with pytest.raises(FetchError, match=r"No column is read.*date_format=\{'sold': '%Y%m%d'\}"):
        field_of(cells, date_format="%Y%m%d")


def test_a_shared_date_format_may_be_for_an_excluded_column():
    frame = Frame(pd.DataFrame({"day": ["01/02/2021"], "tags": [[1]], "x": [1]}))
    fields = infer_fields(frame, date_format="%d/%m/%Y", exclude=["tags", "day"])
    assert [field.name for field in fields] == ["x"]
