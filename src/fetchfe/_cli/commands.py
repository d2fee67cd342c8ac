"""The commands. Each imports its work when it runs, so that --help answers at once."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Exit, Option, Typer

import fetchfe
from fetchfe._cli import flags, upkeep_commands
from fetchfe._cli.arguments import (
    check_data,
    load_plan,
    read_options,
    read_order,
    read_question,
    split_names,
)
from fetchfe._cli.messages import say
from fetchfe._cli.paths import check_outputs
from fetchfe._errors import FetchError

FIT_SECONDS = 60.0
PRETRAIN_SECONDS = 600.0

app = Typer(
    add_completion=False,
    rich_markup_mode="markdown",  # it wraps paragraphs to the terminal, and the manual reuses them
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fetchfe {fetchfe.__version__}")
        raise Exit


@app.callback()
def overview(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find a few readable formulas that make a model better on new rows. Try: fetchfe demo"""


@app.command()
def demo(
    folder: Annotated[
        Path, Option(metavar="PATH", help="Where to leave the table and the plan.")
    ] = Path("fetchfe-demo"),
    related: Annotated[
        bool, Option("--related", help="Start from a synthetic shop's log instead.")
    ] = False,
) -> int:
    """Search a synthetic table of patients. Needs no files and no network.

    It leaves heart.csv, new.csv and plan.json in the folder, or in a numbered one if that has
    files, and prints commands to try on them.
    """
    from fetchfe._cli.demo import run_demo
    from fetchfe._cli.demo_related import run_related_demo

    return run_related_demo(app, folder) if related else run_demo(folder)


@app.command()
def fit(
    context: Context,
    data: flags.Data = None,
    target: flags.Target = None,
    predict: flags.Predict = None,
    per: flags.Per = None,
    within: flags.Within = None,
    every: flags.Every = None,
    where: flags.Where = None,
    plan: flags.NewPlan = Path("plan.json"),
    output: flags.TrainingOutput = None,
    passthrough: flags.FurtherColumns = None,
    report: flags.Report = None,
    layout: flags.Layout = "all",
    tables: flags.Tables = None,
    task: flags.Task = None,
    categorical: flags.Categorical = None,
    exclude: flags.Exclude = None,
    protected: flags.Protected = None,
    date_format: flags.DateFormat = None,
    holidays: flags.Holidays = None,
    groups: flags.Groups = None,
    weight: flags.Weight = None,
    time_order: flags.TimeOrder = None,
    in_time_order: flags.InTimeOrder = False,
    time: flags.Time = None,
    horizon: flags.Horizon = None,
    drop_missing_target: flags.DropMissingTarget = False,
    model: flags.Model = None,
    metric: flags.Metric = None,
    folds: flags.Folds = None,
    preset: flags.Preset = "default",
    policy: flags.Policy = "pretrained",
    operators: flags.Operators = None,
    formula: flags.Formula = None,
    require: flags.Require = None,
    max_features: flags.MaxFeatures = None,
    max_columns: flags.MaxColumns = None,
    max_complexity: flags.MaxComplexity = None,
    min_group_size: flags.MinGroupSize = None,
    exportable: flags.Exportable = False,
    time_budget: flags.FitBudget = None,
    epochs: flags.Epochs = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = -1,
    scheduler: flags.Scheduler = None,
    checkpoint: flags.Checkpoint = None,
    quiet: flags.Quiet = False,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = "utf-8",
    skip_rows: flags.SkipRows = None,
    header_rows: flags.HeaderRows = 1,
    skip_footer: flags.SkipFooter = None,
    sheet: flags.Sheet = None,
    missing: flags.Missing = None,
) -> int:
    """Search a table or an event log for features, and save them as a plan.

    It first prints the inferred task and column types, so that you can stop and correct them, and
    last the formulas and their gain on held-out rows. The table must fit in memory. Train your
    model on the file of `--output`, in which no feature reads its own row's target.

    Ctrl-C ends the search, confirms the best features so far and saves them. A second one cuts the
    confirming short. A fit that has searched or confirmed nothing never replaces an existing plan.
    """
    from fetchfe._cli.files.source import Source
    from fetchfe._cli.files.writing import check_format
    from fetchfe._cli.fitting import fit_file
    from fetchfe._cli.logs import asked
    from fetchfe._cli.tables import TablesFile
    from fetchfe._cli.training import Roles

    check_data(context)
    question, order = read_question(context), read_order(time_order, in_time_order)
    files, options = list(data or ()), read_options(context.params)
    main = None if question else Path(files.pop(0))
    links = TablesFile(tables, files, options)
    links.set_horizon("--within" if question else "--horizon", within or horizon)
    check_outputs(
        {**({"the data": main} if main else {}), "--policy": Path(policy), **links.files},
        {"--plan": plan, "--output": output, "--report": report, "--checkpoint": checkpoint},
    )
    if output:
        check_format(output)
    links.take_times(split_names(time))
    source = Source(main, options) if main else None
    roles = Roles(
        target or "",
        groups,
        weight,
        order,
        drop_missing_target,
        links.take_columns("categorical", categorical or (), source),
        links.take_columns("exclude", exclude or (), source),
        protected or (),
        require or (),
        links.take_date_formats(date_format or (), source),
    )
    settings = {
        "model": model,
        "task": task,
        "metric": metric,
        "cv": folds,
        "holidays": holidays,
        "preset": preset,
        "policy": policy,
        "operators": split_names(operators) or None,
        "formulas": formula or None,
        "max_features": max_features,
        "max_columns": max_columns,
        "max_complexity": max_complexity,
        "min_group_size": min_group_size,
        "exportable": exportable,
        "output": layout,
        "time_budget": FIT_SECONDS if time_budget is None and epochs is None else time_budget,
        "max_epochs": epochs,
        "n_jobs": jobs,
        "scheduler": scheduler,
        "checkpoint": checkpoint,
        "random_state": seed,
        "verbose": int(not quiet),
    }
    source, roles, linked = (
        (source, roles, links.settings()) if source else asked(question or {}, links, roles, quiet)
    )
    settings = linked | settings | {"task": task or linked.get("task")}
    return fit_file(source, roles, settings, plan, output, report, links, passthrough)


@app.command()
def transform(
    context: Context,
    plan: flags.SavedPlan,
    data: flags.Data = None,
    at: flags.At = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Its suffix sets the format; else CSV is printed.")
    ] = None,
    passthrough: flags.FurtherColumns = None,
    frozen: flags.FrozenRows = False,
    tables: flags.Tables = None,
    keep: flags.Keep = None,
    drop: flags.Drop = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = "utf-8",
    skip_rows: flags.SkipRows = None,
    header_rows: flags.HeaderRows = 1,
    skip_footer: flags.SkipFooter = None,
    sheet: flags.Sheet = None,
    missing: flags.Missing = None,
    date_format: flags.LaterDateFormat = None,
) -> None:
    """Add a plan's features to a file of any size, or make today's from an event log.

    This is for new rows. The output has every column of `fit --output` under the same name, so
    select those for the model. To join rows back, it also has the file's other columns, except
    protected ones and those that `--layout` replaces. Replaced dates, keys and ids stay, under a
    name such as `order_id_original` if theirs is taken.
    """
    from fetchfe._cli.applying import transform_file
    from fetchfe._cli.opening import Inputs
    from fetchfe._cli.passing import asked_columns

    edited = load_plan(plan, keep, drop)
    inputs = Inputs(edited, context)
    inputs.check_outputs("the plan", {"--output": output})
    (source, linked), record = inputs.new_rows(), edited._contents.record
    asked = asked_columns(source, passthrough, record.protected if record else ())
    transform_file(edited, source, output, linked, asked, frozen)


@app.command()
def check(
    context: Context,
    plan: flags.SavedPlan,
    data: flags.Data = None,
    at: flags.At = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the findings as a table.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML page with plots.")
    ] = None,
    tables: flags.Tables = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = "utf-8",
    skip_rows: flags.SkipRows = None,
    header_rows: flags.HeaderRows = 1,
    skip_footer: flags.SkipFooter = None,
    sheet: flags.Sheet = None,
    missing: flags.Missing = None,
    date_format: flags.LaterDateFormat = None,
) -> int:
    """Compare a file with a plan's training rows. The exit status is 3 if they differ.

    The file may have any size: a sample of up to 50,000 rows is compared.
    """
    from fetchfe._cli.checking import check_file
    from fetchfe._cli.opening import Inputs

    saved = fetchfe.Plan.load(plan)
    inputs = Inputs(saved, context)
    inputs.check_outputs("the plan", {"--output": output, "--report": report})
    source, linked = inputs.new_rows()
    return check_file(saved._contents, source, linked, output, report)


@app.command()
def show(plan: flags.SavedPlan) -> None:
    """Print a plan's formulas, its measured gain and how it was made."""
    from fetchfe._report.terminal import print_plan

    print_plan(fetchfe.Plan.load(plan)._contents)


app.command()(upkeep_commands.evaluate)
app.command()(upkeep_commands.refit)
app.command()(upkeep_commands.edit)


@app.command()
def export(
    plan: flags.SavedPlan,
    to: Annotated[Literal["sql", "python"], Option(help="The language to write.")],
    output: Annotated[Path | None, Option(metavar="FILE", help="Else it is printed.")] = None,
    table: Annotated[str, Option(metavar="NAME", help="The table that the SQL reads.")] = "t",
    labels: flags.OfLabels = False,
    dialect: flags.Dialect = "duckdb",
    passthrough: flags.Passthrough = None,
    table_name: flags.TableName = None,
    lookup_tables: flags.LookupTables = None,
    lookup_format: flags.LookupFormat = None,
    keep: flags.Keep = None,
    drop: flags.Drop = None,
) -> None:
    """Write a plan as a SQL query or a Python module."""
    from fetchfe._cli.exporting import labels_query, read_table_names, write_code, write_lookups

    for_sql = passthrough or table_name or lookup_tables or (table, dialect) != ("t", "duckdb")
    if for_sql and to != "sql":
        raise FetchError(
            "--table, --table-name, --dialect, --passthrough and --lookup-tables apply only to "
            "--to sql."
        )
    if labels and (to != "sql" or passthrough or lookup_tables or table != "t"):
        raise FetchError("--labels takes --to sql, and besides only --dialect and --table-name.")
    if lookup_format and not lookup_tables:
        raise FetchError("--lookup-format needs --lookup-tables, the folder for the tables.")
    check_outputs({"the plan": plan}, {"--output": output})
    edited = load_plan(plan, keep, drop)
    if labels:
        code = labels_query(edited._contents, dialect, read_table_names(table_name or ()))
    elif to == "sql":
        names, how = read_table_names(table_name or ()), "join" if lookup_tables else "inline"
        code = edited.to_sql(
            table, dialect, passthrough=passthrough or (), tables=names, lookups=how
        )
    else:
        code = edited.to_python()
    if lookup_tables:  # first, so that no query is left without its tables
        taken = {"the plan": plan, **({"--output": output} if output else {})}
        write_lookups(edited.lookup_tables(), lookup_tables, lookup_format or "parquet", taken)
    write_code(code, output)


@app.command()
def pretrain(
    folders: Annotated[
        list[Path],
        Argument(metavar="FOLDER...", help="Each holds Parquet tables and an index.json."),
    ],
    output: Annotated[Path, Option(metavar="FILE", help="Where to save the policy.")],
    start_from: Annotated[
        str | None, Option(metavar="POLICY", help="pretrained, or a policy file to go on from.")
    ] = None,
    head: Annotated[
        Literal["proposing", "choosing"] | None, Option(help="Train only this head of the network.")
    ] = None,
    time_budget: flags.PretrainBudget = None,
    steps: flags.Steps = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = -1,
    scheduler: flags.Scheduler = None,
    checkpoint: flags.Checkpoint = None,
    quiet: flags.Quiet = False,
) -> None:
    """Train a policy on your own tables, for fit --policy."""
    tables = [path for each in folders for path in (*each.glob("*.parquet"), each / "index.json")]
    inputs = {f"the input {path}": path for path in tables}
    if start_from:
        inputs["--start-from"] = Path(start_from)
    check_outputs(inputs, {"--output": output, "--checkpoint": checkpoint})
    fetchfe.pretrain(
        folders,
        output,
        time_budget=PRETRAIN_SECONDS if time_budget is None and steps is None else time_budget,
        max_steps=steps,
        start_from=start_from,
        head=head,
        checkpoint=checkpoint,
        n_jobs=jobs,
        scheduler=scheduler,
        random_state=seed,
        verbose=int(not quiet),
    )
    say(f"Saved the policy to {output}.")
