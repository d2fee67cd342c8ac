"""The field fitted to a column governs whatever that column later holds."""

from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from fetchfe import FetchError

pytestmark = pytest.mark.filterwarnings("error")

ROME = ZoneInfo("Europe/Rome")


def at(*parts):
    return (datetime(*parts) - datetime(1970, 1, 1)).total_seconds()


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([1, 2], [1.0, None], [1, None]),
        ([1, 2], ["1", "N/A"], [1, None]),
        ([1, 2], [None, None], [None, None]),
        ([True, False], [1, 0], [1, 0]),
        (["1", "a"], [1.0, None, 2.5], ["1", None, "2.5"]),
        (["1", "a"], [1, 2], ["1", "2"]),
        (["a", "b"], [float("nan")], [None]),
        (["", ""], ["new"], ["new"]),
        ([" a", "b "], ["a  ", " b", " ", "a b"], ["a", "b", None, "a b"]),
        (["a", "b"], pd.Categorical(["a", "b"], ["b", "a"]), ["a", "b"]),
        ([date(2021, 1, 1)], ["2021-03-04", ""], [at(2021, 3, 4), None]),
        ([date(2021, 1, 1)], [float("nan")], [None]),
        (["13/01/2021"], ["03/04/2021"], [at(2021, 4, 3)]),
        (["01/13/2021"], ["03/04/2021"], [at(2021, 3, 4)]),
        (["13/01/2021"], ["2021-03-04"], [at(2021, 3, 4)]),
        (["13/01/2021"], [date(2021, 3, 4)], [at(2021, 3, 4)]),
        (["2021-01-01"], [pd.Timestamp("1970-01-01 00:00:01.5")], [1.5]),
    ],
)
def test_type_drift(field_of, read, before, after, expected):
    assert read(field_of(before), after) == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([1, 2], "about 5"),
        ([1, 2], "1,234.5"),
        ([1, 2], date(2021, 1, 1)),
        (["00123", "00124"], 123),
        (["2021-01-01"], 20210101),
        (["2021-01-01"], "2021-02-30"),
        (["2021-01-01"], "today"),
        (["2021-01-01"], "-999"),
        (["2021-01-01"], "2021-W01-1"),
        (["13/01/2021"], "01/13/2021"),
        (["a", "b"], ["a"]),
    ],
)
def test_what_cannot_convert_names_the_column(field_of, read, before, after):
    field = field_of(before)
    with pytest.raises(FetchError, match="Column 'c'"):
        read(field, [after])
    with pytest.raises(FetchError, match="Column 'c'"):
        field.read_cell(after)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["2021-03-04", "2021-03-04 05:06:07", "N/A"],
            [at(2021, 3, 4), at(2021, 3, 4, 5, 6, 7), None],
        ),
        (["3/4/2021", "13/4/2021"], [at(2021, 4, 3), at(2021, 4, 13)]),
        (["4.13.21 1:30 PM"], [at(2021, 4, 13, 13, 30)]),
        (["2021/03/04"], [at(2021, 3, 4)]),
        (["4 March 2021", "5 May 2021"], [at(2021, 3, 4), at(2021, 5, 5)]),
        (["May 4, 2021"], [at(2021, 5, 4)]),
        (["1500-01-01", "9999-12-31"], [at(1500, 1, 1), at(9999, 12, 31)]),
        (["2021-03-04T10:00+02:00", "2021-03-04T10:00Z"], [at(2021, 3, 4, 8), at(2021, 3, 4, 10)]),
        (["2021-03-04 10:00", "2021-03-04 10:00+02:00"], [at(2021, 3, 4, 10), at(2021, 3, 4, 8)]),
    ],
)
def test_dates_as_text(field_of, read, texts, expected):
    assert read(field_of(texts), texts) == expected


def test_short_month_names_after_many_days_in_may(field_of, read):
    texts = [f"May {day}, 2021" for day in range(1, 9)] + ["Jun 1, 2021"]
    assert read(field_of(texts), texts)[-1] == at(2021, 6, 1)


@pytest.mark.parametrize("texts", [["03/04/2021", "05/06/2021"], ["01/01/2020", "01/01/2021"]])
def test_ambiguous_dates_name_the_option(field_of, read, texts):
    with pytest.raises(FetchError, match=r"'c'.*either way round.*date_format="):
        field_of(texts)
    for option in ("%d/%m/%Y", {"c": "%d/%m/%Y"}):
        assert read(field_of(texts, date_format=option), ["03/04/2021"]) == [at(2021, 4, 3)]


def test_one_bad_date_is_named(field_of):
    with pytest.raises(FetchError, match=r"'c'.*'soon'"):
        field_of(["2021-01-01"] * 9 + ["soon"])


def test_a_column_of_numbers_can_be_declared_dates(field_of, read):
    field = field_of([20210304], date_format={"c": "%Y%m%d"})
    assert read(field, [20210304, None]) == [at(2021, 3, 4), None]


@pytest.mark.parametrize("date_format", ["dd/mm/yyyy", "mixed", "%Q", "%d%d", 5])
def test_a_malformed_date_format_is_refused(field_of, date_format):
    with pytest.raises(FetchError, match="is not a date format"):
        field_of(["2021-01-01"], date_format=date_format)


@pytest.mark.parametrize("zone", [ROME, timezone(timedelta(hours=2)), "dateutil/Europe/Rome"])
def test_the_fitted_zone_sets_the_clock(field_of, read, zone):
    field = field_of(pd.to_datetime(["2021-07-01"]).tz_localize(zone))
    noon = [at(2021, 7, 1, 12)]
    assert read(field, pd.to_datetime(["2021-07-01 10:00Z"])) == noon
    assert read(field, ["2021-07-01T06:00-04:00"]) == noon
    assert read(field, [datetime(2021, 7, 1, 12)]) == noon


def test_without_a_fitted_zone_dates_keep_their_own_clock(field_of, read):
    field = field_of([datetime(2021, 1, 1)])
    assert read(field, [datetime(2021, 7, 1, 12, tzinfo=ROME)]) == [at(2021, 7, 1, 12)]
    assert read(field, ["2021-07-01T12:00+02:00"]) == [at(2021, 7, 1, 12)]
