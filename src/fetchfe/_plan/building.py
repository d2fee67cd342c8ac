"""Turning chosen formulas into a plan, and into the values of the training rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fetchfe._errors import FetchError, unknown
from fetchfe._expr.computing import Fitter
from fetchfe._expr.describing import feature_names
from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._expr.operator import rounded
from fetchfe._expr.operators import dates, rows, shaping
from fetchfe._history.schema import Schema
from fetchfe._plan.contents import About, Category, Contents, Output, Scaling
from fetchfe._plan.profile import profile_of
from fetchfe._table.schema import Field, Name
from fetchfe._table.spellings import TIME_ALONE
from fetchfe._table.values import Floats, Kind, is_gap

LAYOUTS = ("all", "new", "numeric", "categorical")
MOST_INDICATORS = 30
MOST_CATEGORIES = 255  # scikit-learn's boosting takes no more

_CATEGORIES = (Kind.TEXT, Kind.CODE)


def build(
    fitter: Fitter,
    inputs: Sequence[Name],
    fields: Sequence[Field],
    features: Sequence[Expr],
    dropped: Collection[str],
    layout: str,
    about: About,
    schema: Schema | None = None,
    names: Mapping[Expr, str] | None = None,
) -> Contents:
    """Freeze the features' statistics over all of the fitter's rows. `names` are the user's."""
    if layout not in LAYOUTS:
        raise unknown("output", layout, LAYOUTS)
    for expr in features:
        if expr.kind in (Kind.TEXT, Kind.DATE):
            raise FetchError(f"A feature must be a number, but {expr.text} is {expr.kind}.")
    if layout != "new":
        dropped = {*dropped, *(f.label for f in fields if not width(fitter, f, layout))}
    used = [field for field in fields if field.label not in dropped and layout != "new"]
    taken = [*inputs, about.target]  # the command line writes the target beside the features
    if layout == "numeric":
        kept, outputs = [], numeric_outputs(fitter, used, features, taken, names)
    elif layout == "categorical":
        kept = [field for field in used if field.kind in _CATEGORIES]
        numbers = [_as_number(field) for field in used if field.kind not in _CATEGORIES]
        outputs = _outputs(numbers, features, taken, names)
    else:
        kept, outputs = used, _outputs([], features, taken, names)
    contents = Contents(
        tuple(inputs),
        tuple(fields),
        tuple(field.name for field in kept),
        tuple(outputs),
        dropped=tuple(field.name for field in fields if field.label in dropped),
        about=about,
        schema=schema or Schema(),
        categories=tuple(Category(field.name, ()) for field in kept if layout == "categorical"),
    )
    return renewed(contents, fitter)


def renewed(contents: Contents, fitter: Fitter) -> Contents:
    """The same formulas and names, with all that is learned from rows learned from the fitter's."""
    columns = {field.name: Column(field.label, field.kind) for field in contents.fields}
    contents = replace(
        contents,
        outputs=tuple(_scaled(fitter, o) if o.scaling else o for o in contents.outputs),
        states=fitter.freeze(output.expr for output in contents.outputs),
        categories=tuple(
            Category(each.name, tuple(fitter.common_levels(columns[each.name], MOST_CATEGORIES)))
            for each in contents.categories
        ),
    )
    return replace(contents, profile=profile_of(contents, fitter))


def width(fitter: Fitter, field: Field, layout: str) -> int:
    """How many columns of the output a kept input takes. A category with no level takes none."""
    if layout == "categorical" and field.kind in _CATEGORIES:
        return len(fitter.common_levels(Column(field.label, field.kind), 1))
    return len(_recoded(fitter, field)) if layout == "numeric" else int(layout != "new")


def numeric_outputs(
    fitter: Fitter,
    kept: Sequence[Field],
    features: Sequence[Expr],
    taken: Sequence[Name] = (),
    names: Mapping[Expr, str] | None = None,
) -> list[Output]:
    """The whole table as standardised numbers without gaps: the inputs, and then the features."""
    recoded = [expr for field in kept for expr in _recoded(fitter, field)]
    outputs = _outputs(recoded, features, taken, names)
    return [o if _is_indicator(o.expr) else _scaled(fitter, o) for o in outputs]


def _outputs(
    recoded: Sequence[Expr],
    features: Sequence[Expr],
    taken: Sequence[Name],
    given: Mapping[Expr, str] | None,
) -> list[Output]:
    given = given or {}
    made = iter(feature_names([e for e in features if e not in given], [*taken, *given.values()]))
    found = [Output(given.get(expr) or next(made), expr) for expr in features]
    leading = zip(recoded, feature_names(recoded, [*taken, *(o.name for o in found)]), strict=True)
    return [
        *(Output(e.name if isinstance(e, Column) else name, e, found=False) for e, name in leading),
        *found,
    ]


def training_values(fitter: Fitter, contents: Contents) -> Floats:
    """The computed columns for the training rows, cross-fitted where they read the target."""
    result = np.empty((len(contents.outputs), fitter.rows))
    for values, output in zip(result, contents.outputs, strict=True):
        values[:] = fitter.values(output.computed)
    return result


def _recoded(fitter: Fitter, field: Field) -> list[Expr]:
    """An input as numbers without gaps: an indicator for each common level, or for its gaps."""
    column = Column(field.label, field.kind)
    if field.kind in _CATEGORIES:
        levels = fitter.common_levels(column, MOST_INDICATORS)
        return [Call(shaping.equals, [column], {"level": level}) for level in levels]
    has_gaps = is_gap(fitter.values(column)).any()
    return [_as_number(field), *([Call(rows.is_missing, [column])] if has_gaps else ())]


def _as_number(field: Field) -> Expr:
    """Itself, or a date's day or hour."""
    column = Column(field.label, field.kind)
    part = dates.hour if field.date_format == TIME_ALONE else dates.day_number
    return Call(part, [column]) if field.kind is Kind.DATE else column


def _is_indicator(expr: Expr) -> bool:
    """It has no gaps, and is best left at 0 and 1."""
    return isinstance(expr, Call) and expr.operator in (shaping.equals, rows.is_missing)


def _scaled(fitter: Fitter, output: Output) -> Output:
    values = fitter.values(output.expr)
    known = np.clip(values[~np.isnan(values)], -1e150, 1e150)
    known = known if len(known) >= fitter.cross_fit.smallest_group else known[:0]
    centre = known.mean() if len(known) else 0.0
    # A constant's deviation is rounding noise rather than zero, and would be magnified.
    scale = known.std() if len(known) and np.ptp(known) else 0.0
    # The centre needs digits down to the scale, as for years or timestamps.
    digits = 4 + int(np.log10(1 + abs(centre) / scale)) if scale else 15
    return replace(output, scaling=Scaling(rounded(centre, min(digits, 17)), rounded(scale) or 1.0))
