import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def shop():
    """Half a year of orders, by customers who each have a rate and may leave."""
    rng, count = np.random.default_rng(0), 150
    customer = np.arange(count).repeat(rng.integers(2, 30, count))
    stay = rng.uniform(60, 400, count).clip(max=180)
    seconds = rng.integers(stay[customer] * 86_400)
    orders = pd.DataFrame(
        {
            "customer": customer + 100,
            "placed_at": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"),
            "product": rng.choice(list("abcdefgh"), len(customer)),
            "amount": rng.integers(1, 50, len(customer)),
        }
    )
    products = pd.DataFrame({"product": list("abcdefgh"), "price": np.arange(8) * 2.5 + 1})
    return {"orders": orders, "products": products}
