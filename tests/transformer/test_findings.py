"""What a fit keeps for its report, and what it says when it could not measure."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from fetchfe import FetchWarning
from fetchfe._fit.stored_findings import to_bytes
from fetchfe._report.terminal import print_plan


class Picky(Ridge):
    """Fails on more than `widest` columns."""

    def __init__(self, widest=99, error=MemoryError):
        super().__init__()
        self.widest, self.error = widest, error

    def predict(self, X):
        if X.shape[1] > self.widest:
            raise self.error
        return super().predict(X)


@pytest.fixture
def ratio(make_ratio):
    """With so much noise that a / b is taken for no leak."""
    X, y = make_ratio()
    return X, y + 0.1 * np.random.default_rng(1).normal(size=len(y))


def test_features_come_in_the_order_of_their_share_within_the_plan(judge):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1_500, 6)), columns=[*"abcdef"])
    y = 3 * X.a * X.b * X.c + 2 * X.d * X.e + X.f**2 / 2 + rng.normal(size=len(X))
    # A near twin of the strongest formula shares its importance until one of them is dropped.
    with pytest.warns(FetchWarning, match="Left out of your formulas"):
        search = judge("square(f)", "d * e", "a * b * c", "a * b * (c + 0.001)").fit(X, y)
    assert list(search.formulas_.values())[1:] == ["d * e", "square(f)"]
    assert search.summary_.feature.tolist() == list(search.formulas_) == search.plan_.columns[-3:]
    variances = np.array([9, 4, 0.5])
    np.testing.assert_allclose(search.summary_.contribution, variances / 13.5, atol=0.07)


def test_contributions_are_missing_where_no_model_was_fitted(judge, make_ratio):
    with pytest.warns(FetchWarning, match="too small"):
        search = judge(required=["square(c)", "a / b"]).fit(*make_ratio(12))
    assert list(search.formulas_.values()) == ["square(c)", "a / b"]
    assert search.summary_.contribution.isna().all()


def test_plots_of_a_numeric_output_keep_the_unit_and_the_missing_rows(judge, ratio):
    X, y = ratio
    X["c"] = np.resize([10, 20, 30, np.nan], len(X))
    search = judge(required={"z": "square(c)"}, output="numeric").fit(X, y)
    groups = search._findings.profiles.features["z"]
    np.testing.assert_array_equal(groups.positions, [100, 400, 900, np.nan])
    np.testing.assert_allclose(groups.means[:, 0], y.groupby(X.c, dropna=False).mean())


def test_the_findings_hold_no_value_of_one_row_nor_of_its_copies(judge, ratio):
    X, y = ratio
    X["c"] = X["c"].where(X.index == 0)
    rows = np.r_[: len(X), [0] * 5]
    search = judge(required={"z": "a / b", "lone": "abs(c)"}, min_group_size=3)
    findings = search.fit(X.iloc[rows], y.iloc[rows])._findings
    stored = np.array(re.findall(r"\d+\.\d+", to_bytes(findings).decode()), float)
    cells = np.r_[X.a / X.b, y, abs(X.c[0])]
    assert not np.isclose(stored[:, None], cells, rtol=1e-12, atol=0).any()
    np.testing.assert_allclose(findings.profiles.features["z"].overall, y.iloc[rows].mean())


@pytest.mark.parametrize(
    ("error", "words"),
    [(MemoryError, "with every feature set"), (KeyboardInterrupt, "interrupted")],
)
def test_a_fit_that_compared_no_candidate_has_not_shown_that_nothing_helps(
    judge, ratio, capsys, error, words
):
    with pytest.warns(FetchWarning) as warned:
        # The inputs must stay, or a plan could drop one and be narrow enough for the model.
        search = judge("a / b", model=Picky(3, error), required=[*"abc"]).fit(*ratio)
    assert any(words in str(each.message) for each in warned)
    assert search.gain_.rows == 0
    print_plan(search.plan_._contents)
    assert "Nothing could be tested" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("step", "words", "measured"),
    [("Tested.gain", "estimated", False), ("StricterSplits._tested", "checked", True)],
)
def test_an_error_in_measuring_is_shown_whole_but_stored_without_its_text(
    judge, ratio, monkeypatch, step, words, measured
):
    def fail(*_):
        raise ValueError("unknown level ann@example.com")

    X, y = ratio
    monkeypatch.setattr(f"fetchfe._confirm.nested.{step}", fail)
    with pytest.warns(FetchWarning, match=f"could not be {words}.*ValueError.*ann@example.com"):
        search = judge("a / b").fit(X.assign(t=np.arange(len(X))), y)
    (stored,) = search.plan_.warnings
    assert stored.endswith("raised ValueError.")
    assert list(search.formulas_.values()) == ["a / b"]
    assert (search.gain_ is not None) == measured
