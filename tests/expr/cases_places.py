"""Independent answers for the operators on places and holidays."""

import math
from datetime import timedelta

import holidays
import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import haversine_distances


def cases(train, new, y):
    def kilometres():
        for a, b, c in np.radians(new[["a", "b", "c"]].to_numpy()):
            known = not math.isnan(a + b + c)
            yield (
                6371.0088 * haversine_distances([[a, b]], [[c, np.radians(2)]]).item()
                if known
                else None
            )

    def residuals():
        rows = train.dropna(subset=["a", "c"])
        rows = rows.assign(strip=rows.a.rank() // (2 * len(rows) ** 0.5))
        rows = rows.sort_values(["strip", "c"])
        design = pd.get_dummies(rows.k).to_numpy(float)
        scores = norm.ppf((rankdata(y[rows.index]) - 0.5) / len(rows))
        ridge = Ridge(alpha=0.02 * (len(rows) - 1) + 3, fit_intercept=False)
        left = scores - ridge.fit(np.diff(design, axis=0), np.diff(scores)).predict(design)
        low, middle, high = np.sort(rows[["a", "c"]], axis=0)[len(rows) * np.array([1, 5, 9]) // 10]
        old, asked = (
            np.arcsinh((t[["a", "c"]].to_numpy() - middle) / (high - low) * 2) for t in (rows, new)
        )
        for point in asked:
            distance = np.hypot(*(old - point).T)
            weight = np.maximum(1 - distance / np.sort(distance)[5], 0) ** 2
            yield weight @ (left - left.mean()) / (weight.sum() + 0.01)

    def waits():
        calendar = holidays.country_holidays("US")
        for moment in new.u:
            days = (moment.date() + timedelta(days) for days in range(366))
            yield None if pd.isna(moment) else next(i for i, d in enumerate(days) if d in calendar)

    return {
        "great_circle": ("great_circle(a, b, c, 2)", kilometres),
        "neighbours_residual": ("neighbours_residual(a, c, k, k=5)", residuals),
        "is_holiday": (
            'is_holiday(u, country="US")',
            lambda: [None if days is None else days == 0 for days in waits()],
        ),
        "days_to_holiday": ('days_to_holiday(u, country="US")', waits),
    }
