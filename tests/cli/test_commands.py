import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import fetchfe
from fetchfe._policy import file
from fetchfe._pretrain import tasks, training

HEAVY = {"autograd", "numba", "lightgbm", "sklearn", "dask", "distributed"}


def imported_by(*commands):
    script = (
        "import json, sys; from fetchfe._cli import main\n"
        "assert not any(main(command.split()) for command in sys.argv[1:])\n"
        "print(json.dumps(list(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *commands], text=True)
    return set(json.loads(printed.splitlines()[-1]))


def test_help_imports_no_library_for_data():
    assert not imported_by("--help", "fit --help") & {*HEAVY, "numpy", "pandas", "pyarrow"}


def test_using_a_plan_imports_nothing_of_the_search(save, ratio_plan):
    save("a,b\n1,2\n")
    assert not HEAVY & imported_by(
        "transform plan.json data.csv --output out.parquet",
        "show plan.json",
        "export plan.json --to sql",
        "export plan.json --to python",
    )


def test_runs_as_a_module():
    printed = subprocess.check_output([sys.executable, "-m", "fetchfe", "--version"], text=True)
    assert printed == f"fetchfe {fetchfe.__version__}\n"


def test_flags_reach_the_library_under_its_own_names(run, save, monkeypatch):
    def stop(**options):
        raise fetchfe.FetchError(repr(sorted(options.items())))

    monkeypatch.setitem(vars(fetchfe), "FetchTransformer", stop)
    save("a,b,y\n1,2,3\n")
    flags = "--folds 3 --epochs 2 --seed 4 --jobs 5 --formula a/b --layout new --exclude B --quiet"
    given = run(f"fit data.csv --target y {flags} --dialect sqlite").error
    expected = {"cv": 3, "max_epochs": 2, "random_state": 4, "n_jobs": 5, "formulas": ["a/b"]}
    expected |= {"output": "new", "exclude": ["b"], "verbose": 0, "time_budget": None}
    expected |= {"exportable": "sqlite"}
    assert [pair for pair in expected.items() if repr(pair) not in given] == []
    assert "('time_budget', 60.0)" in run("fit data.csv --target y").error


def test_no_arguments_show_the_commands(run):
    assert "transform" in run("").out


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fti", "Did you mean 'fit'"),
        ("fit data.csv", "--target"),
        ("fit data.csv --target b --epochs many", "--epochs"),
        ("fit data.csv --target prise", "Did you mean 'price'"),
        ("fit data.csv --target b --groups prise", "Did you mean 'price'"),
        ("fit data.csv --target b --exclude a,b", "'b' is the target"),
        ("fit data.csv --target b --time-order a --in-time-order", "not both"),
        ("fit data.csv --target b --date-format %Y --date-format a=%Y", "COLUMN=FORMAT"),
        ("fit absent.csv --target b", "absent.csv: there is no such file"),
        ("fit . --target b", "not a regular file"),
        (
            "fit data.csv --target b --plan ./data.csv",
            "--plan data.csv is the same file as the data",
        ),
        ("fit data.csv --target b --output link.csv", "the same file as the data"),
        ("fit data.csv --target b --output x.csv --report x.csv", "the same file as --output"),
        ("fit data.csv --target b --checkpoint plan.json", "the same file as --plan"),
        ("fit data.csv --target b --plan absent/plan.json", "does not exist"),
        ("fit data.csv --target b --output out.pdf", "which format"),
        ("transform plan.json data.csv --output data.csv", "the same file as the data"),
        ("transform plan.json data.csv --encoding utf-61", "Unknown encoding"),
        ("transform plan.json data.csv --delimiter ::", "one character"),
        ("transform plan.json data.csv --decimal x", "decimal mark"),
        ("transform data.csv plan.json", "data.csv is not a usable plan"),
        ("show absent.json", "absent.json"),
        ("export plan.json --to python --dialect nonsense", "only to --to sql"),
        ("export plan.json --to python --passthrough id", "only to --to sql"),
        ("export plan.json --to python --lookup-tables here", "only to --to sql"),
        ("export plan.json --to sql --lookup-format csv", "needs --lookup-tables"),
        ("export plan.json --to cobol", "'sql', 'python'"),
        ("export plan.json --to sql --output plan.json", "the same file as the plan"),
        ("pretrain . --output index.json", "the same file as the input index.json"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(run, save, ratio_plan, command, cause):
    os.link(save("a,b,price\n1,2,3\n"), "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run(command).error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_unforeseen_failure_is_one_line_unless_more_is_asked_for(run, monkeypatch):
    monkeypatch.setattr(fetchfe.Plan, "load", lambda path: 1 / 0)
    assert run("show plan.json").err.startswith("Error: ZeroDivisionError")
    monkeypatch.setenv("FETCHFE_TRACEBACK", "1")
    with pytest.raises(ZeroDivisionError):
        run("show plan.json")


def test_markup_and_control_characters_stay_text(run, save, save_plan):
    save_plan(pd.DataFrame({"[red]": [1, 2]}), ["square(`[red]`)"])
    assert "[red]" in run("show plan.json").out
    assert r"\x1b[2J" in run("show", "\x1b[2J.json").error
    save("a,b\n1,2\n")
    assert "lacks '[red]'" in run("transform plan.json data.csv").error


def test_exports_run(run, ratio_plan):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE sales AS SELECT 1 AS a, 4 AS b, 7 AS id")
    query = run("export plan.json --to sql --dialect sqlite --table sales").out
    assert database.execute(query).fetchall() == [(1, 4, 0.25)]
    query = run("export plan.json --to sql --dialect sqlite --table sales --passthrough id").out
    assert database.execute(query).fetchall() == [(7, 1, 4, 0.25)]
    database.close()

    assert run("export plan.json --to python --output features.py").status == 0
    module = {}
    exec(Path("features.py").read_text(encoding="utf-8"), module)
    assert module["transform"](pd.DataFrame({"a": [1], "b": [4]}))["a_over_b"].tolist() == [0.25]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_query_joins_the_lookup_tables_that_are_written_beside_it(run, save_plan, suffix):
    shops = pd.DataFrame({"shop": ["007", "007", "a,b", "a,b", "a,b", "=x"]})
    save_plan(shops, ["count(shop)"])
    export = f"export plan.json --to sql --dialect sqlite --lookup-format {suffix} --lookup-tables"
    if suffix == "csv":
        assert "'=x' as a formula" in run(f"{export} lookups").error
        save_plan(shops := shops.replace("=x", "x"), ["count(shop)"])
    assert "is a file" in run(f"{export} plan.json").error
    query = run(f"{export} lookups").out
    [path] = Path("lookups").iterdir()
    table = pd.read_csv(path, dtype={"key_1": str}) if suffix == "csv" else pd.read_parquet(path)
    with closing(sqlite3.connect(":memory:")) as database:
        shops.to_sql("t", database, index=False)
        table.to_sql(path.stem, database, index=False)
        assert dict(database.execute(query)) == {"007": 2, "a,b": 3, shops.shop[5]: 1}
    assert "007" not in query


def test_an_untested_dialect_gets_a_warning(run, ratio_plan):
    result = run("export plan.json --to sql --dialect trino")
    assert (result.status, result.err.count("Warning: The trino dialect is untested")) == (0, 1)
    assert not run("export plan.json --to sql --dialect mysql").err


@pytest.mark.parametrize(
    ("options", "seconds", "steps"),
    [("", 600, None), ("--steps 5", None, 5), ("--steps 5 --time-budget 9", 9, 5)],
)
def test_pretrain_hands_its_options_to_the_library(run, monkeypatch, options, seconds, steps):
    calls = []
    monkeypatch.setitem(vars(fetchfe), "pretrain", lambda *a, **named: calls.append((a, named)))
    assert run(f"pretrain tables more --output p.safetensors --seed 3 {options}").status == 0
    [(paths, named)] = calls
    assert paths == ([Path("tables"), Path("more")], Path("p.safetensors"))
    assert (named["time_budget"], named["max_steps"], named["random_state"]) == (seconds, steps, 3)


def test_pretrain_writes_a_policy_that_fit_can_use(run, save, monkeypatch):
    monkeypatch.setattr(training, "RECIPE", training.Recipe(tasks_per_step=1, validation_tasks=1))
    table = pd.DataFrame({"a": range(80), "b": [row * 7 % 31 for row in range(80)]})
    table.assign(y=table.a * table.b).to_parquet("t.parquet")

    def planted(rng, rows=None):
        return tasks.planted_task(table, [1], rng)

    monkeypatch.setattr(tasks, "synthetic_task", planted)
    monkeypatch.setattr(tasks, "event_task", tasks.synthetic_task)
    save('[{"file": "t.parquet", "target": "y"}]', "index.json")
    trained = run("pretrain . --output p.safetensors --steps 1 --seed 3 --jobs 1")
    assert trained.status == 0, trained.err
    assert "100% step 1" in trained.err
    recipe = file.FORMAT.load("p.safetensors")[0].recipe
    assert (recipe["steps"], recipe["random_state"], recipe["training"]) == (1, "3", 1)
    fit = "fit t.parquet --target y --model linear --policy p.safetensors --epochs 0 --jobs 1"
    assert run(fit).status == 0
