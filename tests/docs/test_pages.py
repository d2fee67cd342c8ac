"""The manual agrees with the code. The site's strict build checks its links and its index."""

import inspect
import re
import runpy
from dataclasses import fields
from operator import attrgetter
from pathlib import Path

import pytest
import typer

import fetchfe
from fetchfe._cli.commands import app
from fetchfe._expr.operator import REGISTRY
from fetchfe._fit import checkpoint
from fetchfe._plan.contents import Gain
from fetchfe._policy import file as policy_file
from fetchfe._pretrain import progress
from fetchfe._search.epoch import Epoch

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
REFERENCE = runpy.run_path(str(DOCS / "reference.py"))
COMMANDS = typer.main.get_command(app).commands


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))


def quoted_words(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))


def section(page, heading):
    return prose(DOCS / page).split(f"\n## {heading}\n")[1].split("\n## ")[0]


def as_built(page):
    return REFERENCE["with_reference"]((DOCS / page).read_text("utf-8"))


def described(thing):
    """The names that a docstring quotes, or lists as parameters or attributes."""
    text = inspect.getdoc(thing)
    listed = re.findall(r"(?m)^(\w+(?:, \w+)*)(?: : .*)?\n    ", text)
    return quoted_words(text) | set(", ".join(listed).split(", "))


def test_api_page_shows_every_public_name():
    shown = re.findall(r"(?m)^\.\. auto\w+:: fetchfe\.(\w+)$", as_built("api.md"))
    assert sorted(shown) == sorted(fetchfe.__all__)


@pytest.mark.parametrize("name", ["FetchTransformer", "Plan", "Labels"])
def test_every_public_member_is_described(name):
    owner = getattr(fetchfe, name)
    members = {m for m in vars(owner) if m[0] != "_" and not getattr(owner, m).__doc__}
    assert members - described(owner) == set()


@pytest.mark.parametrize(
    "name",
    [
        *["FetchTransformer", "Labels", "Related", "evaluate", "pretrain"],
        *["Plan.evaluate", "Plan.refit", "Plan.check", "Plan.to_sql"],
    ],
)
def test_docstring_names_every_parameter(name):
    documented = attrgetter(name)(fetchfe)
    parameters = inspect.signature(documented).parameters
    assert parameters.keys() - described(documented) - {"self", "X", "y", "tables"} == set()


def test_docstrings_name_the_fields_of_results():
    assert set(Gain.__struct_fields__) - described(Gain) == set()
    assert {field.name for field in fields(Epoch)} - described(fetchfe.FetchTransformer) == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_page_explains_every_option(name):
    text = as_built("commands.md").split(f"\n## {name}\n")[1].split("\n## ")[0]
    explained = " ".join(re.findall(r"(?m)^\| `([^`]+)` \| \w.* \|$", text))
    options = {flag for each in COMMANDS[name].params for flag in each.opts if flag[0] == "-"}
    assert set(re.findall(r"--[a-z-]+", explained)) == options
    assert COMMANDS[name].help in text


def test_operators_page_has_a_row_for_every_operator():
    first_cells = re.findall(r"(?m)^\| ([^|]+)(?:\|[^|\n]+){4}\|$", as_built("operators.md"))
    assert REGISTRY.keys() - quoted_words(" ".join(first_cells)) == set()


@pytest.mark.parametrize(
    ("heading", "record"),
    [
        ("Checkpoints", checkpoint.FORMAT.record_type),
        ("Policies", policy_file.Record),
        ("Training checkpoints", progress.Record),
    ],
)
def test_formats_page_lists_the_parts_of_each_record(heading, record):
    table = section("formats.md", heading).split("| Part of `record` |")[1]
    first_cells = " ".join(re.findall(r"(?m)^\| ([^|]+)\|", table))
    assert quoted_words(first_cells) == set(record.__struct_fields__)


def test_architecture_page_names_the_files_of_the_search():
    files = {path.name for path in (ROOT / "src/fetchfe/_search").glob("[a-z]*.py")}
    assert set(re.findall(r"`(\w+\.py)`", section("architecture.md", "The search"))) == files
