import numpy as np
import pandas as pd
import pytest

from fetchfe._kernels.formulas import SMALLEST_GROUP, Operands

ROWS = 400
PLAIN = {
    "itself": lambda a, b: a,
    "abs": lambda a, b: abs(a),
    "square": lambda a, b: a * a,
    "power3": lambda a, b: a * a * a,
    "inverse": lambda a, b: 1 / a,
    "log": lambda a, b: np.log(a),
    "sqrt": lambda a, b: np.sqrt(a),
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "abs_diff": lambda a, b: abs(a - b),
    "multiply_square": lambda a, b: a * (b * b),
    "divide_square": lambda a, b: a / (b * b),
    "add_squares": lambda a, b: a * a + b * b,
}


@pytest.fixture(scope="session")
def operands():
    """Numbers: smooth, tied with zeros, partly missing, constant, all missing, and far from zero.

    Keys: few, many, partly missing, one level, all missing, and one for each row.
    """
    rng = np.random.default_rng(0)
    z, missing = rng.normal(size=(4, ROWS)), rng.random((2, ROWS)) < 0.3
    numbers = [z[0], z[1].round(), np.where(missing[0], np.nan, z[2]), 0 * z[0] + 2, np.nan * z[0]]
    few, many, some = (rng.integers(1, levels, ROWS) for levels in (5, 90, 8))
    keys = np.array(
        [few, many, some * ~missing[1], 0 * few + 1, 0 * few, 1 + np.arange(ROWS)], "i4"
    )
    return Operands(np.array([*numbers, 100 + z[3]], np.float32), keys, keys.max(axis=1) + 1)


def by_group(statistic, a, key):
    """A row whose key is missing, or whose group is small, gets the statistic of all groups."""
    known = pd.Series(a, dtype=float).where(key > 0)
    groups, options = known.groupby(key), {"ddof": 0} if statistic == "std" else {}
    own, overall = groups.transform(statistic, **options), known.agg(statistic, **options)
    return np.where(groups.transform("count") >= SMALLEST_GROUP, own, overall).astype(np.float32)


@pytest.fixture(scope="session")
def naive_formula(operands):
    """The values of a compiled operation, on the first rows of `operands`."""

    @np.errstate(all="ignore")
    def naive_formula(name, left, right, rows):
        a, b = operands.numbers[[left, right], :rows]
        if name in PLAIN:
            return PLAIN[name](a, b)
        key, statistic = operands.keys[right, :rows], name.removeprefix("group_")
        if relative := {"diff": np.subtract, "ratio": np.divide}.get(statistic):
            return relative(a, by_group("mean", a, key))
        return by_group(statistic, a, key)

    return naive_formula
