import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from dcurves import dca
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from sklearn import metrics as sk

from invented_evidence import invent_held_out
from kmm.cohorts.cohort import Labels
from kmm.evaluation.calibration import calibration_bins
from kmm.evaluation.decision import net_benefit
from kmm.evaluation.discrimination import harrell_c
from kmm.evaluation.metrics import measure
from kmm.evaluation.observed import Observed
from kmm.evaluation.threshold import choose_threshold

HELD = invent_held_out(500, survival=True)
# Rounding ties events with each other, with censoring and with the horizon.
LABELS = replace(HELD.labels, time=np.ceil(HELD.labels.time * 2) / 2)
RISKS = HELD.risks.round(2).clip(0.01, 0.99)
OBSERVED = Observed(LABELS)


def kaplan_meier(rows):
    return 1 - KaplanMeierFitter().fit(LABELS.time[rows], LABELS.event[rows]).predict(5)


@pytest.mark.parametrize("seed", range(12))
def test_harrell_c_matches_lifelines(seed):
    random = np.random.default_rng(seed)
    time, event, risks = random.integers(0, [9, 2, 1 + seed**2], (60, 3)).T
    metrics = measure(Observed(Labels(event, time, 4)), (risks + 1) / 200)
    censored = concordance_index(np.minimum(time, 4), -risks, event & (time <= 4))
    assert metrics["c_index"].value == pytest.approx(censored)
    assert metrics["c_index_all_follow_up"].value == pytest.approx(concordance_index(time, -risks, event))


def test_harrell_c_influence_matches_a_count_of_all_pairs():
    time, event = np.minimum(LABELS.time, 5), (LABELS.event == 1) & (LABELS.time <= 5)
    comparable = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    agrees = (np.sign(RISKS[:, None] - RISKS) + 1) / 2
    surplus = comparable * (agrees - agrees[comparable].mean()) / comparable.sum()
    assert harrell_c(OBSERVED, RISKS).influence == pytest.approx(surplus.sum(axis=0) + surplus.sum(axis=1))


def test_observed_risk_is_kaplan_meier_with_greenwoods_variance():
    fit = KaplanMeierFitter().fit(LABELS.time, LABELS.event)
    table = fit.event_table.loc[:5]
    variance = (
        fit.predict(5) ** 2 * (table["observed"] / table["at_risk"] / (table["at_risk"] - table["observed"])).sum()
    )
    risk = OBSERVED.mean(OBSERVED.event)
    assert risk.value == pytest.approx(1 - fit.predict(5))
    assert np.square(risk.influence).sum() == pytest.approx(variance)
    assert measure(OBSERVED, RISKS)["observed_expected"].value == pytest.approx(risk.value / RISKS.mean())


def test_calibration_bins_use_their_own_kaplan_meier():
    bins = pd.qcut(HELD.risks, 10, labels=False)
    expected = [kaplan_meier(bins == number) for number in range(10)]
    assert calibration_bins(OBSERVED, HELD.risks)["observed"].tolist() == pytest.approx(expected)


def test_metrics_at_the_horizon_are_weighted_by_lifelines_censoring_curve():
    time, event = HELD.labels.time, HELD.labels.event == 1
    staying = KaplanMeierFitter().fit(time, ~event).survival_function_at_times(np.minimum(time, 5)).to_numpy()
    case = event & (time <= 5)
    weights = (case | (time > 5)) / staying
    expected = {
        "auroc": sk.roc_auc_score(case, RISKS, sample_weight=weights),
        "auprc": sk.average_precision_score(case, RISKS, sample_weight=weights),
        "brier": np.mean(weights * (case - RISKS) ** 2),
        "f1": sk.f1_score(case, RISKS >= 0.3, sample_weight=weights),
    }
    measured = measure(Observed(HELD.labels), RISKS, HELD.thresholds)
    assert {name: measured[name].value for name in expected} == pytest.approx(expected)


def test_without_censoring_they_are_the_binary_metrics():
    event = LABELS.event
    timed = Labels(event, np.where(event, 2.0, 5.0), 5.0)
    binary, measured = (measure(Observed(labels), RISKS, HELD.thresholds) for labels in (Labels(event), timed))
    assert np.array([measured[name] for name in binary]) == pytest.approx(np.array(list(binary.values())))
    for rule in "prevalence", "f1", {"sensitivity": 0.8}:
        ours, theirs = (choose_threshold(rule, labels, RISKS, labels) for labels in (timed, Labels(event)))
        assert ours == pytest.approx(theirs)


def test_net_benefit_matches_dcurves():
    thresholds = [0.105, 0.305, 0.505]
    frame = pd.DataFrame({"event": LABELS.event, "time": LABELS.time, "risk": RISKS})
    table = dca(frame, "event", ["risk"], thresholds=thresholds, time=5, time_to_outcome_col="time")
    expected = table.loc[table["model"] == "risk", "net_benefit"].tolist()
    assert net_benefit(LABELS, RISKS, np.array(thresholds)) == pytest.approx(expected)


def test_follow_up_that_ends_before_the_horizon_leaves_only_harrells_c():
    labels = Labels(np.array([1, 1, 0, 0]), np.array([1.0, 2, 3, 4]), 5.0)
    measured = measure(Observed(labels), np.array([0.4, 0.2, 0.3, 0.1]), np.full(4, 0.3))
    assert measured.pop("c_index").value == measured.pop("c_index_all_follow_up").value == pytest.approx(4 / 5)
    assert all(math.isnan(estimate.value) for estimate in measured.values())
