"""The expected sizes were written once by pmsampsize 0.1.0 and pmvalsampsize 0.2.1, unless a test says otherwise."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import stats
from scipy.special import logit

from invented_evidence import invent_held_out
from kmm.cohorts.cohort import Labels
from kmm.evaluation import development_size, validation_size
from kmm.evaluation.calibration import calibration_metrics
from kmm.evaluation.development_size import most_r2, most_r2_in_time
from kmm.evaluation.observed import Observed
from kmm.evaluation.sample_size import Development, to_validate
from kmm.evaluation.strength import auroc_of_r2, r2_of_auroc

QUANTILES = (np.arange(20_000) + 0.5) / 20_000


def sizes(needs):
    return np.ceil(list(needs.values())).tolist()


@pytest.mark.parametrize(
    ("parameters", "r2", "risk", "expected"),
    [(24, 0.288, 0.174, [623, 662, 221]), (28, 0.101, 0.25, [2353, 773, 289]), (3, 0.3, 0.5, [74, 66, 385])],
)
def test_development_for_yes_or_no(parameters, r2, risk, expected):
    assert (
        sizes(development_size.for_an_event(parameters, r2, most_r2([risk, 1 - risk]), risk * (1 - risk))) == expected
    )


@pytest.mark.parametrize(
    ("parameters", "r2", "events", "expected"), [(30, 0.051, 0.065 * 2.07, [5143, 1039]), (12, 0.2, 0.35, [478, 276])]
)
def test_development_for_time_to_event(parameters, r2, events, expected):
    assert sizes(development_size.for_an_event(parameters, r2, most_r2_in_time(events), 0))[:2] == expected


@pytest.mark.parametrize(("parameters", "r2", "expected"), [(25, 0.2, [918, 401, 259]), (10, 0.7, [58, 62, 244])])
def test_development_for_an_amount(parameters, r2, expected):
    *needs, for_the_mean = sizes(development_size.for_an_amount(parameters, r2, 2.0))
    assert needs == pytest.approx(expected, abs=1)
    assert for_the_mean == pytest.approx((1.96 * 2.0 / 0.1) ** 2 * (1 - r2), rel=0.01)  # by hand


def test_development_for_classes_by_hand():
    """The two rarer classes are alike in size and 40% of the patients. Their regression's R² is 0.15 of 0.75."""
    shrinkage, _, overall = development_size.for_classes(10, 0.15, [0.6, 0.2, 0.2]).values()
    assert shrinkage == pytest.approx(10 / (-0.1 * np.log(1 - 0.1125 / 0.9)) / 0.4)
    assert overall == pytest.approx(stats.norm.isf(0.05 / 3 / 2) ** 2 * 0.24 / 0.05**2)
    assert sizes(development_size.for_classes(28, 0.101 / 0.67524, [0.25, 0.75]))[:2] == [2353, 773]


def test_r2_follows_from_auroc_and_back():
    assert r2_of_auroc(0.89, 0.174) == pytest.approx(0.2908, rel=0.01)
    assert auroc_of_r2(r2_of_auroc(0.7, 0.02), 0.02) == pytest.approx(0.7, abs=1e-5)


def test_r2_follows_from_c_in_a_cox_model():
    """The published conversion is approximate. It falls a little short of the R² of lifelines' likelihood."""
    random = np.random.default_rng(0)
    score = random.normal(size=1500)
    onset = random.exponential(np.exp(-0.7 * score))
    frame = pd.DataFrame({"score": score, "time": np.minimum(onset, 0.5), "event": onset < 0.5})
    fit = CoxPHFitter().fit(frame, "time", "event")
    observed = Observed(Labels(frame["event"].to_numpy(np.int8), frame["time"].to_numpy(), 0.5))
    found = Development(observed, 1).r2_of(fit.concordance_index_) * most_r2_in_time(frame["event"].mean())
    assert 0.8 < found / -np.expm1(-fit.log_likelihood_ratio_test().test_statistic / 1500) < 1


def test_validation_for_yes_or_no():
    common = validation_size.for_an_event(0.43, 0.77, logit(stats.beta.ppf(QUANTILES, 1.33, 1.75)))
    assert sizes(common) == pytest.approx([510, 2138, 347], rel=0.02)
    rare = validation_size.for_an_event(0.018, 0.8, stats.norm.ppf(QUANTILES, -5, 2.5))
    assert sizes(rare)[1:] == pytest.approx([4545, 4252], rel=0.02)


def test_validation_for_an_amount_gives_the_precision_that_it_promises():
    needs, random = validation_size.for_an_amount(0.4), np.random.default_rng(0)

    def studies(criterion):
        predicted, errors = random.normal(size=(2, 1000, round(needs[criterion])))
        return predicted * 0.4**0.5, predicted * 0.4**0.5 + errors * 0.6**0.5

    x, y = studies(validation_size.SLOPE)
    assert 1.96 * ((x * y).sum(axis=1) / (x * x).sum(axis=1)).std() == pytest.approx(0.1, rel=0.07)
    x, y = studies(validation_size.R2)
    assert 1.96 * (1 - (y - x).var(axis=1) / y.var(axis=1)).std() == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize(("survival", "repeats"), [(False, 1), (True, 1), (False, 3)])
def test_validation_gives_the_precision_that_it_promises(survival, repeats):
    held = invent_held_out(30_000, survival, repeats)
    needs, metrics = to_validate(held.observed, held.risks).needs, calibration_metrics(held.observed, held.risks)
    for criterion, name in (validation_size.SLOPE, "calibration_slope"), (validation_size.RATIO, "observed_expected"):
        margin = (metrics[name].high - metrics[name].low) / 2 * np.sqrt(30_000 / repeats / needs[criterion])
        assert margin == pytest.approx(0.1, rel=0.12)
