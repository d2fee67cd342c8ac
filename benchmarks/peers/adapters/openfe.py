"""OpenFE with feature boosting, keeping its 20 best features. Dates arrive as seconds.

Its `transform` computes group statistics over the training and test rows together. It is left to
do so, as its authors intend: that shows it the test rows' features, but never their targets.
"""

import numpy as np
import pandas as pd
from openfe import OpenFE, transform

from benchmarks.peers.adapters import Apply, dates_as_seconds

KEPT_FEATURES = 20


def fit(train: pd.DataFrame, y: np.ndarray, classify: bool) -> Apply:
    train = dates_as_seconds(train)
    ranked = OpenFE().fit(
        train.copy(),
        pd.DataFrame({"target": y}),
        task="classification" if classify else "regression",
        feature_boosting=True,
        n_jobs=1,
        verbose=False,
    )
    return lambda test: transform(train, dates_as_seconds(test), ranked[:KEPT_FEATURES], n_jobs=1)
