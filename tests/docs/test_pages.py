"""The pages agree with each other and with the code."""

import inspect
import re
import runpy
from dataclasses import fields
from pathlib import Path

import pytest

import fetchfe
from fetchfe._fit import checkpoint
from fetchfe._policy import file as policy_file
from fetchfe._pretrain import progress
from fetchfe._search.epoch import Epoch

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    links = re.findall(r'(?:\]\(|src="|href=")([^)"\s]+)', text)
    return [link for link in links if not re.match(r"\w+:", link)]


def quoted_words(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))


def section(page, heading):
    return prose(DOCS / page).split(f"\n## {heading}\n")[1].split("\n## ")[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in relative_links(page) if not resolves(link)] == []


def test_index_lists_every_page():
    listed = {link.partition("#")[0] for link in relative_links(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - listed == {"README.md"}


def test_operators_page_is_current():
    expected = runpy.run_path(str(DOCS / "operators.py"))["render"]()
    assert (DOCS / "operators.md").read_text("utf-8") == expected, "Run python docs/operators.py"


@pytest.mark.parametrize("name", ["FetchTransformer", "evaluate", "pretrain"])
def test_api_page_names_every_parameter(name):
    parameters = inspect.signature(getattr(fetchfe, name)).parameters
    assert parameters.keys() - quoted_words(section("api.md", name)) == set()


@pytest.mark.parametrize("method", ["evaluate", "refit", "check", "to_sql"])
def test_api_page_names_the_parameters_of_a_plans_methods(method):
    parameters = inspect.signature(getattr(fetchfe.Plan, method)).parameters
    assert parameters.keys() - quoted_words(section("api.md", "Plan")) == {"self"}


def test_api_page_names_the_public_surface():
    members = [name for name in vars(fetchfe.Plan) if not name.startswith("_")]
    names = {*fetchfe.__all__, *members, *(field.name for field in fields(Epoch))}
    assert names - quoted_words(prose(DOCS / "api.md")) == set()


@pytest.mark.parametrize(
    ("heading", "record"),
    [
        ("Checkpoints", checkpoint.Record),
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
