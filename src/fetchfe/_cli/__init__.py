"""The command line: arguments, data files and messages."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache

from typer import TyperException

from fetchfe._cli.commands import app
from fetchfe._cli.messages import describe, say
from fetchfe._errors import FetchWarning


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. A failure is one line on standard error."""
    # Importing and compiling make millions of lasting objects, which the collector would rescan.
    gc.set_threshold(100_000)
    arguments = sys.argv[1:] if arguments is None else arguments
    say_once = cache(say)  # a warning may arise for each batch, or in several places
    with warnings.catch_warnings():
        warnings.simplefilter("always", FetchWarning)
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {message}")
        try:
            return app(arguments or ["--help"], prog_name="fetchfe", standalone_mode=False) or 0
        except TyperException as mistake:
            say(f"Error: {mistake.format_message()}")
            return mistake.exit_code
        except Exception as error:
            if os.environ.get("FETCHFE_TRACEBACK"):
                raise
            say(f"Error: {describe(error)}")
            return 1
