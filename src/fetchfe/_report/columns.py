"""Every column of a plan's output, by how it is made."""

from fetchfe._expr.nodes import Call
from fetchfe._expr.operators import encodings, rows, shaping
from fetchfe._plan.contents import Contents, Output

_RECODINGS = {
    encodings.ordinal.name: "Categories as numbered levels",
    shaping.equals.name: "Indicators of a level",
    rows.is_missing.name: "Flags for missing values",
}


def output_columns(contents: Contents) -> dict[str, list[str]]:
    """The names under each heading. Headings come in the order of their first column."""
    categories = {category.name for category in contents.categories}
    headings = ["Categories" if n in categories else "Inputs as they came" for n in contents.kept]
    headings += map(_heading, contents.outputs)
    columns: dict[str, list[str]] = {}
    for heading, name in zip(headings, contents.columns, strict=True):
        columns.setdefault(heading, []).append(str(name))
    return columns


def _heading(output: Output) -> str:
    if output.found:
        return "New features"
    expr = output.expr
    # The earliest plans write the scaling into the formula.
    if isinstance(expr, Call) and expr.operator is shaping.standardize:
        (expr,) = expr.args
    if not isinstance(expr, Call):
        return "Inputs as numbers"
    return _RECODINGS.get(expr.operator.name, "Dates as numbers")
