"""The package's error and warning, and the wording that its messages share."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack

_LISTED = 8
_LIBRARIES = ("fetchfe", "sklearn", "joblib")  # whose frames lie between a warning and its user


class FetchError(ValueError):
    """A table, option or file cannot be used. The message names the cause."""

    __module__ = "fetchfe"


class FetchWarning(UserWarning):
    """The work went on, but its result deserves a second look."""

    __module__ = "fetchfe"


def warn(message: str, quoting: str = "") -> None:
    """Issue a `FetchWarning`. A plan may store `message`, so only `quoting` may hold cells."""
    warning = FetchWarning(f"{message} {quoting}".rstrip())
    vars(warning)["stored"] = message
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    ours = takewhile(lambda module: module.partition(".")[0] in _LIBRARIES, modules)
    warnings.warn(warning, stacklevel=1 + len(list(ours)))  # at the user's line


@contextmanager
def overheard() -> Iterator[list[str]]:
    """Our warnings within the block as a plan stores them, whatever the user's filters hide.

    All are passed on whole.
    """
    messages: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FetchWarning)
            yield messages
    finally:
        ours = (each.message for each in caught if each.category is FetchWarning)
        messages += dict.fromkeys(getattr(warning, "stored", str(warning)) for warning in ours)
        for each in caught:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def listing(names: Iterable[object]) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - _LISTED} more" if len(quoted) > _LISTED else ""
    return ", ".join(quoted[:_LISTED]) + rest


def unknown(what: str, name: object, choices: Collection[object]) -> FetchError:
    """The error for a name that is not among the choices, with the nearest one suggested."""
    spellings = {str(choice).casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), spellings, n=1)
    if nearest:
        return FetchError(f"Unknown {what} {name!r}. Did you mean {spellings[nearest[0]]!r}?")
    advice = f"Choose from {listing(choices)}." if choices else "There are none."
    return FetchError(f"Unknown {what} {name!r}. {advice}")
