"""The command line: arguments, data files and messages."""

import sys
from collections.abc import Sequence

from fetchfe._cli.commands import app
from fetchfe._cli.running import run


def main(arguments: Sequence[str] | None = None) -> int:
    return run(app, sys.argv[1:] if arguments is None else arguments)
