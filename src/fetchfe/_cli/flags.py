"""Commands as classes, whose fields are their flags.

A field is one flag, or a group of flags that several commands can share. Typer reads only a
function's parameters, so `application` hands it each class's flags as those.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, fields
from inspect import Parameter, Signature
from typing import Any, ClassVar, dataclass_transform, get_origin

from typer import Argument, Option, Typer, TyperException

from fetchfe._errors import FetchError

REQUIRED: Any = ...  # Typer's default for a flag that has none


class UsageError(TyperException):
    exit_code = 2  # as for the mistakes that Typer finds


@dataclass_transform(kw_only_default=True)
class Flags:
    """A dataclass of flags, which the help shows in a `panel` of their own if it has one."""

    _panel: ClassVar[str | None]

    def __init_subclass__(cls, panel: str | None = None) -> None:
        cls._panel = panel
        dataclass(cls, kw_only=True)

    def refuse(self, why: str, but: Collection[str] = ()) -> None:
        """Fail if any of these flags was given."""
        for each in _parameters(type(self)):
            if each.name not in but and getattr(self, each.name) not in (each.default.default, []):
                raise FetchError(f"{each.default.param_decls[0]} {why}.")


class Command(Flags):
    """Its docstring is its help."""

    def run(self) -> int | None:
        """Return the exit status, if that is not 0."""
        raise NotImplementedError


def flag(metavar: str | None, text: str, *spellings: str, default: Any = None, **more: Any) -> Any:
    """It is spelt as its field is named, unless it has `spellings`. A list is repeatable."""
    option = Option(default, *spellings, metavar=metavar, help=text, **more)
    return field(default=default, metadata={"typer": option})


def switch(text: str, *spellings: str) -> Any:
    return flag(None, text, *spellings, default=False)


def argument(metavar: str, text: str, default: Any = REQUIRED) -> Any:
    return field(metadata={"typer": Argument(default, metavar=metavar, help=text)})


def application(*commands: type[Command]) -> Typer:
    app = Typer(
        add_completion=False,
        rich_markup_mode="markdown",  # it wraps paragraphs to the terminal, as the manual does
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for command in commands:
        app.command(command.__name__.lower(), help=command.__doc__)(_as_function(command))
    return app


def _as_function(command: type[Command]) -> Callable[..., int | None]:
    def run(**given: Any) -> int | None:
        return _filled(command, given).run()

    vars(run)["__signature__"] = Signature(list(_parameters(command)))
    return run


def _parameters(group: Any) -> Iterator[Parameter]:
    for each in fields(group):
        if not each.metadata:
            yield from _parameters(each.type)
            continue
        declared = copy(each.metadata["typer"])
        declared.rich_help_panel = declared.rich_help_panel or group._panel
        if declared.param_decls == ():  # an argument has None
            declared.param_decls = (f"--{each.name.replace('_', '-')}",)
        yield Parameter(each.name, Parameter.KEYWORD_ONLY, default=declared, annotation=each.type)


def _filled(group: Any, given: Mapping[str, Any]) -> Any:
    values = {}
    for each in fields(group):
        value = given[each.name] if each.metadata else _filled(each.type, given)
        values[each.name] = [] if value is None and get_origin(each.type) is list else value
    return group(**values)
