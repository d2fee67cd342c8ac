"""Dates as people write them."""

from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchWarning
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields

pytestmark = pytest.mark.filterwarnings("error")

MOMENTS = [datetime(2021, 3, 13, 13, 5), datetime(1999, 5, 2, 0, 30), datetime(2020, 9, 30, 12)]
DAYS = ["%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%A, %d %B %Y", "%Y-%b-%d", "%Y/%m/%d", "%Y年%m月%d日"]
DAYS += ["%d/%m/%Y", "%m/%d/%y", "%d. %m. %Y.", "%m-%d-%Y", "%y-%m-%d", "%Y-%m-%d"]
TIMES = ["", " %H:%M", ", %H:%M:%S", " at %I:%M %p", "T%H:%M:%S.%f", ":%H:%M:%S", " %I:%M:%S%p GMT"]


def at(*parts):
    return (datetime(*parts) - datetime(1970, 1, 1)).total_seconds()


def fit(cells, **options):
    return infer_fields(Frame(pd.DataFrame({"c": pd.Series(cells, dtype=object)})), **options)[0]


def read(field, cells):
    """In a batch, checked against each cell alone."""
    together = field.read(pd.Series(cells, dtype=object)).tolist()
    assert together == [field.read_cell(cell)[0] for cell in cells]
    return together


@pytest.mark.parametrize("day", DAYS)
def test_what_strftime_writes_is_read_back(day):
    for clock in TIMES:
        texts = [moment.strftime(day + clock) for moment in MOMENTS]
        expected = [at(*moment.timetuple()[: 5 if clock else 3]) for moment in MOMENTS]
        assert read(fit(texts), texts) == expected, texts


@pytest.mark.parametrize(
    "expected",
    [
        {"2021-03": at(2021, 3, 1), "2021-12": at(2021, 12, 1)},
        {"03/2021": at(2021, 3, 1), "Sept. 2021": at(2021, 9, 1), "Mar-21": at(2021, 3, 1)},
        {"2021Q2": at(2021, 4, 1), "Q4 2021": at(2021, 10, 1), "2021M03": at(2021, 3, 1)},
        {"3/13/2021": at(2021, 3, 13), "3/4/2021 1:00": at(2021, 3, 4, 1)},
        {"13/3/21 13:00": at(2021, 3, 13, 13), "4/3/2021 01:00:00 PM": at(2021, 3, 4, 13)},
        {"13:00": at(1900, 1, 1, 13), "01:00:00 PM": at(1900, 1, 1, 13), "12am": at(1900, 1, 1)},
        {"2021-03-13 24:00": at(2021, 3, 14), "2021-03-13 1:05 p.m.": at(2021, 3, 13, 13, 5)},
        {"1st of August 2021": at(2021, 8, 1), "Sat Mar 13 10:05:00 2021": at(2021, 3, 13, 10, 5)},
        {"13/Mar/2021:10:05:00 -0530": at(2021, 3, 13, 15, 35), "13-Mar-21": at(2021, 3, 13)},
        {"Sat Mar 13 2021 10:05:00 GMT+0100 (Central European Time)": at(2021, 3, 13, 9, 5)},
        {"13/01/1500": at(1500, 1, 13), "31/12/9999 23:59": at(9999, 12, 31, 23, 59)},
        {"9999-12-31": at(9999, 12, 31), "2021-03-04 00:00:00.000000001": at(2021, 3, 4)},
        {date(1500, 3, 4): at(1500, 3, 4), "13/03/2021": at(2021, 3, 13)},
        {"2021-03-13": at(2021, 3, 13), "2021-03": at(2021, 3, 1), "1999": at(1999, 1, 1)},
        {time(13, 5): at(1900, 1, 1, 13, 5)},
    ],
)
def test_spellings_side_by_side(expected):
    assert read(fit(list(expected)), list(expected)) == list(expected.values())


@pytest.mark.parametrize("fitted", ["2021-01-13", "13/01/2021", "1-13-21 1:00", "13-Jan-21"])
def test_later_another_spelling_is_read_if_it_has_one_reading(fitted):
    field = fit([fitted])
    spellings = ["14-Mar-21", "March 14, 2021", "2021/3/14", "14.03.2021", "3.14.21 12:00 AM"]
    assert read(field, spellings) == [at(2021, 3, 14)] * 5
    for doubtful in ["03.04.2021", "14.03.21", "13:00", "14 March", "14-Mar-21 10:00 EST"]:
        for batch in ([doubtful], [*spellings, doubtful]):
            with pytest.raises(FetchError, match=f"'c'.*{doubtful}"):
                field.read(pd.Series(batch))


@pytest.mark.parametrize(
    ("date_format", "text", "expected"),
    [
        ("%d/%m/%Y", "03/04/21, 10:05", at(2021, 4, 3, 10, 5)),
        ("%m/%d/%Y %H:%M", "03/04/2021", at(2021, 3, 4)),
        ("%y-%b-%d", "21-Mar-13 10:05", at(2021, 3, 13, 10, 5)),
        ("%Y%m%d", "15000304", at(1500, 3, 4)),
        ("%d/%m/%y %H:%M %Z from 1930", "03/04/65 10:05 EST", at(1965, 4, 3, 15, 5)),
    ],
)
def test_a_given_format_settles_the_day_whatever_time_follows(date_format, text, expected):
    assert read(fit([text], date_format={"c": date_format}), [text]) == [expected]


def test_the_format_that_an_error_offers_is_accepted():
    texts = ["03/04/2021, 10:05", "05/06/2021, 11:00"]
    with pytest.raises(FetchError, match=r"either way round.*'%d/%m/%Y' or '%m/%d/%Y'"):
        fit(texts)
    assert read(fit(texts, date_format="%m/%d/%Y"), texts[:1]) == [at(2021, 3, 4, 10, 5)]


def test_one_late_day_in_a_long_column_settles_the_order():
    texts = [f"01/02/{year}" for year in range(1700, 2200)] + ["01/13/2021"]
    assert read(fit(texts), texts[:1]) == [at(1700, 1, 2)]


def test_a_year_that_may_come_first_is_asked_about():
    texts = ["21-03-13", "21-03-28", "21-04-01"]
    with pytest.raises(FetchError, match=r"'c'.*'%y-%m-%d'"):
        fit(texts)
    assert read(fit(texts, date_format="%y-%m-%d"), texts[:1]) == [at(2021, 3, 13)]


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%d-%b-%y %H:%M"])
@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (range(1950, 2000), [1938, 1965, 2010]),
        (range(1921, 2004, 3), [1915, 2008]),
        (range(1930, 2030), []),
        (range(1975, 1999), [1965]),
        (range(2019, 2025), [1965, 1999, 2035]),
    ],
)
def test_two_digit_years_lie_around_those_of_the_fit(spelling, fitted, later):
    days = [datetime(year, 3, 13 + year * 7 % 16) for year in [*fitted, *later]]
    texts = [day.strftime(spelling) for day in days]
    field = fit(texts[: len(fitted)])
    assert read(field, texts) == [at(day.year, 3, day.day) for day in days]


@pytest.mark.parametrize(("fitted", "later"), [(1955, 1935), (2050, 2065), (2020, 1965)])
def test_full_years_at_the_fit_settle_short_ones_later(fitted, later):
    for cell in (f"13/03/{fitted}", date(fitted, 3, 13), pd.Timestamp(fitted, 3, 13)):
        [field] = infer_fields(Frame(pd.DataFrame({"c": [cell]})))
        assert read(field, [f"13-Mar-{later % 100}"]) == [at(later, 3, 13)]


def test_years_that_fit_either_century_are_asked_about():
    texts = [f"13/03/{year}" for year in range(45, 66)]
    with pytest.raises(FetchError, match=r"'13/03/65'.*'%d/%m/%y from 1930'"):
        fit(texts)
    for given, year in [({"c": "%d/%m/%y from 1930"}, 1965), ("%d/%m/%y from 2000", 2065)]:
        assert read(fit(texts, date_format=given), texts[-1:]) == [at(year, 3, 13)]


def test_a_later_cell_of_either_order_names_the_remedy():
    with pytest.raises(FetchError, match=r"'03/07/2024'.*either way round.*--date-format"):
        fit(["2021-01-13"]).read(pd.Series(["24/07/2024", "03/07/2024"]))


@pytest.mark.parametrize(
    "texts",
    [
        ["13 mars 2021", "14 avril 2021"],
        ["13. März 2021", "1. Mai 2021"],
        ["2021-W10", "2021-W11"],
        ["13 May 2021 13h05", "3 Jun 2021 09h00"],
        ["2021-03-13 10:05 EST", "2021-03-14 10:05 EST"],
        ["13/03/2021", "03/14/2021", "15/03/2021", "03/16/2021"],
        ["2021-03-13", "2021-03-14", "soon"],
        ["13-Mar-21", "14-Mar-21", "15-Mar-21", "31-Feb-21"],
        ["13:00", "14:00", "15:00", "25:00"],
        ["13:00", "14:00", "15:00", "1130"],
    ],
)
def test_what_only_looks_like_dates_gets_a_warning(texts):
    with pytest.warns(FetchWarning, match="'c' looks like dates.*date_format="):
        assert fit(texts).kind == "text"


@pytest.mark.parametrize(
    "texts",
    [
        ["2009-10", "2010-11", "2011-12"],
        ["1234-05", "4321-11"],
        ["10-12", "1-5"],
        ["May", "June"],
        ["Sun", "Mon"],
        ["09:00-12:00", "10:00-13:00"],
        ["1.2.3", "10.4.1"],
        ["192.168.1.10", "10.0.0.1"],
        ["12 May Street", "2021 Main St"],
        ["4:3", "16:9", "16:10"],
        ["Q1", "Q2"],
    ],
)
def test_codes_and_words_stay_text(texts):
    assert fit(texts).kind == "text"


def test_far_dates_of_any_type():
    far = [date(1500, 1, 1), datetime(1500, 1, 1), np.datetime64("1500-01-01"), "1500-01-01"]
    far += [pd.Period("1500-01", "M")]
    assert (
        read(fit(["2021-01-01T00:00Z"]), [*far, "1500-01-01T01:00+01:00"]) == [at(1500, 1, 1)] * 6
    )
