"""Searches on tables with text."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer, Related
from fetchfe._policy.spaces import POSITION
from fetchfe._search.moves import Moves

RNG = np.random.default_rng(0)
WORDS = np.array([a + b + c for a in "bcdf" for b in "aeiou" for c in "lmn"])
QUICK = {"time_budget": None, "max_epochs": 1, "random_state": 0, "n_jobs": 1}


def texts(rows):
    chosen = RNG.integers(len(WORDS), size=(rows, 5))
    return list(map(" ".join, WORDS[chosen])), RNG.normal(size=len(WORDS))[chosen].sum(axis=1)


(TITLE, OF_TITLE), (NOTES, OF_NOTES) = texts(600), texts(600)
X = pd.DataFrame({"title": TITLE, "notes": NOTES, "size": RNG.normal(size=600)})


def test_each_text_and_all_together_are_offered_and_may_stand_together(searching):
    search = searching(X, OF_TITLE + OF_NOTES, only=["word_score"], steps=1)
    environment = search.environment()
    seen = environment.observe(False)
    environment.step(environment.draw(seen, np.zeros(seen.allowed.shape), costly=False))
    moves = Moves(environment, (), search.price)
    scores = search.exprs(*(f"word_score({a})" for a in ("title", "notes", "notes, title, size")))
    assert set(scores) <= set(moves.applied(map(moves.columns.index, scores)))


def test_a_category_of_mostly_rare_levels_may_have_a_mean_target(searching):
    makers = [f"m{i}" for i in RNG.permutation([*range(20)] * 10 + [*range(20, 420)])]
    table = pd.DataFrame({"maker": makers, "id": [f"r{i}" for i in range(600)]})
    search = searching(table, RNG.normal(size=600))
    allowed = search.generator.allowed(search.inputs).any(axis=2)
    assert allowed[:, POSITION["target_mean"]].tolist() == [True, False]


@pytest.fixture(scope="module")
def sales():
    products = pd.DataFrame({"product": range(600), "title": TITLE, "notes": NOTES})
    table = pd.DataFrame({"product": range(600), "size": X["size"], "owner": NOTES})
    related = {"products": Related(products, on="product")}
    options = {"operators": ["word_score"], "protected": ["owner", "products.notes"]}
    y = OF_TITLE + OF_NOTES / 2
    return FetchTransformer(related=related, **options, **QUICK).fit(table, y), table, products, y


def test_the_search_scores_a_lookups_text_and_no_protected_one(sales):
    formulas = " ".join(sales[0].plan_.formulas.values())
    assert "word_score(products.title" in formulas
    assert "notes" not in formulas
    assert "owner" not in formulas


def test_a_refit_learns_the_words_anew(sales):
    search, table, products, y = sales
    tables, name = {"products": products}, next(iter(search.plan_.formulas))
    plans = search.plan_, search.plan_.refit(table, -y, tables=tables)
    before, after = (plan.transform(table, tables=tables, frozen=True)[name] for plan in plans)
    np.testing.assert_allclose(after, -before)


def test_the_report_lists_the_words(sales, tmp_path):
    sales[0].report(tmp_path / "report.html")
    assert "Words that lower the score most: " in (tmp_path / "report.html").read_text("utf-8")
