import random

import pyarrow as pa
import pytest

from fetchfe import FetchError
from fetchfe._cli.files.numerals import PLAIN, find_mark, read_numbers


def batch(**columns):
    return {name: pa.chunked_array([cells]) for name, cells in columns.items()}


def read(mark=None, point_is_usual=True, **cells):
    columns = batch(**cells)
    mark = mark or find_mark([columns], point_is_usual)
    return read_numbers("x", columns["x"], mark).to_pylist()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "2,000", "+3", " 4 ", "N/A", "−5e-1"], [1234.5, 2000, 3, 4, None, -0.5]),
        (["1.234,5", "2.000", ",5", "1,5E3"], [1234.5, 2000, 0.5, 1500]),
        (["1 234,5", "1\u00a0000", "2\u202f000,25"], [1234.5, 1000, 2000.25]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["1.234", "5"], [1.234, 5]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
    ],
)
def test_reads_what_the_cells_settle(cells, numbers):
    assert read(x=cells) == numbers


def test_another_column_or_the_option_settles_a_doubt():
    assert read(x=["1,234"], other=["2.5"]) == [1234]
    assert read(x=["1.234"], other=["2,5"]) == [1234]
    assert read(",", x=["1,234"]) == [1.234]


@pytest.mark.parametrize(
    ("mark", "point_is_usual", "cell"),
    [(None, True, "1,234"), (None, False, "1.234"), (PLAIN, True, "1,234"), (",", True, "1.5")],
)
def test_a_doubt_names_the_cell_and_the_option(mark, point_is_usual, cell):
    with pytest.raises(FetchError, match=f"'x'.*'{cell}'.*--decimal"):
        read(mark, point_is_usual, x=[cell])


def test_refuses_two_marks_in_one_file():
    with pytest.raises(FetchError, match=r"'x' has '1\.5'.*'other' has '2,5'"):
        read(x=["1.5"], other=["2,5"])


def test_the_first_batch_that_proves_a_mark_settles_it():
    batches = [batch(x=[cell]) for cell in ("7", "1.234", "1,5", "2.5")]
    assert [find_mark(batches[:end], True) for end in (1, 2, 3, 4)] == [None, ".", ",", ","]
    with pytest.raises(FetchError, match=r"'2.5' in data row 4.*--decimal"):
        read_numbers("x", batches[3]["x"], ",", 3)


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_formatted_numbers_read_back(marks):
    draw = random.Random(0)
    numbers = [round(draw.uniform(-1, 1) * 10 ** draw.randint(0, 9), 3) for _ in range(500)]
    cells = [f"{number:,.3f}".translate(str.maketrans(",.", marks)) for number in numbers]
    assert read(x=cells) == numbers
