"""Every column of a plan's output, by how it is made."""

from fetchfe._expr.nodes import Call
from fetchfe._expr.operators import rows, shaping
from fetchfe._plan.contents import Contents, Output


def output_columns(contents: Contents) -> dict[str, list[str]]:
    """The names under each heading. Headings come in the order of their first column."""
    categories = {category.name for category in contents.categories}
    headed = [
        *(("Categories" if n in categories else "Inputs as they came", n) for n in contents.kept),
        *((_heading(output), output.name) for output in contents.outputs),
    ]
    columns: dict[str, list[str]] = {}
    for heading, name in headed:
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
    if expr.operator is shaping.equals:
        return "Indicators of a level"
    return "Flags for missing values" if expr.operator is rows.is_missing else "Dates as numbers"
