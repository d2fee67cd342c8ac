"""The shortlist of an epoch's formulas, from which the best table is extended."""

from collections import Counter
from collections.abc import Sequence

from fetchfe._expr.nodes import Expr
from fetchfe._scoring.sample import Table
from fetchfe._search.crediting import is_costly
from fetchfe._search.drafting import unwrapped
from fetchfe._search.environment import Environment

_CONSIDERED = 400
_USES_OF_ONE_OPERAND = 5
_MOST_COSTLY = 3
_COMPARED_COLUMNS = 200


def pool(environment: Environment, root: Table, size: int, lenient: bool) -> list[Expr]:
    """Distinct formulas, by credit. If `lenient`, those with none may fill it up."""
    credits = environment.credits
    hopeful = [e for e, credit in credits.items() if e not in root and (lenient or credit > 0)]
    hopeful.sort(key=lambda expr: -credits[expr])
    return environment.distinct(_varied(hopeful[:_CONSIDERED]), root[-_COMPARED_COLUMNS:], size)


def _varied(ranked: Sequence[Expr]) -> list[Expr]:
    """Keep variations on one column, or one costly operator, from filling the pool."""
    uses: Counter[Expr] = Counter()
    costly: set[Table] = set()
    varied = []
    for formula in ranked:
        operands = unwrapped(formula).args
        if is_costly(formula):
            if len(costly | {operands}) > _MOST_COSTLY:
                continue
            costly.add(operands)
        elif any(uses[operand] >= _USES_OF_ONE_OPERAND for operand in operands):
            continue
        else:
            uses.update(operands)
        varied.append(formula)
    return varied
