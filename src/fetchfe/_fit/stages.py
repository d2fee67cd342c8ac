"""What both protocols share: the final search, its checkpoint, and what a fit comes to."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fetchfe._confirm.searching import INTERRUPT, OUT_OF_TIME, RowCost, run_epochs
from fetchfe._errors import FetchError, warn
from fetchfe._expr.nodes import Expr
from fetchfe._files import StrPath
from fetchfe._fit import checkpoint
from fetchfe._fit.checkpoint import Progress
from fetchfe._fit.findings import Listener
from fetchfe._fit.shortage import too_little_time
from fetchfe._models.problem import Problem
from fetchfe._models.scorers import Scorers
from fetchfe._plan.contents import Gain
from fetchfe._rows.sample import FeatureSet, formulas_of
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.loop import Search
from fetchfe._search.path import path
from fetchfe._search.state import State

_PATH_SHARE = 0.04  # of the budget
_ALL_FAILED = (
    "The model raised an error, or predicted no finite number, with every feature set that was "
    "tried, so the search adds no feature. To see why, name a formula in required (--require)."
)


@dataclass
class Outcome:
    """Filled in as the fit goes, so that an interrupt leaves what was confirmed by then."""

    features: FeatureSet
    warnings: list[str]
    stopped_by: str = "too few rows"
    gain: Gain | None = None
    searched: tuple[float, float] | None = None  # the paper's scores: the baseline's, the plan's
    skipped: int = 0
    path: dict[int, float] = field(default_factory=dict)
    importance: dict[Expr, float] = field(default_factory=dict)  # in the set that the search left
    contributions: dict[Expr, float] = field(default_factory=dict)  # in the plan
    found_again: dict[Expr, int] = field(default_factory=dict)
    # By warning, the end of its text that may quote cells, which is printed but not stored.
    quoting: dict[str, str] = field(default_factory=dict)


@dataclass
class Stages:
    problem: Problem
    config: Config
    budget: Budget
    progress: Progress
    listener: Listener
    checkpoint: StrPath | None
    identity: dict[str, str]

    def tell(self, stage: str) -> None:
        history = self.progress.state.history if self.progress.state else ()
        done = self.budget.done(len(history))
        self.listener.progressed(stage, done, history[-1] if history else None)

    def save(self) -> None:
        """A checkpoint that can no longer be written is no reason to lose the search."""
        if self.checkpoint is None:
            return
        try:
            checkpoint.save(self.checkpoint, self.identity, self.progress, self.budget.spent())
        except (OSError, FetchError) as error:
            warn(f"The search goes on without its checkpoint {self.checkpoint}: {error}")
            self.checkpoint = None

    def search(
        self, search: Search, scorers: Scorers, state: State, closing: Callable[[FeatureSet], float]
    ) -> str:
        """Run epochs until something stops them, and say what did.

        `closing` gives the seconds that the user's model will then need for a feature set.
        """
        budget, row_cost = search.budget, RowCost(scorers, search.budget)

        def reserve(features: FeatureSet) -> float:
            sizes = budget.cost(cv=len(formulas_of(features)))
            self.budget.reserved = row_cost(features) * len(self.problem.sample)  # to freeze them
            describing = budget.cost(cv=1) + min(sizes, _PATH_SHARE * self.budget.seconds)
            return self.budget.reserved + describing + closing(features)

        def after_epoch(state: State) -> None:
            self.progress.state = state
            self.save()
            self.tell("Searching")

        self.progress.state = state
        try:
            self.tell("Searching")
        except KeyboardInterrupt:
            return INTERRUPT
        self.progress.state, reason = run_epochs(search, state, reserve, after_epoch=after_epoch)
        return reason

    def describe(self, search: Search, baseline: FeatureSet, outcome: Outcome) -> None:
        """The proxy's account of the set that the search ended with, and of the plan."""
        state, proxy = self.progress.state, search.proxy
        assert state is not None
        proxy.epoch = state.epoch
        outcome.importance = proxy.importance(state.features)
        if formulas_of(outcome.features):
            outcome.contributions = proxy.importance(outcome.features)
        outcome.path = path(proxy, state.features, baseline, self.config.limits, search.budget)

    def shortcomings(
        self, scorers: Scorers, outcome: Outcome, tried: int, epochs: int
    ) -> list[str]:
        """The model was given so many feature sets, which had so many epochs behind them."""
        warnings = [_ALL_FAILED] if 0 < tried == outcome.skipped else []
        if outcome.stopped_by == OUT_OF_TIME:
            sample = self.problem.sample
            shape = int((sample.target.weight > 0).sum()), len(scorers.inputs) + sample.text_width
            searched = len(scorers.sample)
            warnings += too_little_time(self.config, self.budget, shape, searched, epochs)
        return warnings
