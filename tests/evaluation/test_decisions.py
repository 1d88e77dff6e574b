"""Risk groups, net benefit and the calibration band, against independent answers and a known truth."""

import numpy as np
import pytest
from lifelines import AalenJohansenFitter

from invented_evidence import invent_held_out
from kmm.cohorts.cohort import Labels
from kmm.evaluation.calibration import calibration_curve
from kmm.evaluation.decision import net_benefit, net_benefit_at
from kmm.evaluation.observed import Observed
from kmm.evaluation.risk_groups import risk_groups


def test_groups_by_hand():
    risks = np.repeat([0.05, 0.1, 0.5, 0.95], [10, 10, 18, 2])
    event = np.r_[[1] + [0] * 9, [1] * 3 + [0] * 7, [1] * 10 + [0] * 8, 1, 1]
    groups = risk_groups(Observed(Labels(event)), risks, (0.2, 0.1, 0.9, 0.99))
    assert groups["group"].tolist()[::2] == ["Under 10%", "20% to under 90%", "99% or more"]
    assert groups["samples"].tolist() == [10, 10, 18, 2, 0]
    assert groups["observed"].tolist() == pytest.approx([0.1, 0.3, 10 / 18, np.nan, np.nan], nan_ok=True)
    benefits = [np.nan, (15 - 15 / 9) / 40, (12 - 8 / 4) / 40, np.nan, 0]
    assert groups["net_benefit"].tolist() == pytest.approx(benefits, nan_ok=True)
    assert groups["gain"][2] == pytest.approx(benefits[2] - (16 - 24 / 4) / 40)
    each = np.where(risks >= 0.2, np.where(event, 1, -1 / 4), 0)
    assert groups["net_benefit_high"][2] == pytest.approx(each.mean() + 1.959964 * each.std() / 40**0.5)


def test_groups_allow_for_censoring_and_a_competing_event():
    held, random = invent_held_out(400, survival=True), np.random.default_rng(1)
    competing = (held.labels.event == 0) & (random.random(400) < 0.5)
    labels = Labels(held.labels.event, held.labels.time, 5.0, competing=competing)
    groups, high = risk_groups(Observed(labels), held.risks, [0.3]), held.risks >= 0.3
    fit = AalenJohansenFitter(calculate_variance=False).fit(labels.time[high], (labels.event + 2 * competing)[high], 1)
    assert groups["observed"][1] == pytest.approx(fit.cumulative_density_.loc[:5].iloc[-1, 0])
    assert groups["net_benefit"][1] == pytest.approx(net_benefit(labels, held.risks, np.array([0.3]))[0])


@pytest.mark.parametrize("survival", [False, True])
def test_band_and_net_benefit_cover_the_truth_although_patients_repeat(survival):
    """The risks are the true ones, so the true curve is the diagonal."""
    population = invent_held_out(400 * 900, survival, repeats=3)
    truth, in_band, in_interval = np.maximum(population.risks - 0.3, 0).mean() / 0.7, [], []
    for rows in np.arange(400 * 900).reshape(400, -1):
        observed, risks = Observed(population.labels.take(rows), population.patients[rows]), population.risks[rows]
        predicted, _, low, high = calibration_curve(observed, risks).to_numpy().T
        in_band.append((low <= predicted) & (predicted <= high))
        benefit = net_benefit_at(observed, risks >= 0.3, 0.3).interval()
        in_interval.append(benefit.low <= truth <= benefit.high)
    along = np.mean(in_band, axis=0)
    assert 0.93 <= along.mean() <= 0.97
    assert along.min() >= 0.9
    assert 0.92 <= np.mean(in_interval) <= 0.98
