from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchWarning, Plan, Related

FORMULAS = {
    "ab": "a * b",
    "rate": "target_mean(shop)",
    "usual": "group_mean(a, shop)",
    "cell": "count(cross(bin(a, bins=3), shop))",
}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"output": "numeric"},
        {"output": "categorical", "min_group_size": 25},
        {"time_order": True},
        {"time_order": "day", "horizon": "5D", "exclude": ["day"]},
        {"preset": "paper"},
    ],
    ids=str,
)
def test_the_training_rows_give_the_same_plan_and_features(keeping, make_table, tmp_path, options):
    X, y = make_table(300)
    X["day"] = pd.date_range("2024-01-01", periods=len(X))
    rows = np.r_[: len(X), :20]  # with copies
    X, y = X.iloc[rows], y.iloc[rows]
    search = keeping(FORMULAS, **options)
    features = search.fit_transform(X, y)
    search.plan_.save(tmp_path / "old")
    plan, again = Plan.load(tmp_path / "old").refit_transform(X, y)
    plan.save(tmp_path / "new")
    assert (tmp_path / "new").read_bytes() == (tmp_path / "old").read_bytes()
    pd.testing.assert_frame_equal(again, features)


def test_other_rows_renew_the_statistics_and_nothing_else(keeping, make_table):
    old = keeping(FORMULAS).fit(*make_table()).plan_
    X, y = make_table(400, seed=1)
    X = X.assign(a=X.a + 5, shop=X.shop.replace("s0", "café"))
    new = old.refit(X, y)
    assert (new.formulas, new.columns) == (old.formulas, old.columns)
    np.testing.assert_allclose(
        new.transform(X, frozen=True)["usual"], X.groupby("shop").a.transform("mean")
    )
    assert new != old
    assert (new.gain, old.gain is None) == (None, False)
    assert new.record["fingerprint"] != old.record["fingerprint"]
    assert new.record["searched_fingerprint"] == old.record["fingerprint"]
    assert new.check(X).empty
    assert "é" in new._contents.fields[-1].accented


def test_no_training_row_reads_its_own_target(keeping, make_table):
    X, y = make_table(200)
    plan = keeping(FORMULAS).fit(X, y).plan_
    before, after = (plan.refit_transform(X, y + 100 * (y.index == 7) * k)[1] for k in (0, 1))
    assert before["rate"][7] == after["rate"][7]
    assert not before["rate"].equals(after["rate"])


def test_groups_and_weights_are_not_forgotten_in_silence(keeping, make_table):
    X, y = make_table(300)
    given = {"groups": np.arange(len(X)) // 3, "sample_weight": 1 + np.arange(len(X)) % 2}
    plan = keeping(FORMULAS).fit(X, y, **given).plan_
    assert plan.refit(X, y, **given) == plan
    with pytest.raises(FetchError, match="fitted with groups"):
        plan.refit(X, y)
    for action in (plan.refit, plan.evaluate):
        with pytest.raises(FetchError, match="fitted with sample_weight"):
            action(X, y, groups=given["groups"])
    unweighted = plan.refit(X, y, groups=given["groups"], sample_weight=np.ones(len(X)))
    assert unweighted.gain is None
    assert unweighted.refit(X, y, groups=given["groups"]) == unweighted


def test_rows_that_leave_nothing_of_a_feature_are_refused(keeping, make_table):
    X, y = make_table(300)
    X = X.assign(day=pd.date_range("2024-01-01", periods=len(X)), rare=X.index == 0)
    plan = keeping(FORMULAS | {"m": "month(day)", "r": "rare * a"}).fit(X, y).plan_
    for change, said in [
        ({"shop": None}, "'shop' would have no value, and 'rate', 'usual'.* would be constant"),
        ({"shop": "s1"}, "rows, 'rate', 'usual'.* would be constant"),
        ({"b": np.nan}, "'b' would have no value, and 'ab' would be constant or all missing"),
        ({"b": 0}, "rows, 'ab' would be constant"),
    ]:
        with pytest.raises(FetchError, match=said):
            plan.refit(X.assign(**change), y)
    with pytest.raises(FetchError, match="'shop' would have no value"):
        Plan(replace(plan._contents, profile=None)).refit_transform(X.assign(shop=None), y)
    _, rows = plan.refit_transform(X.assign(day=X.day[0], rare=False), y)
    assert (set(rows["m"]), set(rows["r"])) == ({1}, {0})


def test_a_target_with_other_classes_is_refused(keeping, make_table):
    X, y = make_table(200)
    labels = np.where(y > 0, "yes", "no")
    plan = keeping(['target_mean(shop, class="yes")']).fit(X, labels).plan_
    with pytest.raises(FetchError, match=r"describe the class 'yes', but .* are 'False', 'True'"):
        plan.refit(X, y > 0)
    with pytest.raises(FetchError, match="for two classes, but the target has 3"):
        plan.refit(X, np.where(y > 2, "very", labels))
    with pytest.raises(FetchError, match="lacks the column 'shop'"):
        plan.refit(X[["a", "b"]], labels)


@pytest.mark.parametrize("horizon", ["3D", "24h"])
def test_linked_tables_are_read_as_at_fit(keeping, make_table, tmp_path, horizon):
    X, y = make_table(300)
    X["day"] = pd.date_range("2024-01-01", periods=len(X))
    sales = X.sample(200, random_state=0)[["shop", "day", "a"]].rename(columns={"a": "amount"})
    formulas = ["rank(mean(sales.amount))", "mean(history.y, by=shop)"]
    related = {"sales": Related(sales, "shop", "day")}
    search = keeping(formulas, related=related, history=["shop"], time_order="day", horizon=horizon)
    features, plan = search.fit_transform(X, y), search.plan_
    plan.save(tmp_path / "old")
    again, rows = Plan.load(tmp_path / "old").refit_transform(X, y, {"sales": sales})
    again.save(tmp_path / "new")
    assert (tmp_path / "new").read_bytes() == (tmp_path / "old").read_bytes()
    pd.testing.assert_frame_equal(rows, features)
    doubled = plan.refit(X, y, {"sales": sales.assign(amount=2 * sales.amount)})
    prints = [each.record["table_fingerprints"] for each in (plan, doubled)]
    assert [prints[0][name] == prints[1][name] for name in ("sales", "history")] == [False, True]
    assert doubled.gain is None
    with pytest.raises(FetchError, match="would be constant or all missing"):
        plan.refit(X, y, {"sales": sales.assign(shop="x" + sales.shop)})
    with pytest.raises(FetchError, match="reads the table 'sales', but it was not given"):
        plan.refit(X, y)
    with pytest.warns(FetchWarning, match="chosen on these rows"):
        assert list(plan.evaluate(X, y, {"sales": sales}).features["formula"]) == formulas


def test_a_renamed_plan_computes_the_same(keeping, make_table):
    X, y = make_table(200)
    plan = keeping(FORMULAS).fit(X, y).plan_
    names = {"ab": "rate", "rate": "shop's rate"}
    renamed = plan.rename(names)
    pd.testing.assert_frame_equal(
        renamed.transform(X[1:]), plan.transform(X[1:]).rename(columns=names)
    )
    assert renamed.gain == plan.gain
    edits = ["renamed ab to rate", "renamed rate to shop's rate", "dropped rate = a * b"]
    assert renamed.drop("rate").record["edits"] == edits
    assert renamed.refit(X, y) == renamed
    for wrong, message in [({"ab": "Usual"}, "called 'usual'"), ({"a": "z"}, "Unknown feature")]:
        with pytest.raises(FetchError, match=message):
            plan.rename(wrong)
