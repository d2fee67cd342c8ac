import errno
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fetchfe import FetchError, FetchWarning
from fetchfe._cli import main
from fetchfe._confirm.outer import Job
from fetchfe._fit.checkpoint import FORMAT, Checkpoint
from fetchfe._tensors import TensorFormat

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.safetensors"


def history(path):
    return FORMAT.load(path)[0].history if path.exists() else []


def test_a_killed_process_resumes_to_the_plan_of_an_unbroken_one(raw_table, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    X, y = raw_table
    X.assign(y=y).to_csv("data.csv", index=False)
    fit = "fit data.csv --target y --model linear --policy random --jobs 1 --quiet"
    fit += " --folds 2 --epochs 3"
    resumable = f"{fit} --checkpoint {path.name}"
    with subprocess.Popen([sys.executable, "-m", "fetchfe", *resumable.split()]) as process:
        try:
            while not history(path) and process.poll() is None:
                time.sleep(0.02)
        finally:
            process.kill()
    saved = history(path)
    assert saved
    assert not Path("plan.json").exists()

    assert main(f"{resumable} --plan resumed.json".split()) == 0
    assert main(f"{fit} --plan unbroken.json --checkpoint unbroken".split()) == 0
    assert Path("resumed.json").read_text() == Path("unbroken.json").read_text()
    assert history(path)[: len(saved)] == saved  # their seconds show that they did not run again
    (resumed, arrays), (unbroken, expected) = map(FORMAT.load, (path, "unbroken"))
    times = {"history": unbroken.history, "seconds": unbroken.seconds}
    assert msgspec.structs.replace(resumed, **times) == unbroken
    np.testing.assert_equal(arrays, expected)


@pytest.fixture
def folds_run(monkeypatch):
    """The numbers of the outer folds that were run."""
    numbers, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job, i, *rest: numbers.append(i) or run(job, i, *rest))
    return numbers


@pytest.mark.parametrize(("saves", "again"), [(1, [1]), (3, [])], ids=["a fold", "an epoch"])
def test_a_policy_that_learns_goes_on_as_if_unbroken(
    searcher, ratio, outcome, path, monkeypatch, folds_run, saves, again
):
    save, count = Checkpoint.save, iter(range(1, 9))

    def save_and_die(*arguments):
        save(*arguments)
        if next(count) == saves:
            raise SystemExit

    search = searcher(policy="scratch", operators=["divide"], checkpoint=path)
    monkeypatch.setattr(Checkpoint, "save", save_and_die)
    with pytest.raises(SystemExit):
        search.fit(*ratio)
    folds_run.clear()
    resumed = outcome(search.set_params(n_jobs=2).fit(*ratio))
    assert folds_run == again
    assert resumed == outcome(search.set_params(checkpoint=None).fit(*ratio))


def test_the_papers_finished_search_goes_on_as_if_unbroken(searcher, ratio, outcome, path):
    options = {"model": None, "preset": "paper", "cv": 2}
    searcher(checkpoint=path, max_epochs=1, **options).fit(*ratio)
    resumed = searcher(checkpoint=path, max_epochs=2, n_jobs=2, **options).fit(*ratio)
    assert outcome(resumed) == outcome(searcher(max_epochs=2, **options).fit(*ratio))


@pytest.mark.parametrize(
    ("change", "again"),
    [({"max_epochs": 1}, []), ({"max_epochs": 3}, [0, 1, 2]), ({"output": "new"}, [0, 1])],
)
def test_folds_run_again_only_for_a_longer_search_or_another_output(
    judge, ratio, path, folds_run, change, again
):
    search = judge("a / b", max_epochs=2, checkpoint=path).fit(*ratio)
    first = search.history_
    folds_run.clear()
    assert search.set_params(**change).fit(*ratio).history_[:2].equals(first)
    assert folds_run == again


def test_the_features_of_a_checkpoint_without_folds_reach_no_fold(judge, ratio, path):
    """As in a checkpoint of version 1 or 2. They were found on rows that the folds test."""
    search = judge(checkpoint=path).fit(*ratio)
    record, arrays = FORMAT.load(path)
    FORMAT.save(path, msgspec.structs.replace(record, features=["a", "a / b"], folds=[]), arrays)
    assert search.fit(*ratio).gain_.estimate < 10  # tested with a / b, it would be near 95
    assert "a / b" in search.tried_.formula.tolist()


def test_without_a_seed_the_checkpoint_keeps_the_one_drawn(judge, ratio, outcome, path):
    search = judge("a / b", random_state=None, checkpoint=path)
    assert outcome(search.fit(*ratio)) == outcome(search.fit(*ratio))


def test_the_same_data_and_settings_resume_however_they_are_spelt(judge, raw_table, path):
    def model():
        return make_pipeline(FunctionTransformer(lambda X: X), Ridge())

    X, y = raw_table
    first = judge("a / b", model=model(), exclude="c", checkpoint=path).fit(X, y)
    again = judge("a / b", model=model(), exclude=[2], task="regression", checkpoint=str(path))
    again.set_params(output="new", time_budget=600).fit(X.astype({"city": "category"}), list(y))
    assert again.history_.equals(first.history_)


def long_pipeline(copy):
    """Too long for scikit-learn to print its middle."""
    steps = [FunctionTransformer(kw_args={"copy": True}, func=np.array) for _ in range(40)]
    steps[20].set_params(kw_args={"copy": copy})
    return make_pipeline(*steps, Ridge())


@pytest.mark.parametrize(
    ("name", "options", "data"),
    [
        ("data", {}, lambda X, y: {"X": X.assign(c=X.c.where(X.index != 100, 0.0))}),
        ("data", {}, lambda X, y: {"X": X.rename(columns={"c": "d"})}),
        ("data", {"categorical": ["c"]}, None),
        ("target", {}, lambda X, y: {"y": y[::-1]}),
        ("groups", {}, lambda X, y: {"groups": np.arange(240)}),
        ("sample_weight", {}, lambda X, y: {"sample_weight": X.b}),
        ("time_order", {"time_order": True}, None),
        ("cv", {"cv": 3}, None),
        ("metric", {"metric": "r2"}, None),
        ("model", {"model": "forest"}, None),
        ("policy", {"policy": "scratch"}, None),
        ("operators", {"operators": ["log"]}, None),
        ("max_features", {"max_features": 3}, None),
        ("random_state", {"random_state": 1}, None),
    ],
)
def test_other_data_or_settings_are_refused_and_nothing_is_lost(
    judge, ratio, path, name, options, data
):
    X, y = ratio
    search = judge(checkpoint=path).fit(X, y)
    saved = path.read_bytes()
    with pytest.raises(FetchError, match=f"differs in '{name}'. Delete"):
        search.set_params(**options).fit(**{"X": X, "y": y} | (data(X, y) if data else {}))
    assert path.read_bytes() == saved


def test_a_setting_deep_in_a_long_model_counts(judge, ratio, path):
    judge(model=long_pipeline(True), cv=2, checkpoint=path).fit(*ratio)
    with pytest.raises(FetchError, match="differs in 'model'"):
        judge(model=long_pipeline(None), cv=2, checkpoint=path).fit(*ratio)


def test_a_full_disk_leaves_the_last_checkpoint_whole(judge, ratio, path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    search = judge("a / b", operators=["abs"], checkpoint=path).fit(*ratio)
    saved = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(FetchWarning, match=f"without its checkpoint .*{path.name}.*No space"):
        search.set_params(max_epochs=3).fit_transform(*ratio)
    assert len(search.history_) == 3
    assert list(search.formulas_.values()) == ["a / b"]
    assert [file.read_bytes() for file in path.parent.iterdir()] == [saved]


@pytest.fixture(params=range(1, FORMAT.version + 1))
def version(request):
    return request.param


@pytest.fixture
def resume_sample(searcher, path, version):
    """Each sample was written in its folder, while its version N was the latest, by

    fetchfe fit format1.csv --target area --preset paper --model linear --policy random \\
        --operators multiply,bin --epochs 2 --checkpoint formatN.safetensors

    Before version 3, two epochs were `--epochs 1`.
    The table holds only small whole numbers and text, so its digest is the same anywhere.
    """
    shutil.copy(SAMPLES / f"format{version}.safetensors", path)
    X = pd.read_csv(SAMPLES / "format1.csv")
    y = X.pop("area")
    search = searcher(preset="paper", operators=["multiply", "bin"], checkpoint=path)
    return lambda **options: search.set_params(**options).fit(X, y)


def test_every_version_opens_whole_and_goes_on(resume_sample, path, version, monkeypatch):
    record, arrays = FORMAT.load(path)
    written, _ = TensorFormat("checkpoint", version, dict).load(path)
    best, others = ("table", "shortlist") if version == 1 else ("features", "runners_up")
    assert record.features == written[best]
    assert len(record.runners_up) == len(written[others]) > 0
    assert record.favoured == written["favoured"] != {}
    saved_again, restore = [], Checkpoint.restore

    def restore_and_save(checkpoint, fit):
        restore(checkpoint, fit)
        checkpoint.save(fit)
        saved_again.extend(FORMAT.load(path))

    monkeypatch.setattr(Checkpoint, "restore", restore_and_save)
    search = resume_sample(max_epochs=3)
    assert search.history_.seconds[:2].tolist() == [row[1] for row in record.history]
    assert len(search.history_) == 3
    assert "`unit length` * width" in search.formulas_.values()

    again, arrays_again = saved_again
    own = {name: getattr(record, name) for name in ("actions", "effort", "seconds")}
    assert msgspec.structs.replace(again, **own) == record
    np.testing.assert_array_equal(arrays_again["screened"], arrays.get("screened", []))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "not a usable checkpoint"),
        (lambda content: content[:-20], "not a usable checkpoint"),
        (lambda content: b"width,area\n1,2\n", "not a usable checkpoint"),
        (lambda content: content.replace(rb"seed\":0", rb"seed\":1"), "changed after"),
        (lambda content: re.sub(rb'(?<=version\\":)\d', b"9", content), "Upgrade fetchfe"),
    ],
)
def test_a_spoilt_file_is_refused_and_kept(resume_sample, path, spoil, message):
    spoilt = spoil(path.read_bytes())
    path.write_bytes(spoilt)
    with pytest.raises(FetchError, match=message):
        resume_sample()
    assert path.read_bytes() == spoilt


def mutated(node, rng):
    """A copy of some JSON with one part replaced, repeated or removed."""
    strangers = [None, -1, 0, 2**70, 1e308, "", "1", "city", "absent", "1 + 1", "((", [], {}, [[]]]
    strangers += ["first_word(city)", 'target_mean(city, class="x")', "log(city)", "log(width)"]
    if not isinstance(node, list | dict) or not node or rng.random() < 0.1:
        return strangers[rng.integers(len(strangers))]
    items = list(node.items() if isinstance(node, dict) else enumerate(node))
    at, choice = rng.integers(len(items)), rng.random()
    key, value = items[at]
    if choice < 0.1:
        items[at : at + 1] = [items[at]] * rng.choice([0, 2])
    else:
        items[at] = (mutated(key, rng), value) if choice < 0.2 else (key, mutated(value, rng))
    return {str(k): v for k, v in items} if isinstance(node, dict) else [v for _, v in items]


def test_a_mutated_record_with_a_right_checksum_is_refused_or_resumes(resume_sample, path, version):
    untyped, rng = TensorFormat("checkpoint", version, object), np.random.default_rng(0)
    record, arrays = untyped.load(path)
    del record["shortlist" if version == 1 else "runners_up"][2:]  # each costs a cross-validation
    refused = 0
    for attempt in range(100):
        untyped.save(path, mutated(record, rng), arrays)
        try:
            resume_sample(max_epochs=2 if attempt % 10 == 0 else 1)
        except FetchError:
            refused += 1
    assert 50 < refused < 100
