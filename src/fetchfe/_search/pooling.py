"""The shortlist of an epoch's formulas, from which the best table is extended."""

from collections import Counter
from collections.abc import Sequence

from fetchfe._expr.nodes import Expr
from fetchfe._scoring.sample import Table
from fetchfe._search.crediting import is_costly
from fetchfe._search.drafting import unwrapped
from fetchfe._search.environment import Environment
from fetchfe._search.tables import MOST_COSTLY

_CONSIDERED = 400
_USES_OF_ONE_OPERAND = 5


def by_credit(environment: Environment, root: Table) -> list[Expr]:
    """Every formula that was screened and is not in the table, the best first."""
    credits, present = environment.credits, set(root)
    return sorted((e for e in credits if e not in present), key=lambda expr: -credits[expr])


def pool(environment: Environment, root: Table, size: int, lenient: bool = False) -> list[Expr]:
    """Distinct formulas, by credit. If `lenient`, those with none may fill it up."""
    best = by_credit(environment, root)[:_CONSIDERED]
    hopeful = [expr for expr in best if lenient or environment.credits[expr] > 0]
    return environment.distinct(_varied(hopeful), root, size)


def _varied(ranked: Sequence[Expr]) -> list[Expr]:
    """Keep variations on one column, or one costly operator, from filling the pool."""
    uses: Counter[Expr] = Counter()
    costly: set[Table] = set()
    varied = []
    for formula in ranked:
        operands = unwrapped(formula).args
        if is_costly(formula):
            if len(costly | {operands}) > MOST_COSTLY:
                continue
            costly.add(operands)
        elif any(uses[operand] >= _USES_OF_ONE_OPERAND for operand in operands):
            continue
        else:
            uses.update(operands)
        varied.append(formula)
    return varied
