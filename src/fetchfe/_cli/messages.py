"""Messages go to standard error, a line each, and leave standard output to results."""

import sys

from fetchfe._errors import FetchError
from fetchfe._report.wording import visible


def say(message: str) -> None:
    """Print one line, in which control characters from a user's file cannot steer the terminal."""
    print(visible(" ".join(map(str.strip, message.splitlines()))), file=sys.stderr)


def emit(content: bytes) -> None:
    """Print a result for a program to read, in UTF-8 whatever the locale."""
    sys.stdout.buffer.write(content)
    sys.stdout.flush()


def describe(error: Exception) -> str:
    if isinstance(error, FetchError):
        return str(error)
    if isinstance(error, OSError):
        cause = error.strerror or error
        return f"{cause}: {error.filename}" if error.filename else str(cause)
    return f"{type(error).__name__}: {error} (set FETCHFE_TRACEBACK=1 to see where)"
