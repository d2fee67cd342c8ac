from dataclasses import replace

import numpy as np
import pytest

from fetchfe._rows.sample import formulas_of, inputs_of
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.price import Price
from fetchfe._search.wrapper import Wrapper

PRODUCTS = ["a * b", "a * c", "a * d", "b * c", "b * d", "c * d", "a / b", "c / d"]


def price_for(proxy):
    return Price(unit=0.001, expected=proxy.inputs, dropping=1.0)


def select(proxy, start=(), worth=None, swaps=None, seed=0, **config):
    """Unless `worth` says otherwise, each column is thought to be worth what it is."""
    config = replace(Config(), **{"trials": 40, "margin": 1.0, "max_features": 9} | config)
    hopes = dict(zip(proxy.exprs(*worth), worth.values(), strict=True)) if worth else {}
    swaps = {proxy.exprs(new)[0]: proxy.exprs(old)[0] for new, old in (swaps or {}).items()}
    wrapper = Wrapper(proxy, price_for(proxy), config, Budget(None, 1), np.random.default_rng(seed))
    worths = dict.fromkeys(proxy.inputs, 0.01) | proxy.gains | hopes
    return wrapper.select((*proxy.inputs, *proxy.exprs(*start)), worths, swaps, [])


def texts(selection):
    return {expr.text for expr in formulas_of(selection.features)}


def test_what_helps_is_added_and_what_does_not_is_dropped(scripted):
    proxy = scripted({"a * b": 0.2, "a * c": 0.1, "a * d": -0.05, "b * c": 0.0, "b * d": 0.1})
    selection = select(proxy, start=["a * d", "b * c", "b * d"])
    assert texts(selection) == {"a * b", "a * c", "b * d"}
    assert selection.errors.mean() == pytest.approx(0.6)


def test_a_gain_below_its_price_is_left(scripted):
    assert texts(select(scripted({"a * b": 0.2, "c * d": 0.0001}))) == {"a * b"}


@pytest.mark.parametrize(("wobble", "taken"), [(0.06, True), (0.3, False)])
def test_a_longer_set_must_win_by_a_margin(scripted, wobble, taken):
    assert bool(texts(select(scripted({"a * b": 0.05}, {"a * b": wobble})))) == taken


def test_a_harmful_input_is_dropped_and_the_rest_keep_their_order(scripted):
    proxy = scripted({"b": -0.1})
    assert inputs_of(select(proxy).features) == proxy.exprs("a", "c", "d")


@pytest.mark.parametrize("start", [[], ["a * d"], ["a * d", "a * c", "b * c"]])
def test_max_features_keeps_the_strongest(scripted, start):
    proxy = scripted({"a * b": 0.3, "a * c": 0.2, "a * d": 0.05, "b * c": 0.1})
    assert texts(select(proxy, start, max_features=2)) == {"a * b", "a * c"}


def test_a_column_has_one_curve_at_most(scripted):
    old, new = (f'curve(a, through="(0, 0) (1, {y}) (2, 0)")' for y in (1, 2))
    assert texts(select(scripted({old: 0.1, new: 0.2}), start=[old])) == {new}


@pytest.mark.parametrize(("gain", "kept"), [(0.2, "a / b"), (0.1, "a / b * c")])
def test_a_plainer_twin_takes_over_only_if_it_is_no_worse(scripted, gain, kept):
    proxy = scripted({"a / b * c": 0.2, "a / b": gain})
    assert texts(select(proxy, ["a / b * c"], swaps={"a / b": "a / b * c"})) == {kept}


@pytest.mark.parametrize("most", [2, 30])
def test_trials_are_bounded_and_none_is_repeated(scripted, most):
    selection = select(scripted(dict.fromkeys(PRODUCTS, 0.02)), trials=most)
    assert 1 < len(selection.trials) == len({t.features for t in selection.trials}) <= most


def test_a_trial_names_what_it_added_to_the_best_set_of_its_time(scripted):
    proxy = scripted({"a * b": 0.2})
    first = select(proxy).trials[0]
    assert first.added == proxy.exprs("a * b")
    assert (first.before.mean(), first.errors.mean()) == pytest.approx((1, 0.8))


@pytest.mark.parametrize("trials", [1, 3, 20])
@pytest.mark.parametrize("seed", range(10))
def test_the_best_set_is_never_replaced_without_being_compared(scripted, seed, trials):
    """However wrong the hopes that order the trials, the result is no worse than the start."""
    rng = np.random.default_rng(seed)
    proxy = scripted(dict(zip(PRODUCTS, rng.normal(0, 0.05, 8), strict=True)))
    hopes = dict(zip(PRODUCTS, rng.uniform(0.1, 1, 8), strict=True))
    selection = select(proxy, PRODUCTS[:3], hopes, {"c / d": "a * b"}, seed, trials=trials)
    start = (*proxy.inputs, *proxy.exprs(*PRODUCTS[:3]))
    assert start in proxy.scored
    price = price_for(proxy)
    before, after = (price.net_error(f, proxy.errors([f])[0]) for f in (start, selection.features))
    assert after <= before + 1e-12
