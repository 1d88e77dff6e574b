"""Competing events, delayed entry and unknown labels. `from_r` holds invented data and what R makes of them."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from invented_evidence import invent_held_out
from kmm.cohorts.cohort import Labels
from kmm.evaluation.calibration import calibration_bins, calibration_curve
from kmm.evaluation.decision import net_benefit
from kmm.evaluation.discrimination import auprc, harrell_c
from kmm.evaluation.metrics import measure
from kmm.evaluation.observed import Observed

COHORT = pd.read_csv(Path(__file__).parent / "from_r/cohort.csv")
R = pd.read_csv(Path(__file__).parent / "from_r/expected.csv", index_col="name")
RISKS, STATUS = COHORT["risk"].to_numpy(), COHORT["status"].to_numpy()
EXACT = Labels((STATUS == 1).astype(np.int8), COHORT["time"].to_numpy(), 5.0, competing=STATUS == 2)
TIED = replace(EXACT, time=COHORT["year"].to_numpy(float))
LATE = replace(TIED, entry=COHORT["entry"].to_numpy(float))


def error(statistic):
    return math.sqrt(np.square(statistic.influence).sum())


def test_the_metrics_are_those_of_riskregression_and_pec():
    observed = Observed(EXACT)
    measured = measure(observed, RISKS)
    names = [name for name in R.index if name in measured]
    assert len(names) == 6
    assert {name: measured[name].value for name in names} == pytest.approx(R["value"][names].to_dict())
    assert (measured["auroc"].high - measured["auroc"].value) / 1.96 == pytest.approx(R["error"]["auroc"], rel=0.01)
    assert error(observed.mean((observed.event - RISKS) ** 2)) == pytest.approx(R["error"]["brier"], rel=0.01)


@pytest.mark.parametrize(("labels", "name"), [(TIED, "risk"), (LATE, "late_risk")])
def test_observed_risk_is_the_aalen_johansen_of_survfit(labels, name):
    observed = Observed(labels)
    risk = observed.mean(observed.event)
    assert [risk.value, error(risk)] == pytest.approx(R.loc[name].tolist())


def test_net_benefit_has_the_aalen_johansen_risk_of_the_flagged():
    risk, odds = R["value"]["risk_flagged"], 0.305 / 0.695
    expected = (RISKS >= 0.305).mean() * (risk - (1 - risk) * odds)
    assert net_benefit(TIED, RISKS, np.array([0.305])) == pytest.approx([expected])
    risk, flagged = R["value"]["late_risk_flagged"], Observed(LATE).mean(RISKS >= 0.305).value
    assert net_benefit(LATE, RISKS, np.array([0.305])) == pytest.approx([flagged * (risk - (1 - risk) * odds)])


def test_over_all_follow_up_those_with_a_competing_event_stay_at_risk_and_no_pair_is_weighted():
    from lifelines.utils import concordance_index

    expected = concordance_index(np.where(EXACT.competing, 1e9, EXACT.time), -RISKS, EXACT.event)
    assert harrell_c(Observed(EXACT), RISKS, all_follow_up=True).value == pytest.approx(expected)


def test_harrells_c_with_delayed_entry_is_that_of_concordance():
    c = harrell_c(Observed(replace(LATE, competing=None)), RISKS)
    assert [c.value, error(c)] == pytest.approx(R.loc["late_c_index"].tolist())


def test_calibration_bins_do_not_count_competing_events_as_censored():
    labels = Labels(np.tile([1, 0, 0, 0], 5), np.tile([4.0, 1, 2, 5], 5), 5.0, competing=np.tile([0, 1, 1, 0], 5) > 0)
    assert calibration_bins(Observed(labels), np.full(20, 0.3))["observed"].tolist() == pytest.approx([0.25])


@pytest.mark.parametrize("labels", [TIED, LATE], ids=["from the start", "delayed"])
@pytest.mark.parametrize("metric", [harrell_c, auprc])
def test_influence_is_what_one_more_such_patient_would_change(labels, metric):
    copies = 20
    many = np.tile(np.arange(len(labels)), copies)
    statistic = metric(Observed(labels), RISKS)
    for row in range(8):
        more, fewer = (
            metric(Observed(labels.take(rows)), RISKS[rows]).value for rows in (np.r_[many, row], np.delete(many, row))
        )
        assert copies * (more - fewer) / 2 == pytest.approx(statistic.influence[row], rel=1e-3, abs=1e-7)


def test_entry_at_the_start_changes_nothing():
    plain, entered = (measure(Observed(labels), RISKS) for labels in (TIED, replace(TIED, entry=np.zeros(len(TIED)))))
    assert np.array(list(entered.values())) == pytest.approx(np.array(list(plain.values())))


def test_no_risk_is_given_if_all_at_risk_had_an_event_before_the_rest_entered():
    labels = Labels(np.array([1, 1, 0, 0]), np.array([1.0, 3, 6, 6]), 5.0, entry=np.array([0.0, 2, 2, 2]))
    measured = measure(Observed(labels), np.array([0.4, 0.3, 0.2, 0.1]))
    assert math.isnan(measured["brier"].value)
    assert measured["c_index"].value == 1


def test_samples_without_a_label_are_as_if_left_out():
    held = invent_held_out(600, repeats=2)
    known = np.random.default_rng(0).random(600) < 0.7
    gaps = Observed(Labels(held.labels.event * known, known=known), held.patients)
    rest = held.take(np.flatnonzero(known))
    ours, theirs = measure(gaps, held.risks, held.thresholds, 0), measure(rest.observed, rest.risks, rest.thresholds, 0)
    assert np.array(list(ours.values())) == pytest.approx(np.array(list(theirs.values())))
    pd.testing.assert_frame_equal(calibration_bins(gaps, held.risks), calibration_bins(rest.observed, rest.risks))
    curve = calibration_curve(gaps, held.risks).to_numpy()
    assert curve == pytest.approx(calibration_curve(rest.observed, rest.risks).to_numpy())
    at = np.array([0.1, 0.3])
    assert net_benefit(gaps.labels, held.risks, at) == pytest.approx(net_benefit(rest.labels, rest.risks, at))
