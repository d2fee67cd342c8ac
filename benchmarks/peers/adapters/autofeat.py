"""autofeat, scaled down so that it can finish within the cap.

It chooses its features on at most 2,000 training rows, in 2 selection runs where its default is 5.
It takes 2 steps for regression on up to 12 numeric columns, and 1 for wider tables and for
classification, where selection is far slower. It accepts only complete numbers, so it sees the
numeric columns and dates as seconds, with gaps filled by training medians. Its new features are
added to the untouched raw table.
"""

import numpy as np
import pandas as pd
from autofeat import AutoFeatClassifier, AutoFeatRegressor

from benchmarks.peers.adapters import Apply, dates_as_seconds

SAMPLE_ROWS = 2_000
SELECTION_RUNS = 2
MOST_COLUMNS_FOR_TWO_STEPS = 12


def fit(train: pd.DataFrame, y: np.ndarray, classify: bool) -> Apply:
    medians = dates_as_seconds(train).select_dtypes("number").median().dropna()

    def numbers(frame: pd.DataFrame) -> pd.DataFrame:
        return dates_as_seconds(frame)[medians.index].astype(float).fillna(medians)

    steps = 1 if classify or len(medians) > MOST_COLUMNS_FOR_TWO_STEPS else 2
    model_class = AutoFeatClassifier if classify else AutoFeatRegressor
    model = model_class(feateng_steps=steps, featsel_runs=SELECTION_RUNS)
    sample = numbers(train).sample(min(SAMPLE_ROWS, len(train)), random_state=0)
    np.random.seed(0)  # noqa: NPY002 (autofeat draws from the global generator)
    model.fit(sample, y[sample.index])

    def extend(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.join(model.transform(numbers(frame))[model.new_feat_cols_])

    engineered = extend(train)
    return lambda test: (engineered, extend(test))
