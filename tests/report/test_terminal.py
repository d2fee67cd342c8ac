import io
import subprocess
import sys

import numba
import numpy as np
import pytest

from fetchfe._report.page import render_page
from fetchfe._report.terminal import TerminalListener, print_findings, print_plan
from fetchfe._table.schema import Field
from fetchfe._table.target import Target
from fetchfe._table.values import Kind

LONG_FORMULA = " + ".join(["square(a)"] * 15)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def narrow_screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.delenv("TTY_INTERACTIVE", raising=False)


def listen(findings, fields=None):
    listener = TerminalListener()
    target = Target(np.zeros(9), np.ones(9), findings.contents.about.target)
    listener.started(fields or findings.contents.fields, target, "forest", "rmse")
    listener.progressed("Reading", 0, None)
    for step in range(201):
        listener.progressed("Searching", step / 200, findings.history[-1])
    listener.stopped()


def test_a_thousand_columns_take_a_few_lines_of_stderr(make_findings, capsys):
    fields = [Field(f"x{i}", Kind.NUMBER) for i in range(1000)] + [Field("day", Kind.DATE)]
    listen(make_findings(), fields)
    out, err = capsys.readouterr()
    assert not out
    assert "Task: regression" in err
    assert "number (1,000): x0, x1, x2, x3, x4, x5, x6, x7 and 992 more" in err
    assert "date (1): day" in err
    assert len(err.splitlines()) <= 10


def test_a_notebook_gets_plain_lines(make_findings, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as IPython's kernel does
    listen(make_findings())
    err = capsys.readouterr().err
    assert "100% Searching: 4 epochs, 2,100 candidates, 3 kept" in err
    assert not {"\x1b", "\r"} & set(err)


def test_a_terminal_gets_a_bar_and_its_cursor_back(make_findings, monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    listen(make_findings())
    assert "100%" in screen.getvalue()
    assert screen.getvalue().rindex("\x1b[?25h") > screen.getvalue().rindex("\x1b[?25l")
    assert sys.stderr is screen


def test_compiling_is_announced_once_and_only_during_a_fit(make_findings, capsys):
    listener, target = TerminalListener(), Target(np.zeros(9), np.ones(9), "y")
    listener.started([], target, "forest", "rmse")
    assert "Compiling" not in capsys.readouterr().err
    for kernel in (lambda: 1, lambda: 2):
        numba.njit(kernel)()
    assert capsys.readouterr().err.count("Compiling") == 1
    listener.stopped()
    listen(make_findings())
    numba.njit(lambda: 3)()
    assert "Compiling" not in capsys.readouterr().err


def test_a_fit_may_stop_before_it_starts(capsys):
    TerminalListener().stopped()
    assert capsys.readouterr() == ("", "")


def test_findings_show_contributions_and_close_with_the_verdict(make_findings, capsys):
    print_findings(make_findings(layout="numeric", dropped=["c"], warnings=["b may leak."]))
    out, err = capsys.readouterr()
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert [line for line in lines if line[2:4] == "% "] == ["75% a / b", "25% square(a)"]
    assert "Dropped: c" in lines
    assert "may leak" not in out
    assert lines[-2] == "Adding 2 features and dropping 1 column cut the error by 12.3%."
    assert not err


@pytest.mark.parametrize(
    ("reason", "words"),
    [("time budget", "its time budget was spent"), ("no more progress", "nothing more helped")],
)
def test_the_terminal_and_the_page_say_why_a_fit_stopped(make_findings, capsys, reason, words):
    findings = make_findings([], history=[], stopped_by=reason)
    print_findings(findings)
    for text in (capsys.readouterr().out, render_page(findings)):
        assert f"stopped because {words}." in text


def test_a_plan_shows_names_formulas_and_sentences(make_findings, capsys):
    print_plan(make_findings(gain=None).contents)
    out = capsys.readouterr().out
    assert "1. a_over_b\n    a / b\n    a divided by b.\n" in out
    assert "not measured" in out


@pytest.mark.parametrize("layout", ["all", "numeric"])
def test_scaling_is_a_note_and_no_part_of_a_formula(make_findings, capsys, layout):
    findings = make_findings(layout=layout)
    print_plan(findings.contents)
    for text in (capsys.readouterr().out, render_page(findings)):
        assert "a divided by b." in text
        assert "standardize(" not in text
        assert text.count("is standardised") == (layout == "numeric")


def test_a_long_formula_is_one_line_in_a_file(make_findings, capsys):
    findings = make_findings([LONG_FORMULA])
    print_findings(findings)
    print_plan(findings.contents)
    assert capsys.readouterr().out.count(findings.contents.outputs[0].expr.text) == 2


def test_a_long_name_is_folded_on_a_terminal(make_findings, monkeypatch):
    monkeypatch.setattr(sys, "stdout", screen := Terminal())
    print_findings(make_findings([f"count({'Z' * 200})"], name="Z" * 200, layout="new"))
    assert screen.getvalue().count("Z") == 200


def test_hostile_names_stay_text(hostile, capsys):
    text, findings = hostile
    listen(findings)
    assert f"Predicting {text} from" in capsys.readouterr().err
    for show, subject in [(print_findings, findings), (print_plan, findings.contents)]:
        show(subject)
        out = capsys.readouterr().out
        assert f"Dropped: {text}\n" in out
        assert all(output.expr.text in out for output in findings.contents.outputs)


def test_control_characters_and_missing_letters_are_spelt_out(make_findings, monkeypatch):
    name = "\x1b[2J\r価"
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", newline="\n", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    print_findings(make_findings([f"count(`{name}`)"], name=name))
    assert rb"count(`\x1b[2J\r\u4fa1`)" in stream.buffer.getvalue()


def test_the_terminal_imports_nothing_heavy():
    code = "import sys, fetchfe._report.terminal; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"autograd", "numba", "sklearn", "lightgbm"} & set(loaded)
