from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fetchfe._fit.profiles import profiles
from fetchfe._report import plots
from fetchfe._report.page import TEMPLATES
from fetchfe._table.target import read_target


class Drawn:
    """A plot's SVG, read back against its own labelled scales."""

    def __init__(self, plot):
        self.svg = ElementTree.fromstring(
            TEMPLATES.get_template("plot.svg.jinja").render(plot=plot)
        )
        self.labels = {t.text: float(t.get("x")) for t in self.texts("middle")}
        levels = {
            float(t.get("y")): t.text.replace("−", "-").rstrip("%") for t in self.texts("end")
        }
        self.height = np.poly1d(np.polyfit(list(levels), list(map(float, levels.values())), 1))

    def texts(self, anchor):
        return self.svg.findall(f".//text[@text-anchor='{anchor}']")

    def dots(self, coordinate):
        """A column per series."""
        series = self.svg.iter("g")
        return np.transpose([[float(c.get(coordinate)) for c in g.iter("circle")] for g in series])


def drawn(x, y):
    """The heights of the dots, and the labels below them."""
    plot = Drawn(plots.feature_plot(profiles({"x": x}, read_target(y, len(y)), 1), "x", "y"))
    return plot.height(plot.dots("cy")), list(plot.labels)


def test_regression_plots_the_means_of_quantile_groups():
    rng = np.random.default_rng(0)
    x, y = rng.lognormal(size=1200), pd.Series(rng.normal(size=1200))
    assert_allclose(drawn(x, y)[0][:, 0], y.groupby(pd.qcut(x, 12, labels=False)).mean(), atol=1e-3)


@pytest.mark.parametrize(("classes", "shown"), [("ny", "y"), ("abc", "abc")])
def test_classes_plot_their_shares_with_missing_rows_last(classes, shown):
    rng = np.random.default_rng(0)
    x, y = rng.choice([10, 20, np.nan], 300), pd.Series(rng.choice(list(classes), 300))
    dots, labels = drawn(x, y)
    shares = pd.crosstab(np.nan_to_num(x, nan=99), y, normalize="index")
    assert_allclose(dots, 100 * shares[list(shown)], atol=0.05)
    assert labels == ["10", "20", "missing"]


@pytest.mark.parametrize(("most", "chosen"), [(4, 0), (4, 3), (50, 7)])
def test_a_path_has_a_dot_for_each_size_and_a_labelled_line_at_the_plans(most, chosen):
    plot = Drawn(plots.path_plot([(0, 0.0), (1, 9.5), (most, 8.0)], chosen))
    assert_allclose(plot.height(plot.dots("cy")[:, 0]), [0, 9.5, 8], atol=0.02)
    first, second, last = plot.dots("cx")[:, 0]
    assert second == pytest.approx(first + (last - first) / most, abs=0.2)
    assert plot.labels[str(chosen)] == pytest.approx(
        first + (last - first) * chosen / most, abs=0.2
    )
    line = plot.svg.find(".//path[@class='dashed marked']").get("d")
    assert line.startswith(f"M{plot.labels[str(chosen)]} ")
    assert len(plot.labels) < 20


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
