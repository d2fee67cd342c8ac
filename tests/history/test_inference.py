"""Links and times that the user leaves unsaid, on made-up schemas whose true links are known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fetchfe import FetchError, Plan, Related
from fetchfe._history.inference import infer_links
from fetchfe._history.related import parents
from fetchfe._table.frame import Frame

DAYS = pd.date_range("2024-01-01", periods=200)
Y = pd.Series(np.arange(120) % 7 + 0.5, name="y")


def database(seed=0, own="{}_id", foreign="{}_id", spell=int):
    """Every id, and every quantity, is a small number, so that they all contain each other."""
    rng = np.random.default_rng(seed)

    def ids(thing, count, rows=None):
        values = range(count) if rows is None else rng.integers(count, size=rows)
        return {(own if rows is None else foreign).format(thing): list(map(spell, values))}

    def table(*keys, **columns):
        frame = pd.DataFrame({k: v for key in keys for k, v in key.items()} | columns)
        return frame.assign(quantity=rng.integers(30, size=len(frame)))

    main = table(ids("buyer", 30, 120), date=rng.choice(DAYS[50:], 120))
    tables = {
        "buyers": table(ids("buyer", 30), joined=DAYS[0] - pd.Timedelta("9D")),
        "orders": table(ids("order", 300), ids("buyer", 30, 300), at=rng.choice(DAYS, 300)),
        "lines": table(ids("order", 300, 700), ids("article", 25, 700)),
        "views": table(ids("buyer", 30, 400), ids("article", 25, 400), at=rng.choice(DAYS, 400)),
        "articles": table(ids("article", 25), price=rng.permutation(25)),
    }
    return main, {str(name): tables[name] for name in rng.permutation(list(tables))}


def found(tables, main=None, **options):
    links = infer_links(tables, None if main is None else Frame(main), **options)
    return {name: (set(parents(r)), r.on, r.time) for name, r in links.related.items()}


@pytest.mark.parametrize("spell", [int, "k{}".format])
@pytest.mark.parametrize(
    ("own", "foreign"), [("{}_id", "{}_id"), ("id", "{}Id"), ("{}", "{}"), ("ID", "{}_no")]
)
def test_every_link_is_found_in_any_style_and_order(spell, own, foreign):
    main, tables = database(len(own + foreign), own, foreign, spell)
    buyer, order, article = map(foreign.format, ("buyer", "order", "article"))
    expected = {
        "buyers": ({None}, {buyer: own.format("buyer")}, None),
        "orders": ({None}, {buyer: buyer}, "at"),
        "views": ({None}, {buyer: buyer}, "at"),
        "lines": ({"orders"}, {own.format("order"): order}, None),
        "articles": ({"lines", "views"}, {article: own.format("article")}, None),
    }
    assert found(tables, main) == found(tables, per=[buyer]) == expected
    assert found({name: pl.from_pandas(t) for name, t in tables.items()}, main) == expected
    arrow = {name: t.convert_dtypes(dtype_backend="pyarrow") for name, t in tables.items()}
    arrow["views"]["seconds"] = pd.array([0.5] * 400, "double[pyarrow]")
    assert found(arrow, main) == expected


@pytest.mark.parametrize("rows_an_order", [1, 3])
def test_undated_rows_of_an_order_hang_from_it_though_they_name_its_buyer(rows_an_order):
    main, tables = database()
    parcels = pd.concat([tables["orders"][["order_id", "buyer_id"]]] * rows_an_order)
    tables = {"parcels": parcels, "orders": tables["orders"]}
    for links in found(tables, main), found(tables, per=["buyer_id"]):
        assert links["parcels"] == ({"orders"}, {"order_id": "order_id"}, None)


def test_a_lookup_serves_each_of_its_parents_also_in_a_saved_plan(linked_plan, tmp_path):
    X, tables = database()
    formulas = ["sum(views.articles.price)", "sum(lines.articles.price)"]
    plan, values = linked_plan(X, Y, formulas, related=tables)
    plan.save(tmp_path / "plan.json")
    plan = Plan.load(tmp_path / "plan.json")
    lines = tables["lines"].merge(tables["orders"], on="order_id")
    for own, events in zip(values.T, (tables["views"], lines), strict=True):
        events = events[["buyer_id", "article_id", "at"]].merge(tables["articles"])
        pairs = X.reset_index().merge(events, on="buyer_id").query("at < date")
        assert (
            own.tolist() == pairs.groupby("index").price.sum().reindex(X.index).fillna(0).tolist()
        )
    np.testing.assert_array_equal(plan.transform(X, tables).iloc[:, -2:], values)
    assert {
        "The main table has the time date.",
        "orders belongs to the main table by buyer_id, with the time at.",
        "articles is looked up from views by article_id.",
    } <= set(plan._contents.schema.lines())


def test_only_a_lookup_may_have_several_parents(linked_plan):
    X, tables = database()
    tables["views"] = Related(tables["views"], "buyer_id", parent=[None, "orders"])
    with pytest.raises(FetchError, match="Only a lookup can have several parents"):
        linked_plan(X, Y, [], related=tables)


def test_numbers_that_contain_each_other_are_no_link():
    main, tables = database()
    staff = pd.DataFrame({"id": range(30), "quantity": np.arange(30) // 2})
    with pytest.raises(
        FetchError, match=r"No column clearly links .*'staff'.*on='quantity'.*on=\[\]"
    ):
        found(tables | {"staff": staff}, main)


def test_a_lookup_is_not_linked_by_an_attribute_that_happens_to_be_unique():
    main, tables = database()
    tables["articles"]["town"] = towns = [f"town {i}" for i in range(25)]
    links = found(tables, main.assign(town=np.resize(towns, 120)))
    assert links["articles"] == ({"lines", "views"}, {"article_id": "article_id"}, None)


def test_a_lookup_that_one_column_identifies_takes_no_second_key():
    main, tables = database()
    main, buyers = (t.assign(store_id=t.buyer_id % 4) for t in (main, tables["buyers"]))
    assert found({"buyers": buyers}, main) == {"buyers": ({None}, {"buyer_id": "buyer_id"}, None)}


def test_texts_link_under_any_name():
    main, tables = database(spell="k{}".format)
    views = tables["views"].drop(columns="article_id").rename(columns={"buyer_id": "who"})
    assert found({"views": views}, main) == {"views": ({None}, {"buyer_id": "who"}, "at")}


def test_two_keys_or_times_are_a_question_that_a_statement_settles():
    main, tables = database()
    views, both = tables["views"], main.assign(article_id=np.arange(120) % 25)
    with pytest.raises(FetchError, match=r"on='buyer_id'\) or Related\(views, on='article_id'\)"):
        found({"views": views}, both)
    said = found({"views": Related(views, "article_id")}, both)
    assert said == {"views": ({None}, {"article_id": "article_id"}, "at")}

    views = views.assign(left=views["at"] + pd.Timedelta("2D"))
    with pytest.raises(FetchError, match=r"time='at'\) or Related\(views, time='left'\)"):
        found({"views": views}, main)
    assert found({"views": Related(views, time="left")}, main)["views"][2] == "left"
    assert found({"views": Related(views, unchanging=True)}, main)["views"][2] is None

    with pytest.raises(FetchError, match="time_order='date' or time_order='paid'"):
        found(tables, main.assign(paid=main.date + pd.Timedelta("2D")))
    with pytest.raises(FetchError, match=r"'closed_at' may date a row's outcome.*time_order"):
        found(tables, main.rename(columns={"date": "closed_at"}))


def test_a_key_in_two_roles_is_a_question():
    main = pd.DataFrame({"home_team": np.arange(40) % 8, "away_team": np.arange(40) // 5})
    with pytest.raises(FetchError, match=r"{'home_team': 'id'}.* or .*{'away_team': 'id'}"):
        found({"teams": pd.DataFrame({"id": range(8), "size": 1})}, main)


def test_a_stated_key_finds_its_parent_and_a_stated_parent_its_key():
    main, tables = database()
    for lines in Related(tables["lines"], "order_id"), Related(tables["lines"], parent="orders"):
        link = found({"lines": lines, "orders": tables["orders"]}, main)["lines"]
        assert link == ({"orders"}, {"order_id": "order_id"}, None)


def test_a_panel_links_by_all_of_its_keys_but_not_by_an_attribute():
    grid = pd.MultiIndex.from_product(
        [range(4), range(9), DAYS[:5]], names=["store", "dept", "day"]
    )
    main = grid.to_frame(index=False).assign(region=lambda rows: rows.store % 2)
    on = {"store": "store", "dept": "dept"}
    links = found(
        {"sales": main.sample(frac=0.7, random_state=0), "shelves": main[[*on]][::5]}, main
    )
    assert links == {"sales": ({None}, on, "day"), "shelves": ({None}, on, None)}


@pytest.mark.parametrize("route", ["fit", "labels"])
def test_one_row_for_each_key_is_an_event_if_its_date_comes_later(route):
    main, tables = database()
    tables["leavers"] = pd.DataFrame({"buyer_id": range(20), "left": DAYS[100], "reason": "price"})
    links = found(tables, main) if route == "fit" else found(tables, per=["buyer_id"])
    assert (links["leavers"][2], links["buyers"][2]) == ("left", None)


@pytest.mark.parametrize("route", ["fit", "labels"])
def test_the_date_of_an_entitys_last_event_is_not_its_time(route):
    """The row would count only for those who never come back."""
    main, tables = database()
    tables["buyers"]["last_order_at"] = tables["orders"].groupby("buyer_id")["at"].max()
    tables["buyers"].pop("joined")
    with pytest.raises(FetchError, match=r"rewritten over time.*--exclude buyers\.last_order_at"):
        found(tables, main) if route == "fit" else found(tables, per=["buyer_id"])


def test_a_lookup_under_events_may_need_two_keys():
    main, tables = database()
    views = tables["views"].assign(depot_id=np.arange(400) % 4)
    on = {"article_id": "article_id", "depot_id": "depot_id"}
    stock = pd.MultiIndex.from_product([range(25), range(4)], names=on).to_frame(index=False)
    assert found({"views": views, "stock": stock}, main)["stock"] == ({"views"}, on, None)


def test_a_date_of_the_entity_does_not_date_its_events(linked_plan):
    X, tables = database()
    X["joined"] = DAYS[X.buyer_id] - pd.Timedelta("300D")
    views = tables["views"].assign(joined=lambda v: DAYS[v.buyer_id] - pd.Timedelta("300D"))
    links = infer_links({"views": views}, Frame(X))
    assert (links.time, links.related["views"].time) == ("date", "at")
    for undated in (
        views.drop(columns="at"),
        views.drop(columns="joined").rename(columns={"at": "dob"}),
    ):
        with pytest.raises(FetchError, match=r"'views' has dates in .* but no time"):
            linked_plan(X, Y, [], related={"views": undated})


def test_the_entity_may_be_named_by_its_table():
    tables = database(own="id")[1]
    assert found(tables, per=["buyers"])["orders"] == ({None}, {"buyers": "buyer_id"}, "at")
    with pytest.raises(FetchError, match="per='buyers'"):
        found(tables, per=["id"])
    with pytest.raises(FetchError, match="Did you mean 'buyer_id'"):
        found(tables, per=["byer_id"])
