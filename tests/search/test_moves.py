import numpy as np
import pytest

from fetchfe._policy import offer as described
from fetchfe._policy.base import HeuristicPolicy
from fetchfe._policy.offer import MOVE_FEATURES, MOVE_PAIR_FEATURES, unsquashed
from fetchfe._search.limits import Limits
from fetchfe._search.moves import Moves
from fetchfe._search.price import complexity
from fetchfe._search.propose import play
from fetchfe._search.state import State

CURVES = [f'curve(a, through="(1, 0) (2, {y}) (3, 0)")' for y in (1, 2, 3)]


def moves_of(scene, held=(), carried=()):
    environment = scene.environment(*held)
    play(environment, HeuristicPolicy(), scene.budget, 0)
    return Moves(environment, scene.exprs(*carried), scene.price)


def places(scene, moves, *formulas):
    return [moves.columns.index(expr) for expr in scene.exprs(*formulas)]


@pytest.fixture(scope="module")
def moves(scene):
    return moves_of(scene, held=["a * b", "d * e"], carried=["d / e"])


@pytest.fixture
def brief(searching, table):
    def brief(*given, X=table[0], **config):
        return searching(X, table[1], *given, steps=1, draws=(30, 0, 0, 0, 0), **config)

    return brief


def test_a_move_adds_what_the_set_lacks_and_deletes_what_it_has(scene, moves):
    made = moves.applied(places(scene, moves, "d / e", "b", "d * e"))
    assert made == scene.exprs(*"acde", "a * b", "d / e")
    assert moves.applied([]) == moves.features


def test_adding_costs_the_price_and_deleting_a_formula_saves_it(scene, moves):
    prices = moves.offer.prices[places(scene, moves, "d / e", "d * e", "e")]
    added, deleted = map(complexity, scene.exprs("d / e", "d * e"))
    upkeep = scene.config.price_of_feature / scene.price.unit
    shared = moves.offer.pairs[(*places(scene, moves, "d / e", "d * e"), described.CORRELATION)]
    expected = [
        (added + upkeep) / (1 - 0.95 * shared),
        -deleted - upkeep,
        scene.config.dropping_complexity,
    ]
    assert prices / scene.price.unit == pytest.approx(expected)


def test_moves_are_described_by_what_was_measured(scene, moves):
    features, pairs, *_ = moves.offer
    size = len(moves.columns)
    assert (features.shape, pairs.shape) == (
        (size, MOVE_FEATURES),
        (size, size, MOVE_PAIR_FEATURES),
    )
    assert features[:, described.DELETES].tolist() == [e in moves.features for e in moves.columns]
    importance = scene.proxy.importance(moves.features)
    expected = [importance.get(expr, 0) for expr in moves.columns]
    assert unsquashed(features[:, described.IMPORTANCE]) == pytest.approx(expected, rel=1e-4)
    assert scene.expr("c") in moves.columns[features[:, described.SCREENED].argmax()].walk()
    a, product, e = places(scene, moves, "a", "a * b", "e")
    assert pairs[a, [product, e], described.CORRELATION] == pytest.approx([0.5, 0], abs=0.1)
    assert 0 <= pairs.min() < pairs.max() <= 1  # a lesson stores them as bytes


def test_required_columns_are_shown_but_never_deleted(scene, brief):
    required = scene.exprs("e", "d * e")
    scene = brief(limits=Limits(required))
    moves = moves_of(scene, held=["d * e"])
    assert np.isinf(moves.offer.prices[places(scene, moves, "e", "d * e")]).all()
    assert moves.applied(places(scene, moves, *"abcde", "d * e")) == required


def test_a_set_is_never_left_empty(scene, moves):
    assert moves.applied(places(scene, moves, *"abcde", "a * b", "d * e")) == moves.features


def test_only_the_weakest_inputs_may_be_deleted(brief):
    scene = brief(deletable_inputs=2)
    moves = moves_of(scene)
    prices = dict(zip(moves.columns, moves.offer.prices, strict=True))
    assert [e.text for e in scene.inputs if prices.get(e, np.inf) < np.inf] == ["d", "e"]


def test_a_dropped_input_can_return_to_its_place(brief):
    scene = brief()
    environment = scene.search.environment(State(scene.exprs(*"acde")))
    play(environment, HeuristicPolicy(), scene.budget, 0)
    moves = Moves(environment, (), scene.price)
    (move,) = places(scene, moves, "b")
    assert moves.applied([move]) == scene.inputs
    assert moves.offer.prices[move] < 0


def test_two_correlated_columns_are_deleted_one_at_a_time(brief, table):
    scene = brief(X=table[0].assign(e=table[0].a + 0.1 * table[0].e))
    moves = moves_of(scene)
    inputs = places(scene, moves, *"abcde")
    assert np.argwhere(moves.offer.conflicts[inputs][:, inputs]).tolist() == [[0, 4], [4, 0]]


def test_a_column_has_one_curve_at_most(brief):
    scene = brief("linear")
    moves = moves_of(scene, held=CURVES[:1], carried=CURVES[1:])
    old, new, other = places(scene, moves, *CURVES)
    assert moves.applied([new]) == (*scene.inputs, scene.expr(CURVES[1]))
    assert moves.offer.prices[new] == pytest.approx(0)
    assert moves.offer.conflicts[new, [old, other]].all()


def test_a_plainer_form_takes_the_place_of_its_formula(scene):
    environment, (old, new) = scene.environment("a * b / c"), scene.exprs("a * b / c", "a / c")
    play(environment, HeuristicPolicy(), scene.budget, 0)
    environment.shortlist = lambda *_: ({new: (0, 0)}, {new: old})
    moves = Moves(environment, (), scene.price)
    assert moves.applied([0]) == (*scene.inputs, new)
    assert moves.offer.prices[0] < 0
