"""Means over repeats, the movement between fits, and a study's further paired differences."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from scipy.special import expit

from kmm import Labels
from kmm.evaluation.added_value import benefits, brier_difference
from kmm.evaluation.estimate import Estimate, Z
from kmm.evaluation.observed import Observed
from kmm.evaluation.repeats import Refits, mean_estimate, mean_table


def test_more_repeats_never_make_an_interval_narrower_than_one_repeats():
    repeats = [Estimate(0.68, 0.63, 0.73), Estimate(0.72, 0.67, 0.77)]
    margin = np.hypot(0.05, Z * 0.02)
    assert mean_estimate([*repeats, Estimate()]) == pytest.approx((0.7, 0.7 - margin, 0.7 + margin))
    assert mean_estimate(repeats * 500) == pytest.approx((0.7, 0.65, 0.75), abs=1e-4)
    assert mean_estimate([Estimate(0.9, 0.8, 1), Estimate(1, 1, 1)]).high == 1
    assert np.isnan(mean_estimate([Estimate(), Estimate()])).all()


def test_rows_are_averaged_by_name_and_what_is_suppressed_stays_so():
    def table(groups, values):
        return pd.DataFrame({"group": groups, "auroc": values, "auroc_low": 0.0, "auroc_high": 1.0})

    means = mean_table([table(["a", "b", "c"], [0.6, np.nan, 0.9]), table(["b", "a"], [0.5, 0.8])], ["group"])
    assert means["auroc"].tolist() == pytest.approx([0.7, np.nan, 0.9], nan_ok=True)


def test_the_movement_between_fits_recovers_a_planted_one():
    rng, samples = np.random.default_rng(0), np.tile(np.arange(4000), 3)
    values = rng.normal(0, 3, 4000)[samples] + rng.normal(0, 4, len(samples))
    kept = rng.random(len(samples)) < 0.7  # as with a holdout, not every repeat has every sample
    summary = Refits.of(samples[kept], values[kept], samples[kept], values[kept] > 0).summary()
    assert summary["patients"] == (np.bincount(samples[kept]) > 1).sum()
    expected = 8 / np.sqrt(np.pi), Z * 4 * np.sqrt(2), 10 / np.sqrt(np.pi), np.arccos(9 / 25) / np.pi
    assert [summary[key] for key in ("mean_move", "large_move", "between_samples", "flips")] == pytest.approx(
        expected, rel=0.04
    )
    assert Refits.of(np.arange(50), values[:50], np.arange(50)).summary() == {}


@pytest.mark.parametrize("censored", [False, True])
def test_paired_differences_agree_with_a_hand_calculation_and_its_jackknife(censored):
    rng = np.random.default_rng(1)
    strong, weak = rng.normal(size=(2, 300))
    risks, other = expit(strong + weak), expit(weak)
    time, end = rng.exponential(-1 / np.log1p(-risks)), rng.uniform(0.3, 4, 300) if censored else np.full(300, 1)
    event, time = (time <= end).astype(int), np.minimum(time, end)
    labels = Labels(event, time=time, horizon=1.0) if censored else Labels(event)

    def by_hand(flagged):
        risk = 1 - KaplanMeierFitter().fit(time[flagged], event[flagged]).predict(1)
        return flagged.mean() * (risk - (1 - risk) * 0.4 / 0.6)

    def differences(rows):
        parts = Observed(labels.take(rows)), risks[rows], other[rows]
        return benefits(*parts, 0.4)["net_benefit_difference"], brier_difference(*parts)

    benefit, brier = whole = differences(np.arange(300))
    assert benefit.value == pytest.approx(by_hand(risks >= 0.4) - by_hand(other >= 0.4))
    assert censored or brier.value == pytest.approx(np.mean((event - risks) ** 2 - (event - other) ** 2))
    left_out = np.array([differences(np.delete(np.arange(300), row)) for row in range(300)])[:, :, 0]
    assert [own.high - own.value for own in whole] == pytest.approx(Z * np.sqrt(299) * left_out.std(axis=0), rel=0.03)
    assert benefits(Observed(labels), risks, risks, 0.9999) == dict.fromkeys(
        ["net_benefit", "net_benefit_difference"], (0, 0, 0)
    )
