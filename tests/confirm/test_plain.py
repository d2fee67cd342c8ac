"""The gain over plain recency, frequency and sums."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fetchfe import Plan, Related
from fetchfe._expr.linked import Linked
from fetchfe._fit.reading import read_problem
from fetchfe._history.plain import MOST_PLAIN, plain_queries
from fetchfe._report.page import render_page
from fetchfe._report.verdicts import verdict

USERS, DAYS, START = 900, 100, pd.Timestamp("2024-01-01")
SPLIT = np.arange(600), np.arange(600, USERS)


@pytest.fixture(scope="module")
def log():
    """Events spread evenly over 100 days, a row per user just after them, and its aggregates."""
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(USERS), rng.integers(2, 20, USERS))
    age, amount = rng.integers(1, DAYS * 24, len(user)) / 24, rng.normal(size=len(user))
    now = START + pd.Timedelta(days=DAYS)
    events = pd.DataFrame({"user": user, "at": now - pd.to_timedelta(age, "D"), "amount": amount})
    events["at"] = events["at"].dt.round("h")
    X = pd.DataFrame({"user": range(USERS), "now": now + pd.to_timedelta(range(USERS), "ms")})
    X["noise"] = rng.normal(size=USERS)
    plain = {"days_since(events)": pd.Series(age).groupby(user).min()}
    for window, inside in {"": 1, ', last="7D"': age < 7, ', last="30D"': age < 30}.items():
        plain[f"count(events{window})"] = np.bincount(user, np.ones(len(user)) * inside)
        plain[f"sum(events.amount{window})"] = np.bincount(user, amount * inside)
    return X, events, pd.DataFrame(plain)


def fit(judge, log, formula, signal, **options):
    X, events, _ = log
    y = 3 * (signal - signal.mean()) / signal.std() > np.random.default_rng(1).logistic(size=USERS)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    related = {"events": Related(events, "user", "at")}
    options |= {"time_order": "now", "exclude": ["user", "now"], "cv": [SPLIT], "related": related}
    return judge(model=model, required=[formula, "noise"], **options).fit(X, y), model, y


def test_the_figures_are_those_of_a_model_on_aggregates_made_by_hand(judge, log, tmp_path):
    X, events, plain = log
    highest = events.groupby("user").amount.max()
    search, model, y = fit(judge, log, "max(events.amount)", highest)
    raw = X[["noise"]]
    predictions = [
        model.fit(table.iloc[SPLIT[0]], y[SPLIT[0]]).predict_proba(table.iloc[SPLIT[1]])[:, 1]
        for table in (raw, raw.join(plain), raw.join(highest))
    ]
    losses, aucs = ([f(y[SPLIT[1]], p) for p in predictions] for f in (log_loss, roc_auc_score))
    gain, over = search.gain_, search.gain_.over_plain
    assert over.estimate == pytest.approx(100 * (1 - losses[2] / losses[1]), abs=0.1)
    assert 0 < over.low < over.estimate < gain.estimate
    assert [gain.auc[0], *over.auc] == pytest.approx(aucs, abs=1e-3)

    search.plan_.save(tmp_path / "plan.json")
    said = verdict(Plan.load(tmp_path / "plan.json")._contents)
    assert said.headline.endswith(f"by {over.estimate:.1f}% over plain recency, frequency and sums")
    assert f"{over.auc[0]:.4f} with the plain features" in said.detail
    assert "Over plain features" in render_page(search._findings)


def test_a_plan_that_only_equals_them_is_called_so_also_after_a_resume(judge, log, tmp_path):
    arguments = judge, log, "count(events)", log[2]["count(events)"]
    first, again = (fit(*arguments, checkpoint=tmp_path / "saved")[0] for _ in range(2))
    assert first.gain_.low > 0
    assert "only equals plain recency" in verdict(first.plan_._contents).headline
    assert again.gain_ == first.gain_


def test_a_plan_that_falls_behind_them_is_called_so(judge, log):
    search = fit(judge, log, "max(events.amount)", log[2]["sum(events.amount)"])[0]
    assert verdict(search.plan_._contents).headline.endswith("frequency and sums do better")


@pytest.mark.parametrize(("horizon", "rows"), [("1h", None), ("90D", "other entities")])
def test_the_verdict_says_if_the_horizon_left_no_later_rows(judge, log, horizon, rows):
    X, events, plain = log
    X = X.assign(user=X.user % 300, now=X.now + pd.to_timedelta(X.user // 300, "D"))
    X["now"] = X.now.dt.floor("D").where(X.index < 20, X.now.max().floor("D")) if rows else X.now
    y = plain["count(events)"][X.user].to_numpy() + np.random.default_rng(2).normal(0, 3, USERS)
    related = {"events": Related(events, "user", "at")}
    search = judge(required=["count(events)"], time_order="now", horizon=horizon, related=related)
    said = verdict(search.fit(X, y).plan_._contents).detail
    assert search.gain_.tested_on == rows
    assert ("tested on other entities" in said) == bool(rows)


def test_a_wide_table_leaves_room_for_the_recency_and_counts_of_another(log):
    X, events, _ = log
    wide = events.assign(**{f"x{i}": events.amount + i for i in range(MOST_PLAIN)})
    related = {"wide": Related(wide, "user", "at"), "events": Related(events, "user", "at")}
    past = read_problem(X, X.noise, model="linear", time_order="now", related=related).sample.past
    texts = {Linked(query).text for query in plain_queries(past)}
    assert len(texts) == MOST_PLAIN
    assert texts >= set(log[2])
