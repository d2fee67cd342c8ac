"""A whole fit: search within the budget, confirm, estimate, and freeze the plan."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from fetchfe._expr.nodes import Expr, column_names
from fetchfe._files import StrPath
from fetchfe._plan import building
from fetchfe._plan.contents import About, Gain
from fetchfe._policy.policies import Policy
from fetchfe._scoring.bench import Bench
from fetchfe._scoring.models import OutOfTime
from fetchfe._scoring.sample import Table
from fetchfe._scoring.workers import Workers, open_workers
from fetchfe._search import checkpoint, pacing
from fetchfe._search.budget import Budget
from fetchfe._search.compiling import compiling_is_free
from fetchfe._search.confirming import Confirmer
from fetchfe._search.dividing import divide
from fetchfe._search.estimating import estimate
from fetchfe._search.finalists import shortlisted, variations
from fetchfe._search.findings import Findings, Listener
from fetchfe._search.ladder import Ladder
from fetchfe._search.leaks import rare_classes, suspected_leaks
from fetchfe._search.loop import Search
from fetchfe._search.memory import Memory
from fetchfe._search.playing import window_for
from fetchfe._search.presets import Settings
from fetchfe._search.problem import Problem
from fetchfe._search.sizing import seconds_per_row
from fetchfe._search.tables import features_of, inputs_of, ranked
from fetchfe._table.values import Floats, Indices

_PLOTTED_ROWS = 4_000
_TABLES_AFTER_INTERRUPT = 2


@dataclass
class Fit:
    problem: Problem
    settings: Settings
    policy: Policy
    budget: Budget
    seed: int
    searched_rows: int
    listener: Listener
    memory: Memory
    checkpoint: StrPath | None = None
    identity: dict[str, str] = field(default_factory=dict)

    def run(
        self, layout: str, n_jobs: int | None, scheduler: str | None
    ) -> tuple[Findings, Floats]:
        """The findings, and the computed columns of the training rows."""
        problem = self.problem
        self._table, self._importance = problem.inputs, dict[Expr, float]()
        self._gain: Gain | None = None
        self._searched: tuple[float, float] | None = None
        self._stopped_by, self._skipped = "no more progress", 0
        self._warnings = rare_classes(problem.sample.target)
        if (division := divide(problem, self.seed, self.searched_rows)) is None:
            self._stopped_by = "too few rows"
            self._warnings.append(
                "The table is too small, in rows, groups or periods, to confirm any feature on "
                "rows that the search did not see. The plan is empty."
            )
        else:
            bench, aside = division
            self._warnings += suspected_leaks(bench.sample)
            if problem.given and not bench.pool.splitter.restrict(problem.given):
                self._warnings.append(
                    "cv tests only rows that are set aside to measure the gain, so other folds "
                    "confirmed the features."
                )
            with compiling_is_free(self.budget), open_workers(bench, n_jobs, scheduler) as workers:
                self._find(bench, workers, aside)
        with suppress(KeyboardInterrupt):  # it takes two to give up a confirmed plan
            return self._freeze(layout)
        return self._freeze(layout)

    def _find(self, bench: Bench, workers: Workers, aside: Indices) -> None:
        raw, budget = self.problem.inputs, self.budget
        confirmer, ladder = Confirmer(bench, workers, budget, raw), Ladder(bench, workers)
        self._tell("Scoring the raw table")
        try:
            confirmer.start()
            try:
                search = Search(ladder, self.settings, raw, self.policy, budget)
                self._stopped_by = self._search(search, confirmer)
                self._confirm(confirmer, ladder)
            except KeyboardInterrupt:
                self._stopped_by = "interrupt"
                self._confirm(confirmer, ladder, _TABLES_AFTER_INTERRUPT)
            if len(aside) and confirmer.best.table != raw:
                self._estimate(bench, workers, aside, confirmer)
        except KeyboardInterrupt:
            self._stopped_by = "interrupt"
        except OutOfTime:
            self._stopped_by = "time budget"
        self._table, self._skipped = confirmer.best.table, confirmer.skipped
        if not self.problem.paper:  # whose score depends on the order of the columns
            self._table = ranked(self._table, self._importance)
        rushed = confirmer.hurried or (self._stopped_by == "time budget" and self.memory.epoch < 2)
        if untried := rushed and not confirmer.judged:
            self._warnings.append(
                "The time budget ran out before the model could confirm anything, so the plan is "
                "empty. Raise time_budget, or choose a faster model."
            )
        if self.problem.paper and np.isfinite(confirmer.baseline.score):
            self._searched = confirmer.baseline.score, confirmer.best.score
        elif len(aside) and self._table == raw:
            self._gain = Gain(0.0, 0.0, 0.0, bench.metric.name, 0 if untried else len(aside))

    def _confirm(self, confirmer: Confirmer, ladder: Ladder, most: int | None = None) -> None:
        self._tell("Confirming")
        memory = self.memory
        if memory.epoch:
            self._importance = memory.importance | ladder.study(memory.table).importance
        if self.problem.paper:
            tables = shortlisted(memory, self._importance, self.budget.timed)
        else:
            tables = variations(memory, self._importance, confirmer, ladder.bench)
        for table in islice(tables, most):
            outcomes = table, confirmer.best.table
            closing = max(self._closing_seconds(confirmer, outcome) for outcome in outcomes)
            grace = 0 if confirmer.judged else min(closing, pacing.GRACE_SECONDS)
            confirmer.judge(table, self.budget.deadline - closing + grace)
        if features_of(confirmer.best.table) and not self.problem.paper and self.budget.left() > 0:
            self._importance = ladder.study(confirmer.best.table).importance

    def _estimate(
        self, bench: Bench, workers: Workers, aside: Indices, confirmer: Confirmer
    ) -> None:
        self._tell("Estimating the gain")
        tables, rows = (self.problem.inputs, confirmer.best.table), confirmer.panel.rows
        wrap_up = self.budget.deadline + pacing.GRACE_SECONDS
        try:
            self._gain = estimate(bench, workers, self.problem.sample, aside, tables, rows, wrap_up)
        except Exception as error:  # the user's model may raise anything; the plan still stands
            self._warnings.append(f"The gain could not be estimated: {error!r}")

    def _search(self, search: Search, confirmer: Confirmer) -> str:
        """Run epochs, and say what stopped them."""
        took = 0.0
        while self.memory.epoch <= self.budget.epochs:
            if search.has_stalled(self.memory):
                return "no more progress"
            table = self.memory.table
            reserve = confirmer.reserve(table) + self._closing_seconds(confirmer, table)
            left = self.budget.left() - reserve
            if left < took:
                return "time budget"
            self._tell("Searching")
            started = self.budget.spent()
            self.memory = search.epoch(self.memory, self._may_learn(left, took))
            took = pacing.next_epoch_seconds(self.budget.spent() - started, self.memory.epoch)
            if self.checkpoint is not None:
                checkpoint.save(
                    self.checkpoint,
                    self.identity,
                    self.seed,
                    self.searched_rows,
                    self.memory,
                    self.policy,
                )
        return "epoch limit"

    def _may_learn(self, left: float, epoch_seconds: float) -> bool:
        """Against a clock, the policy learns once that costs no wait and can still pay back."""
        if self.memory.epoch == 0 and (self.budget.timed or not self.budget.epochs):
            return False
        if not pacing.learning_pays(left, epoch_seconds):
            return False
        return self.policy.warmed_up(window_for(self.problem.inputs)) or not self.budget.timed

    def _closing_seconds(self, confirmer: Confirmer, table: Table) -> float:
        """To estimate the table's gain, then compute its features on every row."""
        freezing = seconds_per_row(table) * len(self.problem.sample)
        estimating = 0 if self.problem.paper else confirmer.seconds_to_estimate(table)
        return freezing + estimating

    def _tell(self, stage: str) -> None:
        latest = self.memory.history[-1] if self.memory.history else None
        self.listener.progressed(stage, self.budget.done(max(self.memory.epoch - 1, 0)), latest)

    def _freeze(self, layout: str) -> tuple[Findings, Floats]:
        problem, sample = self.problem, self.problem.sample
        target, features = sample.target, features_of(self._table)
        dropped = column_names(problem.inputs) - column_names(inputs_of(self._table))
        about = About(target.name, target.task, problem.model.name, len(sample), self._gain)
        fitter = sample.fitter(self.seed)
        contents = building.build(
            fitter, problem.frame.names, problem.fields, features, dropped, layout, about
        )
        values = building.training_values(fitter, contents)

        names = [output.name for output in contents.outputs if output.found]
        worth = np.array([max(self._importance.get(e, 0.0), 1e-12) for e in features])
        plotted = np.random.default_rng(self.seed).permutation(np.flatnonzero(target.weight))
        plotted = plotted[:_PLOTTED_ROWS]
        findings = Findings(
            contents,
            problem.metric.name,
            self.budget.spent(),
            self._stopped_by,
            list(self.memory.history),
            dict(zip(names, (worth / worth.sum()).tolist(), strict=True)),
            self._searched,
            self._warnings,
            self._skipped,
            self.memory.favoured,
            target[plotted],
            dict(zip(names, values[len(values) - len(names) :, plotted], strict=True)),
        )
        return findings, values
