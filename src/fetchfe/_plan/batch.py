"""A plan's output for a whole table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._expr.computing import Applier
from fetchfe._expr.states import positions
from fetchfe._plan import tables as linked
from fetchfe._plan.contents import Category, Contents
from fetchfe._table.frame import Frame
from fetchfe._table.values import Columns, Floats, Keys, Values, as_keys, take

_BLOCK_ROWS = 32_768  # intermediate columns of this length stay in the processor's cache


def framed(contents: Contents, X: Any, reader: str = "the plan") -> Frame:
    """The rows under the plan's names. `reader` is what an error says is expecting those."""
    frame = Frame(X, contents.inputs, reader, [contents.about.target])
    frame.require(contents.required)
    return frame


def compute(
    contents: Contents, frame: Frame, columns: Columns, tables: Mapping[str, Any]
) -> Floats:
    """One column to a row of the result. `columns` are the frame's, as the plan reads them."""
    answers = linked.answers(contents, frame, tables) if contents.queries else {}
    result = np.empty((len(contents.outputs), len(frame)))
    for start in range(0, len(frame), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        block = result[:, rows]
        past = linked.Answered(answers, rows)
        applier = Applier(_block(columns, rows), block.shape[1], contents.states, past)
        for values, output in zip(block, contents.outputs, strict=True):
            values[:] = applier.values(output.computed)
    return result


def assemble(contents: Contents, frame: Frame, columns: Columns, values: Floats) -> Any:
    """The kept inputs and then the computed `values`, in the kind of table that the frame is.

    A model gets its categories in a pandas frame, since LightGBM reads no others.
    """
    is_for_model = contents.options.get("output") == "model"
    if contents.categories and is_for_model and not isinstance(frame.native, pd.DataFrame):
        frame = Frame(pd.DataFrame(index=range(len(frame))))
    categories = {c.column: _coded(c, columns[str(c.name)]) for c in contents.categories}
    names = [output.name for output in contents.outputs]
    return frame.assemble(contents.kept, names, values, categories)


def _coded(category: Category, values: Values) -> pd.Categorical:
    levels = np.array(category.levels, object if isinstance(values, Keys) else float)
    labels = pd.Index(category.labels, dtype=str if isinstance(values, Keys) else None)
    return pd.Categorical.from_codes(positions(levels, as_keys(values)), labels)


def _block(columns: Columns, rows: slice) -> Columns:
    """Operators work once per level, so a block must not carry the levels of every other."""
    return {
        name: part.compact() if isinstance(part, Keys) and len(part.levels) > _BLOCK_ROWS else part
        for name, part in take(columns, rows).items()
    }
