"""What the outer folds and the trials showed, wherever a fit is shown."""

import re

import numpy as np

from fetchfe._fit.findings import Tried
from fetchfe._report.page import render_page, render_summary
from fetchfe._report.terminal import print_findings

FOUND = {"folds": 5, "found_again": {"a_over_b": 4, "square_a": 0}}


def words(html):
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def test_each_feature_says_how_often_it_was_found_again(make_findings, capsys):
    findings = make_findings(**FOUND)
    print_findings(findings)
    for text in capsys.readouterr().out, render_summary(findings):
        assert "4 of 5 a / b 25% 0 of 5 square(a)" in words(text)
    assert re.findall(r"found in (.*?) outer", words(render_page(findings))) == ["4 of 5", "0 of 5"]


def test_without_folds_or_trials_they_are_not_mentioned(make_findings, capsys):
    findings = make_findings()
    print_findings(findings)
    for text in capsys.readouterr().out, render_summary(findings), render_page(findings):
        assert not re.search("in folds|outer fold|What was tried", text)


def test_the_page_lists_all_that_was_tried(make_findings):
    tried = [Tried("a / b", 3.21, "kept"), Tried("b", np.nan, "was not tried")]
    tried += [Tried(f"a * {i}", -0.5, "does not help") for i in range(40)]
    page = words(render_page(make_findings(tried=tuple(tried))))
    assert "a / b +3.2% kept b unmeasured was not tried a * 0 -0.5% does not help" in page
    assert page.count("does not help") == 40
