import numpy as np
import pandas as pd
import pytest

from fetchfe._data.dependence import Dependence
from fetchfe._data.problem import read_problem
from fetchfe._expr.parsing import parse

ROWS = 600
RNG = np.random.default_rng(0)
PLAIN = pd.DataFrame(
    {
        "x": RNG.normal(size=ROWS),
        "age": RNG.integers(18, 80, ROWS),
        "city": RNG.integers(9, size=ROWS),
    }
)
Y, WHO, MOMENT = RNG.normal(size=ROWS), RNG.integers(90, size=ROWS), RNG.permutation(ROWS)
INCOME, HEIGHT = RNG.normal(size=(2, 90))[:, WHO]
DAY = pd.Timestamp("2024-01-01") + pd.to_timedelta(MOMENT, "D")


def suspects(X, y=Y, formulas=(), **options):
    problem = read_problem(X, y, model="linear", **options)
    features = tuple(parse(formula, problem.kinds) for formula in formulas)
    return Dependence(problem.sample, problem.inputs).suspects(features)


@pytest.mark.parametrize(
    ("columns", "formulas", "expected"),
    [
        ({}, ["group_mean(x, city)"], []),
        ({"income": INCOME, "height": HEIGHT}, [], [("groups", "income")]),
        ({"income": INCOME, "who": WHO}, ["count(who)"], [("groups", "who")]),
        ({"who": WHO}, ["x * who"], []),
        ({"who": WHO}, ["target_mean(who)"], [("groups", "who")]),
        ({"born": DAY - pd.Timedelta(days=9_000), "seen": DAY}, [], [("time_order", "seen")]),
        ({"odometer": np.arange(ROWS) // 7 * 1.5}, [], [("time_order", "odometer")]),
        ({"t": MOMENT}, [], [("time_order", "t")]),
        ({"time_to_ship": MOMENT}, [], []),
    ],
)
def test_what_is_suspected(columns, formulas, expected):
    assert [found[:2] for found in suspects(PLAIN.assign(**columns), Y, formulas)] == expected


def test_a_target_that_wanders_puts_the_row_order_under_suspicion():
    assert [found[:2] for found in suspects(PLAIN, Y.cumsum())] == [("time_order", None)]


def test_what_the_user_has_named_is_not_suspected():
    X = PLAIN.assign(income=INCOME, height=HEIGHT, seen=DAY)
    assert [found.option for found in suspects(X, groups=WHO)] == ["time_order"]
    assert not suspects(X, time_order="seen")


def test_the_stricter_splits_hold_out_whole_entities_and_the_latest_rows():
    entity, time = suspects(PLAIN.assign(income=INCOME, height=HEIGHT, seen=DAY))
    train, test = entity.splitter.set_aside(4, seed=0)
    assert not set(WHO[train]) & set(WHO[test])
    train, test = time.splitter.set_aside(4, seed=0)
    assert MOMENT[train].max() < MOMENT[test].min()
