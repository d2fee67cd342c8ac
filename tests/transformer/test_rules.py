"""The rules for features, as they hold for a whole fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor

from fetchfe import FetchError, FetchWarning, Related
from fetchfe._fit import checkpoint

ROWS = np.arange(900)
SHUFFLED = np.random.default_rng(0).permutation(900)


@pytest.fixture
def shops():
    """Too many shops for a linear model's indicators, each with its own level of sales."""
    rng = np.random.default_rng(0)
    shop = rng.integers(120, size=900)
    X = pd.DataFrame({"shop": [f"shop {i}" for i in shop], "day": SHUFFLED // 5})
    return X, rng.normal(size=120)[shop] + 0.1 * rng.normal(size=900)


@pytest.fixture
def dated(shops):
    X, y = shops
    return X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(X.day, "D"), size=ROWS % 7), y


@pytest.fixture
def encode(judge, shops):
    def encode(y, groups=None, **options):
        search = judge("target_mean(shop)", **options)
        return search.fit_transform(shops[0], y, groups)["target_mean_shop"].to_numpy()

    return encode


def test_a_rows_own_target_leaves_its_value_as_it_was(encode, shops):
    X, y = shops
    before, after = encode(y), encode(y + 3 * (ROWS == 7))
    assert after[7] == before[7]
    assert (after - before)[X.shop == X.shop[7]].max() > 0.1


def test_a_groups_own_targets_leave_its_values_as_they_were(encode, shops):
    groups = ROWS % 60
    before, after = encode(shops[1], groups), encode(shops[1] + (groups == 7), groups)
    np.testing.assert_array_equal(after[groups == 7], before[groups == 7])
    assert (after != before).any()


def test_later_targets_leave_earlier_values_as_they_were(encode, shops):
    X, y = shops
    before, after = (encode(y + shift * (X.day >= 120), time_order="day") for shift in (0, 0.1))
    np.testing.assert_array_equal(after[X.day <= 120], before[X.day <= 120])
    assert (after != before)[X.day > 160].all()
    assert np.isnan(before[X.day == 0]).all()


def test_new_rows_get_frozen_statistics_alone_or_together(judge, shops):
    X, y = shops
    search = judge("target_mean(shop)", output="new").fit(X, y)
    new = pd.DataFrame({"shop": ["shop 3", "shop 3", "unseen"], "day": 0})
    together = search.transform(new)
    pd.testing.assert_frame_equal(
        together, pd.concat(search.transform(new[i : i + 1]) for i in range(3))
    )
    known, _, unseen = together["target_mean_shop"]
    assert 0.8 < (known - y.mean()) / (y[X.shop == "shop 3"].mean() - y.mean()) <= 1
    assert unseen == pytest.approx(y.mean())


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
def test_encoding_a_unique_id_yields_no_gain(searcher, ratio, model):
    X, y = ratio
    X = pd.DataFrame({"id": [f"row {i}" for i in range(240)], "signal": y + X.c / 5})
    starts = ["target_mean(id)", "count(id)"]
    search = searcher(model=model, formulas=starts, operators=["target_mean", "count"]).fit(X, y)
    assert not [formula for formula in search.formulas_.values() if "(id)" in formula]


def test_an_effect_that_only_a_rows_own_group_shows_is_no_gain(judge, shops):
    X, y = shops
    assert judge("target_mean(shop)").fit(X, y).gain_.splits.ordinary.low > 30
    assert not judge("target_mean(shop)").fit(X, y, groups=X.shop).formulas_


def test_a_noise_target_gives_an_empty_plan(searcher, raw_table):
    X, _ = raw_table
    changed = 0
    for seed, model in enumerate(["linear"] * 4 + ["lightgbm"] * 2):
        noise = np.random.default_rng(100 + seed).normal(size=len(X))
        search = searcher(model=model, random_state=seed).fit(X, noise > 0 if seed % 2 else noise)
        changed += not search.transform(X).equals(X)
    assert changed <= 1  # the promise is 19 in 20


@pytest.fixture
def splits(monkeypatch):
    """The rows that each tree learns from and predicts, by the numbers in their first column."""
    splits, fit, predict = [], DecisionTreeRegressor.fit, DecisionTreeRegressor.predict

    def noting_fit(tree, X, y):
        tree.rows_ = X[:, 0]
        return fit(tree, X, y)

    def noting_predict(tree, X):
        if (X[:, 0] % 1 == 0).all():  # unless the search dropped that column
            splits.append((tree.rows_.astype(int), X[:, 0].astype(int)))
        return predict(tree, X)

    monkeypatch.setattr(DecisionTreeRegressor, "fit", noting_fit)
    monkeypatch.setattr(DecisionTreeRegressor, "predict", noting_predict)
    return splits


@pytest.mark.parametrize(
    ("groups", "times", "options"),
    [
        (ROWS % 45, None, {}),
        (ROWS % 45, None, {"cv": GroupKFold(3)}),
        (ROWS % 45, None, {"preset": "paper"}),
        (None, ROWS, {"time_order": True}),
        (None, ROWS, {"cv": TimeSeriesSplit(3)}),
        (None, SHUFFLED // 9, {"time_order": "day"}),
        (None, SHUFFLED, {"time_order": "day", "cv": TimeSeriesSplit(3)}),
        (ROWS // 4, ROWS, {"time_order": True}),
        (ROWS % 18, ROWS // 18, {"time_order": "day", "cv": 3}),
        (ROWS % 18, ROWS // 18, {"time_order": "day"}),
    ],
)
def test_groups_and_time_govern_every_fit_of_the_model(
    judge, make_ratio, splits, groups, times, options
):
    X, y = make_ratio(900)
    X.insert(0, "row", ROWS)
    if times is not None:
        X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(times, "D")
    model = DecisionTreeRegressor(max_depth=4)
    with pytest.warns(FetchWarning, match="may be a leak"):
        search = judge("a / b", model=model, **options).fit(X, y, groups)
    assert search.formulas_ == {"a_over_b": "a / b"}
    assert len(splits) >= 3
    for train, test in splits:
        assert groups is None or not set(groups[train]) & set(groups[test])
        assert times is None or times[train].max() < times[test].min()


def test_the_gain_comes_from_rows_that_their_folds_model_never_saw(judge, make_ratio, splits):
    X, y = make_ratio(300)
    X.insert(0, "row", np.random.default_rng(0).permutation(300))  # in order, it might be a time
    model = DecisionTreeRegressor(max_depth=4)
    with pytest.warns(FetchWarning, match="may be a leak"):
        search = judge("a / b", model=model, required=["row"], max_epochs=5).fit(X, y)
    folds = {frozenset(predicted) for _, predicted in splits}
    assert len(folds) == 5
    assert sum(map(len, folds)) == len(frozenset().union(*folds)) == search.gain_.rows == 300
    assert not any(set(train) & set(predicted) for train, predicted in splits)
    assert search.gain_.low > 0


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({"cv": KFold(3)}, ROWS % 45, "one group on both sides"),
        ({"cv": KFold(3), "time_order": True}, None, "later rows than it tests"),
        ({}, np.where(ROWS == 4, np.nan, ROWS), "missing in row 5"),
        ({}, ROWS[:10], "900 rows, but groups has 10"),
        ({"time_order": "shop"}, None, "needs a date or number"),
        ({"time_order": "dai"}, None, "Did you mean 'day'"),
        ({"time_order": ["day", "shop"]}, None, "time_order takes"),
        ({"time_order": "year"}, None, "one value"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_a_split_that_would_leak_is_refused(judge, shops, options, groups, message):
    X, y = shops
    with pytest.raises(FetchError, match=message):
        judge(**options).fit(X.assign(year=2024), y, groups)


@pytest.mark.parametrize("past", ["history", "related"])
@pytest.mark.parametrize(
    "options",
    [
        {"operators": ["add", "target_mean"]},
        {"operators": ["neighbours"], "preset": "paper"},
        {"formulas": ["2 * target_mean(shop)"]},
        {"required": ["linear(shop, size)"]},
    ],
)
def test_no_option_reads_earlier_targets_without_a_horizon(searcher, dated, past, options):
    X, y = dated
    tables = {"history": ["shop"], "related": {"visits": Related(X, on="shop", time="day")}}
    with pytest.raises(FetchError, match="reads earlier targets, but no horizon"):
        searcher(time_order="day", **{past: tables[past]}, **options).fit(X, y)


def test_nor_does_a_checkpoint(judge, dated, tmp_path):
    search = judge(time_order="day", history=["shop"], checkpoint=tmp_path / "search")
    search.fit(*dated)
    record, arrays = checkpoint.FORMAT.load(tmp_path / "search")
    record.features.append("target_mean(shop)")
    checkpoint.FORMAT.save(tmp_path / "search", record, arrays)
    with pytest.raises(FetchError, match="target_mean reads earlier targets"):
        search.fit(*dated)


def test_dates_of_two_zones_meet_in_no_formula(searcher, searching, dated):
    day, y = dated[0].day.dt.tz_localize("UTC"), dated[1]
    together = pd.DataFrame({"day": day, "due": day + pd.to_timedelta(ROWS % 7, "D")})
    apart = together.assign(due=together.due.dt.tz_convert("Asia/Tokyo"))
    with pytest.raises(FetchError, match="compares dates in different time zones"):
        searcher(required=["due > day"]).fit(apart, y)
    searches = (searching(table, y) for table in (together, apart))
    assert [len(s.generator.formulas("days_between", *s.inputs)) for s in searches] == [1, 0]
