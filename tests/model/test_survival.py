"""Risks of time to event, against planted truths and lifelines."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter

import kmm
from invented_cohorts import fitted
from kmm_outcomes.survival import Survival

HORIZON = 5


def followed(lifetime, risk, rng, **columns):
    censoring = rng.uniform(2, 40, len(risk))
    return pd.DataFrame(columns).assign(
        years=np.minimum(lifetime, censoring), died=(lifetime <= censoring).astype(int), risk=risk, id=range(len(risk))
    )


def proportional(count=4000):
    """A strong effect, under which the cohort's hazard falls though each patient's is constant."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=count)
    rate = 0.04 * np.exp(1.4 * x)
    return followed(
        rng.exponential(1 / rate), 1 - np.exp(-HORIZON * rate), rng, x=x, tumour=rng.integers(2, size=count)
    )


def reversing(count=4000):
    """A tumour halves the hazard up to the horizon, and multiplies it tenfold afterwards."""
    rng = np.random.default_rng(1)
    x, tumour = rng.normal(size=count), rng.integers(2, size=count)
    rate = 0.05 * np.exp(0.5 * x)
    early, late = rate * np.where(tumour, 0.5, 1), rate * np.where(tumour, 10, 1)
    lifetime = rng.exponential(1 / early)
    lifetime = np.where(lifetime < HORIZON, lifetime, HORIZON + rng.exponential(1 / late))
    return followed(lifetime, 1 - np.exp(-HORIZON * early), rng, x=x, tumour=tumour)


def fit_half(data, **train):
    recipe = kmm.Recipe(
        data={"id": "id"},
        outcome={"kind": "survival", "column": "died", "time": "years", "horizon": HORIZON},
        inputs={"clinical": kmm.Table(columns=["x", "tumour"])},
        train=train,
        evaluate={"holdout": 0.25},
    )
    model, test = fitted(recipe, data)
    return model, test, data["risk"].to_numpy()[test.samples["id"].astype(int)]


@pytest.mark.parametrize("cohort", [proportional, reversing])
def test_the_model_and_each_of_its_parts_recover_the_true_risk(cohort):
    model, test, truth = fit_half(cohort())
    scored = model.score(test, model.blend.members)
    assert len(scored.members) == 3
    for part in (predictions["risk"] for predictions in (scored.predictions, *scored.members.values())):
        assert np.abs(part - truth).mean() < 0.03
        assert part.mean() == pytest.approx(truth.mean(), rel=0.07)
    assert np.abs(scored.predictions["risk"] - truth).mean() < 0.02
    assert model.outcome.caution() is None


@pytest.mark.portable
def test_the_network_needs_no_recalibration_whatever_the_class_weight():
    model, test, truth = fit_half(proportional(), positive_weight=8, calibrate=False, blend=False, bags=1)
    assert np.abs(model.score(test).predictions["risk"] - truth).mean() < 0.025


def recalibrated(data, scores):
    outcome, labels = Survival("died", "years", HORIZON), kmm.Labels(*data[["died", "years"]].T.to_numpy(), HORIZON)
    outcome.fit(labels)
    line = outcome.calibrate(labels, scores[:, None])
    return line, outcome.risk(line(scores))


def test_recalibration_is_cox_regression_up_to_the_horizon():
    data = proportional()
    line, risks = recalibrated(data, data["x"].to_numpy())
    early = data.assign(died=data["died"] * (data["years"] <= HORIZON), years=data["years"].clip(upper=HORIZON))
    cox = CoxPHFitter().fit(early[["x", "years", "died"]], "years", "died")
    assert line.slope == pytest.approx(cox.params_["x"], abs=0.01)
    assert risks == pytest.approx(1 - cox.predict_survival_function(data[["x"]], [HORIZON]).to_numpy()[0], abs=0.005)


def test_follow_up_in_whole_years_gives_the_observed_risk():
    data = proportional().assign(years=lambda data: np.ceil(data["years"]))
    observed = 1 - KaplanMeierFitter().fit(data["years"], data["died"]).predict(HORIZON)
    assert recalibrated(data, data["x"].to_numpy())[1].mean() == pytest.approx(observed, rel=0.02)
