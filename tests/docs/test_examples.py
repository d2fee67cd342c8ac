"""Runs each page's Python examples and `fetchfe` commands, in order, in a folder of its own.

The line `<!-- not run: why -->` above an example leaves it out. Readers do not see that line.
"""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from fetchfe import FetchTransformer
from fetchfe._cli import demo_shop, main
from fetchfe._cli.demo_patients import heart_table, new_patients
from fetchfe._expr.operator import REGISTRY
from fetchfe._fit.options import check_options
from fetchfe._policy.policies import make_policy
from fetchfe._pretrain import train, training
from fetchfe._search.budget import Budget
from fetchfe._search.config import PRESETS

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^(<!-- not run: .+? -->\n+)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
SHELLS = {"sh", "bash", "shell"}


class Example(NamedTuple):
    line: int
    code: str | list[str]  # Python, or a command's arguments


def examples(text):
    found = []
    for fence in FENCE.finditer(text):
        not_run, language, body = fence.groups()
        line = text.count("\n", 0, fence.start(3))
        if language == "python" and not not_run:
            found.append(Example(line, body))
        elif language in SHELLS and not not_run:
            commands = re.findall(r"(?:^|&& )fetchfe ([^&\n]*)", body.replace("\\\n", ""), re.M)
            found += [Example(line, shlex.split(command, comments=True)) for command in commands]
    return found


PAGES = {
    page.relative_to(ROOT).as_posix(): found
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (found := examples(page.read_text("utf-8")))
}


@pytest.fixture
def quick_fits(monkeypatch):
    """The example's own options are still checked, and its policy is still loaded."""
    fit = FetchTransformer._fit

    def quick_fit(search, *data):
        given = search.get_params(deep=False)
        check_options(given)
        make_policy(search.policy, 0)
        assert (search.scheduler or "tcp://127.0.0.1:").startswith("tcp://127.0.0.1:")
        search.set_params(time_budget=None, max_epochs=0, policy="random", n_jobs=1)
        if search.related and not search.operators:
            search.set_params(operators=["past_days_since"], max_features=1)
        try:
            return fit(search, *data)
        finally:
            search.set_params(**given)

    monkeypatch.setattr(FetchTransformer, "_fit", quick_fit)
    monkeypatch.setitem(PRESETS, "default", replace(PRESETS["default"], batches=2))
    monkeypatch.setattr(demo_shop, "CUSTOMERS", 400)


@pytest.fixture
def quick_pretraining(monkeypatch):
    """One task, and no update."""
    tasks = {"tasks_per_step": 1, "left_out_per_step": 0, "validation_tasks": 1}
    recipe = replace(training.RECIPE, updates_per_step=0, **tasks)
    monkeypatch.setattr(training, "RECIPE", recipe)
    monkeypatch.setattr(train, "Budget", lambda seconds, steps: Budget(None, 1))


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    """What the pages take the reader to have: heart.csv, new.csv, and a folder to pre-train on."""
    monkeypatch.chdir(tmp_path)
    heart_table(500, seed=0).to_csv("heart.csv", index=False)
    new_patients().to_csv("new.csv", index=False)
    Path("tables").mkdir()
    index = [{"file": f"{seed}.parquet", "target": "disease"} for seed in range(2)]
    for seed, entry in enumerate(index):
        heart_table(200, seed).to_parquet(f"tables/{entry['file']}")
    Path("tables/index.json").write_text(json.dumps(index))


@pytest.mark.usefixtures("quick_fits", "quick_pretraining", "readers_files")
@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page):
    namespace = {"__name__": "__main__"}
    with mock.patch.dict(REGISTRY):  # one page declares an operator
        for line, code in PAGES[page]:
            if isinstance(code, str):
                # The blank lines make a traceback point at the page's own line.
                exec(compile("\n" * line + code, ROOT / page, "exec"), namespace)
            else:
                assert "--scheduler" not in code, f"{page}:{line} needs a cluster; mark it."
                assert main(code) == 0, f"{page}:{line}: fetchfe {shlex.join(code)}"


def test_examples_are_found_unless_marked():
    text = (
        "```python\nx = 1\n```\n"
        "<!-- not run: needs a cluster -->\n\n```sh\nfetchfe fit far.csv\n```\n"
        "```json\n{}\n```\n"
        "```sh\npip install . && fetchfe demo\nfetchfe show \\\n  'a plan.json'  # prints\n```\n"
    )
    assert examples(text) == [(1, "x = 1\n"), (12, ["demo"]), (12, ["show", "a plan.json"])]
