"""Findings in a pickled transformer: as they are written, and as version 0.1.0 wrote them."""

import pickle
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from fetchfe import FetchError, FetchTransformer, Plan
from fetchfe._fit.findings import Findings, Tried
from fetchfe._fit.stored_findings import from_bytes, from_old_pickle, to_bytes
from fetchfe._report.page import render_page
from fetchfe._rows.protected import Proxy
from fetchfe._search.epoch import Epoch
from fetchfe._table.target import Target

RELEASES = Path(__file__).parents[1] / "releases"


class Attributes:
    """Stands in for the transformer, which would bring its findings up to date."""


class AsItWas(pickle.Unpickler):
    def find_class(self, module, name):
        found = super().find_class(module, name)
        return Attributes if found is FetchTransformer else found


def parts(findings):
    return asdict(replace(findings, contents=None))


def test_findings_come_back_from_json_with_nan_and_infinity(make_findings):
    findings = make_findings(
        y=np.resize(["p", "q", "r"], 120),
        history=[Epoch(0, 1.5, np.int64(7), 1, -np.inf, np.float64(0.1), 0.0, np.nan, 0.0, 0.0)],
        searched=(np.float64(0.5), 0.75),
        warnings=["\ud800 é"],
        path=((0, 0.0), (2, 14.5)),
        proxies=(Proxy(0, "0", "AUC", np.nan),),
        folds=3,
        found_again={"a_over_b": 2},
        tried=(Tried("a / b", np.nan, "kept"),),
    )
    again = from_bytes(to_bytes(findings), findings.contents)
    np.testing.assert_equal(parts(again), parts(findings))
    assert np.isnan(again.profiles.features["a_over_b"].positions[-1])
    assert again.proxies[0].protected == "0"
    assert again.contents is findings.contents


def test_findings_of_a_newer_release_are_refused(make_findings):
    findings = make_findings()
    newer = to_bytes(findings).replace(b'"version": 1', b'"version": 2')
    with pytest.raises(FetchError, match="newer release"):
        from_bytes(newer, findings.contents)


@pytest.mark.parametrize("name", ["3ef20a3/numeric", "f0b7017/categorical"])
def test_an_old_pickles_findings_keep_all_but_their_rows(name):
    with (RELEASES / f"{name}.pickle").open("rb") as file:
        old = AsItWas(file).load()._findings
    contents = Plan.load(RELEASES / f"{name}.json")._contents
    new = from_bytes(to_bytes(from_old_pickle(old, contents)), contents)
    for part in ("contributions", "path", "proxies", "favoured", "stopped_by"):
        assert getattr(new, part) == getattr(old, part)
    np.testing.assert_equal([*map(asdict, new.history)], [*map(asdict, old.history)])
    assert list(new.profiles.features) == list(old.sample_features)
    mean = old.sample_target.channels.mean(axis=0)
    for groups in new.profiles.features.values():
        np.testing.assert_allclose(groups.overall, mean)
    assert "400 training rows" in render_page(replace(new, history=[], path=()))


def test_standardised_rows_of_an_old_pickle_get_their_unit_back(make_findings):
    findings, old = make_findings(["b / sqrt(b)"], layout="numeric"), object.__new__(Findings)
    output, values = findings.contents.outputs[-1], np.resize([np.nan, 1, 2**0.5, 3**0.5], 120)
    scaled = np.nan_to_num((values - output.scaling.centre) / output.scaling.scale)
    rows = {"sample_features": {output.name: scaled}, "sample_target": Target(scaled, np.ones(120))}
    vars(old).update(vars(findings), **rows)
    groups = from_old_pickle(old, findings.contents).profiles.features[output.name]
    np.testing.assert_allclose(groups.positions, [1, 2**0.5, 3**0.5, np.nan])
