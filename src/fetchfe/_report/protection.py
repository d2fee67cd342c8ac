"""How well the model's columns predict each protected one, as rows to lay out."""

import math
from dataclasses import dataclass

from fetchfe._fit.findings import Findings

_SCALES = {
    "AUC": "An AUC of 0.5 is chance, and 1 gives the column away.",
    "R²": "An R² of 0 is chance, and 1 gives the column away.",
}
_AGGREGATED = "There is no figure: its table is aggregated, so a row has no single value of it."
_UNREADABLE = "There is no figure: its cells could not be read."
_TOO_FEW = "There is no figure: too few rows have a value of it, or they are nearly all alike."


@dataclass(frozen=True)
class Row:
    feature: str
    score: str
    strength: float  # from 0 for chance to 1


@dataclass(frozen=True)
class Protection:
    column: str
    note: str
    measure: str = ""
    rows: tuple[Row, ...] = ()  # the strongest first


def protections(findings: Findings) -> list[Protection]:
    contents = findings.contents
    if contents.record is None or not (contents.kept or contents.outputs):
        return []
    return [_protection(findings, name) for name in contents.record.protected]


def _protection(findings: Findings, column: object) -> Protection:
    proxies = [proxy for proxy in findings.proxies if proxy.protected == column]
    if not (known := [proxy for proxy in proxies if not math.isnan(proxy.score)]):
        unmeasured = _UNREADABLE if column in findings.contents.inputs else _AGGREGATED
        return Protection(str(column), _TOO_FEW if proxies else unmeasured)
    measure = known[0].measure
    chance = 0.5 if measure == "AUC" else 0.0
    rows = (
        Row(str(proxy.feature), f"{proxy.score:.2f}", (proxy.score - chance) / (1 - chance))
        for proxy in known
    )
    return Protection(str(column), _SCALES[measure], measure, tuple(rows))
