"""A whole fit: the outer folds, the final search on all rows, the gain, and the frozen plan."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from fetchfe._confirm.folds import on_all_rows
from fetchfe._expr.computing import Fitter
from fetchfe._expr.nodes import Expr, column_names
from fetchfe._files import StrPath
from fetchfe._fit.checkpoint import Progress
from fetchfe._fit.findings import Findings, Listener
from fetchfe._fit.given import left_out
from fetchfe._fit.profiles import Profiles, profiles
from fetchfe._fit.protocols import OuterFolds, PaperProtocol
from fetchfe._fit.record import stamped
from fetchfe._fit.stages import Outcome, Stages
from fetchfe._fit.tried import tried
from fetchfe._models.problem import Problem
from fetchfe._plan import building
from fetchfe._plan.contents import About, Contents, Record
from fetchfe._policy.base import Policy
from fetchfe._rows.diagnostics import Leaks
from fetchfe._rows.protected import proxies
from fetchfe._rows.sample import formulas_of, inputs_of
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.state import State
from fetchfe._table.values import Floats

_PLOTTED_ROWS = 4_000
_TOO_SMALL = (
    "The table is too small, in rows, groups or periods, to confirm any feature on rows that the "
    "search did not see. The search adds none."
)
_LONG_HORIZON = " Its times must span the horizon several times over."


@dataclass
class Fit:
    problem: Problem
    config: Config
    policy: Policy  # before it has learned from this table, whatever a checkpoint holds
    budget: Budget
    progress: Progress
    listener: Listener
    record: Record
    warned: Sequence[str] = ()  # while the table was read
    checkpoint: StrPath | None = None
    identity: dict[str, str] = field(default_factory=dict)

    @property
    def quoting(self) -> dict[str, str]:
        return self._outcome.quoting

    def run(self, n_jobs: int | None, scheduler: str | None) -> tuple[Findings, Floats]:
        """The findings, and the computed columns of the training rows."""
        problem, config, progress = self.problem, self.config, self.progress
        self.seed = progress.seed
        if not self.record.options.get("question"):  # a Labels prints its own links
            self.listener.linked(problem.schema.lines())
        outcome = self._outcome = Outcome(config.limits.plainest(problem.inputs), [*self.warned])
        if state := progress.state:  # an older checkpoint may spell a required formula otherwise
            progress.state = replace(state, features=config.limits.completed(state.features))
        if scorers := on_all_rows(problem, progress.seed, progress.searched_rows):
            files = self.checkpoint, self.identity
            stages = Stages(problem, config, self.budget, progress, self.listener, *files)
            leaks = Leaks(scorers.sample)
            outcome.warnings += leaks.among_inputs(problem.inputs)
            with self.budget.compiling_is_free():
                if problem.evaluation.held_out:
                    OuterFolds(stages, scorers, outcome, self.policy).run(n_jobs, scheduler)
                else:
                    PaperProtocol(stages, scorers, outcome).run(n_jobs, scheduler)
            # A formula of a plan that was refused shows a leak all the same.
            found = {expr: outcome.importance[expr] for expr in formulas_of(outcome.importance)}
            gain = outcome.gain
            ordinary = gain.splits.ordinary if gain and gain.splits else gain
            outcome.warnings += leaks.among_formulas(found, ordinary)
        if outcome.stopped_by == "too few rows":
            waits = problem.sample.splitter.settled is not None
            outcome.warnings.append(_TOO_SMALL + _LONG_HORIZON * waits)
        outcome.warnings += left_out(config.starts, outcome.features, config.limits)
        # A first Ctrl-C only restarts the freezing, so that a finished search is not lost.
        with suppress(KeyboardInterrupt):
            return self._freeze()
        return self._freeze()

    def _freeze(self) -> tuple[Findings, Floats]:
        problem, sample, outcome = self.problem, self.problem.sample, self._outcome
        state = self.progress.state or State(())
        target, contributions = sample.target, self._contributions()
        dropped = column_names(problem.inputs) - column_names(inputs_of(outcome.features))
        about = About(
            target.name,
            target.task,
            problem.model.name,
            len(sample),
            outcome.gain,
            tuple(outcome.warnings),
        )
        fitter = sample.fitter(self.seed)
        contents = building.build(
            fitter,
            problem.frame.names,
            problem.fields,
            list(contributions),
            dropped,
            problem.layout,
            about,
            problem.schema,
            self.config.names,
        )
        contents = stamped(contents, self.record, sample, searched=True)
        values = building.training_values(fitter, contents)

        names = [output.name for output in contents.outputs if output.found]
        shuffled = np.random.default_rng(self.seed).permutation(np.flatnonzero(target.weight))
        returned = {name: sample.columns[str(name)] for name in contents.kept}
        returned |= zip((output.name for output in contents.outputs), values, strict=True)
        findings = Findings(
            contents,
            problem.metric.name,
            self.budget.spent(),
            outcome.stopped_by,
            list(state.history),
            dict(zip(names, contributions.values(), strict=True)),
            outcome.searched,
            outcome.warnings,
            outcome.skipped,
            state.favoured,
            self._profiles(fitter, contents, values),
            tuple(outcome.path.items()),
            proxies(returned, problem.protected, shuffled),
            len(self.progress.folds),
            {
                name: outcome.found_again[expr]
                for name, expr in zip(names, contributions, strict=True)
                if expr in outcome.found_again
            },
            tried(state, list(contributions), self.config),
        )
        return findings, values

    def _contributions(self) -> dict[Expr, float]:
        """In the plan's order: the required formulas as they were given, then the largest first."""
        formulas = formulas_of(self._outcome.features)
        sizes = np.maximum(
            [self._outcome.contributions.get(expr, np.nan) for expr in formulas], 0.0
        )
        shares = dict(zip(formulas, (sizes / (sizes.sum() or 1.0)).tolist(), strict=True))
        required = formulas_of(self.config.limits.required)
        ranked = sorted(formulas, key=lambda expr: -shares[expr])
        return {expr: shares[expr] for expr in (*required, *ranked)}

    def _profiles(self, fitter: Fitter, contents: Contents, values: Floats) -> Profiles:
        """In each formula's own unit. Copies of a row count as one row, with their total weight."""
        sample = self.problem.sample
        originals, place = sample.splitter.originals()
        weight = np.bincount(place, sample.target.weight)
        drawn = np.random.default_rng(self.seed).permutation(np.flatnonzero(weight))[:_PLOTTED_ROWS]
        rows = originals[drawn]
        features = {
            output.name: (fitter.values(output.expr) if output.scaling else column)[rows]
            for output, column in zip(contents.outputs, values, strict=True)
            if output.found
        }
        target = replace(sample.target[rows], weight=weight[drawn])
        return profiles(features, target, contents.smallest_group)
