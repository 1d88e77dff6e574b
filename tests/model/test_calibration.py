import numpy as np
import pytest
from scipy.special import expit

import kmm
from kmm.model.blend import blend_weights
from kmm_outcomes.binary import Binary


def calibrate(outcome, labels, scores):
    return outcome.calibrate(labels, scores[:, None])


def planted(count):
    rng = np.random.default_rng(0)
    truth = rng.normal(-1, 1.5, count)
    return truth, kmm.Labels((rng.random(count) < expit(truth)).astype(np.int8))


def test_recalibration_is_a_logistic_regression_on_the_score():
    import statsmodels.api as sm

    truth, labels = planted(20_000)
    reference = sm.Logit(labels.event, sm.add_constant(2 * truth + 1)).fit(disp=False).params
    assert np.hstack(calibrate(Binary("y"), labels, 2 * truth + 1)) == pytest.approx(reference, abs=2e-3)


@pytest.mark.parametrize("needed", [0.6, 1.0, 1.6])
def test_on_300_rows_the_median_slope_is_the_one_that_is_needed(needed):
    rng, slopes = np.random.default_rng(0), []
    for _ in range(200):
        truth = rng.normal(-1.8, 1.2, 300)
        labels = kmm.Labels((rng.random(300) < expit(truth)).astype(np.int8))
        line = calibrate(Binary("y"), labels, truth / needed)
        assert expit(line(truth / needed)).mean() == pytest.approx(labels.event.mean(), abs=3e-3)
        slopes.append(line.slope)
    assert needed / np.median(slopes) == pytest.approx(1, abs=0.08)


def test_separated_classes_leave_risks_short_of_certainty():
    scores = np.repeat([-1.0, 1.0], 150)
    assert 0.9 < expit(calibrate(Binary("y"), kmm.Labels((scores > 0).astype(np.int8)), scores)(scores)).max() < 0.9999


def test_the_blend_prefers_the_better_model():
    truth, labels = planted(5000)
    weights = blend_weights(Binary("y"), labels, np.stack([truth, np.full(5000, -0.7)], axis=1)[:, None], [1, 3])
    assert weights.sum() == pytest.approx(1)
    assert weights[0] > 0.9


def test_with_few_events_a_large_lead_still_moves_the_blend_and_a_chance_one_hardly():
    truth, labels = planted(250)
    assert labels.event.sum() < 100
    noise = np.random.default_rng(1).normal(0, 0.3, (2, 250))
    far_ahead, alike = np.stack([truth, np.full(250, -0.7)], axis=1), (truth + noise).T
    assert blend_weights(Binary("y"), labels, far_ahead[:, None], [1, 3])[0] > 0.45
    assert blend_weights(Binary("y"), labels, alike[:, None], [1, 3])[0] == pytest.approx(0.25, abs=0.08)
