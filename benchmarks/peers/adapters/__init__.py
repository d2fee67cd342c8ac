"""One module per peer, imported only inside that peer's environment.

Each has `fit(train, y, classify)`. It returns a function that takes the test rows, without their
targets, and gives the engineered training and test tables.
"""

from collections.abc import Callable

import pandas as pd

Apply = Callable[[pd.DataFrame], tuple[pd.DataFrame, pd.DataFrame]]


def dates_as_seconds(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace dates by seconds since 1970, for the tools that have no date type."""
    dates = frame.select_dtypes("datetime")
    epoch = pd.Timestamp(0)
    return frame.assign(**{name: (dates[name] - epoch).dt.total_seconds() for name in dates})
