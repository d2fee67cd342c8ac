"""Words in SQL and in the Python export, against `Plan.transform`."""

from unicodedata import is_normalized

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchTransformer, Related
from fetchfe._export.dialects import dialect_named
from fetchfe._expr import printing
from fetchfe._expr.words import WORD_CHARACTERS, lower_case

from .engines import CHOSEN

WORDS = [
    *["loft", "lofty", "Café", "cafe", "nai\u0308ve", "STRAẞE", "straße", "İstanbul", "ısparta"],  # noqa: RUF001
    *[
        "ΟΔΟΣ",
        "σοφός",
        "Москва",
        "हिन्दी",
        "भाषा",
        "مرحبا",
        "שלום",
        "東京",
        "ǅep",
        "\U00010400\U00010429",
    ],
    *["300K", "007", "7", "nan", "null", "True", "select", "C++", "c#", "Sci-Fi", "O'Hara"],
    *["x'); DROP TABLE t; --", "a\\", "\\d", "${a}", "{0}", ":x", "%s", "[a]", "^a$", "a.*", "a?"],
]
BETWEEN = [" ", " ", ", ", "|", "\n", "\t", "_", "\xa0", "।", "،", "—", "🙂", "\u200d", "\\", ""]


def listings(seed, rows):
    rng = np.random.default_rng(seed)

    def text():
        words = rng.choice([*WORDS, f"only{seed}"], rng.integers(7)).tolist()
        cased = (rng.choice([str, str.upper, lower_case, str.title])(word) for word in words)
        return "".join(word + rng.choice(BETWEEN) for word in cased) if rng.random() < 0.9 else None

    frame = pd.DataFrame({name: [text() for _ in range(rows)] for name in ("text", "word")})
    return frame.assign(x=rng.normal(size=rows)).reset_index(names="id")


TRAIN = listings(0, 400)
Y = (TRAIN.text.fillna("") + TRAIN.word.fillna("")).map(
    lambda text: sum(map(ord, set(text)))
) ** 0.3
NEW = (
    pd.concat([listings(1, 200), TRAIN[:20], TRAIN[:20]]).assign(id=range(240)).set_axis(range(240))
)
NEW.loc[:3, "text"] = ["only1", "?!", "loft " * 5000, "loft\n"]


@pytest.fixture(params=["python", *(name for name in CHOSEN if not dialect_named(name).lacks)])
def scoring(request):
    return request.param


def test_contains_agrees_on_any_jumble(runtime, make_plan, check_export):
    phrases = [*WORDS, "loft, 7"]
    plan = make_plan(TRAIN, [f"contains(text, {printing.literal(each)})" for each in phrases])
    # MySQL cannot hold all of these letters in a name.
    plan = plan.rename({name: f"phrase_{i}" for i, name in enumerate(plan.formulas)})
    result = check_export(runtime, plan, NEW, loose=True)
    assert (result[list(plan.formulas)[:-1]] == 1).any().all()


@pytest.mark.parametrize("lookups", ["inline", "join"])
def test_scores_agree_on_any_jumble(scoring, lookups, make_plan, check_export):
    formulas = ["word_score(text, word)", "word_score(coalesce(word, text))"]
    plan = make_plan(TRAIN, formulas, y=Y)
    result = check_export(scoring, plan, NEW, lookups=lookups, loose=True)
    assert result[list(plan.formulas)].nunique().min() > 100


def test_every_letter_and_separator_is_treated_alike(scoring, make_plan, check_export):
    """Each character that has case, or lies at an end of a range of the rule, inside a word."""
    ends = {chr(ord(end) + step) for end in WORD_CHARACTERS for step in (-1, 0, 1)}
    cased = [c for c in map(chr, range(0x20000)) if lower_case(c) != c]
    texts = [f"a{c}a" for c in sorted({*ends, *cased}) if is_normalized("NFC", f"a{c}a")]
    frame = pd.DataFrame({"text": texts}).reset_index(names="id")
    train = pd.DataFrame({"text": texts * 4}).reset_index(names="id")
    y = np.tile(np.random.default_rng(0).normal(size=len(texts)), 4)
    result = check_export(scoring, make_plan(train, ["word_score(text)"], y=y), frame)
    assert result.iloc[:, -1].nunique() > 1000


def test_the_texts_of_a_lookup_table_are_scored(scoring, linked_plan, run_linked):
    rows = pd.DataFrame({"id": range(800), "item": np.arange(800) % 420})  # some are unknown
    items = TRAIN.rename(columns={"id": "item"})
    formulas = ["word_score(items.text)", 'contains(items.word, "loft")']
    related = {"items": Related(items, "item")}
    plan, _ = linked_plan(
        rows, Y.reindex(rows.item, fill_value=0).to_numpy(), formulas, related=related
    )
    expected = run_linked("transform", plan, rows, {"items": items})
    assert len(np.unique(expected[:, 0])) > 100
    np.testing.assert_allclose(run_linked(scoring, plan, rows, {"items": items}), expected, 1e-10)


def test_a_fit_for_a_dialect_uses_only_the_text_operators_that_it_has(check_export):
    rng = np.random.default_rng(0)
    words = rng.choice([f"w{letter}" for letter in "abcdefghijklmnopqrst"], (300, 4))
    frame = pd.DataFrame({"id": range(300), "text": list(map(" ".join, words))})
    y = (words < "wk").sum(axis=1) + rng.normal(0, 0.1, 300)

    def fitted(exportable):
        options = {"model": "linear", "output": "all", "max_epochs": 1, "time_budget": None}
        search = FetchTransformer(exportable=exportable, n_jobs=1, random_state=0, **options)
        return search.fit(frame, y).plan_

    with pytest.raises(FetchError, match="word_score"):
        fitted(True).to_sql(dialect="sqlite")
    check_export("sqlite", fitted("sqlite"), frame[:50])
