"""The commands. Each imports its work when it runs, so that --help answers at once."""

from typing import Annotated

from typer import Exit, Option

import fetchfe
from fetchfe._cli.commands.demo import Demo
from fetchfe._cli.commands.fit import Fit
from fetchfe._cli.commands.new_rows import Check, Transform
from fetchfe._cli.commands.plans import Edit, Export, Show
from fetchfe._cli.commands.pretrain import Pretrain
from fetchfe._cli.commands.upkeep import Evaluate, Refit
from fetchfe._cli.flags import application

app = application(Demo, Fit, Transform, Check, Show, Evaluate, Refit, Edit, Export, Pretrain)


@app.callback(invoke_without_command=True)
def overview(
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> None:
    """Find a few readable formulas that make a model better on new rows. Try: fetchfe demo"""
    if version:
        print(f"fetchfe {fetchfe.__version__}")
        raise Exit
