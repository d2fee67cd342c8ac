"""A first search over linked tables, on a made-up shop whose answer is known."""

from pathlib import Path

import numpy as np
import pandas as pd

from fetchfe._cli.demo import SETTINGS, new_folder, suggest
from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source
from fetchfe._cli.fitting import fit_file
from fetchfe._cli.messages import say
from fetchfe._cli.tables import TablesFile
from fetchfe._cli.training import Roles
from fetchfe._files import write_whole

CUSTOMERS, PRODUCTS, MONTHS = 500, 40, 12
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


def shop(seed: int) -> dict[str, pd.DataFrame]:
    """A customer leaves more often after a quiet month, and if they buy cheap products."""
    random, opening = np.random.default_rng(seed), pd.Timestamp("2024-01-01")
    price = np.sort(random.lognormal(3, 0.6, PRODUCTS)).round(2)
    buyer = np.repeat(np.arange(CUSTOMERS), random.integers(15, 90, CUSTOMERS))
    taste = random.uniform(0.1, 0.9, CUSTOMERS)
    product = random.binomial(PRODUCTS - 1, random.beta(taste[buyer], 1 - taste[buyer]))
    minutes = random.integers(0, 550 * 24 * 60, len(buyer))
    placed = opening + pd.to_timedelta(minutes, "min")
    orders = pd.DataFrame(
        {
            "customer": buyer + 1,
            "placed_at": placed,
            "product": product + 1,
            "quantity": random.integers(1, 5, len(buyer)),
            "channel": random.choice(["shop", "web"], len(buyer)),
        }
    )
    months = []
    for date in pd.date_range("2024-07-01", periods=MONTHS + 1, freq="MS"):
        before = placed < date
        recent = np.bincount(buyer, before & (placed >= date - pd.Timedelta("30D")))
        paid = np.bincount(buyer, before * price[product]) / np.bincount(buyer, before).clip(1)
        log_odds = 2 - 0.9 * recent - 1.5 * np.log(paid.clip(1) / np.median(price))
        leaves = (log_odds > random.logistic(size=CUSTOMERS)).astype(int)
        months.append(
            pd.DataFrame({"customer": np.arange(CUSTOMERS) + 1, "date": date, "churn": leaves})
        )
    regions = random.choice(["north", "south", "west"], CUSTOMERS)
    months = [month.assign(region=regions) for month in months]
    return {
        "customers": pd.concat(months[:-1]),
        "new": months[-1].drop(columns="churn"),
        "orders": orders.sort_values("placed_at"),
        "products": pd.DataFrame({"product": np.arange(PRODUCTS) + 1, "price": price}),
    }


def run_related_demo(folder: Path) -> int:
    folder = new_folder(folder)
    for name, table in shop(seed=0).items():
        write_whole(folder / f"{name}.csv", table.to_csv(index=False).encode())
    links, plan = folder / "tables.toml", folder / "plan.json"
    write_whole(links, LINKS.encode())
    say(f"Made synthetic customers, orders and products in {folder}, linked by {links.name}.")
    say("Churn depends on the orders of the last 30 days, and on the mean price of all before.")
    say("The search is not told so. Its first run also compiles a while.")
    source = Source(folder / "customers.csv", ReadOptions())
    roles = Roles("churn", time_order="date", exclude=["customer"])
    status = fit_file(source, roles, SETTINGS, plan, links=TablesFile.load(links))
    suggest(
        ["show", plan],
        [
            "transform",
            plan,
            folder / "new.csv",
            "--tables",
            links,
            "--output",
            folder / "features.csv",
        ],
        ["export", plan, "--to", "sql", "--table", "customers", "--passthrough", "customer"],
    )
    return status
