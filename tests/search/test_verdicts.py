from types import SimpleNamespace

import numpy as np
import pytest

from fetchfe._expr.parsing import parse
from fetchfe._policy.choosing import Choice
from fetchfe._policy.offer import Offer
from fetchfe._search import verdicts
from fetchfe._search.epoch import Verdict
from fetchfe._search.verdicts import KEPT, with_verdicts
from fetchfe._table.values import Kind

KINDS = dict.fromkeys("ab", Kind.NUMBER)


def judged(held, made, stays, effect=0.1, marginal=0.1, price=0.01, formula="a * b", before=None):
    """The verdicts after an epoch with one move. Its effect is that of deleting, if it is held."""
    expr = parse(formula, KINDS)
    offer = Offer(None, None, np.array([price]), np.zeros((1, 1), bool), None)
    moves = SimpleNamespace(columns=[expr], features=(expr,) * held, offer=offer)
    choice = Choice([0] * made, np.array([effect]), np.array([marginal]))
    return with_verdicts(before or {}, moves, choice, (expr,) * stays)


@pytest.mark.parametrize(
    ("held", "made", "stays", "effect", "marginal", "reason"),
    [
        (False, True, True, 0.1, 0.1, KEPT),
        (True, False, True, -0.1, -0.1, KEPT),
        (True, True, False, 0.0, 0.0, "no longer pays its price"),
        (False, True, False, 0.1, 0.1, "no room"),
        (True, False, False, -0.1, -0.1, "gave way to a better one"),
        (False, False, False, 0.001, 0.1, "repeats a kept feature"),
        (False, False, False, 0.005, 0.005, "does not pay its price"),
        (False, False, False, -0.005, -0.005, "does not help"),
    ],
)
def test_each_reason(held, made, stays, effect, marginal, reason):
    assert judged(held, made, stays, effect, marginal)["a * b"].reason == reason


def test_a_good_formula_outside_the_best_tried_set_is_not_said_to_repeat_one():
    assert judged(False, False, False)["a * b"].reason == "was not in the best set tried"


@pytest.mark.parametrize(("held", "effect"), [(False, np.log(4)), (True, -np.log(4))])
def test_the_effect_is_the_percent_of_the_error_that_the_formula_removes(held, effect):
    assert judged(held, not held, True, effect)["a * b"].effect == pytest.approx(75)


@pytest.mark.parametrize("untried", [{"formula": "a"}, {"price": np.inf}])
def test_an_input_or_a_required_formula_has_no_verdict(untried):
    assert judged(True, False, True, **untried) == {}


def test_the_latest_verdict_stands_and_the_weakest_are_forgotten_first(monkeypatch):
    monkeypatch.setattr(verdicts, "_MOST_VERDICTS", 2)
    before = {
        text: Verdict(x, "no room") for text, x in [("a + b", 20), ("a / b", 30), ("a * b", 9)]
    }
    after = judged(False, True, True, before=before)
    assert [(text, each.reason) for text, each in after.items()] == [
        ("a * b", KEPT),
        ("a / b", "no room"),
    ]
