import numpy as np
import pandas as pd
import pytest

from fetchfe import Related

START = pd.Timestamp("2024-01-01")


class Shop:
    """Customers on given days, their orders and the orders' products."""

    def __init__(self, customers=60, rows=200, orders=900, seed=0):
        rng = np.random.default_rng(seed)
        self.X = pd.DataFrame(
            {
                "customer": rng.integers(customers, size=rows),
                "date": START + pd.to_timedelta(rng.integers(100, 500, rows), "D"),
                "age": rng.normal(40, 9, rows),
            }
        )
        self.y = pd.Series(rng.normal(size=rows), name="spend")
        self.orders = pd.DataFrame(
            {
                "buyer": rng.choice(customers, orders, p=rng.dirichlet(np.full(customers, 3))),
                "at": START + pd.to_timedelta(rng.integers(500 * 24, size=orders), "h"),
                "amount": rng.lognormal(3, 1, orders).round(2),
                "status": rng.choice(["paid", "returned"], orders),
                "product": rng.integers(20, size=orders),
            }
        )
        self.products = pd.DataFrame({"id": range(20), "price": rng.uniform(1, 9, 20).round(2)})

    @property
    def tables(self):
        return {"orders": self.orders, "products": self.products}

    def options(self, **changes):
        related = {
            "orders": Related(self.orders, {"customer": "buyer"}, "at"),
            "products": Related(self.products, {"product": "id"}, parent="orders"),
        }
        return {"time_order": "date", "related": related | changes.pop("more", {})} | changes

    def earlier(self, days=np.inf):
        """Each row's orders in so many days before, by a join."""
        pairs = self.X.reset_index().merge(self.orders, left_on="customer", right_on="buyer")
        age = (pairs["date"] - pairs["at"]) / pd.Timedelta("1D")
        return pairs[(age > 0) & (age <= days)].groupby("index")


@pytest.fixture(scope="session")
def make_shop():
    return Shop


@pytest.fixture
def shop():
    return Shop()
