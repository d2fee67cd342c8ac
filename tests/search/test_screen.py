import numpy as np
import pandas as pd
import pytest

from fetchfe._models.workers import open_workers
from fetchfe._policy.spaces import ACTIONS, POSITION
from fetchfe._search import screen as screening
from fetchfe._search.generation import Generator
from fetchfe._search.screen import Screen, View

ROWS = 2_400


@pytest.fixture(scope="module")
def X():
    values = np.random.default_rng(0).uniform(-1, 1, (ROWS, 16))
    return pd.DataFrame(values, columns=[*"abcdefghijklmnop"])


@pytest.fixture(scope="module")
def noise():
    return np.random.default_rng(1).normal(size=ROWS)


def screened(scene, *actions, formulas=(), workers=None):
    """Every allowed candidate of these actions on the inputs, and the text of each."""
    generator = scene.environment(*formulas).generator
    batch = np.argwhere(generator.allowed(scene.inputs)).astype(np.int32)
    batch = batch[np.isin(batch[:, 1], [POSITION[action] for action in actions])]
    names = [f"{ACTIONS[a]} {scene.inputs[i].text} {scene.inputs[j].text}" for i, a, j in batch]
    screen = Screen(generator, scene.price, workers or scene.workers)
    return screen.screen(scene.inputs, batch), np.array(names)


@pytest.mark.parametrize("model", ["lightgbm", "linear"])
@pytest.mark.parametrize("classify", [False, True])
def test_halving_keeps_a_planted_formula(searching, X, noise, model, classify):
    y = 2 * X.a + 3 * X.c * X.k + 0.3 * noise
    scene = searching(X, y > 0 if classify else y, model, first_rung=256, halving=4)
    result, names = screened(scene, "add", "subtract", "multiply", "divide", "min", "max")
    finished = np.isfinite(result.merit).all(axis=1)
    assert 0 < finished.mean() < 0.3
    assert names[result.merit[:, View.INTERACTION].argmax()] in ("multiply c k", "multiply k c")
    assert not result.credit[~finished].any()


def test_halving_saves_work_and_leaves_the_survivors_merits_alone(searching, X, noise, monkeypatch):
    cells, kernel = [], screening.screen

    def counted(operands, candidates, signals):
        cells[-1] += len(candidates) * len(signals)
        return kernel(operands, candidates, signals)

    def merits(first_rung):
        cells.append(0)
        scene = searching(X, X.c * X.k + noise, first_rung=first_rung, halving=4)
        return screened(scene, "add", "subtract", "multiply", "divide", "min", "max")[0].merit

    monkeypatch.setattr(screening, "screen", counted)
    halved, whole = merits(256), merits(ROWS)
    assert cells[0] < 0.7 * cells[1]
    finished = np.isfinite(halved)
    np.testing.assert_allclose(halved[finished], whole[finished])


def test_a_candidate_gets_no_credit_for_what_its_operand_explains(searching, X, noise):
    result, names = screened(searching(X + 2, X.a + 0.3 * noise), "multiply", "divide", "add")
    with_a = np.char.count(names, " a") > 0
    assert (result.merit[with_a, View.TARGET] < 0).all()


def test_a_formula_that_is_in_the_set_explains_no_residual(searching, X, noise):
    scene = searching(X[[*"abc"]], 3 * X.a * X.b + 0.3 * noise, "linear")
    (before, names), (after, _) = (screened(scene, "multiply", formulas=f) for f in ([], ["a * b"]))
    assert (before.merit[names == "multiply a b", View.RESIDUAL :] > 0.1).all()
    assert (after.merit[names == "multiply a b", View.RESIDUAL :] < 0.01).all()


def test_gains_are_the_shares_that_bin_means_explain(searching, X, noise):
    scene = searching(X[[*"abcd"]], X.a + 2 * X.b * X.c + 0.2 * noise)
    formulas = scene.exprs("a", "b * c", "a + b", "abs(d)")
    gains = Screen(scene.generator, scene.price, scene.workers).gains(formulas)
    y = pd.Series(scene.scorers.sample.target.values)
    views = {View.TARGET: y.rank(), View.RESIDUAL: y - scene.generator.result.fitted[:, 0]}
    for formula, found in zip(formulas, gains, strict=True):
        bins = pd.qcut(scene.columns.numbers(formula), 32, labels=False)
        for view, signal in views.items():
            share = signal.groupby(bins).transform("mean").var() / signal.var()
            assert found[view] == pytest.approx(share - 31 / len(y), abs=0.03)


def test_a_planted_cross_leads_the_crosses(searching, noise):
    codes = np.random.default_rng(0).integers(6, size=(4, ROWS))
    X = {name: np.array([*"uvwxyz"])[row] for name, row in zip("pqrs", codes, strict=True)}
    scene = searching(X, (codes[1] + codes[3]) % 3 + 0.5 * noise, "linear")
    result, names = screened(scene, "cross")
    assert set(names[result.credit > result.credit.max() / 2]) == {"cross q s", "cross s q"}


def test_a_class_too_rare_to_name_does_not_shift_the_gains_of_the_others(searching):
    rng = np.random.default_rng(0)
    shop = rng.integers(100, size=ROWS)
    y = np.where(shop % 2 & rng.integers(2, size=ROWS), "told", rng.choice(["a", "b"], ROWS))
    y[:2] = "rare"
    scene = searching({"shop": shop.astype(str), "x": rng.normal(size=ROWS)}, y, "linear")
    result = scene.proxy.fit(scene.exprs("x"))
    for shift in range(4):
        generator = Generator(scene.columns, result, rng)
        generator.channels = np.roll(np.arange(4), shift)
        formulas = generator.formulas("target_mean", scene.expr("shop"))
        best, _ = Screen(generator, scene.price, scene.workers).best_of(formulas)
        assert len(formulas) == 3
        assert '"told"' in best.text


def test_a_candidate_that_must_be_built_is_judged_too(searching, noise):
    days = np.random.default_rng(0).integers(2_000, size=ROWS)
    sold = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    scene = searching({"sold": sold}, (sold.day_of_week > 4) + 0.3 * noise)
    result, _ = screened(scene, "year", "month", "day", "weekday")
    assert result.built[result.credit.argmax()].text == "weekday(sold)"


def test_threads_change_nothing(searching, X, noise):
    scene = searching(X, X.c * X.k + noise)
    actions = "add", "subtract", "multiply", "divide", "min", "max"
    with open_workers(scene.scorers, 2, None) as workers:
        shared, _ = screened(scene, *actions, workers=workers)
    np.testing.assert_array_equal(shared.merit, screened(scene, *actions)[0].merit)
