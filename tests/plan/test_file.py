import copy
import json
import pickle
import random
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Plan
from fetchfe._expr.states import AnyState
from fetchfe._plan import file
from fetchfe._plan.contents import About, Gain
from fetchfe._table.spellings import FIRST_YEAR

SAMPLES = Path(__file__).parent / "samples"
SAMPLE = (SAMPLES / "format1.json").read_bytes()
BODY = json.loads(SAMPLE)["plan"]
EXPECTED = pd.read_csv(SAMPLES / "format1_expected.csv", dtype={"zip": str}, encoding="utf-8")
INPUTS = EXPECTED[BODY["kept"]]


def load(content):
    return Plan(file.decode(content, "plan.json"))


def sealed(body):
    """A file whose checksum suits its content."""
    checksum = file.checksum(json.dumps(body).encode())
    envelope = {"format": "fetchfe-plan", "version": 2, "sha256": checksum, "plan": body}
    return json.dumps(envelope).encode()


def test_format_1_opens_and_gives_what_it_always_gave():
    """Never regenerate these samples: they stand for the files that users have saved."""
    plan = Plan.load(SAMPLES / "format1.json")
    pd.testing.assert_frame_equal(plan.transform(INPUTS), EXPECTED, rtol=1e-12, atol=1e-12)
    assert (plan.gain.estimate, plan.dropped) == (3.0, ["noise"])


@pytest.mark.parametrize(
    ("sample", "formula"),
    [("format1_numeric", "standardize(square(x), centre=5, scale=4)"), ("format2", "square(x)")],
)
def test_a_numeric_plan_of_each_format_gives_what_it_always_gave(sample, formula):
    """Never regenerate these samples. Both were fitted on x = 1, 3, 1, 3 and k = a, b, a, b."""
    plan = Plan.load(SAMPLES / f"{sample}.json")
    new = pd.DataFrame({"x": [5.0, None], "k": ["b", "unseen"]})
    for opened in (plan, load(file.encode(plan._contents))):
        assert opened.formulas == {"square_x": formula}
        assert opened.transform(new).to_numpy().tolist() == [[3, 0, 1, 5], [0, 0, 0, 0]]


def test_a_plan_of_format_2_reads_its_linked_tables():
    """Never regenerate this sample. It has a horizon of two days."""
    plan, day = Plan.load(SAMPLES / "format2_linked.json"), pd.Timestamp("2025-03-01")
    orders = {"buyer": 7, "product": list("abba"), "status": ["paid", "open", "open", "paid"]}
    tables = {
        "orders": pd.DataFrame(orders | {"at": day - pd.to_timedelta([40, 9, 1, 0], "D")}),
        "products": pd.DataFrame({"id": ["a", "b"], "price": [2.0, 5.0]}),
        "history": pd.DataFrame(
            {"customer": 7, "date": day - pd.to_timedelta([2, 1], "D"), "spend": [3.5, 9.0]}
        ),
    }
    features = plan.transform_record({"customer": 7, "date": day}, tables)
    assert [features[name] for name in plan.formulas] == pytest.approx([10, 1 / 3, 3.5])


def test_an_output_pickled_without_scaling_has_none(fitted):
    (output,) = fitted({"x": [1, 2, 3]}).contents("square(x)").outputs
    for name in vars(output).keys() - {"name", "expr", "found"}:
        del vars(output)[name]
    restored = pickle.loads(pickle.dumps(output))
    assert (restored.scaling, restored.computed) == (None, output.expr)


def test_every_type_of_state_is_in_a_sample():
    plans = [json.loads(path.read_bytes())["plan"] for path in SAMPLES.glob("*.json")]
    stored = {state["type"] for plan in plans for state in plan["states"].values()}
    assert stored >= {state.__struct_config__.tag for state in get_args(AnyState)}


def test_saving_a_loaded_plan_changes_nothing():
    saved = file.encode(file.decode(SAMPLE, "plan.json"))
    assert file.encode(file.decode(saved, "plan.json")) == saved
    # Version 1 had no warnings, and did not say in which century a year of two digits lies.
    fields = [f | {"first_year": FIRST_YEAR} if f["kind"] == "date" else f for f in BODY["fields"]]
    about = BODY["about"] | {"warnings": []}
    assert json.loads(saved)["plan"] == BODY | {"about": about, "fields": fields}


def test_other_line_ends_still_open():
    assert load(SAMPLE.replace(b"\n", b"\r\n")).formulas == load(SAMPLE).formulas


def test_a_sum_that_overflowed_is_the_same_after_loading(fitted):
    contents = fitted({"x": [1e308] * 3, "k": ["a"] * 3}).contents("group_ratio(x, k)")
    for plan in (Plan(contents), load(file.encode(contents))):
        assert np.isnan(plan.transform([[1.0, "a"]])).all()


@pytest.mark.parametrize(("low", "saved"), [(np.float64(1), True), (np.nan, False)])
def test_any_gain_gives_a_file_that_loads(fitted, low, saved):
    gain = Gain(2.0, low, 3.0, "rmse", np.int64(9))
    contents = fitted({"x": [1, 2, 3]}).contents(about=About(gain=gain))
    assert load(file.encode(contents)).gain == (gain if saved else None)


def test_a_plan_too_large_to_load_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("fetchfe._plan.plan.MAX_FILE_BYTES", 100)
    with pytest.raises(FetchError, match="could not be loaded again"):
        load(SAMPLE).save(tmp_path / "plan.json")
    assert not list(tmp_path.iterdir())


def test_a_truncated_file_is_refused():
    for length in range(0, len(SAMPLE) - 2, 97):
        with pytest.raises(FetchError, match=r"plan\.json is not a usable plan"):
            load(SAMPLE[:length])


def with_field(**changes):
    return sealed(BODY | {"fields": [BODY["fields"][0] | changes, *BODY["fields"][1:]]})


def with_formula(formula):
    return sealed(BODY | {"outputs": [{"name": "new", "formula": formula}]})


REFUSED = {
    "changed after it was saved": SAMPLE.replace(b"abs(a)", b"log(a)"),
    "format 4.*Upgrade": b'{"format": "fetchfe-plan", "version": 4, "anything": []}',
    "another kind of file": b'{"format": "other", "version": 1}',
    "malformed": b"\x80\x04cos\nsystem\n.",
    "not a usable plan": b'{"x": ' + b"[" * 100_000,
    "limits are 10000 inputs": sealed(BODY | {"inputs": list(range(10_001))}),
    "100000 outputs": sealed(BODY | {"outputs": [{"name": "", "formula": ""}] * 100_001}),
    "not among its inputs": sealed(BODY | {"kept": ["stranger"]}),
    "share a name": sealed(BODY | {"kept": ["a", "a"]}),
    "statistics of .* are missing": sealed(BODY | {"states": {}}),
    "time zone": with_field(timezone="dateutil/Europe/Rome"),
    "not a date format": with_field(date_format="%d%d"),
    "32 operations deep": with_formula("abs(" * 33 + "a" + ")" * 33),
    "Unknown operator": with_formula("eval(a)"),
    "missing required field `scale`": sealed(
        BODY | {"outputs": [{"name": "new", "formula": "a", "scaling": {"centre": 0}}]}
    ),
    "is not a number": with_formula("first_word(s)"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(message):
    with pytest.raises(FetchError, match=message):
        load(REFUSED[message])


def test_changed_bytes_are_refused_or_change_nothing():
    rng, original = random.Random(0), file.encode(file.decode(SAMPLE, "plan.json"))
    for _ in range(400):
        content, start = bytearray(SAMPLE), rng.randrange(len(SAMPLE))
        content[start : start + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 2))
        try:
            contents = file.decode(bytes(content), "plan.json")
        except FetchError:
            continue
        assert file.encode(contents) == original


def places(node):
    """Each container with a key in it, taking only the first items of long lists of numbers."""
    keys = list(node) if isinstance(node, dict) else range(len(node))
    for key in keys:
        if isinstance(key, str) or key < 2 or isinstance(node[key], dict):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])


@pytest.mark.filterwarnings("error")
def test_a_mutated_plan_is_refused_or_transforms():
    rng, loaded = random.Random(0), 0
    junk = [None, True, 0, -1, 0.5, 1e308, 10**400, "", "a", "text", "date", "%Y", "UTC", {}]
    junk += [[], [[]], [None], [[None]], ["a"], [0], [[0]], [[0, 1], [2]], [1, "a"], [1e308] * 2]
    fitted_outputs = [o for o in BODY["outputs"] if o["formula"] in BODY["states"]]
    for _ in range(1500):
        outputs = [rng.choice(fitted_outputs), rng.choice(BODY["outputs"])]
        states = {o["formula"]: BODY["states"].get(o["formula"]) for o in outputs}
        states = {text: state for text, state in states.items() if state}
        body = copy.deepcopy(BODY | {"outputs": outputs, "states": states})
        everywhere = list(places(body))
        node, key = rng.choice(rng.choice([everywhere, list(places(body["states"]))]))
        donor, donor_key = rng.choice(everywhere)
        if rng.random() < 0.15:
            del node[key]
        else:
            node[key] = copy.deepcopy(rng.choice([donor[donor_key], rng.choice(junk)]))
        try:
            plan = load(sealed(body))
            result = plan.transform(INPUTS)
        except FetchError:
            continue
        assert not np.isinf(result[list(plan.formulas)].to_numpy()).any()
        loaded += 1
    assert loaded > 100


def reviewed_rows():
    rows = np.arange(300)
    X = pd.DataFrame({"x": rows * 37 % 300 / 4, "k": np.array([*"aabbc"])[rows % 5], "age": rows})
    return X, pd.Series((X.k == "a") + rows * 7 % 11 / 8, name="y")


@pytest.mark.filterwarnings("ignore:The formulas were chosen on")
def test_a_plan_of_format_2_keeps_its_categories_record_and_profile():
    """Never regenerate this sample. It was fitted on `reviewed_rows`."""
    plan, (X, y) = Plan.load(SAMPLES / "format2_reviewed.json"), reviewed_rows()
    rows = plan.transform(pd.DataFrame({"x": [3.0, None], "k": ["b", "unseen"]}))
    assert rows["k"].cat.codes.tolist() == [1, -1]
    assert rows[["bend", "choice"]].to_numpy().tolist() == [[1.5, 9], [7, 0]]
    assert (plan.record["protected"], plan.record["edits"]) == (["age"], ["renamed if to choice"])
    assert plan.check(X).empty
    assert "1,000 times as large" in plan.check(X.assign(x=X.x * 1_000))["finding"][0]
    assert plan.refit(X, y).gain == plan.gain is not None  # the fingerprint is still that
    assert plan.evaluate(X[::-1], y[::-1]).searched  # and so is the sketch
