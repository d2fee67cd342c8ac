"""A plan for one record at a time."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fetchfe._errors import FetchError, listing
from fetchfe._expr.computing import Applier
from fetchfe._plan import tables as linked
from fetchfe._plan.contents import Contents
from fetchfe._table.frame import Frame, as_name, respelt
from fetchfe._table.schema import Name


class Compiled:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    def __call__(self, record: Mapping[Any, Any], tables: Mapping[str, Any]) -> dict[Name, Any]:
        contents = self._contents
        cells = {str(name): cell for name, cell in record.items()}
        if any(str(name) not in cells for name in contents.required):
            labels = respelt(record, [*contents.inputs, contents.about.target])
            cells = dict(zip((str(as_name(n)) for n in labels), record.values(), strict=True))
            if missing := [name for name in contents.required if str(name) not in cells]:
                raise FetchError(f"The record lacks {listing(missing)}.")
        columns = {field.label: field.read_cell(cells[field.label]) for field in contents.needed}
        answers = {}
        if contents.queries:
            row = pd.DataFrame([{field.label: cells[field.label] for field in contents.linking}])
            answers = linked.answers(contents, Frame(row), tables)
        applier = Applier(columns, 1, contents.states, linked.Answered(answers, slice(None)))
        result = {name: cells[str(name)] for name in contents.kept}
        return result | {o.name: float(applier.values(o.computed)[0]) for o in contents.outputs}
