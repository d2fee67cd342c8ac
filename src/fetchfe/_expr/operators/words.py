"""Single words of a text, and the tags of a list."""

import re
import unicodedata

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._expr.linked import linked_parts
from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import Draft, Option, Scene
from fetchfe._expr.operators.text import from_text
from fetchfe._expr.roles import A_TEST
from fetchfe._expr.small_groups import MIN_GROUP_SIZE
from fetchfe._expr.words import has_phrase, lower_case, words_of
from fetchfe._table.values import Keys

_MOST_ROWS = 8_000
_MOST_CHARACTERS = 400_000
_LONGEST_TERM = 40
_FALSE_ALARMS = 0.01
_AROUND_TAGS = " \"'[]{}"


def valid_word(word: Option) -> str:
    if not isinstance(word, str) or not words_of(word):
        raise FetchError('contains takes a word or a tag in quotes, as in contains(title, "loft").')
    return unicodedata.normalize("NFC", lower_case(word)).strip(" ")


def _terms_of(text: str) -> list[str]:
    """Its words, and its tags as in `Action|Sci-Fi` or `["Wifi", "Free parking"]`."""
    tags = (tag.strip(_AROUND_TAGS) for tag in re.split("[|,;]", lower_case(text)))
    terms = dict.fromkeys([*words_of(text), *tags])
    return [term for term in terms if 0 < len(term) <= _LONGEST_TERM]


def _first_rows(texts: Keys) -> np.ndarray:
    """As many rows with a text as are quick to read."""
    rows = np.flatnonzero(texts.codes >= 0)[:_MOST_ROWS]
    lengths = pd.Series([len(text) for text in texts.levels[texts.codes[rows]]], dtype=int)
    unread = lengths.mask(pd.Index(texts.codes[rows]).duplicated(), 0)
    return rows[unread.cumsum() <= _MOST_CHARACTERS]


def _telling_word(scene: Scene, text: Expr) -> Draft:
    """One of the terms whose rows' residuals differ most from the others'.

    The best of thousands would pass cross-validation on these same rows by luck, so a term must
    also pass a test that allows for their number.
    """
    rows = _first_rows(scene.values(text))
    texts = scene.values(text)[rows].compact()
    terms = pd.Series(map(_terms_of, texts.levels), dtype=object).explode().dropna()
    codes, vocabulary = pd.factorize(terms)
    if not len(vocabulary):
        raise FetchError("The column has no words.")

    def total(per_row: np.ndarray) -> np.ndarray:
        return np.bincount(codes, np.bincount(texts.codes, per_row)[terms.index])

    residuals = scene.residuals[rows] - scene.residuals[rows].mean()
    share, squares = total(np.ones(len(rows))) / len(rows), residuals**2
    # The variance of a term's total is the larger of the usual and the heteroscedastic estimate.
    robust = (1 - 2 * share) * total(squares) + share**2 * squares.sum()
    variance = np.maximum(robust, share * (1 - share) * squares.sum())
    chi_square = total(residuals) ** 2 / np.maximum(variance, 1e-300)
    fewest = max(scene.smallest_group, MIN_GROUP_SIZE)
    usable = (total(scene.counted[rows]) >= fewest) & (share < 1)
    # A term of one text is only its label. A row of a lookup counts once, however many read it.
    usable &= np.bincount(codes) >= (fewest if linked_parts([text]) else 2)
    passed = usable & (chi_square > 2 * np.log(max(usable.sum(), 1) / _FALSE_ALARMS))
    # Of terms on the same rows, the longest stands for all: "sci-fi", and not "fi".
    scored = zip(chi_square[passed], vocabulary[passed], strict=True)
    found = dict(sorted(scored, key=lambda pair: len(pair[1])))
    if not found:
        raise FetchError("No word stands out.")
    rank = min(scene.rng.geometric(0.6), len(found))
    return [text], {"word": found[sorted(found)[-rank]]}


@from_text(
    options={"word": valid_word},
    complete=_telling_word,
    uses=(A_TEST,),
    prior=6.0,
    sentence="whether {0} contains {word}",
    missing="the text is missing",
    sql="CASE WHEN {found} THEN 1 WHEN {0} IS NOT NULL THEN 0 END",
)
def contains(text: str, word: str) -> float:
    return float(has_phrase(text, word))
