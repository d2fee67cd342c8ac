"""A whole fit: search within the budget, validate, test, and freeze the plan."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import numpy as np

from fetchfe._confirm import doubts
from fetchfe._confirm.dependence import Dependence, Suspect
from fetchfe._confirm.folds import divide
from fetchfe._confirm.gain import measure_gains
from fetchfe._confirm.selection import Validator
from fetchfe._errors import FetchError, warn
from fetchfe._expr.computing import Fitter
from fetchfe._expr.nodes import Expr, column_names
from fetchfe._files import StrPath
from fetchfe._fit import checkpoint
from fetchfe._fit.findings import Findings, Listener
from fetchfe._fit.given import left_out
from fetchfe._fit.profiles import Profiles, profiles
from fetchfe._fit.record import stamped
from fetchfe._fit.shortage import too_little_time
from fetchfe._models.problem import Problem
from fetchfe._models.workers import open_workers
from fetchfe._plan import building
from fetchfe._plan.contents import About, Contents, Gain, Record
from fetchfe._policy.rivals import Policy
from fetchfe._rows.diagnostics import Leaks
from fetchfe._rows.protected import proxies
from fetchfe._rows.sample import FeatureSet, formulas_of, inputs_of
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.loop import Search
from fetchfe._search.path import Path
from fetchfe._search.state import State
from fetchfe._table.values import Floats, Indices

_PLOTTED_ROWS = 4_000
_TOO_SMALL = (
    "The table is too small, in rows, groups or periods, to confirm any feature on rows that the "
    "search did not see. The search adds none."
)
_LONG_HORIZON = " Its times must span the horizon several times over."
_ALL_FAILED = (
    "The model raised an error, or predicted no finite number, with every feature set that was "
    "tried, so the search adds no feature. To see why, name a formula in required (--require)."
)
_OTHER_FOLDS = (
    "cv tests only rows that are set aside to measure the gain, so other folds confirmed the "
    "features."
)


@dataclass
class Fit:
    problem: Problem
    config: Config
    policy: Policy
    budget: Budget
    seed: int
    searched_rows: int
    listener: Listener
    record: Record
    warned: Sequence[str] = ()  # while the table was read
    state: State | None = None  # as a checkpoint held it
    checkpoint: StrPath | None = None
    identity: dict[str, str] = field(default_factory=dict)
    # By warning, the end of its text that may quote cells, which is printed but not stored.
    quoting: dict[str, str] = field(default_factory=dict, init=False)

    def run(self, n_jobs: int | None, scheduler: str | None) -> tuple[Findings, Floats]:
        """The findings, and the computed columns of the training rows."""
        problem = self.problem
        self._features = self.config.limits.plainest(problem.inputs)
        self._importance: dict[Expr, float] = {}  # among all that the search ended with
        self._worth: dict[Expr, float] = {}  # among those that the plan keeps
        self._gain: Gain | None = None
        self._searched: tuple[float, float] | None = None
        self._path: dict[int, float] = {}
        self._stopped_by, self._skipped = "too few rows", 0
        self._warnings = list(self.warned)
        if (rows := divide(problem, self.seed, self.searched_rows)) is None:
            waits = problem.sample.splitter.settled is not None
            self._warnings.append(_TOO_SMALL + _LONG_HORIZON * waits)
        else:
            scorers, test = rows
            self._dependence = Dependence(problem)
            leaks = Leaks(scorers.sample)
            self._warnings += leaks.among_inputs(problem.inputs)
            if problem.given and not scorers.pool.splitter.restrict(problem.given):
                self._warnings.append(_OTHER_FOLDS)
            with self.budget.compiling_is_free(), open_workers(scorers, n_jobs, scheduler) as pool:
                search = Search(scorers, pool, self.config, self.policy, self.budget)
                self._find(search, Validator(scorers, pool, self.config, self.budget), test)
            # A formula that the model did not need shows a leak all the same.
            found = {expr: self._importance[expr] for expr in formulas_of(self._importance)}
            self._warnings += leaks.among_formulas(found, self._gain)
        self._warnings += left_out(self.config.starts, self._features, self.config.limits)
        with suppress(KeyboardInterrupt):  # it takes two to give up a validated plan
            return self._freeze()
        return self._freeze()

    def _find(self, search: Search, validator: Validator, test: Indices) -> None:
        raw, self._stopped_by = self.problem.inputs, "time budget"
        try:
            self._tell("Scoring the raw table")
            baseline = search.baseline()
            validator.score_baseline(baseline)
            if self.budget.allows(model=1):
                self._validate(search, validator, self._search(search, validator), baseline)
            if len(test) and (validator.best != raw or self.budget.allows(model=1)):
                self._test(validator, test)
        except KeyboardInterrupt:
            self._stopped_by = "interrupt"
        self._features, self._skipped = validator.best, validator.skipped
        self._searched = validator.searched_scores
        if all_failed := validator.skipped > 0 and not validator.compared:
            self._warnings.append(_ALL_FAILED)
        untried = all_failed or not validator.had_time or self._stopped_by == "interrupt"
        if self._stopped_by == "time budget":
            done = self.state.epoch if self.state else 0, validator.had_time
            self._warnings += too_little_time(validator.scorers, self.config, self.budget, *done)
        if len(test) and self._features == raw:
            metric, rows = self.problem.metric.name, 0 if untried else len(test)
            score = self._gain.before if self._gain else None
            self._gain = Gain(0.0, 0.0, 0.0, metric, rows, score, score)

    def _search(self, search: Search, validator: Validator) -> State:
        """Run epochs until something stops them."""
        self.state = self.state or search.start()
        try:
            while not (reason := self._reason_to_stop(search, validator, self.state)):
                self._tell("Searching")
                self.state = search.epoch(self.state)
                self._save(self.state)
        except KeyboardInterrupt:
            reason = "interrupt"
        self._stopped_by = reason
        return self.state

    def _save(self, state: State) -> None:
        """A checkpoint that can no longer be written is no reason to lose the search."""
        if self.checkpoint is None:
            return
        try:
            run = self.identity, self.seed, self.searched_rows
            checkpoint.save(self.checkpoint, *run, state, self.policy)
        except (OSError, FetchError) as error:
            warn(f"The search goes on without its checkpoint {self.checkpoint}: {error}")
            self.checkpoint = None

    def _reason_to_stop(self, search: Search, validator: Validator, state: State) -> str | None:
        if state.epoch >= self.budget.epochs:
            return "epoch limit"
        if search.has_stalled(state):
            return "no more progress"
        tests = 1 + len(self._suspects(validator, state.features))
        validator.reserve(state.features, len(self.problem.sample), tests)
        return "time budget" if state.epoch and not self.budget.allows_epoch() else None

    def _validate(
        self, search: Search, validator: Validator, state: State, baseline: FeatureSet
    ) -> None:
        self._tell("Validating")
        search.proxy.reseed(state.epoch)
        validator.reserve_for_model()
        features = search.essentials(state.features)
        path = Path(search.proxy, search.price, self.config, self.budget, features, baseline)
        self._path, self._importance = path.gains(), path.importance
        validator.choose(path, state.runners_up, hurry=self._stopped_by == "interrupt")
        if formulas_of(validator.best):
            self._worth = search.proxy.study(validator.best).importance

    def _test(self, validator: Validator, test: Indices) -> None:
        self._tell("Estimating the gain")
        whole, best = self.problem.sample, validator.best
        is_raw = best == self.problem.inputs
        returned = formulas_of(best) if self.problem.output == "new" and not is_raw else best
        with self._warning_if_it_fails("The gain could not be estimated"):
            results = measure_gains(validator, whole, test, list(dict.fromkeys([returned, best])))
            if (own := results[0]) is None or (full := results[-1]) is None:
                return
            self._gain = own.gain
            if is_raw:
                return
            self._warnings += doubts.without_the_inputs(own.gain, full.gain)
            self._warnings += doubts.many_copies(whole.splitter)
            with self._warning_if_it_fails("The gain could not be checked on stricter splits"):
                stricter = validator, self.problem, full, self._suspects(validator, best)
                self._warnings += doubts.under_stricter_splits(*stricter)

    @contextmanager
    def _warning_if_it_fails(self, consequence: str) -> Iterator[None]:
        """The user's model or metric may raise anything, and the validated plan still stands."""
        try:
            yield
        except Exception as error:
            message = f"{consequence}: scoring the model raised {type(error).__name__}."
            self._warnings.append(message)
            self.quoting[message] = str(error)

    def _suspects(self, validator: Validator, features: FeatureSet) -> list[Suspect]:
        """None where no gain is reported."""
        return self._dependence.suspects(features) if len(validator.scorers.validation) else []

    def _tell(self, stage: str) -> None:
        history = self.state.history if self.state else ()
        done = self.budget.done(len(history))
        self.listener.progressed(stage, done, history[-1] if history else None)

    def _freeze(self) -> tuple[Findings, Floats]:
        problem, sample, state = self.problem, self.problem.sample, self.state or State(())
        target, contributions = sample.target, self._contributions()
        dropped = column_names(problem.inputs) - column_names(inputs_of(self._features))
        about = About(
            target.name,
            target.task,
            problem.model.name,
            len(sample),
            self._gain,
            tuple(self._warnings),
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
            self._stopped_by,
            list(state.history),
            dict(zip(names, contributions.values(), strict=True)),
            self._searched,
            self._warnings,
            self._skipped,
            state.favoured,
            self._profiles(fitter, contents, values),
            tuple(self._path.items()),
            proxies(returned, problem.protected, shuffled),
        )
        return findings, values

    def _contributions(self) -> dict[Expr, float]:
        """In the plan's order: the required formulas as they were given, then the largest first."""
        formulas = formulas_of(self._features)
        worth = np.maximum([self._worth.get(expr, np.nan) for expr in formulas], 0.0)
        shares = dict(zip(formulas, (worth / (worth.sum() or 1.0)).tolist(), strict=True))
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
