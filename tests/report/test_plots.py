import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fetchfe._fit.profiles import profile
from fetchfe._report import plots
from fetchfe._table.target import read_target


def drawn(x, y):
    """The heights of the dots, a column per series, and the labels."""
    target = read_target(y, len(y))
    (axes,) = plots.profile_plot(profile(x, target), shares=bool(target.classes)).axes
    dots = [marks.get_offsets()[:, 1] for marks in axes.collections if hasattr(marks, "get_sizes")]
    return np.transpose(dots), [text.get_text().strip() for text in axes.texts]


def test_regression_plots_the_means_of_quantile_groups():
    rng = np.random.default_rng(0)
    x, y = rng.lognormal(size=1200), pd.Series(rng.normal(size=1200))
    assert_allclose(drawn(x, y)[0][:, 0], y.groupby(pd.qcut(x, 12, labels=False)).mean())


@pytest.mark.parametrize(("classes", "shown"), [("ny", "y"), ("abc", "abc")])
def test_classes_plot_their_shares_with_missing_rows_last(classes, shown):
    rng = np.random.default_rng(0)
    x, y = rng.choice([10, 20, np.nan], 300), pd.Series(rng.choice(list(classes), 300))
    dots, labels = drawn(x, y)
    shares = pd.crosstab(np.nan_to_num(x, nan=99), y, normalize="index")
    assert_allclose(dots, 100 * shares[list(shown)])
    assert labels[-3:] == ["10", "20", "missing"]


@pytest.mark.parametrize(("most", "chosen"), [(4, 0), (4, 3), (50, 7)])
def test_a_path_has_a_dot_for_each_size_and_a_labelled_line_at_the_plans(most, chosen):
    (axes,) = plots.path_plot([0, 1, most], [0.0, 9.5, 8.0], chosen).axes
    assert_allclose(axes.collections[0].get_offsets(), [(0, 0), (1, 9.5), (most, 8)])
    assert list(axes.lines[-1].get_xdata()) == [chosen, chosen]
    sizes = {t.get_text(): t.get_position()[0] for t in axes.texts if "%" not in t.get_text()}
    assert sizes[str(chosen)] == chosen
    assert len(sizes) < 20


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-0.0, 0.12345, -7], ["0", "0.123", "−7"]),
        ([2019, 1234567.8, 3e12], ["2019", "1,234,568", "3e+12"]),
        ([1.00001, 1.00002], ["1.00001", "1.00002"]),
    ],
)
def test_numerals_are_short_but_distinct(values, expected):
    assert plots.numerals(values) == expected
