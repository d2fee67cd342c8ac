import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from fetchfe import FetchError
from fetchfe._expr.parsing import parse
from fetchfe._policy.rivals import Policy
from fetchfe._pretrain import tasks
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
    drawn = [synthetic_task(rng) for _ in range(60)]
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


UNUSABLE = Task(pd.DataFrame({"a": np.arange(12.0)}), np.zeros(12), classify=True)


def test_an_unusable_table_is_passed_over():
    for seed in range(4):
        search = tasks.draw_search([UNUSABLE], Policy(), np.random.default_rng(seed))
        assert len(search.start().features) > 1


def test_drawing_gives_up_when_nothing_is_usable(monkeypatch):
    monkeypatch.setattr(tasks, "_SHARES", {"real": 1.0})
    with pytest.raises(FetchError, match="No usable training task"):
        tasks.draw_search([UNUSABLE], Policy(), np.random.default_rng(0))


@pytest.mark.parametrize(("natural", "low", "high"), [(True, 1, 1), (False, 0.3, 0.7)])
def test_a_table_keeps_its_own_target_always_or_half_of_the_time(monkeypatch, natural, low, high):
    monkeypatch.setattr(tasks, "_SHARES", {"real": 1.0})
    rng = np.random.default_rng(0)
    table = Task(pd.DataFrame(rng.random((200, 4)), columns=[*"abcd"]), 5 + rng.random(200), False)
    kept = [tasks.draw_task([table], rng, natural).target.min() >= 5 for _ in range(60)]
    assert low <= np.mean(kept) <= high


@pytest.mark.parametrize("seed", range(4))
def test_an_event_task_is_searched_as_a_fit_would_but_with_fewer_sweeps(monkeypatch, seed):
    monkeypatch.setattr(tasks, "_SHARES", {"events": 1.0})
    monkeypatch.setattr(tasks, "_SETTINGS", {("forest", "paper"): 1.0})
    search = tasks.draw_search([], Policy(), np.random.default_rng(seed))
    assert search.config.actions == Config().actions
    assert search.config.max_features == Config().linked().max_features
    assert 0 < search.columns.links.draws <= 250
    assert ("target_mean" in search.config.operators) == (
        search.columns.past.schema.horizon.length > 0
    )
