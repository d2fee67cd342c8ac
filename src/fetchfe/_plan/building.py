"""Turning chosen formulas into a plan, and into the values of the training rows."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count

import msgspec
import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.computing import Fitter
from fetchfe._expr.describing import feature_names
from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._expr.operators.encodings import ordinal
from fetchfe._history.schema import Schema
from fetchfe._plan.contents import About, Category, Contents, Output, Scaling
from fetchfe._plan.layout import Layout, scaling_of
from fetchfe._plan.profile import profile_of
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Floats, Kind

_UNSAFE = r'[][{}<:,"\x00-\x1f]+'  # in a column's name, for LightGBM or XGBoost
_UNFITTED = Scaling(0.0, 1.0)


def build(
    fitter: Fitter,
    inputs: Sequence[Name],
    fields: Sequence[Field],
    features: Sequence[Expr],
    dropped: Collection[str],
    layout: Layout,
    about: About,
    schema: Schema | None = None,
    names: Mapping[Expr, str] | None = None,
) -> Contents:
    """Freeze the features' statistics over all of the fitter's rows. `names` are the user's."""
    for expr in features:
        if expr.kind in (Kind.TEXT, Kind.DATE):
            raise FetchError(f"A feature must be a number, but {expr.text} is {expr.kind}.")
    used = {f: layout.columns(fitter, _column(f)) for f in fields if f.label not in dropped}
    if layout.inputs != "none":
        dropped = {*dropped, *(field.label for field, columns in used.items() if not columns)}
    untouched = layout.inputs == "untouched"
    kept = [f for f, own in used.items() if own and (untouched or layout.is_category(own[0]))]
    recoded = [column for field, own in used.items() if field not in kept for column in own]

    taken = [*inputs, about.target]  # the command line writes the target beside the features
    renamed = _safe_names(used, taken) if layout.safe_names else {}
    outputs = _outputs(recoded, features, [*taken, *renamed.values()], names or {}, renamed)
    categories = (Category(f.name, (), layout.most_levels, renamed.get(f.label)) for f in kept)
    contents = Contents(
        tuple(inputs),
        tuple(fields),
        tuple(field.name for field in kept),
        tuple(replace(o, scaling=_UNFITTED) if layout.scales(o.expr) else o for o in outputs),
        dropped=tuple(field.name for field in fields if field.label in dropped),
        about=about,
        schema=schema or Schema(),
        categories=() if untouched else tuple(categories),
    )
    return renewed(contents, fitter)


def renewed(contents: Contents, fitter: Fitter) -> Contents:
    """The same formulas and names, with all that is learned from rows learned from the fitter's."""
    columns = {field.name: _column(field) for field in contents.fields}

    def scaled(output: Output) -> Output:
        scaling = scaling_of(fitter.values(output.expr), fitter.cross_fit.smallest_group)
        return replace(output, scaling=scaling)

    def levelled(category: Category) -> Category:
        levels = fitter.common_levels(columns[category.name], category.most_levels)
        return msgspec.structs.replace(category, levels=tuple(levels))

    # Accented letters come from single rows, and only the SQL for a column that is read needs them.
    read = {field.name for field in (*contents.needed, *contents.linking)}
    fields = (
        msgspec.structs.replace(f, accented="") if f.accented and f.name not in read else f
        for f in contents.fields
    )
    contents = replace(
        contents,
        fields=tuple(fields),
        outputs=tuple(scaled(output) if output.scaling else output for output in contents.outputs),
        states=fitter.freeze(output.expr for output in contents.outputs),
        categories=tuple(map(levelled, contents.categories)),
    )
    return replace(contents, profile=profile_of(contents, fitter))


def training_values(fitter: Fitter, contents: Contents) -> Floats:
    """The computed columns for the training rows, cross-fitted where they read the target."""
    result = np.empty((len(contents.outputs), fitter.rows))
    for values, output in zip(result, contents.outputs, strict=True):
        values[:] = fitter.values(output.computed)
    return result


def _column(field: Field) -> Column:
    return Column(field.label, field.kind)


def _outputs(
    recoded: Sequence[Expr],
    features: Sequence[Expr],
    taken: Sequence[Name],
    given: Mapping[Expr, str],
    renamed: Mapping[str, str],
) -> list[Output]:
    """The recoded inputs, and then the features. One that replaces an input takes its name."""
    made = iter(feature_names([e for e in features if e not in given], [*taken, *given.values()]))
    found = [Output(given.get(expr) or next(made), expr) for expr in features]
    spare = feature_names(recoded, [*taken, *(output.name for output in found)])
    leading = []
    for expr, name in zip(recoded, spare, strict=True):
        own = expr.args[0] if isinstance(expr, Call) and expr.operator is ordinal else expr
        name = renamed.get(own.name, own.name) if isinstance(own, Column) else name
        leading.append(Output(name, expr, found=False))
    return [*leading, *found]


def _safe_names(fields: Collection[Field], taken: Sequence[Name]) -> dict[str, str]:
    """Other names for the inputs that need one. To LightGBM, a space is an underscore."""
    plain = {field.label for field in fields if not re.search(f" |{_UNSAFE}", field.label)}
    seen, others, names = set(plain), set(map(str, taken)), {}
    for field in fields:
        stem = name = re.sub(_UNSAFE, "_", field.label)
        if field.label not in plain:
            for copy in count(2):
                if name.replace(" ", "_") not in seen and name not in others - {field.label}:
                    break
                name = f"{stem}_{copy}"
            seen.add(name.replace(" ", "_"))
        if name != field.name:
            names[field.label] = name
    return names
