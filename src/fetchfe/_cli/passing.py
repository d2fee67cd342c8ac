"""Which of a file's columns are written beside the computed ones, and under what headings."""

import re
from collections.abc import Collection

from fetchfe._cli.arguments import split_names
from fetchfe._cli.files.source import Source
from fetchfe._errors import FetchError, listing
from fetchfe._plan.contents import Contents
from fetchfe._table.values import Kind

_NAMES_AN_ID = re.compile(r"(?i:(?<![a-z])(id|uuid|guid|key)(?![a-z]))|[a-z](Id|ID|Key)$")


def computed_columns(contents: Contents) -> list[str]:
    return [*(str(c.column) for c in contents.categories), *(o.name for o in contents.outputs)]


def asked_columns(
    source: Source, lists: list[str] | None, protected: Collection[object]
) -> list[str]:
    """Those that --passthrough names."""
    names = list(map(source.column, split_names(lists, source.names)))
    if refused := [name for name in names if name in map(str, protected)]:
        raise FetchError(f"{listing(refused)} is protected, so --passthrough cannot name it.")
    return names


def for_training(contents: Contents, source: Source, others: Collection[object]) -> dict[str, str]:
    """The inputs that the model takes as they came, and the `others`, such as the target."""
    return _headings(contents, source, {*unchanged(contents), *others})


def for_new_rows(contents: Contents, source: Source, asked: Collection[str]) -> dict[str, str]:
    """All but the inputs that the plan replaces. Ids, keys and times stay even so."""
    schema = contents.schema
    keys = (key for table in schema.tables if not table.parent for key in table.parent_keys)
    linking = {*(key.label for key in keys), str(contents.options.get("time_order"))}
    replaced = {
        field.label
        for field in contents.fields
        if field.name not in contents.dropped
        and not (field.kind is Kind.DATE or field.label in linking)
        and not _NAMES_AN_ID.search(field.label)
    }
    protected = set(map(str, contents.record.protected if contents.record else ()))
    passed = set(source.names) - replaced - protected
    return _headings(contents, source, {*passed, *unchanged(contents), *asked})


def unchanged(contents: Contents) -> set[str]:
    return set(map(str, contents.kept)) - {str(category.name) for category in contents.categories}


def _headings(contents: Contents, source: Source, passed: Collection[object]) -> dict[str, str]:
    """In the file's order. An input whose name its recoded form has taken gets another."""
    computed, inputs = computed_columns(contents), {field.label for field in contents.fields}
    headings = {}
    for name, saved in zip(source.names, source.saved_names, strict=True):
        if name in passed:
            # A name takes the plan's letter case, as in the library, but keeps the file's spaces.
            heading = saved if name.strip() == saved.strip() else name
            headings[name] = f"{name}_original" if name in inputs and name in computed else heading
    taken = [*computed, *(heading for name, heading in headings.items() if heading != name)]
    if clashes := [name for name in headings if name in taken and name not in inputs]:
        raise FetchError(
            f"{source.path} already has {listing(clashes)}, which the plan adds. "
            "Use the file as it was before transform, or rename those columns."
        )
    return headings
