"""The outcomes' likelihoods and predictions against other packages, and what holds for any scores."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from sklearn.linear_model import LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel

import invented_outcomes as invented
import kmm
from kmm_baselines.ridge import Ridge, linear_scores
from kmm_outcomes import Multiclass, Ordinal, Survival

COLUMNS = ["age", "marker", "treated"]


def solve(objective, table, penalties):
    matrix = table[COLUMNS].to_numpy()
    ridge = Ridge([matrix], objective, len(table))
    coefficients = ridge.fit(np.tile(penalties, (len(COLUMNS), 1)), ridge.start, tolerance=1e-6)
    return coefficients, linear_scores([matrix], coefficients, len(table))


def followed(table):
    entry = table["entered"].to_numpy() if "entered" in table else None
    status = table["status"].to_numpy()
    return kmm.Labels((status == 1).astype(int), table["years"].to_numpy(), 7, competing=status == 2, entry=entry)


def test_each_cause_is_cox_regression_with_delayed_entry():
    table = invented.delayed(600)[0]
    objectives = Survival("status", "years", 7, competing=(2,), entry="entered").objectives(followed(table))
    for cause, objective in enumerate(objectives, 1):
        frame = table[[*COLUMNS, "years", "entered"]].assign(event=table["status"] == cause)
        reference = CoxPHFitter().fit(frame, "years", "event", entry_col="entered").params_
        assert solve(objective, table, [1e-6])[0][:-1, 0] == pytest.approx(reference.tolist(), abs=1e-3)


@pytest.mark.parametrize("in_whole_years", [False, True])
def test_a_score_of_zero_has_the_aalen_johansen_risk(in_whole_years):
    table = invented.delayed(3000)[0]
    if in_whole_years:
        table = table.assign(years=np.ceil(table["years"]), entered=np.floor(table["entered"]))
    outcome = Survival("status", "years", (5, 2), competing=(2,), entry="entered")
    outcome.fit(followed(table))
    times = np.unique(table["years"])[:, None]
    at_risk = np.sum((table["entered"].to_numpy() < times) & (times <= table["years"].to_numpy()), axis=1)
    event, other = (np.sum(table["years"][table["status"] == cause].to_numpy() == times, axis=1) for cause in (1, 2))
    incidence = np.cumsum(np.r_[1, np.cumprod(1 - (event + other) / at_risk)[:-1]] * event / at_risk)
    predictions = outcome.predict(np.zeros((1, outcome.width)))
    for horizon in (5, 2):
        assert predictions[f"risk_{horizon}"] == pytest.approx(incidence[times[:, 0] <= horizon][-1], abs=1e-3)


def test_classes_are_multinomial_regression():
    table = invented.multiclass(500)[0]
    reference = LogisticRegression(C=1 / 3, tol=1e-9).fit(table[COLUMNS], table["went"])
    outcome = Multiclass("went", tuple(reference.classes_))
    [objective] = outcome.objectives(kmm.Labels(pd.Index(reference.classes_).get_indexer(table["went"])))
    chances = pd.DataFrame(outcome.predict(solve(objective, table, [3.0] * 4)[1]))
    np.testing.assert_allclose(chances, reference.predict_proba(table[COLUMNS]), atol=1e-3)


def test_grades_without_departures_are_proportional_odds():
    table, recipe, _ = invented.ordinal(500)
    outcome = Ordinal("grade", tuple(recipe.outcome["order"]))
    grades = pd.Index(outcome.names).get_indexer(table["grade"])
    reference = OrderedModel(grades, table[COLUMNS], distr="logit").fit(method="bfgs", disp=False)
    [objective] = outcome.objectives(kmm.Labels(grades))
    scores = solve(objective, table, [1e-6, 1e9, 1e9])[1]
    np.testing.assert_allclose(pd.DataFrame(outcome.predict(scores)), reference.predict(), atol=1e-3)
    assert objective.loss(scores)[0] == pytest.approx(-reference.llf, abs=1e-2)


@pytest.mark.parametrize("seed", range(5))
def test_whatever_the_scores_risks_never_fall_with_time_and_classes_sum_to_one(seed):
    rng = np.random.default_rng(seed)
    horizons = rng.permutation(np.arange(1, 8))[: rng.integers(2, 8)]
    outcome = Survival("status", "years", tuple(horizons), competing=(2,))
    outcome.fit(followed(invented.competing(200, seed)[0]))
    predictions = outcome.predict(rng.normal(0, 4**seed / 4, (500, outcome.width)))
    risks = np.array([predictions[f"risk_{horizon}"] for horizon in sorted(horizons)])
    assert np.array_equal(predictions["risk"], predictions[f"risk_{horizons[0]}"])
    assert (np.diff(risks, axis=0, prepend=0, append=1) >= 0).all()
    for outcome in (kind("grade", tuple(range(2 + seed))) for kind in (Multiclass, Ordinal)):
        chances = pd.DataFrame(outcome.predict(rng.normal(0, 4**seed / 4, (500, outcome.width)))).to_numpy()
        assert (chances >= 0).all()
        assert chances.sum(axis=1) == pytest.approx(1)
