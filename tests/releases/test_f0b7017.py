"""What commit f0b7017 saved still opens whole. `f0b7017/make.py` wrote the samples."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer, Plan, pretrain
from fetchfe._cli import main
from fetchfe._tensors import TensorFormat

SAMPLES = Path(__file__).parent / "f0b7017"
COMMON = {"time_budget": None, "n_jobs": 1, "random_state": 0}


@pytest.fixture
def table():
    X = pd.read_csv(SAMPLES.parent / "3ef20a3" / "table.csv")
    return X, X.pop("risk")


def unpickled(name):
    return pickle.loads((SAMPLES / f"{name}.pickle").read_bytes())


def record(name, path):
    return TensorFormat(name, 2, dict).load(path)[0]


def zoned(name):
    table = pd.read_csv(SAMPLES / f"{name}.csv")
    return table.assign(at=pd.to_datetime(table["at"], utc=True).dt.tz_convert("Europe/Rome"))


@pytest.mark.parametrize("name", ["trees", "numeric", "categorical", "statistics"])
def test_a_plan_and_a_pickled_transformer_give_the_values_that_they_gave(name, table):
    search, plan = unpickled(name), Plan.load(SAMPLES / f"{name}.json")
    expected = pd.read_csv(SAMPLES / f"{name}.csv")
    for saved in (search, plan, pickle.loads(pickle.dumps(search))):
        result = saved.transform(table[0][:25])
        pd.testing.assert_frame_equal(result, expected, check_dtype=False, check_categorical=False)
    assert search.formulas_ == plan.formulas
    assert search.gain_ == plan.gain
    assert list(search.get_feature_names_out()) == list(expected)
    assert search.stopped_by_ == "epoch limit"
    assert len(search.history_) == 3
    assert search.path_.features[0] == len(plan.record["required"])
    report = search.report()
    assert all(feature in report for feature in plan.formulas)


def test_a_pickled_transformer_keeps_its_protected_columns():
    assert set(unpickled("categorical").protected_.protected) == {"visits"}


def test_windows_over_a_change_of_clocks_give_the_values_that_they_gave():
    search, plan = unpickled("linked"), Plan.load(SAMPLES / "linked.json")
    visits, expected = zoned("visits"), pd.read_csv(SAMPLES / "linked.csv")
    rows, tables = (
        visits.drop(columns="spent")[:300],
        {"orders": zoned("orders"), "history": visits},
    )
    names = list(plan.formulas)
    for result in (
        search.transform(rows),
        pickle.loads(pickle.dumps(search)).transform(rows),
        plan.transform(rows, tables),
    ):
        assert list(result) == list(expected)
        pd.testing.assert_frame_equal(result[names], expected[names], check_dtype=False)


def test_a_plan_of_the_command_line_keeps_its_mark_for_missing_values(tmp_path):
    files = [str(SAMPLES / name) for name in ("marked.json", "marked_new.csv")]
    assert main(["transform", *files, "--output", str(tmp_path / "out.csv")]) == 0
    expected = pd.read_csv(SAMPLES / "marked.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv")[list(expected)], expected)


def test_a_pickled_transformer_can_be_fitted_again(table):
    search = unpickled("trees").set_params(checkpoint=None, max_epochs=1)
    assert search.fit(*table).gain_.low > 0


@pytest.mark.usefixtures("one_fold")
def test_a_search_checkpoint_resumes_with_its_features_and_history(table, tmp_path):
    path = shutil.copy(SAMPLES / "checkpoint.safetensors", tmp_path)
    saved = record("checkpoint", path)
    as_it_stood = FetchTransformer(checkpoint=path, max_epochs=1, **COMMON).fit(*table)
    assert set(as_it_stood.formulas_.values()) <= set(saved["features"])
    assert as_it_stood.gain_.low > 0

    history = FetchTransformer(checkpoint=path, max_epochs=4, **COMMON).fit(*table).history_
    np.testing.assert_array_equal(history[:3], np.array(saved["history"], float))
    assert len(history) > 3
    assert history.candidates[3] > history.candidates[2]


@pytest.mark.usefixtures("one_fold")
def test_a_checkpoint_with_linked_tables_resumes(tmp_path):
    path = shutil.copy(SAMPLES / "linked.safetensors", tmp_path)
    saved, visits = record("checkpoint", path), zoned("visits")
    search = unpickled("linked").set_params(checkpoint=path)
    search.fit(visits.drop(columns="spent"), visits["spent"])
    np.testing.assert_array_equal(search.history_[:3], np.array(saved["history"], float))


def test_a_policy_drives_a_search(table):
    search = FetchTransformer(policy=SAMPLES / "policy.safetensors", max_epochs=2, **COMMON)
    assert search.fit(*table).gain_.low > 0


def test_a_training_checkpoint_resumes_with_its_steps_and_validations(table, tmp_path):
    path = shutil.copy(SAMPLES / "training.safetensors", tmp_path)
    saved = record("training checkpoint", path)
    exams = pretrain([table], tmp_path / "policy", max_steps=1, checkpoint=path, **COMMON)
    assert exams.credit.tolist() == [exam["credit"] for exam in saved["exams"]]
    assert exams.step.tolist() == [0, 1]
