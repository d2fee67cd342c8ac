"""The arguments and options of the commands, with their help."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option


def _in_panel(panel: str) -> Any:
    def option(text: str, metavar: str | None = None, *names: str, **limits: Any) -> Any:
        return Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **limits)

    return option


_main, _columns, _search, _limits, _measuring, _running, _reading = map(
    _in_panel,
    ["Options", "Columns", "Search", "Limits", "Measuring", "Running", "Reading the file"],
)
_asking = _in_panel("Asking an event log")
Names = list[str] | None

_DATA = "CSV, TSV, Parquet or Excel files: rows and their related tables, or an event log's tables."
Data = Annotated[Names, Argument(metavar="DATA...", help=_DATA)]
SavedPlan = Annotated[Path, Argument(metavar="PLAN", help="A plan that fit saved.")]
Keep = Annotated[Names, _main("Use only this new feature. Repeatable.", "FEATURE")]
Drop = Annotated[Names, _main("Leave out this new feature. Repeatable.", "FEATURE")]
Rename = Annotated[Names, _main("Give a new feature another name. Repeatable.", "OLD=NEW")]
Passthrough = Annotated[
    Names, _main("A further column for the SQL to return, such as an id. Repeatable.", "COLUMN")
]
FurtherColumns = Annotated[
    Names,
    _main("Further columns to write as they came, such as an id.", "COLUMN,...", "--passthrough"),
]
FrozenRows = Annotated[
    bool, _main("Apply the stored statistics even to the training rows.", None, "--frozen")
]

Tables = Annotated[
    Path | None, _main("A TOML file that names the linked tables and their keys.", "FILE")
]
TableName = Annotated[
    Names, _main("A linked table's name in the database, if another. Repeatable.", "TABLE=NAME")
]
Dialect = Annotated[
    str,
    _main(
        "duckdb, postgres, sqlite, mysql, mariadb, spark, clickhouse, or an untested one.", "NAME"
    ),
]
LookupTables = Annotated[
    Path | None,
    _main("Write what is stored per key here, as tables for the SQL to join.", "FOLDER"),
]
LookupFormat = Annotated[
    Literal["parquet", "csv"] | None, _main("The format of those tables; else parquet.")
]

Predict = Annotated[str | None, _asking('The question, such as "count(orders) == 0".', "FORMULA")]
Per = Annotated[Names, _asking("The key of the entity that it asks about.", "COLUMN,...")]
Within = Annotated[str | None, _asking("How far it looks ahead, such as 30D.", "SPAN")]
Every = Annotated[str | None, _asking("The time between cutoffs; else as --within.", "SPAN")]
Where = Annotated[str | None, _asking("Who gets a row, by their past; else all.", "FORMULA")]
At = Annotated[str | None, _asking("When to predict; else just after the log ends.", "TIME")]
OfLabels = Annotated[
    bool, _asking("Write the SQL for the training rows' labels.", None, "--labels")
]

Target = Annotated[str | None, _main("The column to predict.", "COLUMN")]
PlansTarget = Annotated[str | None, _main("The column to predict; else the plan's.", "COLUMN")]
NewPlan = Annotated[Path, _main("Where to save the plan.", "FILE")]
ChangedPlan = Annotated[Path, _main("Where to save the new plan.", "FILE", "--plan")]
Json = Annotated[bool, _main("Print the result as JSON.", None, "--json")]
TrainingOutput = Annotated[
    Path | None, _main("Write the training rows with cross-fitted features.", "FILE")
]
Report = Annotated[Path | None, _main("Write an HTML report.", "FILE")]
Layout = Annotated[
    Literal["all", "new", "model", "categorical", "numeric"],
    _main(
        "Inputs and new features, only new ones, what --model takes, all as categories and "
        "numbers, or all as numbers with none missing."
    ),
]

Task = Annotated[str | None, _columns("regression or classification; else inferred.", "NAME")]
Categorical = Annotated[Names, _columns("Columns whose numbers are categories.", "COLUMN,...")]
Exclude = Annotated[
    Names, _columns("Columns that neither the search nor --output gets.", "COLUMN,...")
]
Protected = Annotated[
    Names, _columns("Columns for no formula and no output. Also TABLE.COLUMN.", "COLUMN,...")
]
DateFormat = Annotated[
    Names, _columns("Such as %d/%m/%Y, or COLUMN=FORMAT for each column.", "FORMAT")
]
Holidays = Annotated[
    str | None, _columns("Use this country's public holidays, such as US or GB-SCT.", "COUNTRY")
]
Groups = Annotated[
    str | None, _columns("Rows that share this value stay in one fold. It is no input.", "COLUMN")
]
Weight = Annotated[str | None, _columns("The weight of each row. It is no input.", "COLUMN")]
TimeOrder = Annotated[
    str | None, _columns("Validate on later rows, by this column. It stays an input.", "COLUMN")
]
Time = Annotated[Names, _columns("When a related row became known; else inferred.", "TABLE.COLUMN")]
Horizon = Annotated[str | None, _columns("How long until a target is known, such as 30D.", "SPAN")]
InTimeOrder = Annotated[
    bool, _columns("The rows are in time order, oldest first.", None, "--in-time-order")
]
DropMissingTarget = Annotated[
    bool,
    _columns(
        "Leave out the rows that have no target, except from the history of later rows.",
        None,
        "--drop-missing-target",
    ),
]

Model = Annotated[
    str | None, _search("lightgbm, xgboost, catboost, forest or linear; else the preset's.", "NAME")
]
Metric = Annotated[str | None, _search("A scikit-learn scorer, such as roc_auc.", "NAME")]
Folds = Annotated[
    int | None,
    _search("The number of outer folds. It declares that new rows will be like these.", "N", min=2),
]
Preset = Annotated[str, _search("default, or paper for the published method.", "NAME")]
Policy = Annotated[
    str, _search("pretrained, heuristic, scratch, random, blind, or a policy file.", "NAME")
]
Operators = Annotated[Names, _search("Use only these operators.", "NAME,...")]
Formula = Annotated[Names, _search("A formula of your own to start from. Repeatable.", "TEXT")]

Require = Annotated[
    Names,
    _limits(
        "A formula or column that is always kept, or NAME=FORMULA, so write == to compare. "
        "A name with spaces goes in backticks. Repeatable.",
        "TEXT",
        "--require",
        "--required",
    ),
]
MaxFeatures = Annotated[
    int | None,
    _limits("The most new features; else 15, 20 with related tables, or 30 for paper.", "N", min=0),
]
MaxColumns = Annotated[
    int | None, _limits("The most columns for the model, inputs included.", "N", min=1)
]
MaxComplexity = Annotated[
    int | None, _limits("The most operations in a formula that is not required.", "N", min=1)
]
MinGroupSize = Annotated[
    int | None, _limits("The fewest rows behind a stored statistic; else 3.", "N", min=1)
]
Exportable = Annotated[bool, _limits("Use only what SQL can express.", None, "--exportable")]

PlansModel = Annotated[
    str | None,
    _measuring("lightgbm, xgboost, catboost, forest or linear; else the plan's.", "NAME"),
]
PlansMetric = Annotated[
    str | None, _measuring("A scikit-learn scorer, such as roc_auc; else the plan's.", "NAME")
]
PlansFolds = Annotated[
    int | None,
    _measuring("The number of folds; else 5, or as many as test 20,000 rows.", "N", min=2),
]
Frozen = Annotated[
    bool, _measuring("Use the stored statistics, on rows that are new to them.", None, "--frozen")
]
FoldSeed = Annotated[int, _running("For the folds and the model.", "N", min=0)]

Epochs = Annotated[
    int | None, _running("Stop each search after this many epochs, at least one.", "N", min=0)
]
Steps = Annotated[int | None, _running("Stop after this many training steps.", "N", min=1)]
FitBudget = Annotated[
    float | None, _running("Seconds for the fit: 60, or no limit with --epochs.", "SECONDS")
]
PretrainBudget = Annotated[
    float | None, _running("Seconds to train: 600, or no limit with --steps.", "SECONDS")
]
Seed = Annotated[int, _running("Without a clock, the seed fixes the result.", "N", min=0)]
Jobs = Annotated[int, _running("Threads to use; -1 is one for each core.", "N")]
Scheduler = Annotated[str | None, _running("A Dask scheduler to spread the work over.", "ADDRESS")]
Checkpoint = Annotated[Path | None, _running("Save progress here, and resume from it.", "FILE")]
Quiet = Annotated[bool, _running("Show no progress.", None, "--quiet")]

Delimiter = Annotated[str | None, _reading("One character, or tab; else inferred.", "CHARACTER")]
Decimal = Annotated[str | None, _reading("The decimal mark, . or , ; else inferred.", "MARK")]
Encoding = Annotated[str, _reading("Such as cp1252 or utf-16.", "NAME")]
SkipRows = Annotated[int | None, _reading("Lines above the header; else inferred.", "N", min=0)]
HeaderRows = Annotated[int, _reading("2 skips a row of units under the names.", "N", min=1)]
SkipFooter = Annotated[int | None, _reading("Rows of totals or notes at the end.", "N", min=0)]
Sheet = Annotated[str | None, _reading("The Excel sheet; else the first.", "NAME")]
Missing = Annotated[Names, _reading("A cell that means missing, such as -999. Repeatable.", "TEXT")]
LaterDateFormat = Annotated[
    Names, _reading("Of this file's dates, if not the fit's; or COLUMN=FORMAT.", "FORMAT")
]
