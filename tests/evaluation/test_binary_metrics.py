import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from dcurves import dca
from MLstatkit import Delong_test
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

from invented_evidence import invent_held_out
from kmm.cohorts.cohort import Labels
from kmm.evaluation import bootstrap, discrimination
from kmm.evaluation.calibration import calibration_bins, calibration_curve
from kmm.evaluation.comparison import paired_difference
from kmm.evaluation.decision import net_benefit
from kmm.evaluation.discrimination import auprc, curves
from kmm.evaluation.metrics import measure
from kmm.evaluation.observed import Observed
from kmm.evaluation.threshold import choose_threshold

HELD = invent_held_out(600, repeats=3)
EVENT = HELD.labels.event
TIED = HELD.risks.round(2).clip(0.01, 0.99)
OTHER = HELD.baselines["Logistic regression"]
INDEPENDENT, CLUSTERED = Observed(HELD.labels), Observed(HELD.labels, HELD.patients)


def test_values_match_scikit_learn():
    flagged = TIED >= 0.3
    expected = {
        "auroc": sk.roc_auc_score(EVENT, TIED),
        "auprc": sk.average_precision_score(EVENT, TIED),
        "brier": sk.brier_score_loss(EVENT, TIED),
        "accuracy": sk.accuracy_score(EVENT, flagged),
        "misclassification": sk.zero_one_loss(EVENT, flagged),
        "f1": sk.f1_score(EVENT, flagged),
        "specificity": sk.recall_score(EVENT, flagged, pos_label=0),
        "npv": sk.precision_score(EVENT, flagged, pos_label=0),
        "observed_expected": EVENT.sum() / TIED.sum(),
        **dict.fromkeys(["precision", "ppv"], sk.precision_score(EVENT, flagged)),
        **dict.fromkeys(["recall", "sensitivity"], sk.recall_score(EVENT, flagged)),
    }
    measured = measure(CLUSTERED, TIED, HELD.thresholds, seed=0)
    assert {name: measured[name].value for name in expected} == pytest.approx(expected)
    assert discrimination.ranking(Observed(HELD.labels), TIED).value == pytest.approx(expected["auroc"])


def test_delong_matches_mlstatkit():
    _, p, interval, *_ = Delong_test(EVENT, TIED, OTHER, return_ci=True)
    assert measure(INDEPENDENT, TIED, seed=0)["auroc"][1:] == pytest.approx(interval)
    value, low, high = paired_difference(HELD.labels, TIED, OTHER, np.arange(600))
    assert value == pytest.approx(sk.roc_auc_score(EVENT, TIED) - sk.roc_auc_score(EVENT, OTHER))
    assert 2 * norm.sf(abs(value) / ((high - low) / 2 / norm.ppf(0.975))) == pytest.approx(p, rel=1e-5)


def test_bootstrap_replicates_are_weighted_aurocs():
    (replicates,) = bootstrap.resample(CLUSTERED, 0, TIED)
    weights = bootstrap._draws(200, 0)[bootstrap._number_by_content(CLUSTERED, (TIED,))]
    assert (weights.sum(axis=0) == 600).all()
    assert replicates[:4] == pytest.approx([sk.roc_auc_score(EVENT, TIED, sample_weight=w) for w in weights.T[:4]])


@pytest.mark.parametrize("copies", [4, 40], ids=["bootstrap", "sandwich"])
def test_copying_a_patients_rows_narrows_no_interval(copies):
    rows = np.arange(600).repeat(copies)
    once = measure(INDEPENDENT, TIED, HELD.thresholds, seed=0)
    copied = measure(Observed(HELD.labels.take(rows), rows), TIED[rows], HELD.thresholds[rows], seed=0)
    for name, estimate in once.items():
        assert copied[name].high - copied[name].low == pytest.approx(estimate.high - estimate.low, rel=0.1), name


@pytest.mark.parametrize("survival", [False, True])
def test_row_order_and_patient_numbers_change_nothing(survival):
    held = invent_held_out(600, survival, repeats=3)
    random = np.random.default_rng(0)

    def results(rows, patients, seed=0):
        labels, risks = held.labels.take(rows), held.risks.round(1)[rows]
        metrics = measure(Observed(labels, patients[rows]), risks, held.thresholds, seed)
        return np.array([*metrics.values(), paired_difference(labels, risks, OTHER[rows], patients[rows], seed)])

    first = results(np.arange(600), held.patients)
    assert results(random.permutation(600), 7 * random.permutation(200)[held.patients]) == pytest.approx(first)
    assert np.array_equal(results(np.arange(600), held.patients, seed=1), first) == survival


def test_calibration_matches_statsmodels_with_clustered_errors():
    measured = measure(CLUSTERED, OTHER)
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": HELD.patients, "use_correction": False}, "tol": 1e-12}
    fits = {
        "calibration_slope": sm.GLM(EVENT, sm.add_constant(logit(OTHER)), sm.families.Binomial()),
        "calibration_intercept": sm.GLM(EVENT, np.ones(600), sm.families.Binomial(), offset=logit(OTHER)),
    }
    for name, model in fits.items():
        fit = model.fit(**robust)
        assert measured[name] == pytest.approx((fit.params[-1], *fit.conf_int()[-1]), abs=1e-6)


def test_calibration_recovers_a_planted_distortion_however_large():
    held = invent_held_out(30_000)
    observed, odds = Observed(held.labels), logit(held.risks)
    assert measure(observed, expit(odds - 9))["calibration_intercept"].value == pytest.approx(9, abs=0.05)
    assert measure(observed, expit(odds / 50))["calibration_slope"].value == pytest.approx(50, rel=0.05)
    predicted, smooth, _, _ = calibration_curve(observed, held.risks**2).to_numpy().T
    assert smooth == pytest.approx(np.sqrt(predicted), abs=0.03)


def test_calibration_bins_hold_their_own_means():
    bins = calibration_bins(INDEPENDENT, OTHER)
    expected = pd.DataFrame({"predicted": OTHER, "observed": EVENT}).groupby(pd.qcut(OTHER, 10), observed=True).mean()
    assert bins[["predicted", "observed"]].to_numpy() == pytest.approx(expected.to_numpy())


def test_no_calibration_bin_describes_a_handful_of_patients():
    risks = np.repeat([0.1, 0.2, 0.9], [300, 298, 2])
    assert calibration_bins(INDEPENDENT, risks)["patients"].tolist() == [300, 300]


@pytest.mark.parametrize("threshold", [0, 0.3, 1])
def test_proportions_have_wilson_intervals(threshold):
    expected = proportion_confint(((threshold <= TIED) & (EVENT == 1)).sum(), EVENT.sum(), method="wilson")
    assert measure(INDEPENDENT, TIED, np.full(600, threshold))["sensitivity"][1:] == pytest.approx(expected)


def test_auprc_influence_is_the_derivative_of_scikit_learns():
    influence, value = auprc(INDEPENDENT, TIED).influence, sk.average_precision_score(EVENT, TIED)
    for row in [*np.flatnonzero(EVENT)[:3], *np.flatnonzero(EVENT == 0)[:3]]:
        nudged = sk.average_precision_score(EVENT, TIED, sample_weight=1 + 1e-5 * (np.arange(600) == row))
        assert influence[row] == pytest.approx((nudged - value) / 1e-5, rel=1e-3)


def test_curves_enclose_their_areas():
    grid = np.linspace(0, 1, 2001)
    sensitivity, precision = curves(INDEPENDENT, TIED, grid)
    assert np.trapezoid(sensitivity, grid) == pytest.approx(sk.roc_auc_score(EVENT, TIED), abs=1e-3)
    assert precision.mean() == pytest.approx(sk.average_precision_score(EVENT, TIED), abs=1e-3)


def test_net_benefit_matches_dcurves():
    thresholds = [0.05, 0.2, 0.3, 0.6]
    table = dca(pd.DataFrame({"event": EVENT, "risk": TIED}), "event", ["risk"], thresholds=thresholds)
    for model, risks in ("risk", TIED), ("all", np.ones(600)):
        expected = table.loc[table["model"] == model, "net_benefit"].tolist()
        assert net_benefit(HELD.labels, risks, np.array(thresholds)) == pytest.approx(expected)


def test_threshold_has_the_best_f1_and_is_nobodys_risk():
    threshold = choose_threshold("f1", HELD.labels, TIED, HELD.labels)
    precision, recall, _ = sk.precision_recall_curve(EVENT, TIED)
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12))
    assert sk.f1_score(EVENT, threshold <= TIED) == pytest.approx(best)
    assert threshold not in TIED


@pytest.mark.parametrize(
    ("rule", "event", "risks", "expected"),
    [
        ("f1", [0, 0, 1], [0.1, 0.2, 0.6], 0.4),
        ("f1", [0, 1], [0.2, 0.2], 0.1),
        ("f1", [0, 0], [0.1, 0.2], 0.25),
        ("prevalence", [0, 1], [0.1, 0.2], 0.25),
        (0.3, [0, 1], [0.1, 0.2], 0.3),
        ((0.2, 0.075), [0, 1], [0.1, 0.2], 0.2),
        ({"sensitivity": 0.5}, [0, 1, 0, 1], [0.1, 0.2, 0.4, 0.8], 0.6),
        ({"sensitivity": 0.51}, [0, 1, 0, 1], [0.1, 0.2, 0.4, 0.8], 0.15),
        ({"sensitivity": 1}, [1, 0], [0.1, 0.2], 0.05),
    ],
)
def test_threshold_by_hand(rule, event, risks, expected):
    training_side = Labels(np.array([0, 0, 0, 1]))
    assert choose_threshold(rule, Labels(np.array(event)), np.array(risks), training_side) == pytest.approx(expected)


def test_what_is_undefined_is_nan():
    assert math.isnan(discrimination.ranking(Observed(Labels(np.zeros(3))), np.arange(3.0)).value)
    assert np.isnan(paired_difference(Labels(np.ones(4)), TIED[:4], OTHER[:4], np.array([0, 0, 1, 1]))).all()
    constant = measure(INDEPENDENT, np.full(600, 0.2), HELD.thresholds)
    assert constant["auroc"].value == 0.5
    assert np.isnan([constant["calibration_slope"], constant["ppv"]]).all()
    assert math.isnan(measure(INDEPENDENT, 0.1 + 0.8 * EVENT)["calibration_slope"].value)
