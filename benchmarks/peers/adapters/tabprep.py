"""TabPrep: the five generators in autogluon.features, each with its defaults.

They are arranged as in its authors' scikit-learn wrapper, which the package does not ship: group
statistics, compressed column subsets, arithmetic and crossed categories side by side, with target
encodings in place of all categories. Dates arrive as seconds. Its authors tune the downstream
model together with it, which this protocol does for no tool.
"""

import numpy as np
import pandas as pd
from autogluon.features import generators

from benchmarks.peers.adapters import Apply, dates_as_seconds


def fit(train: pd.DataFrame, y: np.ndarray, classify: bool) -> Apply:
    kind_of_classes = "binary" if len(np.unique(y)) == 2 else "multiclass"
    target_type = kind_of_classes if classify else "regression"
    common = {"target_type": target_type, "random_state": 0, "verbosity": 0}
    branches = [
        generators.GroupByFeatureGenerator(**common),
        generators.RandomSubsetFeatureCompressionGenerator(**common),
        generators.ArithmeticFeatureGenerator(passthrough=True, **common),
        [
            generators.CategoricalInteractionFeatureGenerator(passthrough=True, **common),
            generators.OOFTargetEncodingFeatureGenerator(**common),
        ],
    ]
    tabprep = generators.BulkFeatureGenerator(
        [branches],
        passthrough=True,
        passthrough_types={"invalid_raw_types": ["category", "object"]},
        post_drop_duplicates=True,
        remove_unused_features="false_recursive",
        verbosity=0,
    )
    # Only `fit_transform` gives the training rows out-of-fold encodings.
    engineered = tabprep.fit_transform(dates_as_seconds(train), pd.Series(y))
    return lambda test: (engineered, tabprep.transform(dates_as_seconds(test)))
