import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchWarning
from fetchfe._errors import overheard
from fetchfe._expr.parsing import parse
from fetchfe._fit.reading import read_problem
from fetchfe._plan.contents import Gain
from fetchfe._rows.diagnostics import Leaks, warn_of_rare_classes
from fetchfe._table.target import read_target


def among_inputs(X, y):
    problem = read_problem(X, y, model="linear")
    return Leaks(problem.sample).among_inputs(problem.inputs)


@pytest.mark.parametrize("classify", [False, True])
def test_a_copy_of_the_target_is_suspected_and_a_good_predictor_is_not(classify):
    z, noise = np.random.default_rng(0).normal(size=(2, 500))
    X = pd.DataFrame({"honest": z + 0.4 * noise, "leak": np.exp(-z), "same": 1.0})
    (warning,) = among_inputs(X, z > 0 if classify else z)
    assert warning.startswith("Column 'leak' alone")


def test_only_rare_classes_are_named_and_none_is_stored():
    with pytest.warns(FetchWarning, match=r"Rare classes: 'emu'\.$"), overheard() as stored:
        warn_of_rare_classes(read_target(["cat"] * 30 + ["dog"] * 30 + ["emu"] * 2, 62))
    assert stored == ["Little can be learned of a class with under 5 rows."]
    with overheard() as stored:
        warn_of_rare_classes(read_target(np.arange(62) / 7, 62))
    assert not stored


def with_missing(values, rng):
    return np.where(rng.random(len(values)) < 0.05, np.nan, values)


DISGUISES = {
    "holed": with_missing,
    "filled in": lambda y, rng: np.nan_to_num(with_missing(y, rng), nan=-999),
    "mostly missing": lambda y, rng: np.where(rng.random(len(y)) < 0.7, np.nan, y),
    "noise": lambda y, rng: y + 0.05 * y.std() * rng.normal(size=len(y)),
    "missing and noise": lambda y, rng: with_missing(
        y + 0.05 * y.std() * rng.normal(size=len(y)), rng
    ),
    "a currency": lambda y, rng: [f"${value:,.2f}" for value in y],
    "another unit": lambda y, rng: [f"{-value / 3:.1f} kg" for value in y],
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("skew", [0.2, 1.2])
def test_a_disguised_copy_of_a_number_is_suspected(disguise, skew):
    rng = np.random.default_rng(0)
    y = 900 * rng.lognormal(0, skew, 1_500)
    X = pd.DataFrame({"good": y * rng.lognormal(0, 0.4 * skew, len(y))})
    (warning,) = among_inputs(X.assign(leak=DISGUISES[disguise](y, rng)), y)
    assert warning.startswith("Column 'leak' alone")


@pytest.mark.parametrize("share", [0.5, 0.08])
def test_a_disguised_copy_of_a_class_is_suspected(share):
    rng = np.random.default_rng(0)
    y = rng.random(2_000) < share
    X = pd.DataFrame({"good": y ^ (rng.random(len(y)) < 0.1), "same": 1})
    X["flipped"] = np.where(y ^ (rng.random(len(y)) < 0.005), "left", "stayed")
    X["holed"] = with_missing(y, rng)
    X["left_on"] = np.where(y, rng.random(len(y)), np.nan)
    assert [text.split("'")[1] for text in among_inputs(X, y)] == ["flipped", "holed", "left_on"]


def test_too_good_a_gain_names_the_columns_of_the_formulas_that_carry_it():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5)), columns=list("abcde"))
    problem = read_problem(X, X.a * X.b + X.c * X.d, model="linear")
    shares = {"a * b": 0.5, "c * d": 0.45, "square(e)": 0.01}
    importance = {parse(text, problem.kinds): share for text, share in shares.items()}
    leaks = Leaks(problem.sample)
    (warning,) = leaks.among_formulas(importance, Gain(99, 98, 100, "RMSE", 30))
    assert "if any of 'a', 'b', 'c', 'd' is known" in warning
    assert not leaks.among_formulas(importance, Gain(70, 60, 80, "RMSE", 30))
