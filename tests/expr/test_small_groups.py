"""No fitted statistic rests on fewer rows than the floor."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

from fetchfe import Related
from fetchfe._expr.computing import CrossFit

RNG = np.random.default_rng(0)
PLACES = pd.DataFrame(RNG.uniform(size=(1_500, 2)), columns=["lat", "lon"])
Y = np.sin(12 * PLACES.lat) * np.sin(12 * PLACES.lon) + 0.2 * RNG.normal(size=len(PLACES))


@pytest.fixture
def floored(fitted):
    def floored(table, y=None, floor=3, originals=None, **options):
        cross_fit = CrossFit([], originals=originals, smallest_group=floor)
        return fitted(table, y, cross_fit=cross_fit, **options)

    return floored


def state(train, formula):
    (only,) = train.contents(formula).states.values()
    return only


@pytest.mark.parametrize("floor", [2, 3, 30])
def test_neighbours_stores_cells_at_no_rows_position(floored, floor):
    cells = state(floored(PLACES[:300], Y[:300], floor), "neighbours(lat, lon, k=12)")
    assert floor <= cells.weight.min() <= cells.weight.mean() < 2 * floor
    assert cells.weight @ cells.mean[:, 0] == pytest.approx(Y[:300].sum())
    stored = np.concatenate([cells.points.ravel(), cells.centre, cells.mean.ravel()])
    rows = np.column_stack([PLACES, Y])[:300].ravel()
    assert np.abs(stored[:, None] - rows).min() > 1e-9


def test_a_cell_is_the_mean_of_rows_that_lie_together(floored):
    corners = np.repeat([[0, 0], [0, 9], [9, 0], [9, 9]], 3, axis=0)
    table = pd.DataFrame(corners + RNG.normal(size=(12, 2)) / 100, columns=["a", "b"])
    y = RNG.normal(size=12) / 10 + corners[:, 0]
    cells = state(floored(table, y), "neighbours(a, b, k=3)")
    found = np.column_stack([cells.points, cells.mean])
    expected = np.column_stack([table, y]).reshape(4, 3, 3).mean(axis=1)
    np.testing.assert_allclose(
        found[np.argsort(found[:, 2])], expected[np.argsort(expected[:, 2])], atol=1e-4
    )


def test_cells_predict_about_as_well_as_the_nearest_rows_do(floored):
    plan = floored(PLACES[:1_000], Y[:1_000]).plan("neighbours(lat, lon, k=12)")
    by_rows = KNeighborsRegressor(12, weights="distance").fit(PLACES[:1_000], Y[:1_000])
    guesses = plan.transform(PLACES[1_000:]).iloc[:, 0], by_rows.predict(PLACES[1_000:])
    ours, theirs = (np.std(guess - Y[1_000:]) for guess in guesses)
    assert ours < 1.1 * theirs


def test_k_counts_rows_and_not_cells(floored):
    train = floored(PLACES, Y)
    cells = state(train, "neighbours(lat, lon, k=90)")
    cells.mean = np.eye(len(cells.mean))  # so that the result is each cell's share
    cells.prior = np.zeros(len(cells.mean))
    shares = cells.find(np.array([0.5]), np.array([0.5]), k=90)[0]
    assert 90 <= cells.weight[shares > 0].sum() <= 1.5 * 90  # 90 cells would hold over 270


def test_copies_and_rows_without_weight_fill_no_cell(floored):
    rows = np.r_[:30, 0, 0]
    weight = np.where(rows < 27, 1.0, 0.0)
    train = floored(PLACES.iloc[rows], Y[rows], originals=np.arange(30), weight=weight)
    cells = state(train, "neighbours(lat, lon, k=3)")
    assert cells.weight.sum() == 27
    assert np.abs(cells.points - PLACES.iloc[0].to_numpy()).min() > 1e-9


def test_with_too_few_rows_for_a_cell_neighbours_stores_nothing(floored):
    train = floored(PLACES[:20], Y[:20], 30)
    assert not state(train, "neighbours(lat, lon, k=3)").points.any()
    assert train.plan("neighbours(lat, lon, k=3)").transform(PLACES[:5]).isna().all(axis=None)


def test_linear_names_no_rare_level_and_no_rows_value(floored):
    table = PLACES[:60].assign(job=["judge"] * 2 + ["clerk", "nurse"] * 29)
    table.loc[1:, "lon"] = np.nan
    terms = dict(
        zip(
            ["job", "lat", "lon"],
            state(floored(table, Y[:60]), "linear(job, lat, lon)").terms,
            strict=True,
        )
    )
    assert list(terms["job"].keys) == ["clerk", "nurse"]
    assert terms["lat"].low == pytest.approx(table.lat.nsmallest(3).mean())
    assert terms["lat"].high == pytest.approx(table.lat.nlargest(3).mean())
    assert (terms["lon"].low, terms["lon"].high, terms["lon"].slope[0]) == (0, 0, 0)


def test_no_cut_point_gives_an_outlying_row_away(floored):
    table = {"bonus": [0.0] * 20 + [10.0] * 20 + [123456.0]}
    assert set(state(floored(table), "rank(bonus)").edges) == {5}


def test_a_training_row_counts_as_it_would_if_it_were_new(floored):
    table = pd.DataFrame({"key": np.repeat([*"abcde"], [1, 2, 3, 4, 5])})
    as_new = [
        floored(table.drop(row)).plan("count(key)").transform(table[row : row + 1]).iloc[0, 0]
        for row in table.index
    ]
    assert floored(table).values("count(key)").tolist() == as_new == [0] * 6 + [3] * 4 + [4] * 5


def test_a_cross_keeps_the_pairs_with_enough_rows(floored):
    table = pd.DataFrame(RNG.integers(40, size=(1_500, 2)), columns=["a", "b"])
    known = ~np.isnan(floored(table).values("cross(a, b)"))
    assert known.tolist() == (table.groupby(["a", "b"]).a.transform("size") >= 3).tolist()


@pytest.mark.parametrize(
    "formula",
    ["target_mean(people.job)", "count(cross(people.job, half))", "linear(lat, people.job)"],
)
@pytest.mark.parametrize("floor", [1, 3])
def test_a_text_of_a_lookup_is_stored_only_if_enough_of_its_rows_have_it(
    linked_plan, formula, floor, tmp_path
):
    people = pd.DataFrame({"id": range(6), "job": ["clerk"] * 3 + ["judge"] * 2 + ["mayor"]})
    rows = PLACES[:120].assign(id=np.arange(120) % 6, half=np.arange(120) // 60)
    related = {"people": Related(people, on="id")}
    plan, _ = linked_plan(rows, Y[:120], [formula], related=related, min_group_size=floor)
    plan.save(tmp_path / "plan.json")
    stored = {job for job in people.job if job in (tmp_path / "plan.json").read_text("utf-8")}
    assert stored == ({"clerk"} if floor == 3 else {*people.job})
