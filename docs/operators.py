"""Writes operators.md from the registry. Run it after any change to an operator."""

from itertools import groupby
from pathlib import Path

from fetchfe._expr.operator import REGISTRY, Operator, Slot
from fetchfe._search.config import PRESETS

PAGE = Path(__file__).with_suffix(".md")

HEADINGS = {
    "arithmetic": "Arithmetic",
    "logic": "Comparisons and choices",
    "rows": "Across a row",
    "keys": "Keys and groups",
    "target": "From the target",
    "places": "Places",
    "dates": "Dates",
    "holidays": "Public holidays",
    "text": "Text",
    "units": "Amounts in a text",
    "parts": "Parts of a name or a code",
    "words": "Single words",
    "word_score": "All the words of a text",
    "shaping": "Shapes for linear models",
    "encodings": "Inputs as numbers",
}
LETTERS = {
    Slot.NUMBER: "x",
    Slot.STORED_NUMBER: "value",
    Slot.KEY: "key",
    Slot.TERM: "term",
    Slot.TEXT: "text",
    Slot.DATE: "date",
    Slot.ORDERED: "ordered",
    Slot.ANY: "column",
}
SETTINGS = {"exponent", "step", "count", "length"}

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
## Roles

The search gives each column a role, and proposes only formulas that suit it. Roles do not restrict
[your own formulas](formulas.md), and the paper preset has none.

| Role | Columns that have it | What the search does with it |
|---|---|---|
| Flag | Booleans, and two whole values from -1 to 2 | Multiplies by it, adds it, groups by it. \
It is never a divisor. |
| Code | Texts and categories. Whole numbers with a name such as `store_id`, `payment_type` or \
`region`. A few small answers beside one such as 99. | Groups by it: crosses, counts, group \
statistics and target means. |
| Calendar field | Parts of a date. Whole numbers from 1850 to 2050 that reach 1950. Numbers that \
are named and range like a year, month, day, hour and so on. | Groups by it, bends it, takes its \
cycle, and subtracts the same field of another column. |
| Coordinate | Numbers that are named and range like a latitude, longitude, easting or northing | \
The same without cycles, and `distance`, and the sum or difference of two axes. |
| Quantity | Every other number, small counts and ratings among them | Everything. |

`neighbours` takes every role but a code, and `linear` takes all. A quantity is counted, or is the
key of a group's mean, only if it repeats as a key does. One whose neighbouring values are about
equally common is a measurement.

If a column of codes passes for a quantity, list it in `categorical`. If a quantity passes for
something else, rename it.

## Training data in a plan

No key, level or cell in a plan rests on fewer than three training rows.
[`min_group_size`](api.md#small-groups) raises that floor, and 1 removes it.

| Stores | Values from training rows |
|---|---|
| `lookup` | Keys with enough rows, each with its count, mean, spread, extreme, quantiles or \
shrunken mean target. A rarer key is treated as unseen. |
| `steps` | Cut points, each midway between two values and with enough rows on either side. |
| `pairs` | The pairs of keys with enough rows. |
| `linear` | Coefficients, the mean of a few low and of a few high values of each number, and up \
to 24 levels of each text that have enough rows. For a `word_score`, up to 20,000 \
[words](text.md#what-a-plan-stores) of each text in place of its levels, none from under 3 rows. |
| `points` | Cells of enough nearby rows, each with their mean position and mean target, from up \
to 30,000 rows. `neighbours` averages the cells that hold about `k` points, and up to four more. |
| In a formula that the search writes | A level, class, unit or separator with enough rows, \
rounded quantiles, a span, a curve's points, a mean and deviation, or in `distance` the \
middle of enough points. |

An extreme or a quantile is the value of some row in its group, and `group_rank` keeps nine of
them. A `min_group_size` above 3 bars those operators, and `linear`.

Whatever the operators, the output's indicators and categories name levels with enough rows, and
the [profile](monitoring.md#what-the-profile-stores) holds rounded quantiles and common levels.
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

A run that starts with 0 has no thousands, so `0,125` is 0.125. A word starts the text, or follows
a space or a currency mark.

| The number is negative | Examples | But not |
|---|---|---|
| After a minus or an en dash that starts a word | `low -3`, `$-5` | `A-12` |
| After such a sign and a currency mark | `-$5`, `−€ 5`, `-US$5` | `Tea - $5` |
| If the whole text is an amount of money in brackets | `($5)`, `$ (5)`, `(5 €)` | `(5)`, \
`Tea ($5)` |

Each text is read alone: `1,250 kg` is 1250 and `1.250 EUR` is 1.25 in any country, the lists `1,2`
and `100,200` are one number, and `1 234` and `1e5` are 1.
"""

UNITS = """\
| Text | Formula | Gives |
|---|---|---|
| `800 g` | `number_with(text, "kg, g=0.001")` | 0.8 |
| `256GB SSD + 1TB HDD` | `number_with(text, "gb hdd, tb hdd=1000")` | 1000 |
| `22.4 kgm at 1750-2750rpm` | `number_with(text, "rpm")` | 2750 |
| The same | `range_start(text, "rpm")` | 1750 |
| `10 to 15` | `last_number(text)` | 15 |

The number is read as in `number_in`, and multiplied by its unit's factor, which is 1 if none is
given. It is negative if a minus just before it starts a word. The unit follows it directly or
after a space or hyphen, and its case does not count. No Latin, Greek or Cyrillic letter may come
next. A range is two numbers joined by `-`, `~`, an en dash or `to`. Amounts are never added, so
`1 h 30 min` is one hour.

The search tries the units that many rows have. It converts between the common ones of mass,
length, area, volume, data, frequency, power, torque and time, and between thousands and millions.

Of the SQL dialects, DuckDB, PostgreSQL and Spark have these three, `first_words` and `part`.
"""

PARTS = """\
`part(email, "@", 2)` is an address's domain, and `part(path, "/", -1)` is the last part of a path.
Words are separated by spaces. Each result is a text without spaces around it, so a feature uses it
as a key, as in `target_mean(prefix(postcode, 3))`.
"""


def operands(operator: Operator) -> list[str]:
    letters = [LETTERS[slot] for slot in operator.inputs]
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
    options = [option if operator.positional else f"{option}=" for option in operator.options]
    return f"`{operator.name}({', '.join([*names, *more, *options])})`"


def meaning(operator: Operator) -> str:
    names, most = [f"`{name}`" for name in operands(operator)], operator.most_operands
    names[: operator.conditions] = [f"{name} is true" for name in names[: operator.conditions]]
    words = operator.sentence.format(
        *names,
        all=f"up to {most} operands" if most else " and ".join(names),
        rest="the further operands",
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
    rules = {"text": NUMBER_IN, "units": UNITS, "parts": PARTS}
    rule = f"\n{rules[module]}" if module in rules else ""
    return f"## {HEADINGS[module]}\n\n{note}{head}{''.join(map(row, operators))}{rule}"


def render() -> str:
    default, paper = PRESETS["default"].operators, PRESETS["paper"].operators
    unsearched = ", ".join(f"`{name}`" for name in REGISTRY if name not in default)
    introduction = INTRODUCTION.format(
        unsearched=unsearched,
        paper=", ".join(f"`{name}`" for name in REGISTRY if name in paper),
        operands="\n".join(
            f"| `{letter}` | {', '.join(sorted(kind.value for kind in slot.kinds))} |"
            for slot, letter in LETTERS.items()
        ),
    )
    modules = groupby(REGISTRY.values(), lambda op: op.apply.__module__.rpartition(".")[2])
    sections = (section(name, list(operators)) for name, operators in modules)
    return "\n".join([introduction, *sections, CLOSING])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
