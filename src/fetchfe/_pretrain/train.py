"""The public face of pre-training."""

import hashlib
import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import asdict
from numbers import Integral, Real
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from fetchfe._errors import FetchError, FetchWarning, unknown
from fetchfe._files import StrPath, check_writable, same_file
from fetchfe._fit.checkpoint import identify_table
from fetchfe._models.workers import open_workers
from fetchfe._policy import file
from fetchfe._policy.chooser import Chooser
from fetchfe._policy.network import Network, Shape
from fetchfe._policy.policies import LearningPolicy, saved_heads
from fetchfe._pretrain import choices, training
from fetchfe._pretrain.library import Tables, as_task, read_tables
from fetchfe._pretrain.progress import TrainingRun
from fetchfe._pretrain.rounds import HEADS, LEFT_OUT, PROPOSING, Corpus
from fetchfe._search.budget import Budget


def pretrain(
    tables: Tables,
    output: StrPath,
    *,
    time_budget: float | None = 600.0,
    max_steps: int | None = None,
    start_from: StrPath | None = None,
    head: str | None = None,
    checkpoint: StrPath | None = None,
    n_jobs: int | None = -1,
    scheduler: str | None = None,
    random_state: int = 0,
    verbose: int = 0,
) -> pd.DataFrame:
    """Train a policy on your tables and on synthetic ones, for `FetchTransformer(policy=output)`.

    Parameters
    ----------
    tables : folder, or list of folders or of (X, y)
        A folder holds Parquet files and an index.json that lists them. A table needs no target,
        so y may be None. Every sixth table, from the second on, is left out of training to
        validate.
    output : path
        Where the weights that did best in validation are saved, each time that they change.
    time_budget, max_steps : number or None
        The run ends at whichever comes first. Without a clock, the seed fixes the result.
    start_from : "pretrained" or a policy file
        Weights to go on from, in another file than `output`. Unset, training starts from scratch.
    head : "proposing" or "choosing"
        Train only that head of the network. Unset, both are trained.
    checkpoint : path
        A file that is saved after every step, and from which a killed run resumes.
    n_jobs, scheduler, random_state, verbose
        As in `FetchTransformer`.

    Returns
    -------
    DataFrame
        A row per validation: its `step` and `phase`, the share of the best `credit` that the
        proposals reach, and the `loss` in foreseeing what choices gain after so many `lessons`.
    """
    _check_limits(time_budget, max_steps, random_state)
    if head not in (None, *HEADS):
        raise unknown("head", head, HEADS)
    _check_files(output, checkpoint, start_from)
    budget, seed = Budget(time_budget, max_steps), int(random_state)
    problems = read_tables(tables)
    tasks = [as_task(problem) for problem in problems]
    corpus = Corpus(tasks, tasks[LEFT_OUT])
    del corpus.training[LEFT_OUT]
    rng = np.random.default_rng(seed)
    network, chooser = Network.untrained(Shape(), rng), Chooser.untrained(rng)
    if start_from is not None:
        network, chooser = saved_heads(start_from, "start_from", ["pretrained"])
    elif head is not None:  # the other head must still work
        shipped = saved_heads("pretrained", "start_from", [])
        network, chooser = (network, shipped[1]) if head == PROPOSING else (shipped[0], chooser)
    run = TrainingRun(LearningPolicy(network, chooser, rate=0), network, [])
    identity = {
        "tables": hashlib.sha256(repr([*map(identify_table, problems)]).encode()).hexdigest(),
        "random_state": str(seed),
        "max_steps": str(max_steps),
        "start_from": str(start_from and Path(start_from).name),
    } | ({"head": head} if head else {})
    if checkpoint is not None and Path(checkpoint).exists():
        run.load(checkpoint, identity)
        budget.charge(run.seconds)

    def save(examined: bool) -> None:
        if examined:
            counts = {name: len(part) for name, part in corpus._asdict().items()}
            history = {"steps": run.steps, "exams": msgspec.to_builtins(run.exams)}
            recipe = asdict(training.RECIPE) | asdict(choices.RECIPE) | identity | counts | history
            file.save(output, run.best, run.policy.chooser, recipe)
        if checkpoint is not None:
            run.save(checkpoint, identity)
        if verbose:
            _show(run, budget, examined)

    with warnings.catch_warnings(action="ignore"), open_workers(corpus, n_jobs, scheduler) as pool:
        trainer = training.Trainer(run.policy, [head] if head else HEADS, pool, seed, budget)
        _train(run, trainer, chooser, budget, save)
    if not run.steps:
        problem = "The time budget ran out before the first training step"
        if Path(output).exists():
            raise FetchError(f"{problem}, so {output} is left as it was. Allow more time.")
        save(True)
        warnings.warn(
            f"{problem}, so {output} holds the starting weights.", FetchWarning, stacklevel=2
        )
    return pd.DataFrame(msgspec.to_builtins(run.exams)).drop(columns=["done", "tasks"])


def _train(
    run: TrainingRun,
    trainer: training.Trainer,
    start: Chooser,
    budget: Budget,
    save: Callable[[bool], None],
) -> None:
    if not run.exams:
        run.note(trainer.first_exam())
    save(run.steps > 0)  # untrained weights must not replace a policy
    tasks = run.exams[0].tasks
    while budget.done(run.steps) < 1 or run.exams[-1].step < run.steps:
        if run.best_credit is None:  # after a resume
            run.best_credit = trainer.credit(run.best, tasks)
        before = budget.done(run.steps)
        if before < 1:
            run.gather(*trainer.step(run.steps, before))
            run.steps += 1
        done = budget.done(run.steps)
        if examined := training.exam_is_due(run.exams, done):
            credit = trainer.credit(run.policy.network, tasks)
            choosing = len(run.lessons), _teach_choosing(run, start, budget)
            run.note(
                training.Exam(run.steps, done, training.phase(before), credit, tasks, *choosing)
            )
        run.seconds = budget.spent()
        save(examined)


def _teach_choosing(run: TrainingRun, start: Chooser, budget: Budget) -> float | None:
    """Afresh, on all lessons so far. The head that does better on those left out stays."""
    if not run.lessons or not run.left_out:
        return None
    late = budget.deadline(grace=budget.grace)
    taught = choices.taught(start, run.lessons, np.random.default_rng(run.steps), late)
    new, old = (choices.loss(each, run.left_out) for each in (taught, run.policy.chooser))
    run.policy.chooser = taught if new < old else run.policy.chooser
    return new


def _show(run: TrainingRun, budget: Budget, examined: bool) -> None:
    exam, done = run.exams[-1], budget.done(run.steps)
    figures = {"credit": exam.credit, "loss": exam.loss} if examined else {}
    shown = (f", validation {name} {x:.3f}" for name, x in figures.items() if x is not None)
    print(f"{done:4.0%} step {run.steps}, {budget.spent():.0f} s{''.join(shown)}", file=sys.stderr)


def _check_limits(seconds: object, steps: object, seed: object) -> None:
    if seconds is None and steps is None:
        raise FetchError("Training never stops by itself: set time_budget or max_steps.")
    if seconds is not None and not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
        raise FetchError(f"time_budget must be a positive number or None, not {seconds!r}.")
    if steps is not None and not (isinstance(steps, Integral) and int(steps) > 0):
        raise FetchError(f"max_steps must be a whole number above 0, not {steps!r}.")
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**30):
        raise FetchError(f"random_state must be a whole number below 2**30, not {seed!r}.")


def _check_files(output: StrPath, checkpoint: StrPath | None, start_from: StrPath | None) -> None:
    check_writable(output)
    if isinstance(start_from, str | PathLike) and same_file(start_from, output):
        raise FetchError("start_from and output must be different files.")
    if checkpoint is not None:
        check_writable(checkpoint)
        if same_file(checkpoint, output):
            raise FetchError("checkpoint and output must be different files.")
