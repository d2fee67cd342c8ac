"""The tables that the real model chooses among, the likeliest first."""

from collections.abc import Iterator, Mapping

from fetchfe._expr.nodes import Expr
from fetchfe._scoring.bench import Bench
from fetchfe._scoring.sample import Table, is_category
from fetchfe._search.confirming import Confirmer
from fetchfe._search.memory import Memory
from fetchfe._search.tables import features_of, inputs_of, ranked, without_models

_MANY_LEVELS = 50
_UNTIMED_SHORTLIST = 16


def shortlisted(memory: Memory, importance: Mapping[Expr, float], timed: bool) -> Iterator[Table]:
    """Under the paper's protocol: the search's table, its strongest columns, and its rivals."""
    others = list(memory.shortlist)[: None if timed else _UNTIMED_SHORTLIST]
    worth = {expr: 0.0 for table in others for expr in table} | dict(importance)
    yield (found := ranked(memory.table, worth))
    # The proxy reads binned columns, so it prizes weak ones that only refine a strong one's bins.
    strongest = sorted(found, key=lambda expr: -worth.get(expr, 0.0))
    while strongest := strongest[: len(strongest) // 2]:
        yield tuple(expr for expr in found if expr in strongest)
    yield from (ranked(table, worth) for table in others)


def variations(
    memory: Memory, importance: Mapping[Expr, float], confirmer: Confirmer, bench: Bench
) -> Iterator[Table]:
    """The search's table and smaller ones. Each builds on the verdicts on those before it."""
    raw, found = confirmer.baseline.table, ranked(memory.table, importance)
    if bench.model.name == "linear":
        # Refitting `neighbours` takes far longer than this model, and may use up the time.
        yield without_models((*raw, *features_of(found)))
    yield (*raw, *features_of(found))
    if (needed := _needed_inputs(found, bench)) != raw and confirmer.best.table != raw:
        yield (*needed, *features_of(found))
    yield without_models((*inputs_of(confirmer.best.table), *features_of(found)))

    features = features_of(confirmer.best.table) or features_of(found)
    while len(features) > 1:
        before, features = confirmer.best, features[: len(features) // 2]
        yield (*inputs_of(before.table), *features)
        # A few strong features can be worth confirming where the whole set was not.
        if confirmer.best is before and (before.table != raw or len(features) < 8):
            break
    opening = ranked(memory.opening, {expr: importance.get(expr, 0.0) for expr in memory.opening})
    yield (*inputs_of(confirmer.best.table), *features_of(opening))
    yield (*needed, *features_of(confirmer.best.table))


def _needed_inputs(found: Table, bench: Bench) -> Table:
    """Those that the search kept, less categories with so many levels that they mislead a tree."""
    keys, inputs = bench.rungs[-1].keys, inputs_of(found)
    if bench.model.family == "linear":
        return inputs
    return tuple(e for e in inputs if not is_category(e) or len(keys(e).levels) <= _MANY_LEVELS)
