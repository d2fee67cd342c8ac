"""Run a command, with its warnings and failures as lines for a person."""

import os
import warnings
from collections.abc import Sequence
from functools import cache

import typer

from fetchfe._cli.messages import describe, say
from fetchfe._errors import FetchWarning


def run(app: typer.Typer, arguments: Sequence[str]) -> int:
    """Run one command and return its exit status. A failure is one line on standard error."""
    say_once = cache(say)  # a warning may arise for each batch, or in several places
    with warnings.catch_warnings():
        warnings.simplefilter("always", FetchWarning)
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {message}")
        try:
            return app(arguments or ["--help"], prog_name="fetchfe", standalone_mode=False) or 0
        except typer.TyperException as mistake:
            say(f"Error: {mistake.format_message()}")
            return mistake.exit_code
        except Exception as error:
            if os.environ.get("FETCHFE_TRACEBACK"):
                raise
            say(f"Error: {describe(error)}")
            return 1
