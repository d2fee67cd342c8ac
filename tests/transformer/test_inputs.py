from contextlib import nullcontext

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from fetchfe import FetchError, FetchWarning, Plan

pytestmark = pytest.mark.filterwarnings("error")  # a fit warns only where a test expects it


def law_looks_like_a_leak():
    return pytest.warns(FetchWarning, match="may be a leak: if any of")


@pytest.mark.parametrize(
    "options",
    [
        {"model": "lightgbm"},
        {"model": "linear", "metric": "neg_log_loss"},
        {"model": None, "preset": "paper"},
        {"model": None, "preset": "paper", "cv": 2, "metric": "neg_log_loss"},
    ],
)
def test_a_rare_class_gets_one_warning_and_a_finished_fit(judge, make_ratio, options):
    X, y = make_ratio(101)
    labels = [*np.where(y[:100] > y[:100].median(), "high", "low"), "lone"]
    with pytest.warns(FetchWarning, match="Rare classes: 'lone'|may be a leak") as caught:
        train = (search := judge("a / b", **options)).fit_transform(X, labels)
    assert sum("leak" not in str(each.message) for each in caught) == 1
    assert search.task_ == "multiclass"
    pd.testing.assert_frame_equal(train, search.transform(X))


def test_a_rare_class_does_not_silence_a_metric_that_wants_every_class(judge, make_ratio):
    X, y = make_ratio(400)
    labels = [*np.where(y[:397] > 1.5, "high", "low"), "one", "off", "each"]
    with law_looks_like_a_leak(), pytest.warns(FetchWarning, match="Rare class"):
        search = judge("a / b", metric="roc_auc_ovr_weighted").fit(X, labels)
    assert search.formulas_ == {"a_over_b": "a / b"}


@pytest.mark.parametrize("seed", range(4))
def test_a_target_that_is_all_but_constant_blames_no_column(judge, ratio, seed):
    with pytest.warns(FetchWarning, match="Rare class|Left out") as caught:
        search = judge("a / b", random_state=seed).fit(ratio[0], np.arange(240) == 17)
    assert [str(each.message).split()[0] for each in caught] == ["Little", "Left"]
    assert not search.formulas_


LEAKS = {
    "copy": lambda y: (y, y),
    "rescaled": lambda y: (-np.exp(y), y),
    "label": lambda y: (np.where(y > 1.5, "paid", "unpaid"), y > 1.5),
    "row number": lambda y: (np.arange(len(y)), np.sort(y)),
    "row number of classes": lambda y: (np.arange(len(y)), np.digitize(np.sort(y), [1.2, 1.7])),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_gets_a_warning_that_names_the_column(judge, ratio, leak):
    X, y = ratio
    X["suspect"], y = LEAKS[leak](y)
    with pytest.warns(FetchWarning) as caught:
        judge().fit(X, y)
    assert "'suspect' alone all but determines" in str(caught[0].message)
    # A row number is also an order, and the last rows are harder to predict.
    as_time = ["time_order='suspect'" in str(each.message) for each in caught[1:]]
    assert as_time == [True] * leak.startswith("row number")
    judge(exclude=["suspect"]).fit(X, y)


def test_a_strong_column_or_a_constant_in_a_sorted_table_is_no_leak(judge, ratio):
    X, y = ratio[0], np.sort(ratio[1])
    assert not judge().fit(X.assign(strong=y + 0.05 * X.c, same=1, empty=np.nan), y).formulas_


@pytest.mark.parametrize("options", [{}, {"model": "lightgbm", "cv": 2}, {"preset": "paper"}])
@pytest.mark.parametrize(
    "columns",
    [
        {"x": np.sin(np.arange(80))},
        {"text": list("abcde") * 16},
        {"same": [1.0] * 80, "empty": [np.nan] * 80, "blank": [None] * 80},
        {"huge": [1e300, -1e300, np.inf, 0, 1e-300] * 16},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_nothing_to_work_with_gives_a_valid_plan(searcher, columns, options):
    X, y = pd.DataFrame(columns), np.random.default_rng(0).normal(size=80)
    search = searcher(**options)
    train = search.fit_transform(X, y)
    assert list(train) == list(search.transform(X[:0])) == search.plan_.columns
    assert len(train) == 80
    assert not np.isinf(train[list(search.formulas_)].to_numpy(float)).any()
    assert "preset" in options or not search.formulas_


@pytest.mark.parametrize("cuts", [[1.5], [1.33, 1.67]], ids=["binary", "multiclass"])
def test_classes_in_time_order_suit_a_linear_model(searcher, make_ratio, cuts):
    """The earliest rows are never predicted, so they have no finite log odds."""
    X, y = make_ratio(400)
    with law_looks_like_a_leak() if len(cuts) == 1 else nullcontext():
        search = searcher(time_order=True).fit(X, np.digitize(y + 0.05 * X.c, cuts))
    assert search.gain_.low > 0


def test_twelve_rows_give_an_empty_plan_and_say_why(searcher, ratio):
    X, y = ratio
    with pytest.warns(FetchWarning, match="too small"):
        train = (search := searcher()).fit_transform(X[:12], y[:12])
    pd.testing.assert_frame_equal(train, X[:12])
    assert (search.formulas_, search.gain_, len(search.summary_)) == ({}, None, 0)
    assert (search.stopped_by_, len(search.path_)) == ("too few rows", 0)
    assert "too small" in search.report()
    with pytest.raises(FetchError, match=r"has 5 sample.*at least 10"):
        searcher().fit(X[:5], y[:5])


def test_rows_match_by_position_and_no_input_changes(judge, ratio):
    X, y = ratio
    X.index, y.index = [7, 3, 9] * 80, y.index[::-1]
    groups, weight = pd.Series(np.arange(240) // 2, y.index), pd.Series(2.0, y.index)
    copies = [given.copy() for given in (X, y, groups, weight)]
    with law_looks_like_a_leak():
        train = judge("a / b").fit_transform(X, y, groups, weight)
    pd.testing.assert_series_equal(train["a_over_b"], X.a / X.b, check_names=False)
    assert all(a.equals(b) for a, b in zip((X, y, groups, weight), copies, strict=True))
    with law_looks_like_a_leak():
        assert judge("x0 / x1").fit(X.to_numpy(), y).formulas_ == {"x0_over_x1": "x0 / x1"}


@pytest.mark.parametrize(
    "names",
    [
        ["unit price", "a-b", "size, (m)"],
        ["città", 0, 'x"; DROP TABLE t; --'],
        ["a", "b", "a_over_b"],
        ["[red]", "</script>", "`|`"],
    ],
)
def test_odd_names_survive_a_search_a_checkpoint_and_a_file(searcher, ratio, names, tmp_path):
    X, y = ratio
    y, X.columns = y + 0.05 * X.c, names
    for _ in range(2):
        with law_looks_like_a_leak():
            search = searcher(operators=["divide"], checkpoint=tmp_path / "checkpoint").fit(X, y)
    search.plan_.save(tmp_path / "plan.json")
    features = Plan.load(tmp_path / "plan.json").transform(X)
    assert features.columns.is_unique
    pd.testing.assert_series_equal(features[names[2]], X[names[2]])
    new = features[list(search.formulas_)]
    assert np.isclose(new.T, X[names[0]] / X[names[1]]).all(axis=1).any()
    assert lightgbm.Dataset(new, params={"verbosity": -1}).construct().get_feature_name() == list(
        new
    )
    assert xgboost.DMatrix(new).feature_names == list(new)


def test_integer_names_reach_the_next_step_through_set_output(judge, ratio):
    X, y = ratio
    X.columns = range(3)
    pipeline = make_pipeline(judge("`0` / `1`"), Ridge()).set_output(transform="pandas")
    with law_looks_like_a_leak():
        assert pipeline.fit(X, y + 0.1 * X[2]).score(X, y + 0.1 * X[2]) > 0.95


def test_duplicate_names_are_named(searcher, ratio):
    X, y = ratio
    with pytest.raises(FetchError, match="called 'x'"):
        searcher().fit(X.set_axis(["x", "b", "x"], axis=1), y)


def test_columns_are_matched_by_name_after_fit(judge, ratio):
    X, y = ratio
    with law_looks_like_a_leak():
        search = judge("a / b").fit(X, y)
    drifted = X.assign(y=y, extra="?").iloc[:, ::-1]
    pd.testing.assert_frame_equal(search.transform(drifted), search.transform(X))
    with pytest.raises(FetchError, match="lacks the column 'b'"):
        search.transform(X.drop(columns="b"))


def test_one_far_outlier_does_not_hide_a_clear_gain(judge, make_ratio):
    X, y = make_ratio(700)
    y += 0.05 * X["c"]
    for row in range(3):  # wherever it falls among the search's parts
        spoilt = X.copy()
        spoilt.loc[row, "c"] = 1e6
        assert list(judge("a / b").fit(spoilt, y).formulas_.values()) == ["a / b"]


def test_a_time_that_a_formula_takes_for_a_label_stays_text(judge):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"slot": rng.choice(["06:00", "12:00", "18:00"], 200), "x": rng.random(200)})
    y = X["x"] * np.where(X["slot"] == "12:00", 3, -3) + rng.normal(0, 0.3, 200)
    search = judge('equals(slot, level="12:00") * x').fit(X, y)
    np.testing.assert_allclose(search.transform(X).iloc[:, -1], X["x"] * (X["slot"] == "12:00"))


def test_a_table_without_a_value_has_an_empty_numeric_plan(judge):
    X = pd.DataFrame({"note": pd.Series([None] * 100, dtype="category")})
    assert not judge(output="numeric").fit(X, np.sin(np.arange(100))).formulas_
