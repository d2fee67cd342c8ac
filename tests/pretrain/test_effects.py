import numpy as np
import pandas as pd
import pytest

from fetchfe._fit.reading import read_problem
from fetchfe._pretrain import effects
from fetchfe._table.values import Kind


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (effects.dates, Kind.DATE),
        (effects.measures, Kind.TEXT),
        (effects.titles, Kind.TEXT),
        (effects.places, Kind.NUMBER),
        (effects.families, Kind.NUMBER),
        (effects.remainders, Kind.NUMBER),
    ],
)
def test_each_kind_is_read_as_meant_and_is_often_noise(make, kind):
    rng = np.random.default_rng(0)
    blocks = [effects.draw_block(make, 60, rng) for _ in range(150)]
    assert np.mean([not effect.any() for _, effect in blocks]) == pytest.approx(0.4, abs=0.12)
    assert all(np.isfinite(effect).all() for _, effect in blocks)
    problem = read_problem(pd.DataFrame(blocks[0][0]), rng.random(60), model="linear")
    assert set(problem.kinds.values()) == {kind}


@pytest.mark.parametrize("seed", range(3))
def test_the_effect_of_a_text_lies_in_its_first_word(seed):
    def first_words(make):
        columns, effect = make(300, np.random.default_rng(seed))
        return pd.Series(*columns.values()).str.split().str[0], effect

    words, effect = first_words(effects.measures)
    np.testing.assert_allclose(words.astype(float), effect)
    words, effect = first_words(effects.titles)
    assert pd.Series(effect).groupby(words).nunique().max() == 1
