"""Stored holidays in every runtime, day by day and at the ends of their span."""

import pandas as pd
import pytest


@pytest.mark.filterwarnings("ignore:These rows differ grossly")
def test_holidays_match_transform_on_every_day(runtime, make_plan, check_export):
    train = pd.DataFrame({"id": range(30), "day": pd.date_range("2024-01-01", periods=30)})
    names = ("is_holiday", "days_to_holiday")
    plan = make_plan(train, [f'{name}(day, country="US")' for name in names])
    starts = ("2018-12-20", "2021-01-01", "2049-06-01")  # the plan holds 2019 to 2049
    days = [day for start in starts for day in pd.date_range(start, periods=300, freq="23h")]
    check_export(runtime, plan, pd.DataFrame({"id": range(len(days)), "day": days}))
