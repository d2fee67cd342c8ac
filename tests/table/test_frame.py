import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from fetchfe import FetchError
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame([[1, 2, 3]], columns=["x", "y", "x"]),
        pa.table([[1], [2]], names=["x", "x"]),
    ],
)
def test_duplicate_names_are_named(table):
    with pytest.raises(FetchError, match="More than one column is called 'x'"):
        Frame(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({0: [1], "0": [2]}), "called '0'"),
        (np.arange(3), "1 dimension"),
        ([[1, 2], [3]], "differ in length"),
        (sparse.eye(2), "Sparse"),
        (pl.LazyFrame({"x": [1]}), "lazy"),
    ],
)
def test_what_is_no_table_is_refused(table, message):
    with pytest.raises(FetchError, match=message):
        Frame(table)


def test_an_array_is_read_by_position():
    assert Frame(np.zeros((1, 2))).names == ["x0", "x1"]
    assert Frame([[1.5, "a"]], ["n", "t"]).column("n").tolist() == [1.5]
    with pytest.raises(FetchError, match="has 2 features"):
        Frame(np.zeros((1, 2)), ["a", "b", "c"])


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_a_null_does_not_round_the_long_ids_beside_it(make):
    assert Frame(make({"id": [2**53 + 1, None]})).column("id").tolist()[0] == 2**53 + 1


def test_integers_too_wide_for_arrow_are_read():
    frame = Frame(pl.DataFrame({"n": pl.Series([2**70, 1], dtype=pl.Int128)}))
    assert frame.read(infer_fields(frame))["n"].tolist() == [2.0**70, 1]


def test_an_option_finds_a_column_by_its_label_or_another_spelling():
    frame = Frame(pd.DataFrame({("a", 1): [1], "Price": [2], 0.5: [3], "kept": [4]}))
    assert [f.name for f in infer_fields(frame, exclude=[("a", 1), "PRICE", 0.5])] == ["kept"]


def test_masked_cells_are_missing():
    table = np.ma.array([[1.0], [2.0]], mask=[[False], [True]])
    assert Frame(table).column("x0").isna().tolist() == [False, True]


def test_new_columns_alone_are_floats_even_from_an_array_of_objects():
    frame = Frame(np.array([["a"]], dtype=object))
    assert frame.assemble([], ["new"], np.ones((1, 1))).dtype == float


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_missing_is_null_outside_pandas(make):
    result = Frame(make({"x": [1]})).assemble([], ["new"], np.array([[np.nan]]))
    assert pa.table(result).to_pydict() == {"new": [None]}


@pytest.mark.parametrize("as_category", [False, True])
def test_declared_numbers_are_codes_unless_empty_or_too_long_for_a_float(as_category):
    codes = {"whole": np.int8([3, -1]), "short id": [10**15 - 1, 1], "some": [0.5, np.nan]}
    texts = {"empty": np.nan, "long id": [10**15, 1], "unsigned": np.uint64([2**64 - 1, 1])}
    table = pd.DataFrame(codes | texts)
    frame = Frame(table.astype("category") if as_category else table)
    assert [f.kind for f in infer_fields(frame, frame.names)] == ["code"] * 3 + ["text"] * 3
