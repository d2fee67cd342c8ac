import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from fetchfe._confirm.dependence import Dependence
from fetchfe._expr.parsing import parse
from fetchfe._fit.reading import read_problem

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
    return Dependence(problem).suspects(features)


@pytest.mark.parametrize(
    ("columns", "formulas", "expected"),
    [
        ({}, ["group_mean(x, city)"], []),
        ({"income": INCOME, "height": HEIGHT}, [], [("entity", "income")]),
        ({"income": INCOME, "who": WHO}, ["count(who)"], [("entity", "who")]),
        ({"who": WHO}, ["x * who"], []),
        ({"who": WHO}, ["target_mean(who)"], [("entity", "who")]),
        ({"born": DAY - pd.Timedelta(days=9_000), "seen": DAY}, [], [("time", "seen")]),
        ({"odometer": np.arange(ROWS) // 7 * 1.5}, [], [("time", "odometer")]),
        ({"t": MOMENT}, [], [("time", "t")]),
        ({"time_to_ship": np.exp(MOMENT / 99)}, [], []),
        ({"order_month": WHO}, ["count(order_month)"], [("time", "order_month")]),
        ({"month": WHO % 12 + 1}, [], []),
        ({"born": DAY, "n": np.arange(ROWS)[::-1]}, ["n * x"], [("time", "n")]),
        ({"weight": INCOME + 0.02 * Y, "who": WHO}, [], [("entity", "who")]),
        ({"who": WHO % 12, "area": np.sin(WHO % 12)}, [], [("entity", "who")]),
    ],
)
def test_what_is_suspected(columns, formulas, expected):
    assert [found[:2] for found in suspects(PLAIN.assign(**columns), Y, formulas)] == expected


def test_a_target_that_wanders_puts_the_row_order_under_suspicion():
    assert [found[:2] for found in suspects(PLAIN, Y.cumsum())] == [("time", None)]


def test_an_excluded_id_still_marks_the_entity():
    X = PLAIN.assign(weight=INCOME + 0.02 * Y, patient=[f"p{i}" for i in WHO])
    assert [found[:2] for found in suspects(X, exclude=["patient"])] == [("entity", "patient")]


def test_rare_flags_mark_no_entity():
    rng = np.random.default_rng(1)
    X = np.hstack([rng.integers(30, size=(ROWS, 20)), rng.random((ROWS, 200)) < 0.01])
    assert not suspects(X)


def test_a_pixel_that_is_mostly_blank_marks_no_entity():
    X, digit = load_digits(return_X_y=True, as_frame=True)
    for seed in range(4):
        rows = X.sample(1_347, random_state=seed).index
        assert not Dependence(read_problem(X.loc[rows], digit[rows] % 2)).entities


def test_equal_rows_that_were_not_taken_for_copies_are_held_out_together():
    coarse = pd.DataFrame(np.random.default_rng(1).integers(4, size=(ROWS, 5)))
    timed = pd.concat([PLAIN[: ROWS // 2]] * 2).assign(seen=DAY)
    for X, options in (coarse, {}), (timed, {"time_order": "seen"}):
        (found,) = suspects(X, **options)
        inputs = pd.MultiIndex.from_frame(X.drop(columns="seen", errors="ignore"))
        train, test = found.splitter.set_aside(4, seed=0)
        assert found.kind == "equal rows"
        assert inputs[train].intersection(inputs[test]).empty


def test_what_the_user_has_named_is_not_suspected():
    X = PLAIN.assign(income=INCOME, height=HEIGHT, seen=DAY)
    assert [found.kind for found in suspects(X, groups=WHO)] == ["time"]
    assert not suspects(X, time_order="seen")


def test_the_stricter_splits_hold_out_whole_entities_and_the_latest_rows():
    entity, time = suspects(PLAIN.assign(income=INCOME, height=HEIGHT, seen=DAY))
    train, test = entity.splitter.set_aside(4, seed=0)
    assert not set(WHO[train]) & set(WHO[test])
    train, test = time.splitter.set_aside(4, seed=0)
    assert MOMENT[train].max() < MOMENT[test].min()
