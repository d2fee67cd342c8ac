import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from fetchfe import FetchError
from fetchfe._expr.parsing import parse
from fetchfe._policy.base import Policy
from fetchfe._pretrain import tasks
from fetchfe._pretrain.events import event_task
from fetchfe._pretrain.planting import form, is_held_out, plant
from fetchfe._pretrain.synthetic import Task, numbers, planted_task, synthetic_task
from fetchfe._search.config import Config
from fetchfe._table.values import Kind


def columns_of(frame):
    return {name: column.to_numpy() for name, column in frame.items()}


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("product(x, x, x)", ["a / (b / c)", "a * b * c", "c / a * b"]),
        ("sum(product(x, x), x)", ["a * b + c", "a - b / c"]),
        ("product(square(x), x)", ["a / square(b)", "square(c) * a"]),
        ("product(log(sum(x, x)), x)", ["log(a + b) * c", "a / log(c - b)"]),
    ],
)
def test_every_spelling_of_a_shape_has_one_form(expected, spellings):
    kinds = dict.fromkeys("abc", Kind.NUMBER)
    assert {form(parse(text, kinds)) for text in spellings} == {expected}


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_a_planted_formula_has_its_order_and_its_values(order):
    rng = np.random.default_rng(order)
    for _ in range(5):
        columns = columns_of(numbers(200, 8, rng))
        formula, values = plant(columns, order, rng)
        assert sum(bool(part.args) for part in formula.walk()) == order
        with np.errstate(all="ignore"):
            expected = eval(formula.text, vars(np) | columns)
        known = ~np.isnan(values)
        assert known.mean() > 0.98
        assert values[known] == pytest.approx(expected[known])
        assert all(abs(spearmanr(values[known], c[known])[0]) < 0.99 for c in columns.values())


def test_columns_that_allow_no_formula_give_none():
    rng = np.random.default_rng(0)
    assert plant(columns_of(numbers(50, 2, rng)), 2, rng) is None
    assert plant(dict.fromkeys("ab", np.ones(50)), 1, rng) is None


def test_training_tasks_cover_each_order_and_never_plant_a_held_out_form():
    rng = np.random.default_rng(0)
    drawn = [synthetic_task(rng, 400) for _ in range(100)]
    trained = [formula for task in drawn for formula in task.planted]
    columns = columns_of(numbers(100, 10, rng))
    held_out = [plant(columns, order, rng, held_out=True)[0] for order in [3, 4] * 15]
    assert {formula.size for formula in trained} == {1, 2, 3, 4}
    assert not any(map(is_held_out, trained))
    assert not {*map(form, trained)} & {*map(form, held_out)}
    assert {len(task.planted) for task in drawn} == {0, 1, 2}
    assert {task.classify for task in drawn} == {False, True}
    assert all(np.isfinite(task.target).all() for task in drawn)


@pytest.mark.parametrize("seed", range(5))
def test_a_target_follows_its_formula_and_without_one_there_is_nothing_to_find(fitted, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(2_000, 2)), columns=["a", "b"])
    task, empty = planted_task(X, [1], rng), planted_task(X, [], rng)
    assert spearmanr(fitted(X).fitter.values(task.planted[0]), task.target)[0] > 0.4
    assert not empty.planted
    assert abs(spearmanr(X.a * X.b, empty.target)[0]) < 0.1


UNUSABLE = Task(pd.DataFrame({"a": np.arange(8.0)}), np.zeros(8), classify=True)


def test_an_unusable_table_is_passed_over():
    for seed in range(4):
        search, _ = tasks.draw_search([UNUSABLE], Policy(), np.random.default_rng(seed))
        assert len(search.start().features) > 1


def test_drawing_gives_up_when_nothing_is_usable(monkeypatch):
    monkeypatch.setattr(tasks, "_SHARES", {"real": 1.0})
    with pytest.raises(FetchError, match="No usable training task"):
        tasks.draw_search([UNUSABLE], Policy(), np.random.default_rng(0))


@pytest.mark.parametrize(("natural", "low", "high"), [(True, 1, 1), (False, 0.4, 0.8)])
def test_a_table_keeps_its_own_target_always_or_mostly(monkeypatch, natural, low, high):
    monkeypatch.setattr(tasks, "_SHARES", {"real": 1.0})
    rng = np.random.default_rng(0)
    table = Task(pd.DataFrame(rng.random((200, 4)), columns=[*"abcd"]), 5 + rng.random(200), False)
    kept = [tasks.draw_task([table], rng, 200, natural).target.min() >= 5 for _ in range(60)]
    assert low <= np.mean(kept) <= high


@pytest.mark.parametrize("seed", range(4))
def test_an_event_task_is_searched_as_a_fit_would_but_with_fewer_sweeps(monkeypatch, seed):
    monkeypatch.setattr(tasks, "_SHARES", {"events": 1.0})
    monkeypatch.setattr(tasks, "_SETTINGS", {("forest", "paper"): 1.0})
    search, _ = tasks.draw_search([], Policy(), np.random.default_rng(seed))
    assert search.config.actions == Config().actions
    assert search.config.max_features == Config().linked().max_features
    assert 0 < search.columns.links.draws <= 250
    assert ("target_mean" in search.config.operators) == (
        search.columns.past.schema.horizon.length > 0
    )


@pytest.mark.parametrize(("size", "searched"), [(3_000, 500), (500, 300)])
def test_a_search_gets_its_rows_and_the_judge_tests_on_all_others(size, searched):
    X = pd.DataFrame({"a": np.random.default_rng(0).normal(size=size)})
    scorers, fold = tasks.scorers_for(Task(X, X.a.to_numpy(), False), Config(), 0, rows=500)
    assert len(scorers.sample) == pytest.approx(searched, rel=0.05)
    assert scorers.sample.target.values.tolist() == fold.train_target.values.tolist()
    assert sorted([*fold.train_target.values, *fold.test_target.values]) == sorted(X.a)


def test_under_time_order_the_judge_tests_on_later_rows():
    task = event_task(np.random.default_rng(0), 900)
    _, fold = tasks.scorers_for(task, Config().linked(), 0, rows=300)
    assert task.features.time.iloc[fold.train].max() < task.features.time.iloc[fold.test].min()


@pytest.mark.parametrize(
    ("rows", "setting", "is_judged"),
    [
        (4_000, ("linear", "default"), True),
        (1_000, ("linear", "default"), False),
        (4_000, ("forest", "paper"), False),
    ],
)
def test_only_a_choice_with_many_unseen_rows_is_judged(monkeypatch, rows, setting, is_judged):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(tasks, "_SETTINGS", {setting: 1.0})
    monkeypatch.setattr(tasks, "draw_task", lambda *_: planted_task(numbers(rows, 3, rng), [], rng))
    assert (tasks.draw_search([], Policy(), rng).judge is not None) == is_judged
