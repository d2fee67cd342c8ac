import io
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fetchfe._plan import drift

HOSTILE = "=1+<script>"


def rows(seed, count=300):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "pay": random.lognormal(3, 0.3, count).round(2),
            "day": pd.date_range("2024-01-01", periods=count).strftime("%Y-%m-%d"),
            HOSTILE: random.choice(["<b>x", "y"], count),
        }
    )


@pytest.fixture(autouse=True)
def plan(save_plan):
    return save_plan(rows(0), ["log(pay)"])


def test_ordinary_rows_pass_in_any_dialect(run):
    rows(1).to_csv("new.csv", index=False, sep=";", decimal=",")
    outcome = run("check plan.json new.csv --output found.csv")
    assert (outcome.status, outcome.out) == (0, "")
    assert "No findings in 300 rows" in outcome.err
    assert Path("found.csv").read_text() == "column;finding\n"


def test_a_finding_is_printed_in_a_locale_that_lacks_its_letters(run, monkeypatch):
    rows(1).assign(**{HOSTILE: "Zoë"}).to_csv("new.csv", index=False, encoding="utf-8")
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert run("check plan.json new.csv").status == 3
    stream.seek(0)
    assert "Zo\\xeb" in stream.read()


def test_findings_are_printed_and_written_with_text_as_text(run, plan):
    new = rows(1)
    new = new.assign(pay=new.pay * 1000, **{HOSTILE: new[HOSTILE].str.upper()})
    new.to_csv("new.csv", index=False)
    outcome = run("check plan.json new.csv --output found.csv --report page.html")
    expected = plan.check(new)
    assert outcome.status == 3
    assert outcome.out.splitlines() == list(expected["column"] + ": " + expected["finding"])
    assert list(pd.read_csv("found.csv")["column"]) == ["pay", f"'{HOSTILE}", "log_pay"]
    page = Path("page.html").read_text("utf-8")
    assert "about 1,000 times as large" in page
    assert "=1+&lt;script&gt;" in page
    assert not re.search("<script|<[bB]>[xX]|src=|href=", page)
    above = re.search(r'(?s)">above [\d.]+</th>.*?<td>(\d+%)</td>\s*<td>(\d+%)</td>', page)
    assert above.groups() == ("0%", "100%")

    run("check plan.json new.csv --output found.xlsx")
    cell = openpyxl.load_workbook("found.xlsx").active["A3"]
    assert (cell.value, cell.data_type) == (HOSTILE, "s")


def test_a_long_file_is_sampled_evenly_but_every_cell_is_read(run, monkeypatch):
    monkeypatch.setattr(drift, "COMPARED_ROWS", 500)
    monkeypatch.setattr("fetchfe._cli.files.source.BATCH_CELLS", 1)
    new = rows(1, 4_400).astype(object)
    new.loc[2_200:, HOSTILE] = None
    new.loc[2_500, ["pay", "day"]] = "unknown"
    new.to_csv("new.csv", index=False)
    outcome = run("check plan.json new.csv")
    pay, day, gaps = outcome.out.splitlines()
    assert "'unknown' in data row 2,501" in pay
    assert "should hold dates" in day
    assert 43 < int(re.search(r": (\d+)% of rows are empty", gaps)[1]) < 57
    assert "3 findings in 4,400 rows" in outcome.err


def test_a_missing_column_is_a_finding_and_a_missing_file_an_error(run):
    rows(1).drop(columns="pay").to_parquet("new.parquet")
    outcome = run("check plan.json new.parquet")
    assert (outcome.status, outcome.out) == (3, "pay: The column is missing.\n")
    assert run("check plan.json absent.csv").status == 1
    assert "same file" in run("check plan.json new.parquet --report plan.json").error
