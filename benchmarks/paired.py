"""Paired comparisons over tasks."""

import numpy as np
import pandas as pd
from scipy import stats


def interval(ours: pd.Series, theirs: pd.Series) -> dict[str, float]:
    """The mean difference over the tasks that both have, and Student's 95% interval for it."""
    differences = (ours.astype(float) - theirs.astype(float)).dropna()
    count, mean = len(differences), differences.mean()
    margin = stats.t.ppf(0.975, count - 1) * differences.sem() if count > 1 else np.nan
    return {"tasks": count, "difference": mean, "low": mean - margin, "high": mean + margin}


def leads(scores: pd.DataFrame) -> pd.DataFrame:
    """Of scores [task, policy]: pretrained, or else the first policy, less each of the others."""
    ours = "pretrained" if "pretrained" in scores else scores.columns[0]
    rows = {
        f"{ours} − {rival}": interval(scores[ours], scores[rival])
        for rival in scores.columns.drop(ours)
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("pair")
