import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from fetchfe._plan.contents import Gain
from fetchfe._report.page import render_page, render_summary

pytestmark = pytest.mark.filterwarnings("error")
both_views = pytest.mark.parametrize("render", [render_page, render_summary])


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.css = [], [], "", ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if self.cdata_elem == "style":
            self.css += data
        else:
            self.text += data

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


def test_the_page_opens_with_the_verdict_and_has_every_part(make_findings):
    page = Document(render_page(make_findings(dropped=["c"], warnings=["b may leak."])))
    parts = ["cut the error by 12.3%", "+8.0% to +16.5%", "Read 1 warning"]
    parts += ["a / b", "a divided by b.", "75% contribution", "Mean price", "Missing in 25%"]
    parts += ["square(a)", "Dropped columns", "b may leak.", "2,100 candidates", "policy favoured"]
    assert re.search(".*".join(map(re.escape, parts)), page.text, re.DOTALL)
    assert page.tags.count("svg") == 4


@pytest.mark.parametrize(("formulas", "size"), [([], "0 features"), (["a / b"], "1 feature.")])
def test_the_path_is_shown_with_the_plans_size_and_a_caution(make_findings, formulas, size):
    path = ((0, 0.0), (2, 14.0), (5, 13.5))
    page = Document(render_page(make_findings(formulas, history=[], layout="numeric", path=path)))
    assert page.values("aria-label")[-1] == "The searched gain is +14.0% with 2, +13.5% with 5."
    section = page.text.partition("How many features")[2].partition("The search\n")[0]
    assert all(words in section for words in ("flatters", "max_features", f"adds {size}"))


@pytest.mark.parametrize("path", [(), ((0, 0.0),)], ids=["an old pickle", "nothing found"])
def test_a_path_with_no_feature_is_left_out(make_findings, path):
    page = Document(render_page(make_findings([], history=[], path=path)))
    assert "How many features" not in page.text
    assert "svg" not in page.tags


@both_views
@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"gain": Gain(1, -1, 3, "rmse", 9)}, "no clear difference"),
        ({"gain": Gain(0, 0, 0, "rmse", 9)}, "no clear difference"),
        ({"gain": Gain(-2, -3, -1, "rmse", 9)}, "raised the error by 2.0%"),
        ({"formulas": [], "layout": "numeric"}, "Nothing helped"),
        ({"formulas": [], "dropped": ["b"]}, "Dropping 1 column cut the error"),
        ({"gain": None}, "not measured"),
        ({"gain": None, "searched": (0.5, 0.6)}, "searched score from 0.5 to 0.6"),
    ],
)
def test_each_verdict_is_shown(make_findings, render, case, words):
    findings = make_findings(history=[], favoured={}, **case)
    text = Document(render(findings)).text
    assert words in text
    if findings.contents.about.gain is None or words == "Nothing helped":
        assert "gain" not in text


@both_views
def test_hostile_names_stay_text(hostile, render):
    text, findings = hostile
    page = Document(render(findings))
    assert all(output.expr.text in page.text for output in findings.contents.outputs)
    assert f"{text} may leak." in page.text
    assert "script" not in page.tags
    assert not page.values("onerror", "src")


@both_views
def test_control_characters_are_spelt_out(make_findings, render):
    html = render(make_findings(warnings=["\x00\u202e\ud800"]))
    assert rb"\x00\u202e\ud800" in html.encode()


@both_views
def test_nothing_outside_is_referred_to(make_findings, render):
    html = render(make_findings(warnings=["b may leak."]))
    page = Document(html)
    assert not re.search(r"https?:|url\(|@import|<link|<script|<iframe", html)
    assert all(link.startswith("#") for link in page.values("href"))
    assert not page.values("src")


@pytest.mark.parametrize(
    ("values", "caption"),
    [
        ([7.0], "has one value"),
        ([np.nan], "Missing in all"),
        ([7.0, np.nan], "Missing in 50%"),
        ([0.0, 1.0], "By value"),
        ([-1e308, 1e-300, 1e308], "By value"),
        (np.arange(120.0), "groups of rows"),
        ([7.0] * 118 + [8.0, np.nan], "By value of the feature. Groups too small to show hold 2"),
        ([np.nan] * 119 + [8.0], "Missing in 99% of rows. Groups too small to show hold 1 row."),
    ],
)
def test_any_feature_gets_a_plot(make_findings, values, caption):
    page = Document(render_page(make_findings(["a / b"], history=[], values=values, smallest=3)))
    assert caption in page.text
    assert page.tags.count("svg") == 1


def test_a_feature_with_no_group_of_enough_rows_gets_no_plot(make_findings):
    page = Document(render_page(make_findings(["a / b"], history=[], smallest=100)))
    assert "too few rows for a plot" in page.text
    assert "svg" not in page.tags


def test_many_classes_show_the_commonest(make_findings):
    y = np.resize([f"class {i}" for i in range(15)], 120)
    page = Document(render_page(make_findings(["a / b"], y=y, history=[])))
    assert "Share of the 10 commonest classes" in page.text
    assert page.tags.count("i") == 10


def test_a_wide_table_shows_the_most_chosen_columns(make_findings):
    favoured = {f"x{i}": {"log": i, "square": 2 * i} for i in range(1000)}
    html = render_page(make_findings([], history=[], favoured=favoured))
    words = re.sub(r"<[^>]+>", " ", html).split()
    assert "square log x999 1,998 999 x998 1,996 998" in " ".join(words)
    assert "15 of 999 columns" in html


def test_the_summary_styles_only_itself(make_findings):
    summary = Document(render_summary(make_findings()))
    selectors = ",".join(re.findall(r"([^{}]+)\{", summary.css)).split(",")
    assert all(selector.strip().startswith(".fetchfe-summary") for selector in selectors)
    assert not {"html", "body", "svg"} & set(summary.tags)


@pytest.mark.parametrize("scores", [[np.nan, np.nan], [-np.inf, 0.5], [0.0, 0.0], [1.0, 1 + 2e-16]])
def test_progress_is_drawn_without_a_usable_score(make_findings, scores):
    findings = make_findings([])
    history = [replace(findings.history[0], searched_score=score) for score in scores]
    assert Document(render_page(replace(findings, history=history))).tags.count("svg") == 2


def test_a_checks_page_names_no_level_of_a_single_new_row(fitted, tmp_path):
    towns = ["Oslo", "Rome"] * 200
    plan = fitted({"town": towns}).plan("count(town)", layout="all")
    plan.check(pd.DataFrame({"town": [*towns, *["Lima"] * 3, "Ys"]}), report=tmp_path / "c.html")
    words = Document((tmp_path / "c.html").read_text("utf-8")).text
    assert "Lima" in words
    assert "Ys" not in words
