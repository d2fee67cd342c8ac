"""However a table is spelt or stored, every route reads the same values from it."""

import unicodedata
from dataclasses import replace
from datetime import date, time
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fetchfe import FetchError, Plan, Related

from .engines import CHOSEN

pytestmark = pytest.mark.filterwarnings("error")

ROUTES = ["transform", "record", "python"]
NAN = np.nan


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def arrow(cells, kind=None):
    return pd.arrays.ArrowExtensionArray(pa.array(cells, kind))


@pytest.fixture
def features(run_linked):
    def run(route, plan, rows, tables=None):
        if route in ("transform", "python") and tables is None:
            module = {"__name__": __name__, "transform": plan.transform}
            exec(plan.to_python() if route == "python" else "", module)
            return module["transform"](rows)[list(plan.formulas)].to_numpy(float)
        return run_linked(route, plan, rows, tables or {})

    return run


SPANS = pd.to_timedelta([90, 30, 90, None], unit="s")
MONTHS = pd.PeriodIndex(["2021-03", "2021-07", "2021-03", None], freq="M")
DAYS = [date(2021, 3, 4), date(1500, 7, 1), date(2021, 3, 4), None]
TIMES = [time(3, 5), time(7), time(3, 5), None]
DECIMALS = [Decimal("1.50"), Decimal("2"), Decimal("1.5"), None]
WORDS = ["é", "b", "é", None]
BYTES = [word and word.encode() for word in WORDS]
BANDS = pd.cut([1, 7, 2, NAN], [0, 5, 10])
# A formula, its values, and the ways to store a column that has them.
TYPES = [
    ("c * 1", [90, 30, 90, NAN], [SPANS, SPANS.as_unit("s"), arrow(SPANS)]),
    ("month(c)", [3, 7, 3, NAN], [MONTHS, MONTHS.asfreq("D"), MONTHS.astype(object)]),
    ("month(c)", [3, 7, 3, NAN], [DAYS, arrow(DAYS), pd.arrays.SparseArray(MONTHS.to_timestamp())]),
    ("hour(c)", [3, 7, 3, NAN], [TIMES, arrow(TIMES)]),
    ("c * 1", [1.5, 2, 1.5, NAN], [DECIMALS, arrow(DECIMALS), [b"1.5", b"2", b"1.5", b""]]),
    ("c * 1", [0, 2, 0, NAN], [pd.arrays.SparseArray([0, 2, 0, NAN], fill_value=0)]),
    ("c * 1", [0, 2, 0, NAN], [pd.array([0, 2, 0, None], "UInt8"), np.float16([0, 2, 0, NAN])]),
    ("c * 1", [0, 1, 0, NAN], [pd.array([0, 1, 0, None], "boolean"), arrow([0, 1, 0, None])]),
    ('equals(c, level="é")', [1, 0, 1, 0], [BYTES, arrow(BYTES), pd.arrays.SparseArray(WORDS)]),
    ('equals(c, level="é")', [1, 0, 1, 0], [arrow(WORDS, pa.string_view())]),
    ('equals(c, level="(0, 5]")', [1, 0, 1, 0], [BANDS, pd.arrays.IntervalArray(BANDS)]),
]
STORED = [(formula, values, column) for formula, values, columns in TYPES for column in columns]


@pytest.mark.parametrize(("formula", "values", "column"), STORED)
def test_a_column_means_what_its_type_means(formula, values, column, make_plan, features):
    frame = pd.DataFrame({"c": column})
    plan = make_plan(frame, [formula])
    for route in ROUTES:
        np.testing.assert_array_equal(features(route, plan, frame)[:, 0], values, route)


@pytest.mark.parametrize(
    "column",
    [
        *map(pd.Categorical, [SPANS, MONTHS, DAYS, TIMES, DECIMALS, BYTES, BANDS]),
        pd.Categorical([(1, 2), (3, 4), (1, 2), None]),
        pd.Categorical([1j, 2j, 1j, None]),
        *(arrow(pa.array(cells).dictionary_encode()) for cells in (DAYS, WORDS, [1, 2, 1, None])),
    ],
)
def test_a_category_of_anything_is_a_key(column, make_plan, features):
    frame = pd.DataFrame({"c": column})
    plan = make_plan(frame, ["is_missing(c)"], layout="numeric")
    expected = plan.transform(frame).to_numpy()
    assert (expected[0] == expected[2]).all()
    assert len(np.unique(expected, axis=0)) == 3
    module = {"__name__": __name__}
    exec(plan.to_python(), module)
    np.testing.assert_array_equal(module["transform"](frame), expected)
    records = [list(plan.transform_record(row).values()) for row in frame.to_dict("records")]
    np.testing.assert_array_equal(records, expected)


@pytest.mark.parametrize(
    "column",
    [[1j, 2j], [1j, None, "a"], pd.arrays.SparseArray([1j, 2j]), arrow([[1], [2]]), [{}, {}]],
)
def test_a_type_without_a_meaning_is_named(column, make_plan, features):
    frame = pd.DataFrame({"c": column})
    with pytest.raises(FetchError, match="olumn 'c'"):
        make_plan(frame, [])
    plan = make_plan(pd.DataFrame({"c": [1.5, 2.5, 3]}), ["c * 2"])
    for route in ROUTES:
        with pytest.raises(ValueError, match="olumn 'c'"):
            features(route, plan, frame)


@pytest.mark.parametrize(
    "labels",
    [
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]),
        pd.Index([("a", "b"), "c"], tupleize_cols=False),
        pd.to_datetime(["2021-01-01", "2021-01-02"]),
        pd.period_range("2021", periods=2, freq="M"),
        pd.interval_range(0, 2),
        pd.CategoricalIndex(["a", "b"]),
        [0.5, NAN],
        [True, False],
        [None, b"a"],
        [pd.NA, "a"],
    ],
)
def test_any_label_names_a_column(labels, make_plan, features, check_export):
    frame = pd.DataFrame([[1.0, 2.0], [3.0, 5.0], [4.0, 9.0]], columns=labels)
    a, b = make_plan(frame, []).columns
    plan = make_plan(frame, [f"`{a}` - `{b}`"])
    assert str(plan.transform(frame).columns[:2].tolist()) == str(frame.columns.tolist())
    check_export("python", plan, frame)
    for route in ROUTES:
        assert features(route, plan, frame.iloc[:, ::-1])[:, 0].tolist() == [-1, -2, -5]


def test_names_match_in_another_case_or_composition(make_plan, check_export):
    frame = pd.DataFrame({"Suburb": ["a", "b", "a"], "Città": [1.0, 2, 3], "Straße": [4, 5, 6]})
    plan = make_plan(frame, ["count(Suburb)", "Città * Straße"])
    other = frame.set_axis(["SUBURB", decomposed("città"), "STRASSE"], axis=1)
    expected = plan.transform(frame)
    pd.testing.assert_frame_equal(check_export("python", plan, other), expected)
    assert list(other)[:1] == ["SUBURB"]
    assert plan.transform_record(other.iloc[0].to_dict()) == expected.iloc[0].to_dict()
    for table in (pl.from_pandas(other), pa.table(other)):
        assert pa.table(plan.transform(table)).to_pydict() == expected.to_dict("list")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (["ab", "AB"], ["AB"]),
        (["ab", "AB"], ["Ab"]),
        (["ab"], ["AB", "Ab"]),
        (["Target"], ["target"]),
    ],
)
def test_a_doubtful_name_matches_nothing(fitted, later, route, make_plan, features):
    plan = make_plan(pd.DataFrame(dict.fromkeys(fitted, range(3))), [f"{fitted[0]} * 2"], "new")
    with pytest.raises((FetchError, KeyError), match=repr(fitted[0])):
        features(route, plan, pd.DataFrame(dict.fromkeys(later, range(3))))


@pytest.mark.parametrize("layout", ["all", "numeric"])
@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_a_name_is_no_pattern(make, layout, make_plan):
    columns = {"^a.*$": [1, None, 4], "*": [1.5, 2, 3], "ab": [3.0, 1, 2], "^z$": ["u", "v", "u"]}
    plan = make_plan(make(columns), ["`^a.*$` + `*`", "count(`^z$`)"], layout)
    expected = plan.transform(pd.DataFrame(columns))
    actual = pa.table(plan.transform(make(columns))).to_pandas()
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


TOWNS = ["Besançon", "Huế", "Huế", "서울", "Rome", "Besançon", "Huế"]


@pytest.mark.parametrize("route", [*ROUTES, *CHOSEN])
@pytest.mark.parametrize("spell", [str, decomposed])
def test_an_accent_is_the_same_in_one_character_or_two(spell, route, make_plan, features):
    frame = pd.DataFrame({"id": range(7), "town": [*map(spell, TOWNS[:5]), *TOWNS[5:]]})
    plan = make_plan(frame, ["count(town)", "length(town)"])
    later = pd.DataFrame({"id": range(14), "town": [*TOWNS, *map(decomposed, TOWNS)]})
    expected = [[TOWNS.count(town), len(town)] for town in TOWNS] * 2
    np.testing.assert_array_equal(features(route, plan, later), expected)


@pytest.mark.parametrize("route", [*ROUTES, *CHOSEN])
def test_a_plan_of_the_first_release_matches_texts_as_stored(route, make_plan, features):
    frame = pd.DataFrame({"id": range(3), "town": ["x", "x", "é"]})
    contents = make_plan(frame, ["count(town)"])._contents
    contents.states["count(town)"].keys[0] = decomposed("é")
    fields = tuple(msgspec.structs.replace(field, accented=None) for field in contents.fields)
    later = frame.assign(town=[decomposed("é"), "é", "e"])
    counts = features(route, Plan(replace(contents, fields=fields)), later)
    assert counts[:, 0].tolist() == [2, 1, 0]


@pytest.mark.parametrize("route", [*ROUTES, *CHOSEN])
@pytest.mark.parametrize("categorical", [(), ["price"]])
def test_half_floats_are_the_same_keys_as_doubles(categorical, route, make_plan, features):
    prices = [9.99, 9.99, 0.1, 1e-6, 2049, 2051, 65519, -0.3]
    frame = pd.DataFrame({"id": range(8), "price": np.float16(prices)})
    plan = make_plan(frame, ["count(price)"], categorical=categorical)
    later = pd.DataFrame({"id": range(9), "price": [*prices, 65520]})
    assert features(route, plan, later)[:8, 0].tolist() == [2, 2, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    "store",
    [
        lambda cells: pd.array(cells, "Float32"),
        lambda cells: pd.arrays.SparseArray(np.float32(cells)),
        lambda cells: pd.Categorical(np.float32(cells)),
        lambda cells: arrow(np.float16(cells)),
        lambda cells: arrow(pa.array(np.float32(cells)).dictionary_encode()),
    ],
)
def test_narrow_floats_are_known_however_they_are_stored(store, make_plan):
    plan = make_plan(pd.DataFrame({"price": store([9.99, 9.99, 0.1])}), ["count(price)"])
    assert plan.transform(pd.DataFrame({"price": ["9.99", "0.1"]})).count_price.tolist() == [2, 1]


def test_the_numeric_output_keeps_a_time_of_day(make_plan):
    frame = pd.DataFrame({"at": ["01:00", "03:00", "01:00", "03:00"]})
    assert make_plan(frame, [], "numeric").transform(frame).hour_at.tolist() == [-1, 1, -1, 1]


def test_a_narrow_float_matches_the_text_that_spells_it(make_plan, features):
    plan = make_plan(
        pd.DataFrame({"size": ["1.1", "1.1", "big"]}), ["count(size)"], "new", ["size"]
    )
    for route in ("transform", "python"):
        assert features(route, plan, pd.DataFrame({"size": np.float32([1.1])})).item() == 2


@pytest.mark.parametrize("route", [*ROUTES, *CHOSEN])
def test_a_time_of_day(route, make_plan, features):
    frame = pd.DataFrame({"id": range(3), "at": ["13:00", "01:30:00 AM", None]})
    plan = make_plan(frame, ["hour(at)", "day_number(at)"])
    later = frame.assign(at=["13:00", "01:30:00", None])
    first = (date(1900, 1, 1) - date(1970, 1, 1)).days
    np.testing.assert_array_equal(
        features(route, plan, later), [[13, first], [1, first], [NAN] * 2]
    )


@pytest.mark.parametrize("route", [*ROUTES, *CHOSEN])
def test_an_interval_is_the_same_with_whole_or_float_ends(route, make_plan, features):
    plan = make_plan(pd.DataFrame({"id": range(4), "band": BANDS}), ["count(band)"])
    later = pd.DataFrame({"id": range(3), "band": ["(0, 5]", "(0.0, 5.0]", "(0.0, 5.05]"]})
    assert features(route, plan, later)[:, 0].tolist() == [2, 2, 0]


@pytest.mark.parametrize("route", ROUTES)
def test_dates_in_another_spelling(route, make_plan, features):
    plan = make_plan(pd.DataFrame({"at": ["13/01/2021", "14/01/2021"]}), ["month(at)", "hour(at)"])
    later = pd.DataFrame({"at": ["3/4/2021, 1:00 PM", "13-Mar-21", "2021-07", "1/2/1500"]})
    assert features(route, plan, later).tolist() == [[4, 13], [3, 0], [7, 0], [2, 0]]


@pytest.mark.parametrize("route", [*ROUTES, *CHOSEN])
def test_linked_tables_are_matched_as_loosely(route, linked_plan, features):
    rows = pd.DataFrame({"Town": ["Huế", "Rome"] * 6, "size": np.float32([9.99, 0.1] * 6)})
    rows["id"] = range(12)
    towns = pd.DataFrame({"town": [decomposed("Huế"), "Rome"], "Shops": [3.0, 4]})
    sizes = pd.DataFrame({"size": [0.1, 9.99], "price": [10.0, 20]})
    related = {"towns": Related(towns, on="Town"), "sizes": Related(sizes, on="size")}
    plan, _ = linked_plan(rows, np.arange(12) / 7, ["towns.Shops + sizes.price"], related=related)
    tables = {"towns": towns.rename(columns=str.upper), "sizes": sizes.rename(columns=str.title)}
    later = rows[:2].rename(columns=str.upper)
    if route in ("postgres", "clickhouse"):  # where a quoted name has one spelling
        later, tables = rows[:2], {"towns": towns, "sizes": sizes}
    assert features(route, plan, later, tables)[:, 0].tolist() == [23, 14]
