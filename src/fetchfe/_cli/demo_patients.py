"""The demo's made-up patients."""

import numpy as np
import pandas as pd


def heart_table(rows: int, seed: int) -> pd.DataFrame:
    """Made-up patients, whose risk rises with age, smoking and an unusual BMI."""
    random = np.random.default_rng(seed)
    age = random.integers(30, 80, rows)
    height = random.normal(1.70, 0.10, rows).round(2)
    weight = (random.lognormal(np.log(26), 0.17, rows) * height**2).round(1)
    smoker = random.random(rows) < 0.25
    cholesterol = random.normal(200, 35, rows).round()
    log_odds = 0.6 * (np.abs(weight / height**2 - 24) - 4) + 0.04 * (age - 55) + 0.7 * smoker
    return pd.DataFrame(
        {
            "age": age,
            "height": height,
            "weight": weight,
            "smoker": np.where(smoker, "yes", "no"),
            "cholesterol": cholesterol.astype(int),
            "resting_pulse": random.normal(72, 9, rows).round().astype(int),
            "disease": (log_odds > random.logistic(size=rows)).astype(int),
        }
    )


def new_patients() -> pd.DataFrame:
    """Rows to apply the plan to. On its training rows, a feature may have seen the target."""
    return heart_table(100, seed=1).drop(columns="disease")
