"""A fit under way. It is filled in as it goes, so an interrupt leaves what was confirmed."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

from fetchfe._expr.nodes import Expr
from fetchfe._models.problem import Problem
from fetchfe._plan.contents import Gain
from fetchfe._policy.base import Policy
from fetchfe._rows.sample import FeatureSet
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.epoch import Epoch
from fetchfe._search.state import State
from fetchfe._table.values import Floats, Indices

INTERRUPT, OUT_OF_TIME, TOO_FEW_ROWS = "interrupt", "time budget", "too few rows"

# What the model is given. The baseline is the raw table, as far as the user's limits let it be.
# With output="new", a feature set is returned without its inputs.
CONSTANT, RAW, BASELINE, PLAN = "constant", "raw", "baseline", "plan"
RETURNED = {BASELINE: "returned baseline", PLAN: "returned plan"}
TABLES = (CONSTANT, RAW, BASELINE, PLAN, *RETURNED.values())
PLAIN = "plain"  # recency, frequency and sums, if a related table has a time


@dataclass(frozen=True, eq=False)
class FoldResult:
    formulas: FeatureSet  # of its plan
    candidates: FeatureSet  # that came close
    rows: Indices  # that were tested
    predictions: dict[str, Floats]  # for those, from each of the `TABLES` and perhaps `PLAIN`
    searched_gain: float  # the proxy's, as the logarithm of the errors' ratio
    epochs: int
    failed: bool  # the model failed on the plan, so the baseline stands in
    costs: dict[str, float] = field(default_factory=dict)  # of its stages, in seconds


@dataclass(eq=False)
class FitState:
    problem: Problem
    config: Config
    budget: Budget
    seed: int
    policy: Policy  # the final search's
    on_progress: Callable[[str, float, Epoch | None], None]
    save: Callable[["FitState"], None]  # to the checkpoint

    def __post_init__(self) -> None:
        problem, config = self.problem, self.config
        self.fresh_policy = deepcopy(self.policy)  # for the folds: it has seen none of the rows
        width = len(problem.fields) + problem.sample.text_width
        self.searched_rows = config.affordable_rows(width, self.budget.seconds)  # at most
        self.folds: list[FoldResult] = []
        self.state = State(())  # of the final search

        self.features = config.limits.plainest(problem.inputs)  # of the plan
        self.stopped_by = TOO_FEW_ROWS
        self.gain: Gain | None = None
        self.searched: tuple[float, float] | None = None  # the paper's scores: before and after
        self.skipped = 0  # feature sets that made the model fail
        self.path: dict[int, float] = {}
        self.importance: dict[Expr, float] = {}  # in the set that the search ended with
        self.contributions: dict[Expr, float] = {}  # in the plan
        self.found_again: dict[Expr, int] = {}
        self.warnings: list[str] = []
        self.quoting: dict[str, str] = {}  # by warning, an ending that is printed but not stored

    def tell(self, stage: str) -> None:
        history = self.state.history
        self.on_progress(stage, self.budget.done(len(history)), history[-1] if history else None)
