"""Featuretools' deep feature synthesis on one table: calendar fields and pairwise arithmetic.

Its own helpers prune the candidates on at most 2,000 training rows: the mostly missing, the
constant and the highly correlated. The last helper compares every pair in Python, so it runs only
on up to 700 candidates, which keeps it within the cap. The raw columns always stay.
"""

import featuretools
import numpy as np
import pandas as pd
from featuretools import selection

from benchmarks.peers.adapters import Apply

ARITHMETIC = ["add_numeric", "subtract_numeric", "multiply_numeric", "divide_numeric"]
CALENDAR = ["year", "month", "day", "weekday", "hour", "day_of_year", "is_weekend"]
SAMPLE_ROWS = 2_000
MOST_CANDIDATES_TO_CORRELATE = 700


def fit(train: pd.DataFrame, y: np.ndarray, classify: bool) -> Apply:
    sample = train.sample(min(SAMPLE_ROWS, len(train)), random_state=0)
    matrix, features = featuretools.dfs(
        entityset=_entity_set(sample),
        target_dataframe_name="rows",
        trans_primitives=ARITHMETIC + CALENDAR,
        max_depth=1,
    )
    matrix, features = selection.remove_highly_null_features(matrix, features)
    matrix, features = selection.remove_single_value_features(matrix, features)
    if len(features) <= MOST_CANDIDATES_TO_CORRELATE:
        matrix, features = selection.remove_highly_correlated_features(matrix, features)
    new = [feature for feature in features if feature.get_name() not in train]

    def extend(frame: pd.DataFrame) -> pd.DataFrame:
        if not new:
            return frame
        values = featuretools.calculate_feature_matrix(new, _entity_set(frame))
        # Calendar fields come back as ordered categories, which serve a model best as numbers.
        return frame.join(values.astype(float))

    engineered = extend(train)
    return lambda test: (engineered, extend(test))


def _entity_set(frame: pd.DataFrame) -> featuretools.EntitySet:
    # Declared, because types inferred from the values could differ between training and test.
    types = dict.fromkeys(frame.select_dtypes("number"), "Double")
    types |= dict.fromkeys(frame.select_dtypes("category"), "Categorical")
    rows = frame.reset_index(names="row")
    return featuretools.EntitySet().add_dataframe(rows, "rows", index="row", logical_types=types)
