"""Recognising a plan's own training table, to which its statistics would hand back the target."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError, listing
from fetchfe._plan.contents import Contents
from fetchfe._table.frame import Frame
from fetchfe._table.values import Columns, Keys, Values, narrowed


def fingerprints(batches: Iterable[Columns]) -> dict[str, str]:
    """Of each column's cells in their order, however the rows are cut into batches."""
    digests: dict[str, hashlib.blake2b] = {}
    for columns in batches:
        for label, values in columns.items():
            digest = digests.setdefault(label, hashlib.blake2b(digest_size=8))
            digest.update(cell_hashes(values).astype("<u8").tobytes())
    return {label: digest.hexdigest() for label, digest in digests.items()}


def cell_hashes(values: Values) -> np.ndarray:
    """Fractions count in single precision, which survives a trip through a text file."""
    if isinstance(values, Keys):
        return np.append(pd.util.hash_array(values.levels), np.uint64(0))[values.codes]
    numbers = np.where(values % 1 == 0, values, narrowed(values, 32)) + 0.0
    return pd.util.hash_array(np.nan_to_num(numbers, nan=np.inf))


def is_training_table(contents: Contents, batches: Iterable[Frame]) -> bool:
    """Whether the batches together have every input that the plan needs as it was at fit, and
    every other input too, as far as they have it."""
    known = contents.record.input_fingerprints if contents.record else {}

    def read() -> Iterable[Columns]:
        rows = 0
        for frame in batches:
            if (rows := rows + len(frame)) > contents.about.rows:
                raise FetchError("There are more rows.")
            present = known.keys() & map(str, frame.names)
            yield frame.read([field for field in contents.fields if field.label in present])

    try:
        found = fingerprints(read()) if known else {}
    except FetchError:  # such as a cell that cannot be read, which no training row had
        return False
    return bool(found) and found.items() <= known.items()


def refuse(contents: Contents, batches: Iterable[Frame]) -> None:
    if (leaking := contents.leaking) and is_training_table(contents, batches):
        raise FetchError(
            f"These are the rows that the plan learned from, so {listing(leaking)} would hand each "
            "row its own target. Train on the rows from fit_transform or refit_transform (--output "
            "of fit or refit), or pass frozen=True (--frozen) for the stored statistics."
        )
