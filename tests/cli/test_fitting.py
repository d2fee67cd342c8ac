"""`fetchfe fit` and `fetchfe demo`, with the real search on signals that it cannot miss."""

import errno
import os
import shlex
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fetchfe import FetchTransformer, Plan
from fetchfe._cli.commands import demo
from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source
from fetchfe._cli.groups import Roles
from fetchfe._cli.training import read_rows
from fetchfe._report import terminal
from fetchfe._report.terminal import TerminalListener

QUICK = "--policy random --model linear --jobs 1"
FIT = f"fit data.csv --target y {QUICK} --epochs 1"
ENCODE = f"{FIT} --operators target_mean --max-features 1 --formula target_mean(shop)"


def read_training(source, **roles):
    return read_rows(source, Roles(target="y", **roles), source.names, ())


@pytest.fixture
def shops():
    """The target is the shop's own level, and shops are too many for an indicator each."""
    random = np.random.default_rng(0)
    shop = random.integers(150, size=1500)
    table = pd.DataFrame(
        {
            "shop": [f"{number:05}" for number in shop],
            "x": random.normal(size=len(shop)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.permutation(1500), "D"),
            "y": random.normal(size=150)[shop] + random.normal(0, 0.3, len(shop)),
        }
    ).round({"x": 3, "y": 3})
    table.to_csv("data.csv", index=False)
    return table


@pytest.fixture
def interrupt(monkeypatch):
    """Presses Ctrl-C when the search next reports, once that many epochs are done."""

    def after(epochs, during="Searching"):
        def progressed(self, stage, done, latest):
            if stage == during and (-1 if latest is None else latest.epoch) >= epochs:
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(TerminalListener, "progressed", progressed)

    # A job started in the background inherits an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield after
    signal.signal(signal.SIGINT, before)


def test_shows_what_it_read_then_searches_then_gives_the_verdict(run, shops):
    result = run(f"{ENCODE} --folds 2 --report report.html")
    assert result.status == 0
    shown = result.err.partition("Searching")[0]
    for line in (
        "Task: regression",
        "number (1): x",
        "category or text (1): shop",
        "date (1): day",
    ):
        assert line in shown
    plan = Plan.load("plan.json")
    verdict = f"cut the error by {plan.gain.estimate:.1f}%"
    for text in (result.out, run("show plan.json").out, Path("report.html").read_text("utf-8")):
        assert "target_mean(shop)" in text
        assert verdict in text


def test_the_training_output_is_cross_fitted_as_in_the_library(run, shops):
    assert run(f"{ENCODE} --output train.parquet").status == 0
    train = pd.read_parquet("train.parquet")
    assert train.y.equals(shops.y)
    assert "its own target" in run("transform plan.json data.csv").error
    applied = run("transform plan.json data.csv --frozen").table()
    assert applied.groupby(shops.shop).target_mean_shop.nunique().max() == 1
    assert train.target_mean_shop.corr(shops.y) < applied.target_mean_shop.corr(shops.y) - 0.005

    search = FetchTransformer(
        "linear",
        output="all",
        policy="random",
        operators=["target_mean"],
        formulas=["target_mean(shop)"],
        max_features=1,
        time_budget=None,
        max_epochs=1,
        n_jobs=1,
        random_state=0,
    )
    expected = search.fit_transform(shops.drop(columns="y"), shops.y)
    np.testing.assert_array_equal(train.target_mean_shop, expected.target_mean_shop)


def test_a_plan_from_a_csv_gives_the_same_numbers_from_parquet_and_frames(run, shops):
    shops["y"] += 3 * shops.x**2 + 4 * (shops.day.dt.day_of_week == 3)
    shops.to_csv("data.csv", index=False)
    shops.to_parquet("data.parquet")
    starts = "--formula square(x) --formula target_mean(weekday(day)) --formula target_mean(shop)"
    assert run(f"{FIT} {starts}").status == 0
    plan = Plan.load("plan.json")
    new = list(plan.formulas)
    assert all(name in " ".join(plan.formulas.values()) for name in ("x", "day", "shop"))
    expected = plan.transform(shops, frozen=True)[new].to_numpy()
    np.testing.assert_array_equal(
        plan.transform(pl.from_pandas(shops), frozen=True)[new].to_numpy(), expected
    )
    for name in ("data.csv", "data.parquet"):
        assert run(f"transform plan.json {name} --frozen --output out.parquet").status == 0
        np.testing.assert_array_equal(pd.read_parquet("out.parquet")[new], expected)


def test_the_heuristic_policy_is_offered_and_finds_the_shops_level(run, shops):
    assert "heuristic" in run("fit --help").out
    result = run(f"{FIT} --policy heuristic")
    assert "target_mean(shop)" in next(iter(Plan.load("plan.json").formulas.values()))
    assert "stopped because it reached its epoch limit" in result.out


def test_says_plainly_when_nothing_helped(run, shops):
    result = run(f"{FIT} --exclude shop,day --operators square --output train.csv --report r.html")
    assert result.status == 0
    assert "Nothing helped." in result.out
    assert "Nothing helped" in Path("r.html").read_text("utf-8")
    assert Plan.load("plan.json").formulas == {}
    assert Path("train.csv").read_text() == shops[["x", "y"]].to_csv(index=False)


def test_with_groups_a_shop_learns_nothing_from_its_own_rows(run, shops):
    shops.assign(chain=shops.shop).to_csv("data.csv", index=False)
    result = run(f"{ENCODE} --groups chain")
    assert result.status == 0
    assert "category or text (1): shop" in result.err
    assert "target_mean(shop)" not in Plan.load("plan.json").formulas.values()


@pytest.mark.parametrize("option", ["--time-order day", "--in-time-order"])
def test_in_time_order_the_earliest_rows_have_nothing_to_learn_from(run, shops, option):
    assert run(f"{ENCODE} {option} --output train.csv").status == 0
    train = pd.read_csv("train.csv")
    oldest_first = train.loc[shops.day.argsort()] if "day" in option else train
    assert oldest_first.target_mean_shop[:20].isna().all()
    assert oldest_first.target_mean_shop[-500:].notna().all()


def test_a_warning_is_printed_once_even_when_quiet(run, shops):
    shops[:200].assign(copy=shops.y).to_csv("data.csv", index=False)
    result = run(f"fit data.csv --target y {QUICK} --epochs 0 --operators square --quiet")
    assert (result.out + result.err).count("Warning: Column 'copy'") == 1
    assert "Task:" not in result.err


def test_ctrl_c_saves_the_best_confirmed_plan(run, shops, interrupt):
    interrupt(epochs=1)
    result = run(f"{ENCODE} --epochs 3 --folds 2")
    assert result.status == 130
    assert "Interrupted. Saved the best plan so far" in result.err
    assert list(Plan.load("plan.json").formulas.values()) == ["target_mean(shop)"]


def test_ctrl_c_before_the_final_search_saves_what_the_folds_agree_on(run, shops, interrupt):
    interrupt(epochs=-1)
    assert run(ENCODE).status == 130
    assert list(Plan.load("plan.json").formulas.values()) == ["target_mean(shop)"]


def test_an_early_ctrl_c_does_not_replace_a_plan_with_an_empty_one(run, shops, interrupt):
    interrupt(epochs=-1, during="Searching the outer folds")
    Path("plan.json").write_text("precious")
    assert run(FIT).status == 130
    assert run(f"{FIT} --require square(x) --max-columns 1").status == 130
    assert Path("plan.json").read_text() == "precious"
    result = run(f"{FIT} --plan new.json")
    assert result.status == 130
    assert "Nothing was confirmed before the interruption" in result.out
    assert Plan.load("new.json").formulas == {}


@pytest.mark.parametrize(
    ("first", "last", "cause"),
    [
        ("m,kg\n", "", "--header-rows 2"),
        (",kg\n", "", "--header-rows 2"),
        ("", "Total,870\n", "--skip-footer 1"),
        ("", "435,870\n", "--skip-footer 1"),
        ("", "#DIV/0!,5\n", "'x' holds numbers, except for the cell '#DIV/0!'"),
        ("", "***,5\n", "'***'. Correct or empty that cell (or name it in --missing)"),
        ("", "5,\n", "data row 31. Fill them, or leave them out with --drop-missing-target"),
    ],
)
def test_refuses_rows_that_are_not_data(run, save, first, last, cause):
    save("x,y\n" + first + "".join(f"{i},{2 * i}\n" for i in range(30)) + last)
    assert cause in run(FIT).error
    assert not Path("plan.json").exists()


def test_the_demo_finds_the_body_mass_index_and_nothing_more(run):
    result = run("demo")
    assert result.status == 0
    plan = Plan.load("fetchfe-demo/plan.json")
    assert list(plan.formulas.values()) == ["weight / square(height)"]
    assert "smoker" in plan.columns
    assert plan.gain.low > 0
    assert "cut the error" in result.out
    assert "weight / square(height)" in Path("fetchfe-demo/report.html").read_text("utf-8")


def test_the_demo_leaves_files_that_its_suggestions_work_on(run, monkeypatch):
    monkeypatch.setattr(demo, "BRIEF", [*QUICK.split(), "--epochs", 0])
    monkeypatch.setattr(demo, "PATIENTS", 300)
    Path("fetchfe-demo").mkdir()
    Path("fetchfe-demo/plan.json").write_text("precious")
    result = run("demo")
    assert result.status == 0
    assert "synthetic" in result.err
    assert Path("fetchfe-demo/plan.json").read_text() == "precious"
    *others, fit = (shlex.split(line)[1:] for line in result.out.split("try:\n")[1].splitlines())
    for command in [*others, [*fit, *QUICK.split(), "--epochs", "0"]]:
        assert run("", *command).status == 0, command
    seen, applied = (pd.read_csv(f"fetchfe-demo-2/{name}.csv") for name in ("heart", "features"))
    assert (len(applied), len(pd.read_csv("fetchfe-demo-2/train.csv"))) == (100, 300)
    assert applied.smoker.isin(["yes", "no"]).all()
    assert applied.merge(seen).empty


def test_the_plan_remembers_how_its_file_was_read(run, save):
    x = np.random.default_rng(0).normal(size=300).round(2)
    table = pd.DataFrame({"x": [-999, *x], "y": [1, *(x + x**2)]}, dtype=object)
    save(table.to_csv(sep=";", index=False).replace(".", ","))
    only_square = "--operators square --formula square(x) --max-features 1"
    assert run(f"{FIT} {only_square} --epochs 0 --delimiter ; --missing -999").status == 0

    def squares(cells, options=""):
        save("\n".join(["x", *cells]), "new.tsv")
        lines = run(f"transform plan.json new.tsv {options}").out.splitlines()
        return [line.split("\t")[1] for line in lines[1:]]

    assert squares(["-999", "2.000"]) == ["", "4000000"]
    assert squares(["2.000", "0.5"]) == ["4", "0.25"]
    assert squares(["2.000"], "--decimal .") == ["4"]
    assert squares(["-999", "7", "3"], "--missing 7") == ["", "", "9"]


def test_a_missing_mark_matches_as_a_number(save):
    source = Source(save("x,y\n-999.0,1\n2.5,2\n"), ReadOptions(missing=["-999"]))
    np.testing.assert_array_equal(read_training(source).data["X"].x, [np.nan, 2.5])


def test_a_null_does_not_merge_the_long_ids_of_a_parquet_file():
    ids = [2**53, 2**53 + 1, None]
    pl.DataFrame({"id": ids, "y": [1, 2, 3]}).write_parquet("data.parquet")
    training = read_training(Source(Path("data.parquet"), ReadOptions()))
    assert training.data["X"].id.dropna().tolist() == ids[:2]


@pytest.mark.parametrize(
    ("values", "missing"),
    [
        (["1.5", "2", "7"], ["", "N/A", "inf", "-9"]),
        (["yes", "no", "NA"], ["", " ", "-9"]),
        (["true", "false"], ["", "NA"]),
    ],
)
def test_drops_the_rows_without_a_target_and_counts_them(save, capsys, values, missing):
    cells = [*missing[:1], *values, *missing[1:]]
    path = save("x,y\n" + "".join(f"{i % 2},{cell}\n" for i, cell in enumerate(cells)))
    source = Source(path, ReadOptions(missing=("-9",), skip_footer=0))
    training = read_training(source, weight="x", drop_missing_target=True)
    assert f"Left out {len(missing)} of {len(cells)} rows" in capsys.readouterr().err
    assert training.saved["y"].to_pylist() == values
    assert training.data["sample_weight"].tolist() == [1, 0, 1][: len(values)]


NO_SEARCH = f"fit data.csv --target y {QUICK} --epochs 0 --operators square --quiet"


@pytest.fixture
def small():
    x = np.random.default_rng(0).normal(size=80).round(2)
    return pd.DataFrame({"x": x, "note": "a", "y": (x**2).round(2)})


def test_the_output_has_only_the_rows_with_a_target(run, small):
    small.loc[[3, 40], "y"] = None
    small.rename(columns=str.upper).to_csv("data.csv", index=False)
    assert run(f"{NO_SEARCH} --drop-missing-target --output train.csv").status == 0
    train = pd.read_csv("train.csv")
    np.testing.assert_array_equal(train.Y, small.y.dropna())
    np.testing.assert_allclose(train.square_X, small.dropna().x ** 2)


def test_warnings_offer_the_options_for_missing_values_and_name_other_spellings(run, small):
    small.loc[:30, "x"] = None
    small.loc[5, "note"] = "A"
    small.assign(y=["no", "yes", "NA", "no"] * 20).to_csv("data.csv", index=False, na_rep="***")
    warned = run(f"{NO_SEARCH} --task classification").err
    assert "in 31 rows, which is read as a missing value" in warned
    assert "name it in --missing and pass --drop-missing-target" in warned
    assert "'A', which counts as another category than 'a'" in warned


@pytest.mark.parametrize(
    ("name", "cells", "doubt"),
    [
        ("Order date", ["44596", "44480", ""], "count of days"),
        ("salary", ["44596", "44480", ""], None),
        ("day", ["1", "2", "31"], None),
    ],
)
def test_warns_of_a_column_that_a_spreadsheet_has_disguised(save, recwarn, name, cells, doubt):
    path = save(f"{name},y\n" + "".join(f"{cell},1\n" for cell in cells))
    read_training(Source(path, ReadOptions()))
    assert [doubt in str(warning.message) for warning in recwarn] == [True] * bool(doubt)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(1.5)", "2", '"(3,000)"', "4-"], [-1.5, 2, -3000, -4]),
        (["(020) 555", "2", "(1) x"], None),
        (["(1)", "(2)"], None),
    ],
)
def test_accountants_negatives_among_numbers_are_read(save, cells, values):
    path = save("x,y\n" + "".join(f"{cell},1\n" for cell in cells))
    training = read_training(Source(path, ReadOptions()))
    assert training.data["X"].x.tolist() == (values or cells)


def test_a_fit_that_can_search_nothing_replaces_no_plan(run, small):
    small[20:32].to_csv("data.csv", index=False)
    assert "too few rows" in run(NO_SEARCH).error
    assert not Path("plan.json").exists()
    for _ in range(2):
        assert run(f"{NO_SEARCH} --require square(x)").status == 0
    saved = Path("plan.json").read_bytes()
    assert "plan.json is left as it was" in run(f"{NO_SEARCH} --require abs(x)").error
    small.to_csv("data.csv", index=False)
    assert "--time-budget" in run(f"{NO_SEARCH} --time-budget 1e-9").error
    assert Path("plan.json").read_bytes() == saved


def test_a_file_that_is_too_wide_is_refused_from_its_header(run, save, monkeypatch):
    monkeypatch.delattr(Source, "load")
    save(",".join(f"c{i}" for i in range(10_001)) + ",y\n" + "1," * 10_001 + "1\n")
    assert "has 10,002 columns; the limit is 10,000" in run(FIT).error


OUTPUTS = {"--plan": "plan.json", "--output": "train.xlsx", "--report": "report.html"}
WRITE_ALL = " ".join([NO_SEARCH, *(f"{option} {name}" for option, name in OUTPUTS.items())])


@pytest.mark.parametrize("failing", OUTPUTS.values())
def test_a_full_disk_for_one_output_spares_the_others(run, small, monkeypatch, failing):
    def replace(draft, final):
        if final.name == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(draft))
        os.replace(draft, final)  # noqa: PTH105

    small.to_csv("data.csv", index=False)
    monkeypatch.setattr(Path, "replace", replace)
    result = run(WRITE_ALL)
    assert result.status == 1
    assert result.err.endswith(f"Error: Cannot write {failing}: {os.strerror(errno.ENOSPC)}.\n")
    assert {path.name for path in Path().iterdir()} == {"data.csv", *OUTPUTS.values()} - {failing}


def test_a_cell_that_excel_cannot_hold_spares_the_plan_and_the_report(run, small):
    small.assign(note="a\x1b").to_csv("data.csv", index=False)
    result = run(f"{WRITE_ALL} --exclude note --passthrough note")
    assert result.status == 1
    assert result.err.splitlines()[-1].startswith("Error: Cannot write train.xlsx: the text")
    assert Plan.load("plan.json").formulas
    assert Path("report.html").exists()


def test_a_closed_standard_output_costs_no_file(run, small, monkeypatch):
    def closed(findings):
        raise SystemExit(1)  # as Rich does on a broken pipe

    small.to_csv("data.csv", index=False)
    monkeypatch.setattr(terminal, "print_findings", closed)
    with pytest.raises(SystemExit):
        run(WRITE_ALL)
    assert all(Path(name).exists() for name in OUTPUTS.values())
