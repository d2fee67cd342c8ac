"""Scores of words: what they learn, what a plan stores of them, and who may see that."""

import gc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fetchfe
from fetchfe import FetchError, Related
from fetchfe._expr import word_index, word_weights
from fetchfe._expr.computing import CrossFit
from fetchfe._expr.operators.word_score import shares_words
from fetchfe._expr.words import words_of
from fetchfe._report.terminal import print_plan
from fetchfe._table.values import Keys

pytestmark = pytest.mark.filterwarnings("error")

FILLERS = [a + b for a in "bcdfgh" for b in "aeiouy"]
EFFECTS = {"loft": 3.0, "café": 2.0, "подвал": -3.0}


def listings(rows, seed=0):
    rng = np.random.default_rng(seed)
    has = rng.random((rows, len(EFFECTS))) < 0.25
    titles = [
        " ".join([*np.array(list(EFFECTS))[row], *rng.choice(FILLERS, 4)]).title() for row in has
    ]
    size = rng.normal(size=rows)
    y = has @ list(EFFECTS.values()) + size + rng.normal(0, 0.3, rows)
    return pd.DataFrame({"title": titles, "size": size}), y


X, Y = listings(400)
NEW, NEW_Y = listings(300, seed=1)


def true_effect(title):
    return sum(effect for word, effect in EFFECTS.items() if word in title.lower())


def stored(contents, term=0):
    (state,) = contents.states.values()
    return dict(zip(state.terms[term].words, state.terms[term].weights.ravel(), strict=True))


def test_a_score_is_the_sum_of_known_weights_over_the_root_of_their_number(fitted, tmp_path):
    train = fitted(X, Y)
    contents, plan = train.contents("word_score(title)"), train.plan("word_score(title)")
    weights, neutral = stored(contents), contents.states["word_score(title)"].intercept.item()
    texts = ["LOFT, loft; café!", "подвал zebra", "zebra", "", "?!", None, "ba loft " * 50_000]
    known = [["loft", "café"], ["подвал"], [], [], [], [], ["ba", "loft"]]
    expected = [neutral + sum(map(weights.get, each)) / (len(each) or 1) ** 0.5 for each in known]
    plan.save(tmp_path / "plan.json")
    for each in (plan, fetchfe.Plan.load(tmp_path / "plan.json")):
        values = each.transform(pd.DataFrame({"title": texts, "size": 0.0})).iloc[:, 0].tolist()
        assert values == pytest.approx(expected)
        records = [each.transform_record({"title": text, "size": 0.0}) for text in texts]
        assert [record["word_score_title"] for record in records] == values


def test_a_number_beside_the_text_takes_its_own_credit(fitted):
    y = 3 * (size := X.title.str.contains("Loft") + X["size"] / 2)
    train = fitted(X.assign(size=size), y)
    alone, beside = (stored(train.contents(f"word_score(title{s})")) for s in ("", ", size"))
    assert abs(beside["loft"]) < 0.1 * alone["loft"]


@pytest.mark.parametrize("classes", [2, 3])
def test_a_score_tells_a_class_from_the_others(fitted, classes):
    cuts = np.quantile(Y, np.arange(1, classes) / classes)
    plan = fitted(X, cuts.searchsorted(Y)).plan(f'word_score(title, class="{classes - 1}")')
    scores = plan.transform(NEW).iloc[:, 0], NEW.title.map(true_effect)
    learned, best = (roc_auc_score(cuts[-1] < NEW_Y, score) for score in scores)
    assert learned > best - 0.03


@pytest.mark.parametrize(("smallest", "kept"), [(1, "cde"), (3, "cde"), (5, "e")])
def test_no_word_of_too_few_rows_is_stored(fitted, smallest, kept):
    """Word a is in one row, however often, b in two, and so on."""
    texts = [" ".join("abcde"[i:] * 4) for i in range(5)] + [None] * 5
    train = fitted({"t": texts}, cross_fit=CrossFit([], smallest_group=smallest))
    assert "".join(stored(train.contents("word_score(t)"))) == kept


@pytest.mark.parametrize("text", ["people.notes", "first_words(people.notes, 9)"])
def test_a_row_of_a_lookup_counts_once_however_many_rows_read_it(linked_plan, text):
    """Word a is in one person's notes, b in two, and so on. Nobody reads the last person."""
    people = pd.DataFrame({"id": range(5), "notes": ["a b c d", "b c d", "c d", "d", "a b"]})
    rows = X.assign(id=np.arange(len(X)) % 4)
    related = {"people": Related(people, on="id")}
    plan, _ = linked_plan(rows, Y, [f"word_score(title, {text})"], related=related)
    assert set(stored(plan._contents)) == {*FILLERS, *EFFECTS}
    assert set(stored(plan._contents, 1)) == {"c", "d"}


def test_the_vocabulary_is_cut_to_the_commonest_words(fitted, monkeypatch):
    monkeypatch.setattr(word_weights, "MOST_WORDS", 3)
    assert set(stored(fitted(X, Y).contents("word_score(title)"))) == set(EFFECTS)


@pytest.mark.parametrize("texts", [[None] * 9, list("abcdefghi"), ["!"] * 9, ["same"] * 9])
def test_a_text_that_says_nothing_scores_the_mean(fitted, texts, tmp_path):
    fitted({"t": texts}, np.arange(9) / 2).plan("word_score(t)").save(tmp_path / "plan.json")
    result = fetchfe.Plan.load(tmp_path / "plan.json").transform(pd.DataFrame({"t": ["a", "same"]}))
    assert result.iloc[:, 0].tolist() == pytest.approx([2, 2])


def test_the_first_operand_must_be_a_text(fitted):
    with pytest.raises(FetchError, match="word_score cannot take size"):
        fitted(X, Y).plan("word_score(size, title)")


@pytest.mark.parametrize("option", ["groups", "time_order"])
def test_a_row_reads_no_target_of_its_group_or_of_later_rows(linked_plan, option):
    block = np.arange(len(X)) // 20
    options = {"groups": block} if option == "groups" else {"time_order": True}
    changed = Y + 100 * X["size"] * (block == 12 if option == "groups" else block >= 12)
    before, after = (linked_plan(X, y, ["word_score(title)"], **options)[1] for y in (Y, changed))
    blind = block == 12 if option == "groups" else slice(12 * 20 + 1)
    np.testing.assert_array_equal(before[blind], after[blind])
    assert (before[block > 13] != after[block > 13]).any()


def test_each_text_is_cut_once_and_forgotten_with_its_column(fitted, monkeypatch):
    cut, indexes = [], {}
    monkeypatch.setattr(word_index, "_INDEXES", indexes)
    monkeypatch.setattr(word_index, "words_of", lambda text: cut.append(text) or words_of(text))
    train = fitted(X, Y)
    train.values("word_score(title) + word_score(title, size)")
    assert sorted(cut) == sorted(set(X.title))
    del train
    gc.collect()
    assert not indexes


def test_an_index_that_starts_anew_gives_the_same_scores(fitted, monkeypatch):
    expected = fitted(X, Y).values("word_score(title)")
    monkeypatch.setattr(word_index, "_MOST_INDEXED", 5)
    np.testing.assert_array_equal(fitted(X, Y).values("word_score(title)"), expected)


def test_labels_and_ids_are_no_text_to_the_search():
    def offered(texts):
        return bool(shares_words(Keys.of_labels(list(texts), np.arange(len(texts))), 3))

    assert offered(X.title)
    assert not offered(FILLERS * 5)
    assert not offered([f"order {i}" for i in range(100)])


def test_show_lists_the_strongest_words(fitted, capsys):
    print_plan(fitted(X, Y).contents("word_score(title)"))
    shown = capsys.readouterr().out
    assert "raise the score most: loft (+" in shown
    assert "lower the score most: подвал (-" in shown


def test_check_finds_another_language_but_not_new_rows(fitted):
    plan = fitted(X, Y).plan("word_score(title, size)")
    assert plan.check(NEW).empty
    found = plan.check(NEW.assign(title=NEW.title + " Un Due Tre Quattro Cinque Sei Sette Otto"))
    assert "Most words of title are unknown in 100%" in " ".join(found.finding)
