"""Conditions and powers at their edges, in every runtime."""

from itertools import product

import numpy as np
import pandas as pd

from fetchfe import Related

EDGES = [0, 1, -1, 2, -2, 0.5, -0.5, 3, 1e-7, 1e-300, 5e-324, 709, 710, -745, -746, 1024, -1075]
EDGES += [1 + 2**-52, 1e18, -1e18, 1.7e308, -1.7e308, np.nan]


def test_no_power_raises_an_error_or_is_infinite(runtime, make_plan, check_export):
    frame = pd.DataFrame(product(EDGES, EDGES), columns=["x", "y"]).reset_index(names="id")
    texts = ["x ** y", "x ** 2", "0 ** x", "(-10) ** x", "power(x, exponent=-2.5)", "0 ** -1"]
    texts += ["10 ** 400", "exp(x)", "exp(1000)", "exp(-1000)", "log1p(x)", "log1p(-1)"]
    check_export(runtime, make_plan(frame, texts), frame)


def test_conditions_on_linked_tables(runtime, linked_plan, run_linked):
    rows = pd.DataFrame({"id": range(30), "shop": np.resize(["a", "b", "c"], 30)})
    tables = {
        "orders": pd.DataFrame({"shop": [*"aaaab"], "paid": [1.0, 2, 3, 4, np.nan]}),
        "shops": pd.DataFrame({"shop": [*"ab"], "city": ["Rome", "Oslo"]}),
    }
    expected = {
        "count(orders) > 3": [1, 0, 0],
        "coalesce(mean(orders.paid), -1)": [2.5, -1, -1],
        "shops.city = 'Oslo' or count(orders, where paid == 2) ** 2": [1, 1, np.nan],
        "if(shops.city != 'Rome', 1, 2)": [2, 1, 2],
    }
    related = {name: Related(table, on="shop") for name, table in tables.items()}
    plan, _ = linked_plan(rows, np.arange(30) / 7, list(expected), related=related)
    result = run_linked(runtime, plan, rows[:3], tables)
    np.testing.assert_array_equal(result.T, list(expected.values()))
