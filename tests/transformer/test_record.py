import json
from datetime import timedelta

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold

import fetchfe
from fetchfe import FetchError, FetchWarning, Plan
from fetchfe._plan.file import checksum


def test_the_record_says_how_the_plan_was_made(judge, raw_table, tmp_path):
    X, y = raw_table
    judge("a / b", exclude=[2], max_columns=9, random_state=7).fit(X, y).plan_.save(tmp_path / "p")
    record = Plan.load(tmp_path / "p").record
    assert json.loads(json.dumps(record)) == record
    assert (record["version"], record["seed"], record["excluded"]) == (
        fetchfe.__version__,
        7,
        ["c"],
    )
    wanted = {"model": "linear", "metric": "RMSE", "max_columns": 9, "formulas": ["a / b"]}
    assert record["options"].items() >= wanted.items()


@pytest.mark.parametrize(
    "change",
    [
        {"options": {"preset": "x"}},
        {"options": {"min_group_size": -3}},
        {"options": {"metric": [1]}},
        {"seed": -1},
        {"protected": ["a"]},
    ],
    ids=str,
)
def test_a_record_that_no_fit_could_have_made_is_refused(judge, ratio, tmp_path, change):
    judge().fit(*ratio).plan_.save(path := tmp_path / "plan.json")
    saved = json.loads(path.read_text())
    saved["plan"]["record"] |= change
    path.write_text(json.dumps(saved | {"sha256": checksum(json.dumps(saved["plan"]).encode())}))
    with pytest.raises(FetchError, match=r"not a usable plan: (?!it was changed)"):
        Plan.load(path)


def test_a_drawn_seed_repeats_the_fit(searcher, ratio):
    first = searcher(random_state=None, operators=["divide"], max_epochs=0).fit(*ratio).plan_
    again = searcher(random_state=first.record["seed"], operators=["divide"], max_epochs=0)
    assert again.fit(*ratio).plan_ == first


def test_equal_fits_save_equal_files_wherever_they_ran(judge, ratio, tmp_path):
    X, y = ratio
    X["day"] = np.datetime64("2024-01-01") + np.arange(len(X))
    here = {"n_jobs": 2, "checkpoint": tmp_path / "c", "categorical": (), "time_order": 3}
    there = {"categorical": [], "time_order": "day", "max_features": np.int64(5)}
    for name, options in {"here": here | {"max_features": 5}, "there": there}.items():
        search = judge("a / b", model=Ridge(), horizon=timedelta(2), **options)
        search.fit(X, y).plan_.save(tmp_path / name)
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
    assert tmp_path.name not in (tmp_path / "here").read_text()


def test_the_fingerprint_follows_the_cells_and_not_their_container(judge, ratio, as_table):
    X, y = ratio
    X.columns = ["x0", "x1", "x2"]

    def fingerprint(X, y):
        return judge(cv=KFold(2)).fit(X, y).plan_.record["fingerprint"]

    assert fingerprint(as_table(X), y.to_numpy()) == fingerprint(X, y)


def test_the_fingerprint_changes_with_any_cell(judge, ratio):
    X, y = ratio
    one = (np.arange(len(X)) == 99) * 1e-9
    tables = (X, y), (X.assign(c=X.c + one), y), (X, y + one)
    assert len({judge().fit(*table).plan_.record["fingerprint"] for table in tables}) == 3


def test_a_warning_from_reading_the_table_is_recorded_and_given_once(judge, ratio):
    X, y = ratio
    labels = np.where(X.index == 3, "lone", np.where(y > 1.5, "yes", "no"))
    with pytest.warns(FetchWarning, match="Rare classes: 'lone'") as caught:
        plan = judge().fit(X, labels).plan_
    assert plan.warnings == plan.record["warnings"]
    assert [str(each.message) for each in caught] == [f"{plan.warnings[0]} Rare classes: 'lone'."]


@pytest.mark.parametrize("formulas", [["a / b"], []], ids=["a gain", "none"])
def test_the_gain_has_the_metric_in_its_own_unit(judge, make_ratio, formulas):
    X, y = make_ratio(1_400)
    gain = judge(*formulas).fit(X, y).gain_
    line = root_mean_squared_error(y, Ridge().fit(X, y).predict(X))
    assert gain.before == pytest.approx(line, rel=0.15)
    assert gain.after == pytest.approx(0.01 if formulas else gain.before, rel=0.15)
    assert gain.estimate == pytest.approx(100 * (1 - gain.after / gain.before))
