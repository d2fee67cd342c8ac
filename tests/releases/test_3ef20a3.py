"""What commit 3ef20a3 saved still opens whole. `3ef20a3/make.py` wrote the samples."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer, Plan, pretrain
from fetchfe._tensors import TensorFormat

SAMPLES = Path(__file__).parent / "3ef20a3"
COMMON = {"time_budget": None, "n_jobs": 1, "random_state": 0}


@pytest.fixture
def table():
    X = pd.read_csv(SAMPLES / "table.csv")
    return X, X.pop("risk")


def record(name, path):
    return TensorFormat(name, 1, dict).load(path)[0]


@pytest.mark.parametrize("name", ["trees", "numeric"])
def test_a_plan_and_a_pickled_transformer_give_the_values_that_they_gave(name, table):
    search = pickle.loads((SAMPLES / f"{name}.pickle").read_bytes())
    plan, expected = Plan.load(SAMPLES / f"{name}.json"), pd.read_csv(SAMPLES / f"{name}.csv")
    for saved in (search, plan, pickle.loads(pickle.dumps(search))):
        pd.testing.assert_frame_equal(saved.transform(table[0][:25]), expected, check_dtype=False)
    assert search.formulas_ == plan.formulas
    assert search.gain_ == plan.gain
    assert list(search.get_feature_names_out()) == list(expected)
    report = search.report()
    assert all(feature in report for feature in plan.formulas)
    assert search.stopped_by_ == "epoch limit"
    assert search.path_.to_dict("list") == {"features": [], "searched_gain": []}
    assert "How many features" not in report


def test_a_pickled_transformer_can_be_fitted_again(table):
    search = pickle.loads((SAMPLES / "trees.pickle").read_bytes())
    search.set_params(checkpoint=None, max_epochs=0).fit(*table)
    assert search.gain_.low > 0


@pytest.mark.usefixtures("one_fold")
def test_a_search_checkpoint_resumes_with_its_features_and_history(table, tmp_path):
    path = shutil.copy(SAMPLES / "checkpoint.safetensors", tmp_path)
    saved = record("checkpoint", path)
    as_it_stood = FetchTransformer(checkpoint=path, max_epochs=1, **COMMON).fit(*table)
    assert set(as_it_stood.formulas_.values()) <= {*saved["table"], *saved["opening"]}
    assert as_it_stood.gain_.low > 0

    history = FetchTransformer(checkpoint=path, max_epochs=4, **COMMON).fit(*table).history_
    np.testing.assert_array_equal(history[:3], np.array(saved["history"], float))
    assert history.epoch.tolist() == [0, 1, 2, 3]
    assert history.candidates[3] > history.candidates[2]


def test_a_policy_drives_a_search(table):
    search = FetchTransformer(policy=SAMPLES / "policy.safetensors", max_epochs=1, **COMMON)
    assert search.fit(*table).gain_.low > 0


def test_a_training_checkpoint_resumes_with_its_steps_and_validations(table, tmp_path):
    path = shutil.copy(SAMPLES / "training.safetensors", tmp_path)
    saved = record("training checkpoint", path)
    exams = pretrain([table], tmp_path / "policy", max_steps=1, checkpoint=path, **COMMON)
    assert exams.credit.tolist() == [exam["credit"] for exam in saved["exams"]]
    assert exams.step.tolist() == [0, 1]
    assert (tmp_path / "policy").exists()
