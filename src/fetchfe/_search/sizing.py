"""What things will cost: the rows and folds that the real model can afford, and the final pass."""

import time

import numpy as np

from fetchfe._expr.nodes import calls
from fetchfe._scoring.bench import Bench, Panel
from fetchfe._scoring.models import NAMES
from fetchfe._scoring.sample import Table
from fetchfe._search.budget import Budget
from fetchfe._search.pacing import CONFIRMING_SHARE
from fetchfe._search.tables import costly_parts

TABLES = 4  # that confirming has time for, besides the raw one
WIDER_TABLE = 2.0  # how much longer a fit takes with the new features
_ENOUGH_ROWS, _MOST_ROWS = 5_000, 100_000
_ROWS_PER_THREAD_SECOND = 600
_PILOT_ROWS = 500
_FOLDS = 4


def affordable_panel(bench: Bench, raw: Table, budget: Budget, width: int) -> Panel:
    """Found by timing ever larger fits. Small tables repeat their folds, to average out noise."""
    # However quick the model is, the features must be refitted in every fold.
    most = np.clip(_ROWS_PER_THREAD_SECOND * budget.seconds * width, _ENOUGH_ROWS, _MOST_ROWS)
    rows = int(min(len(bench.pool), most)) if len(bench.fresh) else len(bench.pool)
    repeats = 3 if rows < 1_500 else 2 if rows < 5_000 else 1
    if bench.pool.splitter.times is not None:
        repeats = 1  # periods cannot be dealt again
    if not budget.timed:
        return Panel(rows, _FOLDS, repeats)
    tables = 1 + TABLES * WIDER_TABLE if len(bench.fresh) else 2
    per_table = CONFIRMING_SHARE * budget.seconds * width / tables
    size = min(rows, _PILOT_ROWS)
    while True:
        pilot = Panel(size, _FOLDS)
        folds, started = len(bench.panel(pilot)[1]), time.time()
        bench.predict(raw, pilot, 0, budget.deadline)
        room = per_table / folds / max(time.time() - started, 1e-9)  # in fits of this size
        # An estimator of the user's may slow down with the square of the rows, or worse.
        ample = bench.model.name in NAMES and size * room >= rows * repeats
        if ample or room < 1.5 or size * 3 > rows:
            break
        size = min(rows, 5 * size, int(size * room))
    # A fit's time mostly grows more slowly than its rows, so this errs on the safe side.
    affordable = int(size * room)
    if affordable >= 0.6 * rows:
        return Panel(rows, _FOLDS, int(np.clip(affordable // rows, 1, repeats)))
    return Panel(int(np.clip(3 * affordable, min(rows, _PILOT_ROWS), rows)), 2)


def seconds_per_row(table: Table) -> float:
    """Roughly, to fit its features and compute them on a training row."""
    searches = [len(model.args) for model in costly_parts(table) if model.operator.averages]
    passes = sum(1 + 12 * call.reads_others for call in calls(table))
    return 2e-8 * passes + sum(1e-6 * dimensions**1.5 for dimensions in searches)
