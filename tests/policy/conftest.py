import jax
import numpy as np
import pandas as pd
import pytest

from fetchfe._expr.computing import CrossFit
from fetchfe._expr.parsing import parse
from fetchfe._policy.network import Network, Shape
from fetchfe._policy.spaces import take
from fetchfe._scoring.screen import BinnedScreen
from fetchfe._search.crediting import Creditor
from fetchfe._search.observing import Observer, State
from fetchfe._search.presets import PRESETS
from fetchfe._search.scene import Catalogue, Scene


@pytest.fixture(scope="session")
def network():
    """With weights large enough that every input moves the output."""
    rng = np.random.default_rng(0)
    return jax.tree.map(
        lambda leaf: leaf + rng.normal(0, 0.1, leaf.shape).astype(np.float32),
        Network.untrained(Shape(depth=2), rng),
    )


@pytest.fixture(scope="session")
def make_table():
    """Numbers, gaps, text and a target. Each row also carries its fold and its prediction."""

    def make_table(rows=120, numbers=4):
        rng = np.random.default_rng(rows)
        table = pd.DataFrame(rng.lognormal(size=(rows, numbers))).add_prefix("x")
        table["city"] = rng.choice(["Oslo", "Rome", "Lima"], rows)
        table["y"] = table.x0 / table.x1 + (table.city == "Rome") + rng.normal(size=rows)
        table.loc[::7, "x1"] = np.nan
        return table.assign(predicted=table.x0, fold=np.arange(rows) % 3)

    return make_table


@pytest.fixture(scope="session")
def observe(fitted):
    """What the policy sees of a table, in its order of rows and columns."""

    def observe(table, window=16, retired=(), sees_data=True):
        splits = [tuple(map(np.flatnonzero, (table.fold != k, table.fold == k))) for k in range(3)]
        X = table.drop(columns=["y", "predicted", "fold"])
        data = fitted(X, table.y, cross_fit=CrossFit(splits))
        inputs = tuple(parse(name, data.kinds) for name in X)
        importance = {column: ord(column.name[-1]) % 5 + 0.5 for column in inputs}
        scene = Scene(Catalogue(data.fitter, inputs), importance, np.random.default_rng(0))
        screen = BinnedScreen(data.fitter, table[["predicted"]].to_numpy())
        creditor = Creditor([screen], lambda work, jobs: [*map(work, jobs)])
        observer = Observer(scene, creditor, PRESETS["default"], window, linear=False)
        state = State(inputs, inputs, frozenset(c for c in inputs if c.name in retired))
        return take(observer.observe([state], sees_data), 0)

    return observe
