"""Writes operators.md from the registry. Run it after any change to an operator."""

from itertools import groupby
from pathlib import Path

from fetchfe._expr.operator import REGISTRY, Operator, Role
from fetchfe._search.config import PRESETS

PAGE = Path(__file__).with_suffix(".md")

HEADINGS = {
    "arithmetic": "Arithmetic",
    "logic": "Comparisons and choices",
    "rows": "Across a row",
    "keys": "Keys and groups",
    "target": "From the target",
    "dates": "Dates",
    "text": "Text",
    "shaping": "Shapes for linear models",
}
LETTERS = {
    Role.NUMBER: "x",
    Role.STORED_NUMBER: "value",
    Role.KEY: "key",
    Role.TERM: "term",
    Role.TEXT: "text",
    Role.DATE: "date",
    Role.ORDERED: "quantity",
    Role.ANY: "column",
}
SETTINGS = {"exponent", "step"}

INTRODUCTION = """\
<!-- Written by docs/operators.py. Edit that script or the operator, not this page. -->

# Operators

These are the parts of a [formula](formulas.md). Any result that is undefined or too large for a
float is missing, besides the cases listed. "Stores" says which
[values from training rows](#training-data-in-a-plan) the operator puts in the plan.

The default preset searches with all of them but these, which you can use in your own formulas:
{unsearched}.
The paper preset uses {paper}.

| Operand | Takes these [column types](inputs.md#column-types) |
|---|---|
{operands}
"""

CLOSING = """\
## Training data in a plan

A plan holds values from its training rows. Before you share one, fit it with
[`min_group_size`](api.md#small-groups), or else treat it as you would the table itself.

| Stores | Values from training rows |
|---|---|
| `lookup` | Keys, verbatim, each with its count, mean, spread, extreme, quantiles or shrunken \
mean target. `count` stores every key, and the others only those with at least 3 rows. Extremes \
and quantiles can be values of actual rows. |
| `steps` | Cut points, each midway between two training values. |
| `pairs` | Every distinct key of both operands, and which occurred together. |
| `linear` | Coefficients, a low and a high value of each number, and up to 24 common levels of \
each text. |
| `points` | The operands of up to 30,000 rows, with the mean target at each distinct point. These \
are in effect training rows. |
| In the formula | A level, quantiles, a span, a curve's points, a mean and deviation, or in \
`distance` one row's rounded coordinates. |

In classification, an operator that reads the target also names a class. To keep an operator's
values out of a plan, leave it out of `operators=`. Whatever the operators, `output="numeric"` uses
`equals` and `standardize`, `output="categorical"` stores levels, and the
[profile](monitoring.md#what-the-profile-stores) holds rounded quantiles and common levels.
"""

FROM_THE_TARGET = """\
In regression these describe the target. In classification they describe the share of the class
that `class="..."` names, and `linear` gives its log odds. They are
[cross-fitted](pipelines.md#training-rows-and-new-rows) on the training rows.
"""

LOGIC = """\
True is 1 and false is 0. Any number but 0 counts as true. The operands that are compared or chosen
from must be all numbers, all texts or all dates, and a choice has their type.
"""

NUMBER_IN = """\
`number_in` takes the first run of the digits 0 to 9, with the points and commas between them. The
first row that fits says how it is read:

| The run | Reading | Examples |
|---|---|---|
| Follows a point that starts a word | A fraction | `.5 kg` is 0.5, but `No.5` is 5 |
| Has a point, three digits and a further mark | Points group thousands, and a comma is the \
decimal mark | `1.234,5`, `1.234.567` |
| Has a comma and exactly three digits | Commas group thousands | `1,248 CC`, `1,200.50`, \
`1,00,000` |
| Has one mark | It is the decimal mark | `1,5 kg`, `1.234` |
| Any other | Up to its first comma or second point | `1,2,3` is 1, and `1.2.3` is 1.2 |

A run that starts with 0 has no thousands, so `0,125` is 0.125. A minus, `-` or `−`, counts if it
starts a word: `low -3` is −3, and `A-12` is 12. A word starts the text or follows a space.

Each text is read alone, so some are misread: `1,250 kg` is 1250 and `1.250 EUR` is 1.25 in any
country, the lists `1,2` and `100,200` are one number, `1 234` and `1e5` are 1, and `-$5` and `$.5`
are 5.
"""


def operands(operator: Operator) -> list[str]:
    letters = [LETTERS[role] for role in operator.inputs]
    return [
        f"{letter}{letters[: i + 1].count(letter)}" if letters.count(letter) > 1 else letter
        for i, letter in enumerate(letters)
    ]


def signature(operator: Operator) -> str:
    names = operands(operator)
    if operator.symbol == "not":
        return f"`not {names[0]}`"
    if operator.symbol in ("and", "or"):
        return f"`{f' {operator.symbol} '.join(names)}`"
    if operator.symbol:
        return f"`{f' {operator.symbol} '.join(names)}` (`{operator.name}`)"
    more = ["..."] if operator.most_operands else []
    options = [f"{option}=" for option in operator.options]
    return f"`{operator.name}({', '.join([*names, *more, *options])})`"


def meaning(operator: Operator) -> str:
    names, most = [f"`{name}`" for name in operands(operator)], operator.most_operands
    names[: operator.conditions] = [f"{name} is true" for name in names[: operator.conditions]]
    words = operator.sentence.format(
        *names,
        all=f"up to {most} operands" if most else " and ".join(names),
        outcome="target" if operator.name == "linear" else "mean target",
        **{option: f"`{option}`" for option in operator.options},
    )
    return words[0].upper() + words[1:]


def stores(operator: Operator) -> str:
    if operator.state is not None:
        return f"`{operator.state.__struct_config__.tag}`"
    # Options that are no settings, and a point to measure to, come from the rows.
    if operator.name == "distance" or operator.options.keys() - SETTINGS:
        return "In the formula"
    return "Nothing"


def row(operator: Operator) -> str:
    cells = [
        signature(operator),
        meaning(operator),
        operator.missing[0].upper() + operator.missing[1:],
        "No" if operator.sql is None else "Yes",
        stores(operator),
    ]
    return f"| {' | '.join(cells)} |\n"


def section(module: str, operators: list[Operator]) -> str:
    note = {"target": f"{FROM_THE_TARGET}\n", "logic": f"{LOGIC}\n"}.get(module, "")
    head = "| Operator | Gives | Missing when | SQL | Stores |\n|---|---|---|---|---|\n"
    rule = f"\n{NUMBER_IN}" if module == "text" else ""
    return f"## {HEADINGS[module]}\n\n{note}{head}{''.join(map(row, operators))}{rule}"


def render() -> str:
    default, paper = PRESETS["default"].operators, PRESETS["paper"].operators
    unsearched = ", ".join(f"`{name}`" for name in REGISTRY if name not in default)
    introduction = INTRODUCTION.format(
        unsearched=unsearched,
        paper=", ".join(f"`{name}`" for name in REGISTRY if name in paper),
        operands="\n".join(
            f"| `{letter}` | {', '.join(sorted(kind.value for kind in role.value))} |"
            for role, letter in LETTERS.items()
        ),
    )
    modules = groupby(REGISTRY.values(), lambda op: op.apply.__module__.rpartition(".")[2])
    sections = (section(name, list(operators)) for name, operators in modules)
    return "\n".join([introduction, *sections, CLOSING])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
