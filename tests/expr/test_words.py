"""The rule that cuts a text into words, `contains`, and the word that the search gives it."""

import unicodedata
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Related
from fetchfe._expr.operators.words import contains
from fetchfe._expr.parsing import parse
from fetchfe._expr.words import words_of
from fetchfe._fit.reading import read_problem
from fetchfe._table.values import Keys, Kind


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Cosy LOFT, cosy_bed\n2x", ["cosy", "loft", "bed", "2x"]),
        ("L\u2019ÉTÉ—«café»🙂€5", ["l", "été", "café", "5"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("ΟΔΟΣ οδος Москва İzmir", ["οδοσ", "москва", "izmir"]),
        ("مرحبا،عالم؟", ["مرحبا", "عالم"]),
        (" ?! ", []),
    ],
)
def test_a_text_is_cut_into_distinct_words(text, words):
    assert words_of(text) == words


def test_in_common_scripts_the_rule_follows_unicode():
    for code in [*range(0x80), *range(0xC0, 0x250), *range(0x400, 0x480), *range(0x900, 0x970)]:
        is_letter = unicodedata.category(chr(code))[0] in "LMN"
        assert len(words_of(f"a{chr(code)}b")) == (1 if is_letter else 2)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("LOFT", [1, 0, 0, 0, np.nan]),
        ("free parking", [0, 1, 0, 0, np.nan]),
        ("c++", [0, 0, 0, 1, np.nan]),
    ],
)
def test_contains_takes_whole_words_in_any_case(fitted, word, expected):
    texts = ["Lofty Loft", "Wifi|Free parking", "aloft, free, parking, c#", "C++", None]
    frame = pd.DataFrame({"s": texts})
    plan = fitted(frame).plan(f'contains(s, "{word}")')
    np.testing.assert_array_equal(plan.transform(frame).iloc[:, 0], expected)
    records = [plan.transform_record({"s": text}) for text in texts]
    np.testing.assert_array_equal(pd.DataFrame(records, dtype=float).iloc[:, 0], expected)


def test_contains_has_one_spelling_and_is_named_after_its_word(fitted):
    plan = fitted({"s": ["a", "b"]}).plan("contains(s, word=' Loft')")
    assert plan.formulas == {"contains_s_loft": 'contains(s, "loft")'}


@pytest.mark.parametrize("word", ["3", '"?"', "loft", "s"])
def test_a_bad_word_is_explained(word):
    with pytest.raises(FetchError, match="in quotes"):
        parse(f"contains(s, {word})", {"s": Kind.TEXT})


OWN_TEXT = parse("s", {"s": Kind.TEXT})


def proposed(texts, residuals, smallest_group=3, counted=True, column=OWN_TEXT):
    keys = Keys.of_labels(texts, np.arange(len(texts)))
    scene = SimpleNamespace(
        rng=SimpleNamespace(geometric=lambda _: 1),
        values=lambda _: keys,
        residuals=residuals,
        counted=np.resize(counted, len(texts)),
        smallest_group=smallest_group,
    )
    try:
        return contains.complete(scene, column)[1]["word"]
    except FetchError:
        return None


def random_words(rng, rows=600):
    return [" ".join(f"w{i}" for i in rng.zipf(1.2, 8)) for _ in range(rows)]


@pytest.mark.parametrize(
    ("form", "term"),
    [("{} Loft", "loft"), ("{}|Sci-Fi", "sci-fi"), ('["{}", "Free parking"]', "free parking")],
)
def test_the_search_gets_the_term_that_explains_the_residuals(form, term):
    rng = np.random.default_rng(0)
    has = np.arange(600) % 6 == 0
    texts = [form.format(t) if h else t for t, h in zip(random_words(rng), has, strict=True)]
    residuals = rng.normal(size=600) + 2 * has
    assert proposed(texts, residuals, smallest_group=100) == term
    assert proposed(texts, residuals, smallest_group=101) is None
    assert proposed(texts, residuals, counted=~has) is None


def test_no_word_is_proposed_from_too_few_rows_of_a_lookup():
    keys = np.arange(600) % 10
    people = pd.DataFrame({"k": range(10), "s": ["ann lee", "bob lee", *"cdefghij"]})
    related = {"people": Related(people, on="k")}
    problem = read_problem(pd.DataFrame({"k": keys}), keys / 2, model="linear", related=related)
    texts, residuals = people.s[keys].tolist(), 1.0 * (keys < 2)
    assert proposed(texts, residuals) == "lee"
    assert not proposed(texts, residuals, column=parse("people.s", problem.kinds, problem.schema))


def test_no_word_is_proposed_for_noise_with_outliers():
    rng = np.random.default_rng(0)
    assert not any(proposed(random_words(rng), rng.lognormal(0, 2, 600)) for _ in range(20))
    assert proposed([None, "?"], np.arange(2.0)) is None


def test_the_search_proposes_contains(searching):
    rng = np.random.default_rng(0)
    has = rng.random(600) < 0.3
    texts = [f"{text} loft" if h else text for text, h in zip(random_words(rng), has, strict=True)]
    search = searching({"title": texts}, 3 * has + rng.normal(size=600))
    formulas = search.generator.formulas("contains", search.expr("title"))
    assert [each.text for each in formulas] == ['contains(title, "loft")']
