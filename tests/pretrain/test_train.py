import json
import shutil
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from numpy.testing import assert_equal

from fetchfe import FetchError, FetchTransformer, FetchWarning, pretrain
from fetchfe._models.workers import Workers
from fetchfe._policy import file, ppo
from fetchfe._policy.chooser import Chooser
from fetchfe._policy.network import Network, Shape
from fetchfe._policy.policies import SHIPPED, make_policy
from fetchfe._pretrain import choices, lessons, library, progress, rounds, tasks, training
from fetchfe._pretrain.synthetic import numbers, planted_task
from fetchfe._pretrain.teaching import imitation_loss
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config

# Two steps of `pretrain([], ...)` from the policy in tests/policy/samples. Never write it again.
SAMPLE = Path(__file__).parent / "samples" / "format1.safetensors"
START = Path(__file__).parents[1] / "policy" / "samples" / "format1.safetensors"
TINY = training.Recipe(2, 1, 2, imitation_share=0.6, validation_tasks=2, validations=1)
BRIEF = replace(Config(), steps=1, episodes=3, shortlist=4)
STEPS = 5  # three of imitation, then two of PPO


@pytest.fixture(scope="module", autouse=True)
def _tiny():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "RECIPE", TINY)
        patch.setattr(choices, "RECIPE", choices.Recipe(passes=2))
        patch.setattr(lessons, "_SETS", 1)
        patch.setattr(lessons, "_BASE_FITS", 1)
        patch.setattr(rounds, "_EPOCHS", (1,))
        patch.setattr(rounds, "_BATCHES", (1,))
        patch.setattr(rounds, "_LESSON_DRAWS", (30, 2, 2, 0, 1))
        patch.setattr(tasks, "PRESETS", {"default": BRIEF})
        patch.setattr(tasks, "_FEWEST_UNSEEN", 30)
        patch.setattr(
            tasks, "_SETTINGS", {("linear", "default"): 0.7, ("lightgbm", "default"): 0.3}
        )
        for made_up in ("synthetic_task", "event_task"):
            patch.setattr(tasks, made_up, lambda r, _: planted_task(numbers(100, 3, r), [1], r))
        yield


def make_pair(seed, rows=100):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.lognormal(size=rows)})
    y = X.a * X.b
    X["city"] = rng.choice(["Oslo", "Rome", None], rows)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D")
    X.loc[::9, ["b", "day"]] = None
    return X, (y > 0 if seed % 2 else y).rename("y")


PAIRS = [make_pair(seed) for seed in range(3)]


def train(folder, tables=PAIRS, **options):
    """The table of validations, the checkpoint's weights and lessons, and the policy file."""
    checkpoint = folder / "checkpoint"
    defaults = {"time_budget": None, "max_steps": STEPS, "n_jobs": 1, "checkpoint": checkpoint}
    exams = pretrain(tables, folder / "policy.safetensors", **defaults | options)
    policy = (folder / "policy.safetensors").read_bytes()
    return exams.to_dict("list"), progress.FORMAT.load(checkpoint)[1], policy


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("unbroken")


@pytest.fixture(scope="module")
def unbroken(home, _tiny):
    return train(home)


@pytest.fixture
def folder(tmp_path):
    for i, (X, y) in enumerate(PAIRS):
        X.assign(y=y).to_parquet(tmp_path / f"{i}.parquet")
    index = [{"file": f"{i}.parquet", "target": "y", "source": "made up"} for i in range(3)]
    (tmp_path / "index.json").write_text(json.dumps(index))
    return tmp_path


def test_training_saves_the_best_weights_with_their_recipe(unbroken, home):
    exams, arrays, _ = unbroken
    assert (exams["step"], exams["phase"]) == ([0, 3, 5], ["start", "imitation", "PPO"])
    record, saved = file.FORMAT.load(home / "policy.safetensors")
    assert_equal(saved, {name: arrays.get(f"best.{name}", arrays[name]) for name in saved})
    assert 0 == exams["lessons"][0] < exams["lessons"][1] < exams["lessons"][2]
    assert np.isfinite(exams["loss"][1:]).all()
    assert (
        arrays["network.embed"] != Network.untrained(Shape(), np.random.default_rng(0)).embed
    ).any()
    expected = {"steps": STEPS, "tasks_per_step": 2, "training": 2, "validation": 1}
    assert expected.items() <= record.recipe.items()
    options = {"model": "linear", "max_epochs": 1, "time_budget": None, "n_jobs": 1}
    search = FetchTransformer(policy=home / "policy.safetensors", **options).fit(*PAIRS[0])
    assert np.isfinite(search.history_.entropy.iloc[-1])


@pytest.mark.parametrize("done", [0.0, 0.9], ids=["imitation", "PPO"])
def test_a_step_of_either_phase_lowers_its_loss_on_its_own_tasks(done, monkeypatch):
    monkeypatch.setattr(training, "RECIPE", replace(TINY, updates_per_step=12))
    policy, corpus = make_policy("scratch", 0), rounds.Corpus([], [])
    actor, loss = (policy, ppo.loss) if done else (make_policy("heuristic", 0), imitation_loss)
    heads, workers = [rounds.PROPOSING], Workers(corpus, None, 1, None)
    played = (rounds.play(corpus, (0, 0, task), actor, False, heads) for task in (1, 2))
    states = [state for each in played for state in each.steps]
    before = sum(loss(policy.network, state)[0] for state in states)
    training.Trainer(policy, heads, workers, 0, Budget(None, 1)).step(0, done)
    assert sum(loss(policy.network, state)[0] for state in states) < before - 0.01


def test_a_worse_exam_does_not_replace_the_best_weights():
    run = progress.TrainingRun(make_policy("scratch", 0), None, [])
    for step, credit in enumerate([0.2, 0.5, 0.3]):
        run.policy.network = f"after step {step}"
        run.note(training.Exam(step, step / 2, "imitation", credit, 1))
    assert run.best == "after step 1"


@pytest.mark.parametrize("head", rounds.HEADS)
def test_one_head_can_be_trained_beside_the_other_as_shipped(tmp_path, head):
    exams, arrays, _ = train(tmp_path, head=head, max_steps=1)
    proposes, shipped = head == rounds.PROPOSING, file.FORMAT.load(SHIPPED)[1]
    saved = file.FORMAT.load(tmp_path / "policy.safetensors")[1]
    assert (saved["chooser.embed"] == shipped["chooser.embed"]).all() == proposes
    assert (saved["network.embed"] == shipped["network.embed"]).all() != proposes
    assert (exams["credit"][-1] is None) == (exams["loss"][-1] is not None) != proposes
    assert ("lessons.0.0" in arrays) != proposes


@pytest.mark.parametrize("taught_loss", [0.4, 0.6])
def test_a_taught_head_is_saved_only_if_it_does_better_on_the_lessons_left_out(
    tmp_path, monkeypatch, taught_loss
):
    taught = Chooser.untrained(np.random.default_rng(7))
    monkeypatch.setattr(choices, "taught", lambda *_: taught)
    monkeypatch.setattr(choices, "loss", lambda head, _: taught_loss if head is taught else 0.5)
    train(tmp_path, head="choosing", start_from="pretrained", max_steps=1)
    expected = taught if taught_loss < 0.5 else file.load(SHIPPED)[1]
    assert_equal(file.load(tmp_path / "policy.safetensors")[1], expected)


def test_a_folder_on_two_threads_gives_the_weights_of_pairs_on_one(unbroken, folder):
    assert_equal(train(folder, folder, n_jobs=2), unbroken)


def test_a_cluster_gives_the_same_weights(unbroken, tmp_path):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        assert_equal(train(tmp_path, scheduler=cluster.scheduler_address), unbroken)
        assert cluster.workers[0].state.executed_count > STEPS


def test_a_run_interrupted_in_each_phase_resumes_with_its_lessons(unbroken, tmp_path, monkeypatch):
    step, started = training.Trainer.step, []

    def interrupted(trainer, number, done):
        """Each time after the weights have moved, but before they are saved."""
        gathered = step(trainer, number, done)
        started.append(number)
        if number in (2, 4) and started.count(number) == 1:
            raise KeyboardInterrupt
        return gathered

    monkeypatch.setattr(training.Trainer, "step", interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path)
        assert "lessons.0.0" in progress.FORMAT.load(tmp_path / "checkpoint")[1]
    assert_equal(train(tmp_path), unbroken)
    assert_equal(train(tmp_path), unbroken)
    assert started == [0, 1, 2, 2, 3, 4, 4]


@pytest.mark.parametrize(
    "change",
    [
        {"tables": PAIRS[:2]},
        {"random_state": 1},
        {"max_steps": 6},
        {"start_from": "pretrained"},
        {"head": "choosing"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_another_runs_checkpoint_is_refused_and_nothing_is_lost(unbroken, home, change):
    before = {path: path.read_bytes() for path in home.iterdir()}
    with pytest.raises(FetchError, match=f"differs in '{next(iter(change))}'"):
        train(home, **change)
    assert {path: path.read_bytes() for path in home.iterdir()} == before


@pytest.mark.parametrize("start", ["pretrained", SHIPPED], ids=["name", "file"])
def test_with_no_time_to_train_the_file_holds_the_starting_weights(tmp_path, start):
    with pytest.warns(FetchWarning, match="holds the starting weights"):
        exams, _, _ = train(tmp_path, start_from=start, time_budget=1e-6)
    assert exams["phase"] == ["start"]
    assert_equal(file.load(tmp_path / "policy.safetensors"), file.load(SHIPPED))


def test_with_no_time_to_train_an_existing_policy_is_spared(tmp_path):
    shutil.copy(SHIPPED, tmp_path / "policy.safetensors")
    with pytest.raises(FetchError, match=r"before the first training step.*left as it was"):
        train(tmp_path, time_budget=1e-6)
    assert (tmp_path / "policy.safetensors").read_bytes() == Path(SHIPPED).read_bytes()


def test_a_short_budget_holds_and_a_longer_one_goes_on(tmp_path, monkeypatch):
    """On a clock by which each task takes a second, and with far too many tasks to a step."""
    seconds, draw, calls = [0], rounds.draw_search, count(1)

    def slow(*arguments, **changes):
        seconds[0] = next(calls)
        return draw(*arguments, **changes)

    monkeypatch.setattr(rounds, "draw_search", slow)
    monkeypatch.setattr(time, "time", lambda: seconds[0])
    monkeypatch.setattr(training, "RECIPE", replace(TINY, tasks_per_step=50, validation_tasks=50))
    for budget, steps in [(3.9, [0, 1]), (8.9, [0, 1, 2, 3])]:
        exams, _, _ = train(tmp_path, time_budget=budget, max_steps=None)
        assert exams["step"] == steps
        assert seconds[0] < budget + 2  # the task under way, and the last exam
        assert file.load(tmp_path / "policy.safetensors")[0].shape == Shape()
        assert progress.FORMAT.load(tmp_path / "checkpoint")[1]["moment.0"] >= steps[-1]  # updates


def test_format_1_opens_whole_and_goes_on(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "checkpoint")
    record, arrays = progress.FORMAT.load(SAMPLE)
    run = progress.TrainingRun(make_policy(START, 0), None, [])
    run.load(SAMPLE, record.identity)
    assert (run.steps, run.seconds, run.exams) == (2, record.seconds, record.exams)
    for network, name in ((run.policy.network, "network"), (run.best, "best.network")):
        assert_equal(network.embed[network.embed.any(axis=1)], arrays[f"{name}.embed"])

    exams, _, _ = train(tmp_path, [], start_from=START, max_steps=3)
    assert exams["credit"][: len(record.exams)] == [exam.credit for exam in record.exams]
    assert exams["step"][-1] == 3


def test_a_checkpoint_of_format_2_opens_whole():
    sample = SAMPLE.with_name("format2.safetensors")  # never write it again either
    record, arrays = progress.FORMAT.load(sample)
    run = progress.TrainingRun(make_policy("scratch", 0), None, [])
    run.load(sample, record.identity)
    assert (run.steps, run.exams) == (2, record.exams)
    assert_equal(run.policy.network.relate, arrays["network.relate"])
    assert_equal(run.best.relate, arrays["best.network.relate"])


def test_a_checkpoint_of_format_3_opens_with_its_lessons(tmp_path):
    sample = SAMPLE.with_name("format3.safetensors")  # nor this one
    record, arrays = progress.FORMAT.load(sample)
    run = progress.TrainingRun(make_policy("scratch", 0), None, [])
    run.load(sample, record.identity)
    assert (run.steps, run.exams) == (1, record.exams)
    assert_equal(run.policy.chooser.embed, arrays["chooser.embed"])
    assert (len(run.lessons), len(run.left_out)) == (record.exams[-1].lessons, 1)
    assert_equal(run.lessons[0].gains, arrays["lessons.0.8"])
    assert np.isfinite(choices.loss(run.policy.chooser, run.lessons))

    del arrays["lessons.0.3"]
    progress.FORMAT.save(tmp_path / "broken", record, arrays)
    with pytest.raises(FetchError, match="a lesson is broken"):
        run.load(tmp_path / "broken", record.identity)


@pytest.mark.parametrize("improves", [False, True])
def test_after_a_resume_the_best_weights_are_judged_on_the_present_scale(
    tmp_path, monkeypatch, improves
):
    """By the sample's own credits, of about 0.3, the outcome would be the opposite."""
    shutil.copy(SAMPLE, tmp_path / "checkpoint")
    best = progress.FORMAT.load(SAMPLE)[1]["best.network.key"]
    old, new = (0.01, 0.02) if improves else (9.0, 8.0)

    def credit(trainer, network, tasks):
        return old if (network.key == best).all() else new

    monkeypatch.setattr(training.Trainer, "credit", credit)
    _, arrays, _ = train(tmp_path, [], start_from=START, max_steps=3)
    assert (arrays["network.key"] != best).any()
    assert_equal(arrays["best.network.key"], arrays["network.key"] if improves else best)


@pytest.mark.parametrize(
    "given",
    [
        {"date_format": "%d/%m/%Y"},
        {"date_format": {"day": "%d/%m/%Y"}},
        {"datetime_format": "%d/%m/%Y"},
    ],
)
def test_the_index_takes_the_options_of_a_fit(tmp_path, given):
    X, y = PAIRS[1]
    X.assign(day="02/01/1970", y=y).to_parquet(tmp_path / "t.parquet")
    entry = {"file": "t.parquet", "target": "y", "task": "binary"} | given
    (tmp_path / "index.json").write_text(json.dumps([entry]))
    [problem] = library.read_tables(tmp_path)
    assert set(problem.sample.columns["day"]) == {24 * 3600}


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (None, "index.json is missing"),
        ("[{", "not a usable index"),
        ('[{"target": "y"}]', "missing required field `file`"),
        ('[{"file": "absent.parquet", "target": "y"}]', "absent.parquet is not a readable"),
        ('[{"file": "index.json", "target": "y"}]', "not a readable Parquet file"),
        ('[{"file": "0.parquet", "target": "Y"}]', "Did you mean 'y'"),
        ('[{"file": "0.parquet", "target": "y", "categorical": ["cty"]}]', r"0\.parquet: .*'city'"),
    ],
)
def test_a_bad_folder_is_refused_before_training(folder, index, message):
    (folder / "index.json").unlink()
    if index:
        (folder / "index.json").write_text(index)
    with pytest.raises(FetchError, match=message):
        train(folder, folder)
    assert not (folder / "policy.safetensors").exists()


def test_a_hard_link_to_the_output_is_the_same_file(tmp_path):
    shutil.copy(SHIPPED, tmp_path / "policy.safetensors")
    (tmp_path / "link").hardlink_to(tmp_path / "policy.safetensors")
    with pytest.raises(FetchError, match="must be different files"):
        train(tmp_path, start_from=tmp_path / "link")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tables": PAIRS[0]}, "list of pairs"),
        ({"tables": None}, "list of pairs"),
        ({"tables": [PAIRS[0], make_pair(0, rows=20)]}, "Table 2: 20 rows are too few"),
        ({"max_steps": None}, "never stops"),
        ({"max_steps": 0}, "max_steps must be"),
        ({"time_budget": float("nan")}, "time_budget must be"),
        ({"head": "chosing"}, "Did you mean 'choosing'"),
        ({"random_state": -1}, "random_state must be"),
        ({"start_from": "random"}, "Unknown start_from 'random'. Choose from 'pretrained'"),
        ({"start_from": "policy.safetensors"}, "start_from and output must be different"),
        ({"checkpoint": "policy.safetensors"}, "checkpoint and output must be different"),
        ({"checkpoint": "absent/checkpoint"}, "does not exist"),
    ],
)
def test_bad_options_are_named(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FetchError, match=message):
        train(tmp_path, **options)
    assert not [*tmp_path.iterdir()]
