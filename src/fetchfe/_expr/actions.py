"""What a policy can do with a column: apply an operator, or fill in a customary formula."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fetchfe._errors import FetchError
from fetchfe._expr import linked_actions
from fetchfe._expr.fitted_formulas import log_sum, power_product, weighted_sum
from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operator import REGISTRY, Operator, Scene, Slot
from fetchfe._expr.operators import arithmetic as op
from fetchfe._expr.operators import shaping, target
from fetchfe._expr.operators.word_score import word_score
from fetchfe._expr.roles import QUANTITIES, Role, Use
from fetchfe._history.schema import Schema


@dataclass(frozen=True, eq=False)
class Action:
    facts: Operator
    """Under the action's name: its uses, its prior, and all else that the search asks of it."""
    build: Callable[..., Expr]
    """Given the scene and the picked operands. It raises `FetchError` if they will not do."""
    needs: frozenset[str]
    """The operators without which it is of no use."""
    may_use: frozenset[str] = frozenset()

    @property
    def operators(self) -> frozenset[str]:
        return self.needs | self.may_use


def _apply(operator: Operator, scene: Scene, *picked: Expr) -> Expr:
    if operator.choices:
        if not (choices := scene.choices(operator, *picked)):
            raise FetchError("No option suits the text.")
        return Call(operator, picked, choices[scene.rng.integers(len(choices))])
    args, options = operator.complete(scene, *picked) if operator.complete else (picked, {})
    return Call(operator, args, options)


CATALOGUE = {
    name: Action(operator, partial(_apply, operator), frozenset({name}))
    for name, operator in REGISTRY.items()
    if operator.picked
}


def _customary(
    like: Operator, *needs: Operator, may_use: tuple[Operator, ...] = (), **facts: Any
) -> Callable[[Any], Any]:
    """Declare an action that is `like` an operator, but for these `facts`."""

    def declare(build: Callable[..., Expr]) -> Callable[..., Expr]:
        names = (frozenset(each.name for each in group) for group in ((like, *needs), may_use))
        CATALOGUE[build.__name__] = Action(
            replace(like, name=build.__name__, **facts), build, *names
        )
        return build

    return declare


@_customary(
    op.multiply, op.square, commutative=False, uses=op.divide.uses, prior=1.0, complexity=1.5
)
def multiply_square(scene: Scene, a: Expr, b: Expr) -> Expr:
    return Call(op.multiply, [a, Call(op.square, [b])])


@_customary(op.divide, op.square, prior=1.0, complexity=1.5)
def divide_square(scene: Scene, a: Expr, b: Expr) -> Expr:
    return Call(op.divide, [a, Call(op.square, [b])])


@_customary(op.add, op.square, uses=(QUANTITIES,), prior=1.0, complexity=2.0)
def add_squares(scene: Scene, a: Expr, b: Expr) -> Expr:
    return Call(op.add, [Call(op.square, [a]), Call(op.square, [b])])


@_customary(shaping.curve, picks=1, prior=10.0)
def curve(scene: Scene, x: Expr) -> Expr:
    return scene.curve(x)


@_customary(target.neighbours, picks=1, uses=(Use(~Role.CODE),), prior=3.0)
def neighbourhood(scene: Scene, x: Expr) -> Expr:
    """In many dimensions only the very nearest points are near."""
    width, k = [(3, 16), (6, 16), (target.MOST_DIMENSIONS, 6)][scene.rng.choice([0, 1, 2, 2])]
    columns = list(dict.fromkeys([x, *scene.ranked(Slot.NUMBER, ~Role.CODE)]))
    return Call(target.neighbours, columns[:width], {"k": k})


@_customary(word_score)
def all_words(scene: Scene, text: Expr) -> Expr:
    """Beside the leading columns, so that a word gets no credit for what those say."""
    half = word_score.most_operands // 2
    texts = [each for each in scene.texts if scene.choices(word_score, each)][:half] or [text]
    labels = (e for e in scene.ranked(Slot.TEXT) if (scene.values(e).sizes() > 2).any())  # no ids
    usable = {*labels, *scene.ranked(Slot.NUMBER, ~Role.CODE)} - {*texts}
    others = [each for each in scene.ranked(Slot.TERM) if each in usable][:half]
    return Call(word_score, [*sorted(texts, key=str), *sorted(others, key=str)])


_customary(op.multiply, op.divide, may_use=(op.square, op.sqrt, op.power), uses=(QUANTITIES,))(
    power_product
)
_weighted = partial(_customary, op.add, op.subtract, op.multiply, like_units=False, nests=False)
_weighted()(weighted_sum)
_weighted(op.log, uses=(QUANTITIES,), prior=2.0)(log_sum)

FITTED = frozenset(f.__name__ for f in (power_product, weighted_sum, log_sum))


def _ask(question: linked_actions.Question, scene: Scene, *picked: Expr) -> Expr:
    return linked_actions.asked(question, *picked)


def _contrast(build: Callable[[Schema, Expr], Expr], scene: Scene, leaf: Expr) -> Expr:
    return build(scene.schema, leaf)


def _on_leaves(name: str, build: Callable[..., Expr], needs: str, picks: int, **facts: Any) -> None:
    """Declare an action on the leaves that read linked tables."""
    inputs = (Slot.ANY,) * picks
    declared = Operator(name, linked_actions.asked, inputs, "", sql="", algebraic=True, **facts)
    CATALOGUE[name] = Action(declared, build, frozenset({needs}))


for name, q in linked_actions.QUESTIONS.items():
    _on_leaves(name, partial(_ask, q), name, q.picks, prior=q.prior, complexity=q.complexity)
for contrast in linked_actions.CONTRASTS:
    _on_leaves(contrast.__name__, partial(_contrast, contrast), "subtract", 1, prior=4.0)

ON_LEAVES = frozenset(n for n, a in CATALOGUE.items() if a.facts.apply is linked_actions.asked)
