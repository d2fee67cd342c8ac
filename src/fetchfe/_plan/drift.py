"""Comparing new rows with the profile of the training rows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fetchfe._plan.contents import Contents
from fetchfe._table.frame import Frame
from fetchfe._table.values import Columns, Floats


def check(contents: Contents, X: Any, tables: Mapping[str, Any]) -> pd.DataFrame:
    raise NotImplementedError


def warn_of_gross_changes(
    contents: Contents, frame: Frame, columns: Columns, values: Floats
) -> None:
    """`columns` are the inputs that the plan has read, and `values` those that it computed."""
