"""How a question to a linked table is written, read and put into words."""

import pandas as pd
import pytest

from fetchfe import FetchError, Related
from fetchfe._expr.describing import feature_names, sentence
from fetchfe._expr.parsing import parse
from fetchfe._fit.reading import read_problem


@pytest.fixture
def read(shop):
    people = Related(pd.DataFrame({"customer": range(60), "income": 1.0}), "customer")
    options = shop.options(history=["customer"], horizon="7D", more={"people": people})
    problem = read_problem(shop.X, shop.y, model="linear", **options)
    return lambda text: parse(text, problem.kinds, problem.schema)


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        (
            'count(orders, last="30D")',
            "count_orders_30D",
            "The number of orders in the 30 days before.",
        ),
        (
            'count(orders, last="3 months")',
            "count_orders_3_months",
            "The number of orders in the 3 months before.",
        ),
        (
            "days_since(orders)",
            "days_since_orders",
            "The days since the latest of the earlier orders.",
        ),
        (
            "mean(orders.products.price, last=5)",
            "mean_orders_price_5",
            "The mean products.price of the orders at the last 5 distinct times.",
        ),
        (
            'share(orders, where status = "paid")',
            "share_orders_status_paid",
            'The share with status = "paid" among all earlier orders.',
        ),
        ("people.income", "people_income", "The income in people."),
        (
            "mean(history.spend, by=customer)",
            "mean_customer_spend",
            "The mean spend of all earlier rows with the same customer whose target was known.",
        ),
    ],
)
def test_a_formula_parses_back_and_reads_as_words(read, text, name, words):
    formula = read(text)
    assert formula.text == text
    assert feature_names([formula], ()) == [name]
    assert sentence(formula, "spend") == words


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mean(orders)", "takes a column"),
        ("mean(orders.status)", "cannot take status"),
        ("mean(orders.amont)", "amount"),
        ("mean(ordrs.amount)", "orders"),
        ("orders.amount", "take a statistic"),
        ("mean(people.income)", "is a lookup"),
        ("share(orders)", "needs a filter"),
        ("count(orders, where status = 1)", "never equals"),
        ('count(orders, last="soon")', "A window is"),
        ('count(orders, last="1M")', '"3 months"'),
        ("count(orders, last=0)", "A window is"),
        ("count(orders, last=2, last=3)", "once each"),
        ("decayed_mean(orders.amount)", "needs a half_life"),
        ("mean(history.spend, by=age)", "customer"),
    ],
)
def test_a_question_that_cannot_be_asked_says_why(read, text, message):
    with pytest.raises(FetchError, match=message):
        read(text)
