"""The gain is there on new rows, also where they are new entities or later rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.pipeline import make_pipeline

from fetchfe import FetchWarning, Plan
from fetchfe._report.terminal import print_plan

quietly = pytest.mark.filterwarnings("ignore::fetchfe.FetchWarning")


def customers(own_effect, count=120):
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(count), 10))
    X = pd.DataFrame(rng.normal(size=(count, 2))[who], columns=["income", "tenure"])
    X["x"] = rng.normal(size=len(X))
    y = own_effect * rng.normal(size=count)[who] + X["x"] ** 2 + rng.normal(0, 0.3, len(X))
    return X, y, who


def test_a_gain_that_rests_on_known_entities_is_given_for_new_ones(judge, tmp_path, capsys):
    X, y, who = customers(own_effect=3)
    with pytest.warns(FetchWarning, match="new value of 'income'.*groups=.*cv=5") as caught:
        search = judge("target_mean(income)").fit(X, y)
    (message,) = (str(warning.message) for warning in caught)
    gain, known = search.gain_, search.gain_.splits.ordinary
    # Of a new customer nothing is known, and of a known one all but the square and the noise.
    assert gain.after == pytest.approx(y.std(), rel=0.15)
    assert known.after == pytest.approx(y.groupby(who).std().mean(), rel=0.25)
    assert abs(gain.estimate) < 10 < known.low
    assert (gain.low, gain.high) == (gain.splits.strict.low, known.high)
    assert "seems to mark an entity" in search.report()
    search.plan_.save(tmp_path / "plan.json")
    plan = Plan.load(tmp_path / "plan.json")
    assert (plan.gain, plan.warnings) == (gain, [message])
    print_plan(plan._contents)
    verdict = capsys.readouterr().out.split("Warning")[0]
    figures = (f"{each.estimate:+.1f}%" for each in (gain, known))
    assert all(part in verdict for part in (*figures, "groups=X['income']", "cv=5"))


def test_the_error_of_an_empty_plan_is_given_for_new_entities_too(judge):
    X, y, _ = customers(own_effect=3)
    with pytest.warns(FetchWarning, match="new value of 'income'"):
        search = judge(model="lightgbm", required=list(X)).fit(X, y)
    assert search.gain_.before == search.gain_.after > 0.8 * y.std()
    assert search.gain_.splits.ordinary.after < 0.6 * y.std()
    assert "on rows like these, but" in search.report()


def test_folds_of_ones_own_declare_that_new_rows_are_of_known_entities(judge):
    X, y, _ = customers(own_effect=3)
    search = judge("target_mean(income)", cv=5).fit(X, y)
    assert search.gain_.low > 10
    assert (search.gain_.splits, search.plan_.warnings) == (None, [])


def test_a_gain_that_holds_for_new_entities_draws_none(judge):
    X, y, _ = customers(own_effect=0.1)
    search = judge("square(x)").fit(X, y)
    assert search.gain_.low > 50
    assert not search.plan_.warnings


@quietly
@pytest.mark.parametrize("drifts", [True, False])
def test_a_gain_that_later_rows_lack_names_the_time(judge, drifts):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"t": np.arange(1_500.0), "x": rng.normal(size=1_500)})
    y = drifts * 4 * np.sin(X["t"] / 25) + X["x"] ** 2 / 2 + rng.normal(0, 0.3, len(X))
    search = judge("neighbours(t, x, k=6)", "target_mean(round_down(t, step=10))", "square(x)")
    gain = search.fit(X, y).gain_
    assert (gain.splits.ordinary if drifts else gain).low > 30
    assert (gain.estimate < 30) == drifts
    doubts = [text for text in search.plan_.warnings if not text.startswith("Left out")]
    assert ["time_order='t'" in text for text in doubts] == [True] * drifts


def test_later_rows_that_are_much_harder_give_the_errors_though_the_gain_stays(judge):
    rng = np.random.default_rng(6)
    X = pd.DataFrame({"day": pd.date_range("2020", periods=1_500), "x": rng.normal(size=1_500)})
    spread = np.where(X.index < 1_125, 1, 3)
    X["x"] *= np.sqrt(spread)
    y = X["x"] ** 2 + spread * rng.normal(0, 0.5, len(X))
    with pytest.warns(FetchWarning, match="time_order='day'"):
        gain = judge("square(x)").fit(X, y).gain_
    assert gain.after > 1.2 * gain.splits.ordinary.after
    assert gain.after == pytest.approx(3 * 0.5, rel=0.2)


@quietly
def test_copied_rows_make_no_gain(judge):
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.normal(size=(500, 3)), columns=["a", "b", "c"])
    X["y"] = X["a"] + rng.normal(size=500) > 0.8
    X = pd.concat([X, *[X[X["y"]]] * 3])
    search = judge('neighbours(b, c, k=2, class="True")', "count(c)").fit(
        X.drop(columns="y"), X["y"]
    )
    assert search.gain_.estimate < 3  # leaving out the two useless inputs gains a little


def test_many_copies_are_mentioned_beside_a_gain(judge, ratio):
    X, y = (pd.concat([part, part]) for part in ratio)
    with pytest.warns(FetchWarning) as caught:
        judge("a / b").fit(X, y)
    assert any(str(each.message).startswith("50% of the rows are copies") for each in caught)


@pytest.mark.parametrize(
    ("output", "steps"), [("numeric", []), ("all", [SimpleImputer(strategy="constant")])]
)
def test_a_model_is_judged_without_the_flags_that_it_will_lack(judge, output, steps):
    """Where the formula is missing tells the classes apart, but the output or model fills it."""
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"a": rng.normal(size=20_000), "b": rng.normal(size=20_000)})
    y = rng.random(20_000) < np.where(X["b"] < -0.9, 0.95, 1 / (1 + np.exp(2 - X["a"])))
    old, new = slice(10_000), slice(10_000, None)
    model = make_pipeline(*steps, LogisticRegression())
    search = judge("sqrt(b + 0.9)", model=model, output=output)
    train = search.fit_transform(X[old], y[old])
    after = log_loss(y[new], model.fit(train, y[old]).predict_proba(search.transform(X[new])))
    before = log_loss(y[new], model.fit(X[old], y[old]).predict_proba(X[new]))
    assert search.gain_.low <= 100 * (1 - after / before) + 1e-3
    assert search.gain_.high >= 100 * (1 - after / before) - 1e-3


def test_new_columns_alone_are_measured_alone(judge):
    rng = np.random.default_rng(4)
    X = pd.DataFrame(rng.normal(size=(3_000, 3)), columns=["a", "b", "c"])
    y = 2 * X["a"] + X["b"] * X["c"] + rng.normal(0, 0.5, len(X))
    search = judge("b * c", model=LinearRegression(), output="new")
    with pytest.warns(FetchWarning, match=r"Beside the inputs they gain \+5\d"):
        table = search.fit_transform(X, y)
    before, after = (
        root_mean_squared_error(y, LinearRegression().fit(part, y).predict(part))
        for part in (X, table)
    )
    assert search.gain_.low < 100 * (1 - after / before) < search.gain_.high < 0


def test_a_target_hidden_in_two_columns_names_both(searcher):
    rng = np.random.default_rng(5)
    X = pd.DataFrame(rng.lognormal(size=(500, 3)), columns=["area", "rooms", "age"])
    y = X["rooms"] + rng.lognormal(size=500)
    with pytest.warns(FetchWarning, match="all but determines.*any of 'area', 'per_area' is known"):
        searcher(operators=["multiply", "divide"]).fit(X.assign(per_area=y / X["area"]), y)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (pd.DataFrame.to_numpy, r"ones, fit with groups=X\[:, 0\]"),
        (lambda X: X.set_axis([5, 6, 7], axis=1), r"ones, fit with groups=X\[5\]"),
        (
            lambda X: X.mask(X.iloc[0, 0] == X),
            r"fill its missing values and fit with groups=X\['income'\]",
        ),
    ],
)
def test_the_advice_suits_the_table(searcher, change, advice):
    X, y, _ = customers(own_effect=3)
    with pytest.warns(FetchWarning, match=advice):
        searcher(operators=["target_mean"], max_epochs=0).fit(change(X), y)
