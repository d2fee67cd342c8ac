"""Turning chosen formulas into a plan, and into the values of the training rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fetchfe._errors import FetchError, unknown
from fetchfe._expr.computing import Fitter
from fetchfe._expr.describing import feature_names
from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._expr.operator import rounded
from fetchfe._expr.operators import dates, rows, shaping
from fetchfe._history.schema import Schema
from fetchfe._plan.contents import About, Contents, Output, Scaling
from fetchfe._plan.profile import profile_of
from fetchfe._table.schema import Field, Name
from fetchfe._table.spellings import TIME_ALONE
from fetchfe._table.values import Floats, Kind, is_gap

LAYOUTS = ("all", "new", "numeric")
MOST_INDICATORS = 30


def build(
    fitter: Fitter,
    inputs: Sequence[Name],
    fields: Sequence[Field],
    features: Sequence[Expr],
    dropped: Collection[str],
    layout: str,
    about: About,
    schema: Schema | None = None,
) -> Contents:
    """Freeze the features' statistics over all of the fitter's rows."""
    if layout not in LAYOUTS:
        raise unknown("output", layout, LAYOUTS)
    for expr in features:
        if expr.kind in (Kind.TEXT, Kind.DATE):
            raise FetchError(f"A feature must be a number, but {expr.text} is {expr.kind}.")
    kept = [field for field in fields if field.label not in dropped]
    taken = [*inputs, about.target]  # the command line writes the target beside the features
    if layout == "numeric":
        outputs = numeric_outputs(fitter, kept, features, taken)
    else:
        outputs = _named(features, taken)
    contents = Contents(
        tuple(inputs),
        tuple(fields),
        tuple(field.name for field in kept if layout == "all"),
        tuple(outputs),
        fitter.freeze(output.computed for output in outputs),
        tuple(field.name for field in fields if field.label in dropped),
        about,
        schema=schema or Schema(),
    )
    return replace(contents, profile=profile_of(contents, fitter))


def numeric_outputs(
    fitter: Fitter, kept: Sequence[Field], features: Sequence[Expr], taken: Sequence[Name] = ()
) -> list[Output]:
    """The whole table as standardised numbers without gaps: the inputs, and then the features."""
    found = _named(features, taken)
    recoded = [expr for field in kept for expr in _recoded(fitter, field)]
    leading = [
        Output(o.expr.name if isinstance(o.expr, Column) else o.name, o.expr, found=False)
        for o in _named(recoded, [*taken, *(output.name for output in found)])
    ]
    return [replace(o, scaling=_scaling(fitter, o.expr)) for o in [*leading, *found]]


def _named(exprs: Sequence[Expr], taken: Sequence[Name]) -> list[Output]:
    return list(map(Output, feature_names(exprs, taken), exprs))


def training_values(fitter: Fitter, contents: Contents) -> Floats:
    """The computed columns for the training rows, cross-fitted where they read the target."""
    result = np.empty((len(contents.outputs), fitter.rows))
    for values, output in zip(result, contents.outputs, strict=True):
        values[:] = fitter.values(output.computed)
    return result


def _recoded(fitter: Fitter, field: Field) -> list[Expr]:
    """An input as numbers: itself, its day or its hour, or an indicator for each common level."""
    column = Column(field.label, field.kind)
    if field.kind in (Kind.TEXT, Kind.CODE):
        keys = fitter.keys(column)
        common = np.sort(np.argsort(-keys.sizes(), kind="stable")[:MOST_INDICATORS])
        levels = keys.levels[common].tolist()
        return [Call(shaping.equals, [column], {"level": level}) for level in levels]
    part = dates.hour if field.date_format == TIME_ALONE else dates.day_number
    number = Call(part, [column]) if field.kind is Kind.DATE else column
    has_gaps = is_gap(fitter.values(column)).any()
    return [number, Call(rows.is_missing, [column])] if has_gaps else [number]


def _scaling(fitter: Fitter, expr: Expr) -> Scaling | None:
    """None for an indicator, which has no gaps and is best left at 0 and 1."""
    if isinstance(expr, Call) and expr.operator in (shaping.equals, rows.is_missing):
        return None
    values = fitter.values(expr)
    known = np.clip(values[~np.isnan(values)], -1e150, 1e150)
    centre = known.mean() if len(known) else 0.0
    # A constant's deviation is rounding noise rather than zero, and would be magnified.
    scale = known.std() if len(known) and np.ptp(known) else 0.0
    # The centre needs digits down to the scale, as for years or timestamps.
    digits = 4 + int(np.log10(1 + abs(centre) / scale)) if scale else 15
    return Scaling(rounded(centre, min(digits, 17)), rounded(scale) or 1.0)
