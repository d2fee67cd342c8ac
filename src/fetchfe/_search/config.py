"""The settings of a search, each with its reason. A preset is one set of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fetchfe._expr.actions import CATALOGUE
from fetchfe._expr.nodes import Expr
from fetchfe._models.problem import HELD_OUT, SEARCHED_FOLDS, Evaluation
from fetchfe._search.limits import Limits


@dataclass(frozen=True)
class Config:
    # What is searched for. The user's options narrow these.
    model: str = "lightgbm"
    evaluation: Evaluation = HELD_OUT
    actions: frozenset[str] = frozenset(CATALOGUE)
    operators: frozenset[str] = frozenset().union(*(a.operators for a in CATALOGUE.values()))
    starts: tuple[Expr, ...] = ()
    """The user's formulas, whether required or suggested."""
    names: Mapping[Expr, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    entities: frozenset[str] = frozenset()
    """Columns that seem to mark an entity, though the user did not say so."""
    country: str | None = None
    """Whose public holidays formulas may use."""
    max_features: int = 15
    """More add little, and nobody reads them."""
    most_operations: int = 7
    """A law of four variables fits. Longer formulas cannot be read, and mostly fit noise."""
    most_terms: int = 5
    """Columns in a formula, as in nearly all laws."""
    most_keys: int = 3
    """Columns in a cross. With more, its cells mean nothing."""

    # The price of a unit of complexity, as a share of the error.
    price: float = 5e-5
    """What a reader's attention is worth, however many rows there are."""
    price_of_feature: float = 4e-4
    """For each formula, however short: its upkeep."""
    price_of_chance: float = 0.3
    """Divided by the rows, and added: on few rows, some candidate gains that much by luck."""
    price_of_height: float = 1.0
    """Nats of log likelihood for each fitted height of a curve, as in Akaike's criterion."""
    dropping_complexity: float = 2.0
    """Of leaving out an input, which users expect to keep."""

    # The rows that are searched.
    most_rows: int = 20_000
    """Past this, more epochs find more than more rows do."""
    rows_per_second: int = 700
    cells_per_second: int = 30_000
    """Of the budget, so that a short one or a wide table still gets a few epochs."""
    fewest_rows: int = 1_000
    """Whatever the budget: on fewer, the screen sees only noise."""
    least_searched: float = 1 / 3
    fewest_epochs: int = 3
    """A fit says that it had too little time if it searched a smaller share of the rows than it
    would with time enough, or ran fewer epochs."""

    # An episode.
    steps: int = 3
    """As in the paper. Each step builds on the results of the one before."""
    draws: tuple[int, ...] = (12_000, 200, 32, 4, 0, 20)
    """Candidates to draw in a step: one count for each `Cost` up to `FITTED`, in order. The
    costs that make formulas get counts that take about equal time to screen."""
    word_draws: int = 16
    """Two for each text: its own score, and that of all texts together."""
    draws_per_second: float = 800
    """Of the budget and for each thread: against a clock, this sets the first kind of draws."""
    linear_cost: float = 4.0
    """Times as long that the screen takes to ask what a candidate adds to a linear model."""
    columns_in_view: int = 48
    """Inputs and features in view. Pairs, and so the policy's work, grow with its square."""
    promoted: int = 28
    """Results of a step that become operands of the next."""

    # Linked tables.
    series_in_view: int = 40
    """Their columns and filters in view, beside the main table's `columns_in_view`."""
    swept_rows: float = 2.5e7
    event_cost: float = 0.1
    past_draws: tuple[int, int] = (80, 800)
    """A step's questions together sweep so many rows, of which an event counts as a fraction,
    within these bounds on their number."""
    surveyed: int = 17
    """Plain questions that a search may start with."""
    survey_share: float = 0.3
    """Of the budget, after which no further plain question is asked."""
    least_trend_span: float = 0.01
    """Of the age of a trend's first event: the time that its events must span, on every row."""
    window_step: float = 1.3
    """Times as many events that a window holds as the next shorter, or they would correlate."""
    rarest_filter: float = 0.04
    """Share of a table's rows. Rarer levels leave most windows empty."""

    # The screen.
    first_rung: int = 2_048
    """Rows that every candidate meets: enough to show half a percent of the variance."""
    halving: int = 4
    """Each rung has this many times the rows, and as many times fewer candidates."""
    channels: int = 4
    """Classes screened in an epoch, as the kernel's time grows with them."""
    view_weights: tuple[float, float, float] = (0.05, 1.0, 0.5)
    """How much of a gain on each `View` comes true, since the model finds much of it unaided."""
    credit_weights: tuple[float, float, float] = (6.0, 1.5, 1.5)
    """Of each `View`'s merit in the reward, as they best ranked gains on unseen rows."""
    target_trust: float = 0.3
    """So much comes true, for trees, of what an average of the target promises."""

    # Formulas that a person would sign.
    roles: bool = True
    """Operators take only the roles that they declare, so a code is no divisor."""
    unit_ratio: float = 3.0
    """Numbers whose sizes differ by more are not added, unless their names share a word."""
    defined_share: float = 0.8
    """Of the rows on which its inputs are known, a formula is defined on so many. As large a
    share of the rows must lie in cells that are not small."""
    smallest_cell: int = 5
    """Rows. The mean of fewer is mostly noise."""
    recurring_share: float = 0.2
    """Of the rows. If so many have a level that recurs, a category may have a mean target."""
    few_levels: int = 12
    """A column with no more is a set of labels: counting or parsing them only renames them."""
    key_levels: int = 48
    """A number with more values is binned to serve as a key. Hours and days of a month are not."""
    max_correlation: float = 0.98
    """Columns that rank the rows so alike are one feature to a tree."""
    long_tail: float = 6.0
    """Standard deviations. One such outlier in a new row can wreck a linear prediction."""

    # Choosing.
    shortlist: int = 64
    """Candidates of an epoch. More would each get too few trials."""
    carried: int = 12
    """Candidates that came close, and are offered again in the next epoch."""
    deletable_inputs: int = 12
    """The least important, which an epoch may delete. As many of the most important are shown."""
    episodes: int = 12
    """Sampled sets that share one split and seed, which cancels most noise between them."""
    batches: int = 8
    trial_share: float = 0.2
    """An epoch ends its trials after so many batches, or that share of the budget."""
    patience: int | None = 5
    """Epochs in a row without a better feature set, after which the search ends."""
    climbing_steps: int = 0
    runners_up: int = 0
    """Where the searched folds are all that counts, an epoch climbs on their score for so many
    steps, and so many of the best sets are kept."""

    def linked(self) -> "Config":
        """For a table with a past. Its aggregates stand in for whole tables, and many of them
        measure one thing with noise of their own, so a plan is better for holding more."""
        return replace(
            self,
            max_features=max(self.max_features, 20),
            draws_per_second=self.draws_per_second / 3,
        )

    def row_rate(self, columns: float) -> float:
        return min(self.rows_per_second, self.cells_per_second / max(columns, 1))

    def affordable_rows(self, columns: float, seconds: float) -> int:
        """The most that the search looks at."""
        rows = self.row_rate(columns) * min(seconds, 120)
        return int(min(max(rows, self.fewest_rows), self.most_rows))

    def readable_rows(self, text_width: float, seconds: float) -> float:
        """For the user's model, whose features have to read every word of its rows."""
        return max(self.cells_per_second * seconds / max(text_width, 1e-9), self.fewest_rows)

    def paced(self, core_seconds: float, linear: bool) -> "Config":
        """With the draws that this time affords. Pairs grow with the square of the operands."""
        affordable = core_seconds * self.draws_per_second / (self.linear_cost if linear else 1)
        draws = round(min(max(affordable, self.draws[0] / 3), self.draws[0] * 8))
        promoted = round(self.promoted * (draws / self.draws[0]) ** 0.5)
        _, cells, built, models, *rest = self.draws
        # One model can be worth all other formulas, so luck in a few draws should not decide.
        models = round(models * (3 * draws / self.draws[0]) ** 0.5)
        return replace(self, draws=(draws, cells, built, models, *rest), promoted=promoted)


_PAPER_OPERATORS = frozenset(
    {"abs", "square", "inverse", "log", "sqrt", "power3"}
    | {"add", "subtract", "multiply", "divide", "bin", "cross"}
)

PRESETS = {
    "default": Config(),
    # The paper reports the best searched score, so nothing here guards against luck.
    "paper": Config(
        model="forest",
        evaluation=SEARCHED_FOLDS,
        actions=_PAPER_OPERATORS,
        operators=_PAPER_OPERATORS,
        max_features=30,
        price=5e-5,
        price_of_feature=0.0,
        price_of_chance=0.05,
        dropping_complexity=0.0,
        draws=(3_000, 100, 16, 0, 0, 0),
        draws_per_second=50,
        roles=False,
        unit_ratio=float("inf"),
        deletable_inputs=64,
        batches=1,
        trial_share=0.06,
        patience=None,
        climbing_steps=60,  # with a batch of 12, as many sets as the paper scores in an epoch
        runners_up=300,
    ),
}
