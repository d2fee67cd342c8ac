import pytest

from fetchfe._plan.contents import Gain
from fetchfe._report import verdicts, wording
from fetchfe._report.report import FitReport


@pytest.mark.parametrize(
    ("figures", "tone", "ending", "interval"),
    [
        ((12.34, 8, 16.5), "gain", "cut the error by 12.3%", "+8.0% to +16.5%"),
        ((0.03, 0.004, 0.06), "gain", "cut the error by 0.03%", "+0.004% to +0.06%"),
        ((5, -1, 11), "unclear", "made no clear difference", "-1.0% to +11.0%"),
        ((5, 0, 11), "unclear", "made no clear difference", "0% to +11.0%"),
        ((-2, -5, 1), "unclear", "made no clear difference", "-5.0% to +1.0%"),
        ((-3, -5, -1), "loss", "raised the error by 3.0%", "-5.0% to -1.0%"),
    ],
)
def test_a_measured_verdict_follows_the_interval(make_findings, figures, tone, ending, interval):
    verdict = verdicts.verdict(make_findings(gain=Gain(*figures, "rmse", 1500)).contents)
    assert (verdict.tone, verdict.headline) == (tone, f"Adding 2 features {ending}")
    assert f"95% interval {interval}" in verdict.detail
    assert "1,500 held-out rows" in verdict.detail
    assert ("includes zero" in verdict.detail) == (tone == "unclear")


@pytest.mark.parametrize("layout", ["all", "numeric"])
@pytest.mark.parametrize("gain", [None, Gain(0, 0, 0, "rmse", 10)])
def test_an_empty_plan_says_that_nothing_helped_unless_it_may_be_edited(
    make_findings, layout, gain
):
    findings = make_findings([], gain=gain, layout=layout)
    assert verdicts.outcome(findings).headline == "Nothing helped"
    saved = verdicts.verdict(findings.contents).headline
    assert saved == ("Nothing helped" if gain else "The plan changes nothing")
    assert FitReport(findings).features == []


def test_dropping_columns_is_a_result_of_its_own(make_findings):
    only = make_findings([], dropped=["b"]).contents
    both = make_findings(["square(a)"], dropped=["b", "c"]).contents
    assert verdicts.verdict(only).headline == "Dropping 1 column cut the error by 12.3%"
    assert verdicts.verdict(both).headline.startswith("Adding 1 feature and dropping 2 columns cut")


def test_an_unmeasured_plan_claims_nothing(make_findings):
    verdict = verdicts.verdict(make_findings(gain=None).contents)
    assert verdict.tone == "neutral"
    assert verdict.headline == "Adding 2 features: the effect was not measured"


def test_a_searched_score_is_never_called_a_gain(make_findings):
    verdict = verdicts.verdict(make_findings(gain=None).contents, (0.71234, 0.75))
    assert verdict.tone == "neutral"
    assert verdict.headline.endswith("the searched score from 0.7123 to 0.75")
    assert "not measured" in verdict.detail
    assert "gain" not in verdict.headline + verdict.detail


def test_effort_tells_why_the_search_ended_and_what_it_skipped(make_findings):
    assert FitReport(make_findings(stopped_by="interrupt", skipped=1)).effort == (
        "The search screened 2,100 candidates in 9.5 s, and stopped because it was interrupted. "
        "It skipped 1 feature set that made the model fail."
    )


def test_only_characters_that_act_are_escaped():
    assert wording.visible("é価\\ \x1b[2J\n\x9b\u202e\ud800") == r"é価\ \x1b[2J\n\x9b\u202e\ud800"
