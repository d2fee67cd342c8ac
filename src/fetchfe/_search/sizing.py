"""How many rows and folds the real model can afford to confirm on."""

import time

import numpy as np

from fetchfe._scoring.bench import Bench, Panel
from fetchfe._scoring.sample import Table
from fetchfe._search.budget import Budget

CONFIRMING_SHARE = 0.4  # of the budget
TABLES = 4  # that confirming has time for, besides the raw one
WIDER_TABLE = 2.0  # how much longer a fit takes with the new features
_MOST_ROWS = 100_000
_PILOT_ROWS = 500
_FOLDS = 4


def affordable_panel(bench: Bench, raw: Table, budget: Budget, width: int) -> Panel:
    """Found by timing ever larger fits. Small tables repeat their folds, to average out noise."""
    rows = min(len(bench.pool), _MOST_ROWS) if len(bench.fresh) else len(bench.pool)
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
        if size * room >= rows * repeats or room < 1.5 or size * 3 > rows:
            break
        size = min(rows, 5 * size, int(size * room))
    # A fit's time grows more slowly than its rows, so the pilot's rate errs on the safe side.
    affordable = int(size * room)
    if affordable >= 0.6 * rows:
        return Panel(rows, _FOLDS, int(np.clip(affordable // rows, 1, repeats)))
    return Panel(int(np.clip(3 * affordable, min(rows, _PILOT_ROWS), rows)), 2)
