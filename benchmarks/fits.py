"""What the benchmarks record of a finished fit, and how they check its estimate of the gain."""

from typing import Any

import pandas as pd

from fetchfe import FetchTransformer

FACTS = ["jobs", "wall_seconds", "epochs", "stopped_by", "features", "dropped", "depth"]
ESTIMATE = ["estimate", "low", "high"]


def facts(search: FetchTransformer) -> dict[str, Any]:
    """The `FACTS`, and the `ESTIMATE` if the fit made one."""
    findings = search._findings
    depths = [output.expr.depth for output in findings.contents.outputs if output.found]
    return {
        "jobs": search.n_jobs,
        "wall_seconds": findings.seconds,
        "epochs": len(search.history_),
        "stopped_by": findings.stopped_by,
        "features": len(depths),
        "dropped": len(findings.contents.dropped),
        "depth": max(depths, default=0),
    } | {name: getattr(search.gain_, name) for name in ESTIMATE if search.gain_}


def is_empty(fits: pd.DataFrame) -> pd.Series:
    return (fits["features"] == 0) & (fits["dropped"] == 0)


def honesty(fits: pd.DataFrame) -> pd.DataFrame:
    """`gain_` against the gain measured later. Empty plans are trivially right, so stand apart."""

    def check(part: pd.DataFrame) -> dict[str, float]:
        known = part.dropna(subset=ESTIMATE)
        gain = known["gain_percent"]
        return {
            "fits": len(part),
            "with an estimate": len(known),
            "interval holds, %": 100 * gain.between(known["low"], known["high"]).mean(),
            "gain is below it, %": 100 * (gain < known["low"]).mean(),
            "mean bias, points": (known["estimate"] - gain).mean(),
            "median width, points": (known["high"] - known["low"]).median(),
        }

    parts = [check(fits), check(fits[~is_empty(fits)])]
    return pd.DataFrame(parts, pd.Index(["all", "not empty"], name="plans"))
