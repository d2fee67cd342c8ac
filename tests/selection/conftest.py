import numpy as np
import pytest

from fetchfe._expr.parsing import parse
from fetchfe._search.proxy_scorer import FitResult
from fetchfe._table.values import Kind

KINDS = dict.fromkeys("abcd", Kind.NUMBER)


class Scripted:
    """A proxy whose error is 1 less the `gains` of a set's columns, give or take their `wobbles`.

    The wobble changes sign from one block to the next, so its standard error is a third of it.
    """

    width = looks = 1

    def __init__(self, gains, wobbles=None):
        self.inputs = self.exprs(*KINDS)
        self.gains, self.wobbles = (
            dict(zip(self.exprs(*given), given.values(), strict=True))
            for given in (gains, wobbles or {})
        )
        self.scored = []

    @staticmethod
    def exprs(*formulas):
        return tuple(parse(formula, KINDS) for formula in formulas)

    def errors(self, sets, looks=None):
        self.scored += sets
        return np.array([self._errors(features) for features in sets])

    def importance(self, features):
        return self.study(features).importance

    def study(self, features):
        importance = {expr: self.gains.get(expr, 0.0) for expr in features}
        return FitResult(features, self._errors(features), None, importance)

    def _errors(self, features):
        gain, wobble = (sum(of.get(e, 0) for e in features) for of in (self.gains, self.wobbles))
        return 1 - gain + wobble * np.tile([1, -1], 5)


@pytest.fixture(scope="session")
def scripted():
    return Scripted
