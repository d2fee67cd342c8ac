"""What a plan remembers of the file from which it learned. No path is part of that."""

from dataclasses import replace
from typing import Any

import msgspec

from fetchfe._cli.files.numerals import PLAIN
from fetchfe._cli.files.source import Source
from fetchfe._cli.training import Training
from fetchfe._plan.contents import Contents, Reading


def noted(contents: Contents, source: Source, training: Training) -> Contents:
    """A file that shows no decimal mark leaves the plan's as it was."""
    mark: Any = contents.reading.decimal if training.decimal in (None, PLAIN) else training.decimal
    if record := contents.record:
        record = msgspec.structs.replace(record, options=record.options | training.roles.recorded)
    return replace(contents, reading=Reading(tuple(source.options.missing), mark), record=record)
