import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.meta_analysis import combine_effects

from invented_evidence import invent_held_out, invent_sites
from kmm.cohorts.cohort import Labels
from kmm.evaluation.headline import judge, lead_over
from kmm.evaluation.meta_analysis import random_effects
from kmm.evaluation.sites import summarise


def test_equal_errors_give_the_hand_calculation():
    # REML is then the sample variance less the squared error, and Hartung and Knapp's interval is Student's.
    values = np.array([0.1, 0.3, 0.5, 0.9])
    summary = random_effects(values, np.full(4, 0.1))
    variance = values.var(ddof=1)
    assert summary.tau**2 == pytest.approx(variance - 0.01)
    assert summary.average == pytest.approx((0.45, *stats.ttest_1samp(values, 0).confidence_interval()))
    assert summary.new_site.high == pytest.approx(0.45 + 4.302653 * math.sqrt(variance - 0.01 + variance / 4))


@pytest.mark.parametrize("seed", range(8))
def test_unequal_errors_solve_the_reml_equation_and_match_statsmodels(seed):
    random = np.random.default_rng(seed)
    errors = random.uniform(0.05, 0.4, 9)
    values = random.normal(1, np.hypot(errors, 0.6))
    summary = random_effects(values, errors)
    weights = 1 / (errors**2 + summary.tau**2)
    surplus = np.average((values - summary.average.value) ** 2 - errors**2, weights=weights**2)
    assert summary.tau**2 == pytest.approx(surplus + 1 / weights.sum(), rel=1e-5)
    # Given the total variances, statsmodels' scaled fixed effect is Hartung and Knapp's estimate.
    reference = combine_effects(values, 1 / weights, use_t=True)
    assert summary.average == pytest.approx((reference.mean_effect_fe, *reference.conf_int(use_t=True)[2]))
    assert summary.p_alike == pytest.approx(combine_effects(values, errors**2).test_homogeneity().pvalue)


def test_sites_that_agree_by_chance_do_not_give_a_narrow_interval():
    summary = random_effects(np.full(4, 0.3), np.full(4, 0.2))
    assert summary.average == pytest.approx((0.3, 0.3 - 0.196, 0.3 + 0.196), abs=1e-4)


def test_the_intervals_cover_the_average_site_and_a_new_one():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        errors, truths = random.uniform(0.05, 0.2, 8), random.normal(0, 0.4, 9)
        summary = random_effects(random.normal(truths[1:], errors), errors)
        covered.append(
            [summary.average.low < 0 < summary.average.high, summary.new_site.low < truths[0] < summary.new_site.high]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def delong_error(event, risks):
    above = risks[event == 1, None] > risks[event == 0]
    return math.sqrt(sum(above.mean(axis).var(ddof=1) / above.shape[1 - axis] for axis in (0, 1)))


def test_the_summary_lies_among_the_sites_where_pooling_does_not():
    held = invent_sites([-2, -1, 0, 1, 2])
    each = [(held.labels.event[held.folds == fold], held.risks[held.folds == fold]) for fold in range(5)]
    areas = [roc_auc_score(event, risks) for event, risks in each]
    ratios = [event.mean() / risks.mean() for event, risks in each]
    results = judge(held, 0)
    assert results.pooled["auroc"].value < min(areas) < results.headline["auroc"].value < max(areas)
    errors = np.array([delong_error(*site) for site in each]) / (np.array(areas) * (1 - np.array(areas)))
    assert results.headline["auroc"] == pytest.approx(expit(random_effects(logit(areas), errors).average))
    assert results.headline["observed_expected"].value == pytest.approx(stats.gmean(ratios), rel=0.02)
    assert results.summaries["observed_expected"].new_site.low < min(ratios)
    assert results.summaries["observed_expected"].new_site.high > max(ratios)


def test_knowing_each_sites_level_is_no_lead():
    shifts = np.array([-2, -1, 0, 1, 2])
    held = invent_sites(shifts)
    informed = expit(logit(held.risks) + shifts[held.folds])
    assert lead_over(held, informed, 0) == pytest.approx((0, 0, 0), abs=1e-4)
    assert lead_over(replace(held, sites=()), informed, 0).high < -0.05
    assert lead_over(held, held.baselines["Logistic regression"], 0).low > 0


def test_two_sites_have_a_summary_but_no_prediction_interval():
    summary = summarise(invent_sites([0, 1]))["auroc"]
    assert summary.average.low < summary.average.value < summary.average.high
    assert math.isnan(summary.new_site.low)


@pytest.mark.filterwarnings("error")
def test_a_site_without_events_counts_for_calibration_and_a_perfect_one_for_ranking():
    held = invent_sites([0, 0, 0, -50])
    summaries = summarise(held)
    assert (summaries["auroc"].sites, summaries["observed_expected"].sites) == (3, 4)
    perfect = np.where(held.folds == 3, held.risks > 0.5, held.labels.event)
    assert summarise(replace(held, labels=Labels(perfect)))["auroc"].sites == 4


def test_time_to_event_summarises_both_cs():
    held = replace(invent_held_out(2000, survival=True), sites=tuple("ABCDE"))
    results = judge(held, 0)
    for name in "c_index", "c_index_all_follow_up", "observed_expected":
        assert results.summaries[name].sites == 5
        assert results.headline[name].value == pytest.approx(results.pooled[name].value, abs=0.02)
