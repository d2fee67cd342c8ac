"""One number for a text: the sum of its words' weights, which are learned from the target."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fetchfe._expr.nodes import Expr, calls
from fetchfe._expr.operator import Options, Reads, Slot, operator
from fetchfe._expr.states import LinearModel, Words
from fetchfe._expr.word_index import bags_of
from fetchfe._expr.word_weights import fit_word_weights
from fetchfe._table.values import Floats, Keys, Values

_SHARED_WORDS = 0.3  # in a text, on average


def shares_words(text: Keys, fewest: int) -> list[Options]:
    """Words say more than a mean for each text only if some texts have them and others do not."""
    distinct = Keys(np.unique(text.codes[text.codes >= 0]), text.levels)
    texts = np.bincount(bags_of(distinct).ids)
    shared = texts[(texts > 1) & (texts < len(distinct))].sum()
    return [{}] if shared > _SHARED_WORDS * len(distinct) else []


@operator(
    Slot.TEXT,
    further=Slot.TERM,
    most_operands=20,
    reads=Reads.TARGET,
    fit=fit_word_weights,
    state=LinearModel,
    choices=shares_words,
    many_levels=True,
    costly=True,
    on_words=True,
    sentence="a score for the {outcome}, from the words in {all}",
    missing="never: a missing text or an unseen word adds 0, and a missing number has its own term",
    sql="{found}",
)
def word_score(model: LinearModel, *terms: Values) -> Floats:
    return model.find(*terms)


def scored_texts(formula: Expr, states: Mapping[str, Any]) -> list[tuple[Expr, Words]]:
    """Each text whose words the formula scores, with their weights."""
    return [
        (text, term)
        for call in calls([formula])
        if call.operator is word_score
        for text, term in zip(call.args, states[call.text].terms, strict=True)
        if isinstance(term, Words)
    ]
