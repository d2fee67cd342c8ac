import numpy as np
import pytest

from fetchfe._policy.spaces import POSITION
from fetchfe._search.batch import hashes


def act(environment, scene, *choices):
    """A step with these (operand, action, partner)."""
    place = environment.operands.index
    batch = [(place(scene.expr(a)), POSITION[do], place(scene.expr(b))) for a, do, b in choices]
    return environment.step(np.array(batch, np.int32))


def test_a_steps_results_are_operands_of_the_next(scene):
    environment = scene.environment()
    act(environment, scene, ("d", "add", "e"), ("a", "multiply", "b"))
    assert environment.parents[scene.expr("a * b")] == (0, 1)
    act(environment, scene, ("a * b", "divide", "e"), ("a * b", "divide", "c"))
    origins = environment.shortlist().origins
    assert origins[scene.expr("a * b / c")] == (1, 1)
    assert scene.expr("d + e") not in origins


def test_an_epoch_draws_no_candidate_twice(scene):
    environment, drawn = scene.environment(), []
    for _ in range(3):
        seen = environment.observe(sees_data=False)
        # The inputs are favoured, so the same candidates would come up again.
        weights = np.zeros(seen.allowed.shape)
        weights[:5, :, :5] = 30
        batch = environment.draw(seen, weights, costly=False)
        assert seen.allowed[tuple(batch.T)].all()
        drawn += hashes(batch, environment.operands).tolist()
        environment.step(batch)
    assert len(drawn) == len(set(drawn)) > 100


def test_choices_are_counted_for_each_input(scene):
    environment = scene.environment()
    act(environment, scene, ("a", "divide", "b"), ("a", "divide", "c"), ("b", "add", "c"))
    act(environment, scene, ("a", "add", "d"))
    counts = {name: taken for name, taken in environment.drawn.items() if taken}
    assert counts == {"a": {"divide": 2, "add": 1}, "b": {"add": 1}}


def test_of_a_wide_table_the_important_columns_stay_in_view(searching):
    X = {f"x{i}": x for i, x in enumerate(np.random.default_rng(0).normal(size=(60, 500)))}
    scene = searching(X, X["x17"] + X["x44"], "linear", columns_in_view=12)
    operands = scene.environment().operands
    assert len(operands) == 12
    assert set(scene.exprs("x17", "x44")) <= set(operands)


@pytest.mark.parametrize("sees_data", [True, False])
def test_only_a_blind_observation_is_the_same_for_another_target(searching, table, sees_data):
    X, y = table
    seen, other = (searching(X, t, "linear").environment().observe(sees_data) for t in (y, X.e))
    assert np.isfinite(seen.columns).all()
    assert np.isfinite(seen.pairs).all()
    assert np.array_equal(seen.columns, other.columns) != sees_data
    assert np.array_equal(seen.pairs, other.pairs) != sees_data


def test_a_given_formula_is_built_on_without_its_finishing_step(searching, table):
    given = 'curve(a / b, through="(0, 0) (1, 1) (3, 0)")'
    starts = searching(*table, "linear").exprs(given)
    scene = searching(*table, "linear", starts=starts)
    assert scene.environment(given).operands == [*scene.inputs, scene.expr("a / b")]
