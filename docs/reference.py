"""The reference, made from the source whenever the site is built.

A page asks for a part with a comment on a line of its own, which readers of the Markdown do not
see: `<!-- reference: operators -->`, `<!-- reference: fetchfe fit -->` for a command, or
`<!-- reference: fetchfe.Plan -->` for a docstring.
"""

import inspect
import re
from itertools import groupby
from pkgutil import resolve_name

import typer

from fetchfe._cli.commands import app
from fetchfe._expr.operator import REGISTRY, Operator, Slot
from fetchfe._search.config import PRESETS

MARK = re.compile(r"^<!-- reference: (.+) -->$", re.MULTILINE)

HEADINGS = {  # of the modules whose own name would not serve
    "logic": "Comparisons and choices",
    "rows": "Across a row",
    "keys": "Keys and groups",
    "target": "From the target",
    "holidays": "Public holidays",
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


def with_reference(page: str) -> str:
    def part(mark: re.Match[str]) -> str:
        if mark[1] == "operators":
            return operator_tables()
        if mark[1].startswith("fetchfe "):
            return command_help(mark[1].removeprefix("fetchfe "))
        return docstring(mark[1], MARK.findall(page))

    return MARK.sub(part, page)


def docstring(name: str, marked: list[str]) -> str:
    """A class comes with its members, except those that the page shows elsewhere."""
    documented = resolve_name(name)
    if inspect.isclass(documented):
        members = [
            each
            for each in vars(documented)
            # scikit-learn adds the set_*_request methods to every estimator.
            if not re.fullmatch(r"_.*|set_\w+_request", each) and f"{name}.{each}" not in marked
        ]
        directive = f"autoclass:: {name}" + f"\n   :members: {', '.join(members)}" * bool(members)
    elif inspect.isclass(resolve_name(name.rpartition(".")[0])):
        kind = "property" if isinstance(documented, property) else "method"
        directive = f"auto{kind}:: {name}"
    else:
        directive = f"autofunction:: {name}"
    return f"```{{eval-rst}}\n.. {directive}\n```"


def table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def command_help(name: str) -> str:
    command = typer.main.get_command(app).commands[name]
    context = typer.Context(command)
    panels: dict[str, list[list[str]]] = {}
    for parameter in command.params:
        usage, text = parameter.get_help_record(context)
        row = [f"`{usage}`".replace("|", r"\|"), text]
        panels.setdefault(parameter.rich_help_panel or "Options", []).append(row)
    tables = (table([panel, "Meaning"], rows) for panel, rows in panels.items())
    return "\n\n".join([command.help, *tables])


def operator_tables() -> str:
    default, paper = PRESETS["default"].operators, PRESETS["paper"].operators
    unsearched = ", ".join(f"`{name}`" for name in REGISTRY if name not in default)
    kinds = [
        [f"`{letter}`", ", ".join(sorted(kind.value for kind in slot.kinds))]
        for slot, letter in LETTERS.items()
    ]
    parts = [
        f"The default preset searches with all but these, which your own formulas may use: "
        f"{unsearched}.",
        f"The paper preset uses {', '.join(f'`{name}`' for name in REGISTRY if name in paper)}.",
        table(["Operand", "Takes these [column types](inputs.md#column-types)"], kinds),
    ]
    for module, operators in groupby(REGISTRY.values(), lambda each: each.apply.__module__):
        family = module.rpartition(".")[2]
        heads = ["Operator", "Gives", "Missing when", "SQL", "Stores"]
        parts.append(f"### {HEADINGS.get(family, family.capitalize())}")
        parts.append(table(heads, [operator_row(operator) for operator in operators]))
    return "\n\n".join(parts)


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
    if operator.name in ("distance", "great_circle") or operator.options.keys() - SETTINGS:
        return "In the formula"
    return "Nothing"


def operator_row(operator: Operator) -> list[str]:
    return [
        signature(operator),
        meaning(operator),
        operator.missing[0].upper() + operator.missing[1:],
        "No" if operator.sql is None else "Yes",
        stores(operator),
    ]
