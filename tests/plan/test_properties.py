"""Random plans, drawn from the whole registry, over random awkward tables."""

import random

import numpy as np
import pandas as pd
import pytest

from fetchfe import Plan
from fetchfe._expr.nodes import Call, Column
from fetchfe._expr.operator import REGISTRY, Reads
from fetchfe._expr.operators.holidays import valid_country
from fetchfe._expr.operators.keys import valid_share
from fetchfe._expr.operators.parts import valid_count, valid_position, valid_separator
from fetchfe._expr.operators.shaping import valid_points
from fetchfe._expr.operators.units import valid_units
from fetchfe._expr.operators.words import valid_word
from fetchfe._plan.building import training_values
from fetchfe._table.values import Kind

pytestmark = pytest.mark.filterwarnings("error")

CELLS = {
    "unit price": [0.0, -0.0, 0.1, -2.5, 7.0, 1e-300, 5e-324, np.nan],
    "a-b": [1e300, -1e300, 1.7e308, np.inf, -np.inf, 1.0, 3.0],
    0: [1, 2, 3, 2**60, None],
    "flag": [True, False, None],
    "città": ["a b", "1248 CC", "</script>", 'x"; DROP TABLE t; --', "`", " ", "", None, "体"],
    "zip": ["00123", "00124", "99999", None],
    "when": ["2021-03-04", "1969-12-31 23:59:59.5", "9999-12-31", "2020-02-29T12:00", None],
    "zoned": [*pd.date_range("2021-03-28", periods=4, freq="h", tz="Europe/Rome"), None],
    "constant": [0.1],
    "empty": [np.nan],
}
OPTIONS = {
    int: [1, 2, 7, 1000],
    float: [0.0, -1.5, 24.0, 1e300],
    object: ["a b", 1.0],
    valid_country: ["US"],
    valid_share: [0, 0.3],
    valid_word: ["b", "</script>", "体"],
    valid_units: ["kg, cc=0.5"],
    valid_count: [2],
    valid_separator: [" "],
    valid_position: [2, -1],
    valid_points: ["(-1, 2) (0.5, 0) (3, 1e9)"],
}


def random_table(rng, rows, most_distinct):
    """Every column starts with a cell that settles its kind."""
    table = {"noise": [rng.gauss(0, 1) for _ in range(rows)]}
    for name, cells in CELLS.items():
        some = rng.sample(cells, min(rng.randint(1, most_distinct), len(cells)))
        table[name] = [cells[0], *rng.choices(some, k=rows - 1)]
    return pd.DataFrame(table)


def random_formulas(rng, train, layout):
    pool = [Column(name, kind) for name, kind in train.kinds.items()]
    for operator in rng.sample(list(REGISTRY.values()) * 2, 2 * len(REGISTRY)):
        count = rng.randint(len(operator.inputs), max(len(operator.inputs), operator.most_operands))
        usable = [e for e in pool if e.size < 8 and not (e.reads_target and operator.fit)]
        args = [
            rng.choice([e for e in usable if e.kind in operator.slot(i).value])
            for i in range(count)
        ]
        if (first := operator.alike_from) is not None:
            alike = [e for e in usable if e.kind is args[-1].kind]
            args[first:] = rng.choices(alike, k=count - first)
        options = {name: rng.choice(OPTIONS[kind]) for name, kind in operator.options.items()}
        label = rng.choice(train.fitter.labels) if operator.reads is Reads.TARGET else None
        pool.append(Call(operator, args, options, label))
    kinds = (
        REGISTRY["standardize"].slot(0).value if layout == "numeric" else {Kind.NUMBER, Kind.CODE}
    )
    return [e.text for e in dict.fromkeys(pool) if e.args and e.kind in kinds]


@pytest.mark.parametrize("seed", range(24))
def test_random_plans(fitted, seed, tmp_path):
    rng = random.Random(seed)
    rows = rng.choice([3, 12, 60])
    table, new = random_table(rng, rows, 5), random_table(rng, 8, 9)
    y = [np.arange(rows) / 7, np.arange(rows) % 2, np.resize(list("xyz"), rows)][seed % 3]
    train = fitted(table, y)
    layout = "new" if seed % 4 else "numeric"
    contents = train.contents(*random_formulas(rng, train, layout), layout=layout)
    Plan(contents).save(tmp_path / "plan.json")
    loaded = Plan.load(tmp_path / "plan.json")

    batch = Plan(contents).transform(new).to_numpy()
    for values in (batch, training_values(train.fitter, contents)):
        assert np.isfinite(values).all() if layout == "numeric" else not np.isinf(values).any()
    np.testing.assert_array_equal(loaded.transform(new), batch)
    np.testing.assert_array_equal(loaded.transform(new[::-1]), batch[::-1])
    for row, record in enumerate(new.to_dict("records")):
        np.testing.assert_array_equal(loaded.transform(new[row : row + 1]), batch[row : row + 1])
        np.testing.assert_array_equal(list(loaded.transform_record(record).values()), batch[row])


@pytest.mark.parametrize("width", [1, 4], ids=["read at once", "read by column"])
def test_a_reversed_table_reaches_numpy_in_the_order_of_memory(fitted, monkeypatch, width):
    """Only some processors show the last bit that otherwise differs, so this looks at its cause."""
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (20, width))).add_prefix("x")
    plan, module, strides = fitted(table).plan("log(x0)"), {}, []
    exec(plan.to_python(), module)
    log = np.log
    monkeypatch.setattr(np, "log", lambda x: strides.append(x.strides) or log(x))
    for transform in (plan.transform, module["transform"]):
        transform(table[::-1])
    assert strides == [(8,), (8,)]
