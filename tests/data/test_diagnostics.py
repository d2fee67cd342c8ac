import numpy as np
import pandas as pd
import pytest

from fetchfe._data.diagnostics import rare_classes, suspected_leaks
from fetchfe._data.problem import read_problem
from fetchfe._table.target import read_target


@pytest.mark.parametrize("classify", [False, True])
def test_a_copy_of_the_target_is_suspected_and_a_good_predictor_is_not(classify):
    z, noise = np.random.default_rng(0).normal(size=(2, 500))
    X = pd.DataFrame({"honest": z + 0.4 * noise, "leak": np.exp(-z), "same": 1.0})
    (warning,) = suspected_leaks(read_problem(X, z > 0 if classify else z, model="linear").sample)
    assert warning.startswith("Column 'leak' alone")


def test_only_rare_classes_are_named():
    (warning,) = rare_classes(read_target(["cat"] * 30 + ["dog"] * 30 + ["emu"] * 2, 62))
    assert "emu" in warning
    assert "dog" not in warning
    assert not rare_classes(read_target(np.arange(62) / 7, 62))
