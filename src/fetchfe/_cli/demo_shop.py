"""The log of a made-up shop, and the same as a table of labels that was built by hand."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

CUSTOMERS, PRODUCTS, DAYS = 1_500, 40, 540
OPENING = pd.Timestamp("2024-01-01")
LINKS = """\
horizon = "28D"

[related.orders]
file = "orders.csv"
on = "customer"
time = "placed_at"

[related.products]
file = "products.csv"
on = "product"
parent = "orders"
"""
_MOST_ORDERS = 60


def shop_log(seed: int, days: int = DAYS) -> dict[str, pd.DataFrame]:
    """Customers join, and order at their own pace. After any order they may leave for good, and
    more often after a product with a low rating."""
    random, shape = np.random.default_rng(seed), (CUSTOMERS, _MOST_ORDERS)
    products = pd.DataFrame(
        {
            "product": np.arange(PRODUCTS) + 1,
            "price": random.lognormal(3, 0.6, PRODUCTS).round(2),
            "rating": (1 + 4 * random.beta(4, 1.5, PRODUCTS)).round(1),
        }
    )
    joined = random.uniform(0, DAYS, (CUSTOMERS, 1))
    pace = random.lognormal(np.log(14), 0.5, (CUSTOMERS, 1))  # mean days between orders
    day = joined + random.exponential(pace, shape).cumsum(axis=1)
    product = random.integers(PRODUCTS, size=shape)
    leaves = -3.5 + 2.5 * (4 - products["rating"].to_numpy()[product]) > random.logistic(size=shape)
    is_placed = (leaves.cumsum(axis=1) == leaves) & (day < days)  # none after the first leaving
    size = is_placed.sum()
    orders = pd.DataFrame(
        {
            "customer": is_placed.nonzero()[0] + 1,
            "placed_at": (OPENING + pd.to_timedelta(day[is_placed], "D")).floor("min"),
            "product": product[is_placed] + 1,
            "quantity": random.integers(1, 5, size),
            "channel": random.choice(["shop", "web"], size),
        }
    )
    return {"orders": orders.sort_values("placed_at", ignore_index=True), "products": products}


def monthly_rows(orders: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A main table for `LINKS`, with a row for each customer and month, and a month to predict."""
    months = []
    for date in pd.date_range("2024-07-01", periods=12, freq="MS"):
        ahead = orders["placed_at"] - date
        known = np.unique(orders["customer"][ahead < pd.Timedelta(0)])
        buyers = orders["customer"][ahead.between(pd.Timedelta(0), pd.Timedelta("28D"), "left")]
        month = pd.DataFrame({"customer": known, "date": date})
        region = np.array(["north", "south", "west"])[known % 3]
        months.append(month.assign(churn=1 - np.isin(known, buyers), region=region))
    return {"customers": pd.concat(months[:-1]), "new": months[-1].drop(columns="churn")}


def risks(train: Path, today: Path) -> pd.DataFrame:
    """A model's scores for today's customers, with the likeliest to leave first."""
    X, rows = pd.read_csv(train), pd.read_csv(today)
    y = X.pop("label")
    model = lightgbm.LGBMClassifier(num_leaves=8, learning_rate=0.05, verbosity=-1).fit(X, y)
    risk = np.asarray(model.predict_proba(rows[X.columns]))[:, 1]
    scores = rows[["customer"]].assign(risk=risk.round(3))
    return scores.sort_values("risk", ascending=False, kind="stable")
