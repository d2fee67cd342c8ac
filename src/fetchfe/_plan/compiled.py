"""A plan for one record at a time. All that does not depend on the record is done beforehand."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fetchfe._errors import FetchError, listing
from fetchfe._expr.linked import linked_parts
from fetchfe._expr.nodes import Column
from fetchfe._expr.one_row import Program
from fetchfe._plan import tables as linked
from fetchfe._plan.contents import Contents
from fetchfe._table.frame import Frame, as_name, respelt
from fetchfe._table.schema import Name
from fetchfe._table.values import Keys, Scalar, Values


class Compiled:
    """A call changes nothing in it, so threads may share it."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._required = frozenset(map(str, contents.required))
        self._kept = [] if contents.categories else [(name, str(name)) for name in contents.kept]
        self._readers = [(field.label, field.scalar) for field in contents.needed]
        self._names = [output.name for output in contents.outputs]
        place = {field.label: i for i, field in enumerate(contents.needed)}
        self._categories = [
            (each.column, place[str(each.name)], dict(zip(each.levels, each.labels, strict=True)))
            for each in contents.categories
        ]
        exprs = [output.computed for output in contents.outputs]
        self._leaves = linked_parts(exprs)
        columns = [Column(field.label, field.kind) for field in contents.needed]
        self._program = Program([*columns, *self._leaves], exprs, contents.states)

    def __call__(self, record: Mapping[Any, Any], tables: Mapping[str, Any]) -> dict[Name, Any]:
        cells = {str(name): cell for name, cell in record.items()}
        if not cells.keys() >= self._required:
            cells = self._respelt(record)
        values: list[Any] = [read(cells[label]) for label, read in self._readers]
        if self._leaves:
            values += self._answers(cells, tables)
        result = {name: cells[label] for name, label in self._kept}
        for name, place, labels in self._categories:
            result[name] = labels.get(values[place])
        result.update(zip(self._names, self._program(values), strict=True))
        return result

    def _respelt(self, record: Mapping[Any, Any]) -> dict[str, Any]:
        contents = self._contents
        labels = respelt(record, [*contents.inputs, contents.about.target])
        cells = dict(zip((str(as_name(n)) for n in labels), record.values(), strict=True))
        if missing := [name for name in contents.required if str(name) not in cells]:
            raise FetchError(f"The record lacks {listing(missing)}.")
        return cells

    def _answers(self, cells: Mapping[str, Any], tables: Mapping[str, Any]) -> list[Scalar]:
        row = pd.DataFrame([{field.label: cells[field.label] for field in self._contents.linking}])
        answers = linked.answers(self._contents, Frame(row), tables)
        return [_only(answers[leaf.query]) for leaf in self._leaves]


def _only(values: Values) -> Scalar:
    if isinstance(values, Keys):
        return values.levels[values.codes[0]] if values.codes[0] >= 0 else None
    return values.item()
