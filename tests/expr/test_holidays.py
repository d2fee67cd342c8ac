"""Public holidays, which a plan stores as days."""

import sys

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchTransformer, Plan
from fetchfe._expr.operators.holidays import calendar_of

pytestmark = pytest.mark.filterwarnings("error", "ignore::fetchfe.FetchWarning")

DAYS = pd.DataFrame({"day": pd.date_range("2023-01-01", "2024-12-31")})


def features(plan, *days):
    return plan.transform(pd.DataFrame({"day": pd.to_datetime(days, format="ISO8601")})).to_numpy()


def holiday_plan(fitted, country, table=DAYS):
    names = ("is_holiday", "days_to_holiday")
    return fitted(table).plan(*(f'{name}(day, country="{country}")' for name in names))


def test_a_holiday_lasts_from_midnight_to_midnight(fitted):
    days = "2024-07-03 23:59:59", "2024-07-04", "2024-07-04 23:59:59", "2024-07-05", "2024-12-31"
    expected = [[0, 1], [1, 0], [1, 0], [0, 59], [0, 1]]  # Labor Day was on 2 September
    np.testing.assert_array_equal(features(holiday_plan(fitted, "us"), *days), expected)


def test_a_region_has_holidays_of_its_own(fitted):
    plans = (holiday_plan(fitted, country) for country in ("GB-SCT", "GB-ENG"))
    assert [features(plan, "2024-01-02")[0, 0] for plan in plans] == [1, 0]


def test_dates_outside_the_stored_years_give_missing_values(fitted):
    plan = holiday_plan(fitted, "DE")
    assert features(plan, "2018-01-01", "2049-12-26").tolist() == [[1, 0], [1, 0]]
    assert np.isnan(features(plan, "2017-12-25", "2049-12-27", "2050-01-01", None)).all()


def test_years_that_the_package_knows_in_part_are_left_out(fitted):
    plan = holiday_plan(fitted, "IN", DAYS.assign(day=DAYS.day - pd.DateOffset(years=21)))
    assert features(plan, "2002-01-26")[0, 0] == 1
    assert np.isnan(features(plan, "1999-01-26")).all()


def test_a_saved_plan_needs_no_calendar(fitted, tmp_path, monkeypatch):
    holiday_plan(fitted, "KR").save(tmp_path / "plan.json")
    calendar_of.cache_clear()
    monkeypatch.setitem(sys.modules, "holidays", None)
    plan = Plan.load(tmp_path / "plan.json")
    assert features(plan, "2025-01-29").tolist() == [[1, 0]]  # the lunar new year


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"holidays": "XX"}, "Unknown country 'XX'.*ISO code"),
        ({"holidays": "US-ZZ"}, "Unknown country 'US-ZZ'"),
        ({"holidays": "Germany"}, "Unknown country 'Germany'"),
        ({"holidays": True}, "Unknown country True"),
        ({"formulas": ['is_holiday(day, country="XX")']}, "Unknown country 'XX'"),
        ({"operators": ["is_holiday"]}, "is_holiday, which needs a country"),
    ],
)
def test_a_bad_country_is_explained(options, problem):
    with pytest.raises(FetchError, match=problem):
        FetchTransformer(**options).fit(DAYS, np.arange(len(DAYS)) / 7)
