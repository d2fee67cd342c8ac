import numpy as np
import pandas as pd
import pytest

from fetchfe._policy.policies import Policy
from fetchfe._policy.spaces import DRAWS, POSITION, Draws, take
from fetchfe._search.environment import reward


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"weight": rng.uniform(50, 110, 200), "height": rng.uniform(1, 2, 200)})
    X = X.assign(age=rng.uniform(20, 80, 200), years=lambda X: X.age)
    return X, X.weight / X.height**2


class Episode:
    """Takes the actions that it is told to, as {column: (action, partner)}."""

    def __init__(self, stage):
        self.stage, self.state = stage, stage.first_state()

    def step(self, orders):
        slots = [column.text for column in self.state.columns]
        action, partner = np.zeros((2, 1, len(slots), DRAWS), int)
        for column, (name, other) in orders.items():
            action[0, slots.index(column)] = POSITION[name]
            partner[0, slots.index(column)] = slots.index(other or column)
        (self.state,), self.moves = self.stage.environment.step(
            [self.state], Draws(action, partner, None, None)
        )
        return [column.text for column in self.state.table]

    def assert_out_of_play(self, slot):
        seen = take(self.stage.observer.observe([self.state], sees_data=True), 0)
        assert np.flatnonzero(seen.legal[slot]).tolist() == [POSITION["nothing"]]
        assert not seen.partners[:, slot].any()
        table = self.state.table
        self.step({self.state.columns[slot].text: ("square", None)})
        assert self.state.table == table


@pytest.fixture(scope="module")
def stages(open_stage, people):
    return open_stage(*people, model="forest", preset="paper", episodes=4)


@pytest.fixture
def episode(stages):
    return Episode(stages())


RAW = ["weight", "height", "age", "years"]


@pytest.mark.parametrize(
    ("scores", "paired", "expected"),
    [
        ([0.6, 0.65, 1.0], False, 0.75 - 0.1 - 0.05),
        ([0.6, 0.65, 1.0], True, 0.75 - 0.05),
        ([0.5, 0.7, 0.9], False, 0.7 - 0.2),
        ([0.5, 0.7, 0.9], True, 0.7),
        ([0.8, 0.8, 0.8], False, 0.8),
        ([0.8, 0.8, 0.8], True, 0.8 - 0.1),
    ],
)
def test_the_reward_matches_cases_worked_by_hand(scores, paired, expected):
    assert reward(np.array(scores), np.array([0.5, 0.7, 0.9]), paired) == pytest.approx(expected)


def test_each_step_is_rewarded_against_the_step_before(stages, monkeypatch):
    def width_as_score(ladder, tables, seed):
        return np.array([[len(table) - 2.5, len(table) + 2.5] for table in tables])

    monkeypatch.setattr("fetchfe._search.ladder.Ladder.scores", width_as_score)
    stage = stages()
    turns = stage.play(Policy())
    width = np.array([[4] * 4, *([len(s.table) for s in turn.step.states] for turn in turns)])
    shortfall = np.minimum(0, width[1:] - 2.5 - width[:-1])
    assert shortfall.any()
    assert stage.score(turns)[0] == pytest.approx(width[1:] + shortfall)


def test_doing_nothing_is_legal(episode):
    assert episode.step({}) == RAW
    assert not episode.state.retired


def test_delete_removes_the_column(stages):
    episodes = [Episode(stages(round)) for round in range(12)]
    tables = [episode.step({"age": ("delete", None)}) for episode in episodes]
    without = ["weight", "height", "years"]
    assert all(table in (RAW, without) for table in tables)  # not every move is admitted
    episodes[tables.index(without)].assert_out_of_play(2)


def test_terminate_keeps_the_column_but_takes_it_out_of_play(episode):
    assert episode.step({"age": ("terminate", None)}) == RAW
    episode.assert_out_of_play(2)


@pytest.mark.parametrize(
    "order",
    [("subtract", "years"), ("divide", "years"), ("abs", None), ("add", "years")],
    ids=["zero", "one", "a copy", "a multiple"],
)
def test_constants_and_duplicates_are_dropped(episode, order):
    assert episode.step({"age": order}) == RAW


def test_one_formula_is_added_once(episode):
    orders = {"weight": ("multiply", "height"), "height": ("multiply", "weight")}
    assert episode.step(orders) == episode.step(orders) == [*RAW, "height * weight"]


def test_three_steps_reach_the_body_mass_index_and_beyond(episode):
    episode.step({"weight": ("divide", "height")})
    assert episode.step({"weight / height": ("divide", "height")})[-1] == "weight / square(height)"
    assert episode.state.credit > 0
    episode.step({"weight / square(height)": ("multiply", "age")})
    deepest = episode.state.table[-1]
    weight, height, age = map(episode.stage.scene.values, episode.state.table[:3])
    assert episode.stage.scene.values(deepest) == pytest.approx(weight / height**2 * age)
