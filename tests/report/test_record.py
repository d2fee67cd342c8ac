"""The record, the user's demands and the protected columns, in each view."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer, FetchWarning, Plan, Related
from fetchfe._plan.contents import Gain, Record
from fetchfe._plan.layout import CATEGORICAL, CODES
from fetchfe._report import verdicts, wording
from fetchfe._report.page import render_page, render_summary
from fetchfe._report.terminal import print_findings, print_plan
from fetchfe._rows.protected import Proxy

LOSS = Gain(-3, -5, -1, "rmse", 99)


def recorded(findings, **parts):
    made = {"version": "9.9", "fingerprint": "f" * 64, "searched_fingerprint": "f" * 64}
    contents = replace(findings.contents, record=Record(41, **made | parts))
    return replace(findings, contents=contents, history=[], favoured={})


@pytest.fixture
def text_of(capsys):
    def text_of(view, findings):
        page = view(findings.contents if view is print_plan else findings)
        assert "<script" not in (page or "")
        text = html.unescape(re.sub("<[^>]+>", " ", page)) if page else capsys.readouterr().out
        return " ".join(text.split())

    return text_of


@pytest.mark.parametrize("view", [render_page, render_summary, print_findings, print_plan])
def test_each_view_has_the_metric_the_record_and_what_was_required(make_findings, text_of, view):
    findings = make_findings(["a / b"], gain=Gain(60, 50, 70, "roc_auc", 99, 0.955, 0.983))
    parts = {"options": {"formulas": ["<script>"], "cv": None}, "excluded": ("<script>[b]",)}
    text = text_of(view, recorded(findings, required=("a / b",), **parts))
    wanted = ["roc_auc went from 0.955 to 0.983", "fetchfe 9.9", "41", "f" * 12, "<script>[b]"]
    assert [words for words in wanted if words not in text] == []
    assert re.search(r"a_over_b \(?required|required, as a_over_b", text)
    assert ('formulas=["<script>"]' in text) == (view is not print_findings)
    assert "cv=" not in text


@pytest.mark.parametrize("view", [render_page, render_summary, print_findings])
def test_protected_columns_show_their_strongest_proxies_or_why_not(make_findings, text_of, view):
    proxies = [Proxy(f"<script>{i}", "sex", "AUC", 0.9 - i / 100) for i in range(12)]
    proxies += [Proxy("a", "age", "R²", 0.25), Proxy("a", "rare", "AUC", float("nan"))]
    findings = make_findings([], proxies=tuple(proxies))
    text = text_of(view, recorded(findings, protected=("sex", "age", "rare", "orders.tip")))
    parts = ["sex", "0.5 is chance", "0.90", "<script>1", "age", "R²", "0.25", "rare", "too few"]
    assert re.search(".*".join(map(re.escape, [*parts, "orders.tip", "aggregated"])), text)
    assert ("<script>11" in text) == (view is render_page)


@pytest.mark.parametrize("view", [render_page, render_summary, print_findings, print_plan])
@pytest.mark.parametrize(
    ("layout", "listed"),
    [
        ("all", {"Inputs as they came": ["size", "town[0]", "day"]}),
        (
            replace(CODES, safe_names=True),
            {
                "Inputs as numbers": ["size"],
                "Categories as numbered levels": ["town_0_"],
                "Dates as numbers": [2],
            },
        ),
        (
            replace(CATEGORICAL, safe_names=True),
            {"Categories": ["town_0_"], "Inputs as numbers": ["size"], "Dates as numbers": [2]},
        ),
        (
            "numeric",
            {
                "Inputs as numbers": ["size"],
                "Flags for missing values": [1],
                "Indicators of a level": [2, 3],
                "Dates as numbers": [4],
            },
        ),
    ],
)
def test_each_view_lists_every_output_column(make_findings, fitted, text_of, view, layout, listed):
    days = pd.date_range("2024-01-01", periods=30)
    table = fitted({"size": [1.5, 2.5, None] * 10, "town[0]": ["Oslo", "Rome"] * 15, "day": days})
    contents = table.contents("square(size)", layout=layout)
    columns = Plan(contents).columns
    findings = make_findings([], history=[], contributions={columns[-1]: 1.0})
    text = re.sub("[ ,:]+", " ", text_of(view, replace(findings, contents=contents)))
    listed = listed | {"New features": [-1]}
    assert f"has {len(columns)} columns" in text
    assert sum(map(len, listed.values())) == len(columns)
    for heading, places in listed.items():
        names = [each if isinstance(each, str) else columns[each] for each in places]
        assert f"{heading} ({len(names)}) {' '.join(names)}" in text


@pytest.mark.parametrize("view", [render_page, render_summary, print_findings])
@pytest.mark.parametrize(("required", "shares"), [((), [54, 33, 13]), (("a / b",), [13, 54, 33])])
def test_contributions_fall_unless_the_view_says_why_not(
    make_findings, text_of, view, required, shares
):
    findings = make_findings(["a / b", "square(a)", "square(b)"], gain=None, values=[1.0])
    contributions = dict(zip(findings.contributions, [0.13, 0.33, 0.54], strict=True))
    text = text_of(
        view, recorded(replace(findings, contributions=contributions), required=required)
    )
    assert [int(share) for share in re.findall(r" (\d\d)% [cas]", text)] == shares
    assert ("Required formulas come first" in text) == bool(required)


@pytest.mark.parametrize("view", [render_page, render_summary, print_findings])
def test_a_contribution_that_was_not_measured_is_no_figure(make_findings, text_of, view):
    findings = make_findings(["a / b"], contributions={"a_over_b": float("nan")}, history=[])
    assert "unmeasured" in text_of(view, findings)
    assert "nan%" not in (view(findings) or "")


@pytest.mark.parametrize("view", [render_page, render_summary, print_findings, print_plan])
@pytest.mark.parametrize("timed", [True, False])
def test_the_verdict_names_the_features_of_tables_without_time(
    make_findings, linked_plan, text_of, view, timed
):
    keys, days = np.arange(30) % 5, pd.date_range("2024-01-01", periods=30)
    X = pd.DataFrame({"shop": keys, **({"at": days} if timed else {})})
    related = {
        "shops": Related(pd.DataFrame({"shop": range(5), "area": np.arange(5.0)}), on="shop"),
        "shelves": Related(
            pd.DataFrame({"shop": keys, "w": np.arange(30) / 2}), on="shop", unchanging=True
        ),
    }
    formulas = ["shops.area", "sum(shelves.w)"]
    if timed:
        related["sales"] = Related(X.assign(amount=1.5), on="shop", time="at")
        formulas.append("sum(sales.amount)")
    options = {"related": related, "time_order": "at" if timed else None}
    plan = linked_plan(X, np.arange(30.0), formulas, **options)[0]
    shares, (area, width, *_) = dict.fromkeys(plan.formulas, 0.3), plan.formulas
    findings = replace(make_findings([], history=[], contributions=shares), contents=plan._contents)
    named = re.findall(
        r"The table (\w+) has no time, and is read by (\w+)\.", text_of(view, findings)
    )
    assert named == [("shops", area)] * timed + [("shelves", width)]


def test_the_verdict_names_a_lookup_that_was_declared_unchanging():
    X = pd.DataFrame({"shop": np.arange(12) % 4})
    shops = pd.DataFrame({"shop": range(4), "area": [1.5, 2.5, 4.0, 8.0]})
    related = {"shops": Related(shops, on="shop", unchanging=True)}
    search = FetchTransformer("linear", related=related, required={"area": "shops.area"})
    with pytest.warns(FetchWarning, match="too small"):
        search.fit(X, np.arange(12.0))
    assert "shops has no time, and is read by area." in verdicts.outcome(search._findings).detail


def test_a_cap_is_not_taken_for_what_the_model_prefers(make_findings, text_of):
    cap = {"options": {"max_columns": 2}}
    capped = recorded(make_findings([], dropped=["b"], gain=LOSS), **cap)
    text = text_of(render_page, capped)
    assert "left out to meet the limit of 2 columns" in text
    assert "better without" not in text
    assert "prefer those" not in text
    full = recorded(make_findings([]), **cap)
    assert verdicts.outcome(full).headline == "Nothing helped within the limit of 2 columns"


def test_required_formulas_are_not_taken_for_findings(make_findings):
    only = recorded(make_findings(["a / b"], gain=LOSS), required=("a / b",))
    assert "required formula is kept even if" in verdicts.outcome(only).detail
    assert "only required formulas" in verdicts.outcome(only).detail
    some = recorded(make_findings(gain=None, stopped_by="too few rows"), required=("a / b",))
    assert verdicts.outcome(some).headline == "Adding 2 features: the effect was not measured"
    assert "only required" not in verdicts.outcome(some).detail


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ((0.123456, 0.5), ("0.1235", "0.5")),
        ((0.999991, 0.999996), ("0.99999", "1")),
        ((48123.4, 9999.7), ("48,123", "10,000")),
        ((2.0, 2.0), ("2", "2")),
    ],
)
def test_a_metric_has_the_digits_that_show_its_change(values, shown):
    assert wording.scores(*values) == shown
