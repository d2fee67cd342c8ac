import pickle
import subprocess
import sys

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

from fetchfe import FetchError, Plan
from fetchfe._expr import printing
from fetchfe._plan.contents import About, Gain

pytestmark = pytest.mark.filterwarnings("error")

TRAIN = pd.DataFrame(
    {
        "x": [1, 2, 3, 10, 20, 30],
        "k": list("AAABBB"),
        "day": [f"2021-0{month}-01" for month in range(1, 7)],
        "note": list("uvwxyz"),
    }
)
FORMULAS = ["60 / x", "group_mean(x, k)", "month(day)"]
NAMES = ["inverse_x", "group_mean_x_k", "month_day"]
NEW = pd.DataFrame(
    {
        "x": [4, 0, None],
        "k": ["B", "unseen", None],
        "day": ["2022-12-31", None, "2020-02-29"],
        "note": ["007", "", " a "],
    }
)
EXPECTED = [[15, 20, 12], [np.nan, 11, np.nan], [np.nan, 11, 2]]


def floats(table, last=3):
    if not isinstance(table, np.ndarray):
        table = nw.from_native(table).to_pandas().to_numpy()
    return table[:, -last:].astype(float)


@pytest.fixture
def plan(fitted):
    about = About(gain=Gain(3.0, 1.0, 5.0, "rmse", 100))
    return fitted(TRAIN).plan(*FORMULAS, layout="all", about=about)


def test_any_kind_of_table_fits_and_comes_back_as_it_came(fitted, as_table):
    plan = fitted(as_table(TRAIN), names=list(TRAIN)).plan(*FORMULAS, layout="all")
    new = as_table(NEW)
    result = plan.transform(new)
    assert type(result) is type(new)
    assert plan.columns == [*TRAIN, *NAMES]
    np.testing.assert_array_equal(floats(result), EXPECTED)
    if isinstance(new, np.ndarray):
        assert_frame_equal(pd.DataFrame(result[:, :4]), pd.DataFrame(new))
    else:
        result, new = nw.from_native(result), nw.from_native(new)
        assert result.columns == plan.columns
        assert result[:, :4].to_native().equals(new.to_native())


def test_a_row_is_the_same_alone_or_as_a_record(plan, as_table):
    for row, expected in enumerate(EXPECTED):
        alone = plan.transform(as_table(NEW[row : row + 1]))
        np.testing.assert_array_equal(floats(alone), [expected])
        record = plan.transform_record(NEW.iloc[row].to_dict())
        assert list(record) == plan.columns
        assert record["note"] == NEW.note[row]
        np.testing.assert_array_equal([record[name] for name in NAMES], expected)


def test_no_rows_give_no_rows(plan, as_table):
    assert plan.transform(as_table(NEW[:0])).shape == (0, 7)


def test_the_index_and_the_input_are_kept(plan):
    new = NEW.set_axis([7, 3, 7])
    before = new.copy()
    result = plan.transform(new)
    assert result.index.tolist() == [7, 3, 7]
    np.testing.assert_array_equal(floats(result), EXPECTED)
    result.iloc[0, 0] = -1
    assert_frame_equal(new, before)


def test_columns_are_matched_by_name(plan, as_table):
    drifted = as_table(NEW.iloc[:, ::-1].assign(target=1, month_day="stale"))
    if isinstance(drifted, np.ndarray):
        with pytest.raises(FetchError, match="6 features"):
            plan.transform(drifted)
        return
    assert nw.from_native(plan.transform(drifted)).columns == plan.columns
    np.testing.assert_array_equal(floats(plan.transform(drifted)), EXPECTED)
    with pytest.raises(FetchError, match="lacks the columns 'x', 'note'"):
        plan.transform(as_table(NEW[["k", "day"]]))


def test_a_record_names_what_it_lacks(plan):
    with pytest.raises(FetchError, match="lacks 'day', 'note'"):
        plan.transform_record({"x": 1, "k": "A"})


def test_awkward_names_survive_a_file(fitted, as_table, tmp_path):
    names = ["unit price", "a-b", "size, (m)", "città", "*", "^a.*$", "square_a_b", "</script>"]
    table = as_table({name: [i, 1, 2] for i, name in enumerate(names)})
    formulas = [f"square({printing.column(name)})" for name in names]
    fitted(table, names=names).plan(*formulas, layout="all").save(tmp_path / "plan.json")
    plan = Plan.load(tmp_path / "plan.json")
    assert plan.columns[:8] == names
    assert len(set(plan.columns)) == 16
    assert floats(plan.transform(table), 99)[0].tolist() == [*range(8), *np.arange(8) ** 2]


def test_integer_names_stay_integers(fitted):
    table = pd.DataFrame([[1, 2], [3, 4], [5, 6]])
    plan = pickle.loads(pickle.dumps(fitted(table).plan("`0` * `1`", layout="all")))
    assert plan.transform(table).columns.tolist() == [0, 1, "f_0_times_1"]
    assert plan.transform_record({"0": 3, 1: 4}) == {0: 3, 1: 4, "f_0_times_1": 12}


def test_undefined_arithmetic_is_missing_and_silent(fitted, as_table):
    plan = fitted({"x": [1.0, 2.0, 3.0]}).plan("square(x)", "inverse(x)", "inverse(square(x))")
    result = plan.transform(as_table({"x": [1e300, 0.0, 0.5]}))
    expected = [[np.nan, 1 / 1e300, np.nan], [0, np.nan, np.nan], [0.25, 2, 4]]
    np.testing.assert_array_equal(floats(result), expected)
    assert np.isnan(plan.transform(np.array([[np.inf]]))).all()


def test_a_long_table_with_many_levels_is_computed_in_full(fitted):
    plan = fitted({"s": ["1 a", "2 a", "2 a"]}).plan("number_in(s)", "count(s)")
    numbers = np.arange(70_000)[::-1]
    table = pd.DataFrame({"s": [f"{n} a" if n else None for n in numbers]})
    result = plan.transform(table).to_numpy()
    np.testing.assert_array_equal(result[:, 0], np.where(numbers, numbers, np.nan))
    np.testing.assert_array_equal(result[:, 1], np.where(numbers < 3, numbers, 0))


def test_a_dask_frame_stays_lazy(plan):
    dd = pytest.importorskip("dask.dataframe")
    result = plan.transform(dd.from_pandas(NEW, npartitions=3))
    assert isinstance(result, dd.DataFrame)
    assert list(result.columns) == plan.columns
    np.testing.assert_array_equal(floats(result.compute(scheduler="sync")), EXPECTED)


def test_keep_and_drop(plan):
    whole = plan.transform(NEW)
    for edited in (plan.drop(NAMES[1]), plan.keep([NAMES[2], NAMES[0]])):
        assert_frame_equal(edited.transform(NEW), whole.drop(columns=NAMES[1]))
        assert edited.gain is None
        assert b"lookup" not in pickle.dumps(edited)
    assert_frame_equal(plan.keep([]).transform(NEW), NEW)
    assert plan.formulas == dict(zip(NAMES, FORMULAS, strict=True))
    assert plan.keep(NAMES).gain == plan.gain
    with pytest.raises(FetchError, match="Did you mean 'month_day'"):
        plan.keep("month_dya")


def test_applying_a_plan_imports_nothing_heavy(plan, tmp_path):
    plan.save(tmp_path / "plan.json")
    script = (
        "import sys, fetchfe\n"
        "fetchfe.Plan.load(sys.argv[1]).transform([[1, 'A', '2021-01-01', '']])\n"
        "assert not {'jax', 'numba', 'lightgbm', 'sklearn', 'dask'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "plan.json"], check=True)


@pytest.mark.parametrize(
    "narrowed",
    [
        lambda X: X.astype("float32"),
        lambda X: X.astype("Float32"),
        lambda X: X.astype("float32[pyarrow]"),
        lambda X: X.astype("float32").astype("category"),
        lambda X: pl.from_pandas(X).cast(pl.Float32),
        lambda X: X.to_numpy("float32"),
    ],
)
def test_keys_fitted_in_single_precision_are_found_from_any_source(fitted, narrowed, tmp_path):
    X = pd.DataFrame({"x0": [9.99, 9.99, 9.99, 0.1, 0.1]})
    fitted(narrowed(X)).plan("count(x0)").save(tmp_path / "plan.json")
    plan = Plan.load(tmp_path / "plan.json")
    for later in (X, X.astype(str), X.astype("float32")):
        assert plan.transform(later)["count_x0"].tolist() == [3, 3, 3, 2, 2]
    assert plan.transform_record({"x0": 9.99})["count_x0"] == 3


def test_an_array_of_another_width_is_refused_in_the_plans_name(fitted):
    with pytest.raises(FetchError, match="X has 2 features, but the plan is expecting 1"):
        fitted({"x": [1, 2, 3]}).plan("square(x)").transform(np.zeros((1, 2)))
