"""Amounts and parts of texts, in every runtime that has them, against answers worked by hand."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Related
from fetchfe._export.dialects import dialect_named

from .engines import CHOSEN

RUNTIMES = ["python", *(name for name in CHOSEN if not dialect_named(name).lacks)]
NAN = np.nan
AMOUNTS = {
    'number_with(s, "kg, g=0.001")': {
        **{"1.2 kg": 1.2, "800 G": 0.8, "1,5Kg": 1.5, "1,250 g": 1.25, "a .5 kg": 0.5},
        **{"1 200 kg": 1200, "-1\xa0200\u202f500,5 g": -1200.5005, "size 12 128 kg": 128},
        **{
            "2 gallons, 3-kg": 3,
            "-2 kg": -2,
            "1-2 kg": 2,
            "5 gé": NAN,
            "kg": NAN,
            "7\xa0g\nx": 0.007,
        },
    },
    'number_with(s, "nm, kgm=9.80665")': {"190Nm@ 2000rpm": 190, "2 kgm at 9rpm": 19.6133},
    'number_with(s, "gb hdd, tb hdd=1000")': {"256GB SSD + 1TB HDD": 1000, "256GB SSD": NAN},
    'number_with(s, "km=2, km/l, кг, m², %")': {"3 km/l": 3, "3 km/h": 6, "4 КГ": 4, "5m² 6%": 5},
    'range_start(s, "cm, m=100")': {"63-74 cm": 63, "1 to 2 m": 100, "no. 9, 70cm": 70, "1-2": NAN},
    'range_start(s, "°c")': {"-10 to -5 °C": -10, "-9~\N{MINUS SIGN}2°C": -9, "-5 to 10 °C": -5},
    "last_number(s)": {"10 to 15": 15, "63-74 cm": 74, "1920x1080.": 1080, "1 or -2,5": -2.5},
}
PARTS = {
    'part(s, "-", 2)': {"AB-123-X": "123", "a - b c": "b c", "AB": None, "a--b": None},
    'part(s, "@", -1)': {"ann@example.org": "example.org", "ann": "ann", "ann@": None},
    'part(s, "\'.", -2)': {"a'.b'.c": "b", "a.b": None},
    "prefix(s, 3)": {"SW1A 1AA": "SW1", "N1 9GU": "N1", "é🙂体x": "é🙂体", "C": "C"},
    "first_words(s, 2)": {"Fiat  500 Pop": "Fiat  500", "Fiat": "Fiat", "a\nb c d": "a\nb c"},
}


def texts(cells):
    return pd.DataFrame({"s": list(cells)}, dtype=object).reset_index(names="id")


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("formula", AMOUNTS)
def test_amounts_follow_their_rule(runtime, formula, make_plan, check_export):
    frame = texts(AMOUNTS[formula])
    result = check_export(runtime, make_plan(frame, [formula]), frame)
    np.testing.assert_allclose(result.iloc[:, -1].to_numpy(float), [*AMOUNTS[formula].values()])


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("formula", PARTS)
def test_parts_follow_their_rule(runtime, formula, make_plan, check_export):
    frame = texts(PARTS[formula]).assign(wanted=[*PARTS[formula].values()])
    agrees = f"coalesce({formula} == wanted, is_missing({formula}) and is_missing(wanted))"
    result = check_export(runtime, make_plan(frame, [agrees]), frame)
    assert list(result.iloc[:, -1]) == [1] * len(frame)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_runtimes_agree_on_any_jumble(runtime, make_plan, check_export):
    rng = np.random.default_rng(0)
    pieces = [*"0127..,,   --−~\né", "25", "375", "9" * 30, "kg", "G", "g", "to", "m", "cm"]
    frame = texts("".join(rng.choice(pieces, rng.integers(1, 12))) for _ in range(500))
    formulas = [*AMOUNTS, *(f"length({formula})" for formula in PARTS)]
    check_export(runtime, make_plan(frame, formulas, categorical=["s"]), frame)


@pytest.mark.parametrize("runtime", ["transform", "record", *RUNTIMES])
def test_a_lookup_table_s_texts_are_read_alike(runtime, linked_plan, run_linked):
    items = pd.DataFrame({"item": [1, 2, 3], "spec": ["AB-1.2 kg", "C-800 g", None]})
    rows = pd.DataFrame({"id": range(40), "item": [1, 2, 3, 4] * 10})
    formulas = ['number_with(items.spec, "kg, g=0.001")', 'length(part(items.spec, "-", 1))']
    related = {"items": Related(items, on="item")}
    plan, _ = linked_plan(rows, np.arange(40) / 7, formulas, related=related)
    result = run_linked(runtime, plan, rows[:4], {"items": items})
    np.testing.assert_allclose(result, [[1.2, 2], [0.8, 1], [NAN, NAN], [NAN, NAN]])


@pytest.mark.parametrize("dialect", ["sqlite", "mysql", "snowflake"])
def test_other_dialects_refuse(dialect, make_plan):
    plan = make_plan(texts(["1 kg", "2 g"]), ['number_with(s, "kg")'])
    with pytest.raises(FetchError, match=r"no correct SQL .* for number_with"):
        plan.to_sql(dialect=dialect)
