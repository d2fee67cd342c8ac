import lightgbm
import numpy as np
import pandas as pd
import pytest

from fetchfe._expr.describing import feature_names, sentence
from fetchfe._expr.nodes import Call, Column
from fetchfe._expr.operator import REGISTRY
from fetchfe._expr.parsing import parse
from fetchfe._table.values import Kind

KINDS = dict.fromkeys(["weight", "Height", "città", "体重", "0", "{0}", "size, (m)"], Kind.NUMBER)
LONG = ["median income of the block", "distance to the nearest station", "rooms per household"]
KINDS |= dict.fromkeys([*"abcde", *LONG], Kind.NUMBER) | {"job": Kind.TEXT}


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("weight / square(Height)", "weight_over_square_Height"),
        ("log(città)", "log_citta"),
        ("log(体重)", "log_体重"),
        ("`0` * `size, (m)`", "f_0_times_size_m"),
        ('target_mean(weight, class="<=50K")', "target_mean_weight_50K"),
        ('equals(job, level="Sales")', "equals_job_Sales"),
        ("row_sum(a, b, c, d, e)", "row_sum_of_5_columns"),
        ('log_odds(target_mean(cross(bin(a, bins=8), job), class="1"))', "target_mean_a_by_job_1"),
        ("count(cross(cross(bin(a, bins=8), bin(b, bins=4)), job))", "count_a_by_b_by_job"),
        ("clip(a / b, low=0, high=9)", "a_over_b"),
        ("clip(a, low=0, high=9)", "clip_a"),
        ("cross(bin(a, bins=4), job)", "cross_a_job"),
        ("log(c) * 3.5 + a - b * 0.25 + 7", "weighted_sum_log_c_a_b"),
        ("(a + b) * 2", "a_plus_b"),
        ("log(a + 1)", "log_a"),
        ("a * 2.5", "scaled_a"),
        ("a - 2.5", "shifted_a"),
        ("2 / a", "inverse_a"),
        ("1 + 2", "feature"),
        ("(a - b) * log(c) / (square(a) + d)", "ratio_a_b_c_d"),
        ("`{}` * `{}` / `{}`".format(*LONG), "ratio_distance_to_the_nearest_station_etc"),
    ],
)
def test_names_are_readable(formula, name):
    assert feature_names([parse(formula, KINDS)], KINDS) == [name]


def test_a_long_name_ends_with_a_whole_word():
    column = Column(
        "how satisfied were you with the friendliness of our representatives", Kind.NUMBER
    )
    names = feature_names([Call(REGISTRY["log"], [column])], [])
    assert names == ["log_how_satisfied_were_you_with_the_friendliness_of_our"]


def test_a_name_never_repeats_an_input():
    assert feature_names([parse("log(weight)", KINDS)], ["Log weight"]) == ["log_weight_2"]


def test_names_are_unique_short_and_accepted_by_models():
    xgboost = pytest.importorskip("xgboost")
    awkward = ["a b", "a-b", "A_B", "[x]", "<y>", '{"z": 1}', "", "体" * 99, "体" * 98, "x\ny"]
    names = feature_names([Call(REGISTRY["log"], [Column(n, Kind.NUMBER)]) for n in awkward], [])
    assert len({name.lower() for name in names}) == len(awkward)
    assert max(len(name.encode()) for name in names) <= 63
    table = pd.DataFrame(np.eye(len(names)), columns=names)
    assert lightgbm.Dataset(table, params={"verbose": -1}).construct().get_feature_name() == names
    assert xgboost.DMatrix(table).feature_names == names


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("weight / (Height + 1)", "weight divided by (Height plus 1)."),
        ("row_mean(weight, Height, `{0}`)", "The mean of Height, {0} and weight."),
        ("target_mean(città)", "The mean price among training rows with the same città."),
        ("weight / square(Height)", "weight divided by (Height squared)."),
        ("log(square(weight))", "The logarithm of (weight squared)."),
        ("square(log(weight))", "(the logarithm of weight) squared."),
        (
            "a * 3.5 + b - log(c) * 0.25",
            "a times 3.5, plus b, minus (the logarithm of c) times 0.25.",
        ),
        ("a - b - (c - d)", "a, minus b, minus (c minus d)."),
        ("cross(cross(a, b), job)", "Combination of a, b and job."),
        ("row_share(b, a, c)", "The share of b in the sum of b, a and c."),
        (
            'curve(a, through="(1, 0) (7, 12.5)")',
            "a read off the straight lines through (1, 0) (7, 12.5).",
        ),
        ("log(abs(weight))", "The logarithm of the size of weight."),
        (
            "count(bin(weight, bins=4))",
            "How many training rows have the same (band of weight, out of 4).",
        ),
    ],
)
def test_sentences_keep_names_as_they_are(formula, words):
    assert sentence(parse(formula, KINDS), "price") == words


def test_different_formulas_get_different_sentences():
    forms = ["log({})", "square({})", "inverse({})", "count({})", "({}) / Height", "Height - ({})"]
    forms += ["row_mean({}, città)", "row_max({}, città)", "clip({}, low=0, high=1)"]
    texts = ["weight"]
    for _ in range(3):
        texts = [*texts, *(form.format(text) for form in forms for text in texts)]
    formulas = {parse(text, KINDS) for text in texts}
    assert len({sentence(formula, "price") for formula in formulas}) == len(formulas) > 700
