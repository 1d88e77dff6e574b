from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import metrics as sk

from invented_amounts import invent_amounts

MEANS, MEDIANS = invent_amounts(900, "mean"), invent_amounts(900, "median")


def test_the_errors_are_those_of_scikit_learn():
    metrics, pair = MEDIANS.measure(), (MEDIANS.amounts, MEDIANS.values)
    expected = sk.root_mean_squared_error(*pair), sk.mean_absolute_error(*pair), sk.r2_score(*pair)
    assert [metrics[name].value for name in ("rmse", "mae", "r2")] == pytest.approx(expected)
    inside = pd.Series(MEDIANS.amounts).between(MEDIANS.predictions["low"], MEDIANS.predictions["high"])
    assert metrics["coverage"].value == pytest.approx(inside.mean())


def test_the_slopes_are_those_of_statsmodels():
    clusters = {"groups": MEANS.patients, "use_correction": False}
    line = sm.OLS(MEANS.amounts, sm.add_constant(MEANS.values)).fit(cov_type="cluster", cov_kwds=clusters)
    assert MEANS.measure()["calibration_slope"] == pytest.approx((line.params[1], *line.conf_int()[1]))
    line = sm.QuantReg(MEDIANS.amounts, sm.add_constant(MEDIANS.values)).fit()
    assert MEDIANS.measure()["calibration_slope"].value == pytest.approx(line.params[1], abs=1e-3)


def test_a_smaller_error_is_a_lead():
    constant = np.full(900, np.median(MEDIANS.amounts))
    errors = [sk.mean_absolute_error(MEDIANS.amounts, values) for values in (constant, MEDIANS.values)]
    lead = MEDIANS.lead_over(MEDIANS.without_inputs())
    assert 0 < lead.low < lead.value == pytest.approx(errors[0] - errors[1])


@pytest.mark.parametrize("centre", ["mean", "median"])
def test_the_intervals_cover_the_truth_when_patients_repeat(centre):
    def estimates(amounts):
        return amounts.measure() | {"lead": amounts.lead_over({"value": 0.7 * amounts.values})}

    truth = estimates(invent_amounts(300_000, centre))
    studies = [estimates(invent_amounts(900, centre, seed)) for seed in range(1, 1001)]
    shares = {name: np.mean([own[name].low < truth[name].value < own[name].high for own in studies]) for name in truth}
    assert {name: share for name, share in shares.items() if not 0.9 <= share <= 0.97} == {}


@pytest.mark.parametrize(("value", "share"), [(0.02, 0.5), (0.9, 0.2), (1.6, 0)])
def test_a_median_of_counts_is_right_if_at_most_half_lie_on_each_side(value, share):
    labels = replace(MEDIANS.labels, amount=(np.arange(900) % 5 == 0).astype(float))
    predictions = {**MEDIANS.predictions, "value": np.full(900, value)}
    counts = replace(MEDIANS, views={"": MEDIANS.view._replace(labels=labels)}, predictions=predictions)
    assert counts.measure()["share_above"].value == pytest.approx(share)


def test_no_bin_or_bar_shows_one_patients_value():
    bins = MEDIANS.bins()
    assert not np.isin(bins.filter(like="observed"), MEDIANS.amounts).any()
    assert bins["samples"].sum() == 900
    assert np.mean((bins["observed_low"] < bins["predicted"]) & (bins["predicted"] < bins["observed_high"])) >= 0.8
    assert MEDIANS.histogram()["samples"].min() >= 5


def test_a_group_of_too_few_patients_has_every_column_and_no_metric():
    row = MEDIANS.take(np.arange(3)).as_row()
    assert list(row) == list(MEDIANS.as_row())
    assert pd.Series(row).dropna().index.tolist() == ["samples", "patients"]
