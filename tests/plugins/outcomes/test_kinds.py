"""Each kind of outcome against a planted truth, from the table to the saved model."""

import numpy as np
import pytest

import invented_outcomes as invented
import kmm
from invented_cohorts import fitted

RISKS = (invented.turning, invented.competing, invented.delayed, invented.multiclass, invented.ordinal)


def saved(cohort, folder, count=5000, **changes):
    table, recipe, _ = cohort(count)
    regression = {"survival": "cox", "regression": "linear"}.get(recipe.outcome["kind"], "logistic")
    quick = {"learners": [regression], "evaluate.baselines": False, "evaluate.holdout": 0.1}
    fitted(recipe.override(quick | changes), table)[0].save(folder / "model.kmm")
    return kmm.load(folder / "model.kmm")


def error(model, cohort):
    new, _, truth = cohort(2000, seed=1)
    predictions = model.predict(new)
    return np.mean([np.abs(predictions[column] - own).mean() for column, own in truth.items()])


@pytest.mark.parametrize("cohort", [*RISKS, invented.multilabel])
def test_the_regression_recovers_the_true_probabilities(cohort, tmp_path):
    assert error(saved(cohort, tmp_path), cohort) < 0.02


@pytest.mark.parametrize("cohort", [invented.turning, invented.ordinal])
def test_lightgbm_recovers_effects_that_are_not_proportional(cohort, tmp_path):
    assert error(saved(cohort, tmp_path, learners=["lightgbm"], **{"train.bags": 2}), cohort) < 0.037


@pytest.mark.portable
@pytest.mark.parametrize("cohort", [invented.delayed, invented.ordinal])
def test_the_network_learns_a_wide_outcome(cohort, tmp_path):
    train = {"bags": 1, "epochs": 8, "learning_rate": 0.01}
    assert error(saved(cohort, tmp_path, 3000, learners=["network"], train=train), cohort) < 0.037


@pytest.mark.parametrize(("cohort", "column"), [(invented.symmetric, "change"), (invented.skewed, "stay")])
def test_an_amount_has_its_median_and_an_interval_that_holds_for_small_and_large_ones(cohort, column, tmp_path):
    new, _, truth = cohort(8000, seed=1)
    predictions, amounts = saved(cohort, tmp_path).predict(new), new[column]
    assert np.abs(predictions["value"] - amounts).mean() < 1.02 * np.abs(truth["value"] - amounts).mean()
    covered = amounts.between(predictions["low"], predictions["high"])
    assert covered.groupby(truth["value"] > np.median(truth["value"])).mean().between(0.88, 0.92).all()


def test_the_means_of_a_skewed_amount_add_up_to_its_total(tmp_path):
    new, _, _ = invented.skewed(8000, seed=1)
    predictions = saved(invented.skewed, tmp_path, **{"outcome.estimate": "mean"}).predict(new)
    assert predictions["value"].mean() == pytest.approx(new["stay"].mean(), rel=0.05)
    assert 0.87 < new["stay"].between(predictions["low"], predictions["high"]).mean() < 0.93
    assert predictions["low"].min() >= 0


def test_a_clinical_score_is_compared_at_every_horizon():
    from invented_cohorts import fitted_with_baselines

    table, recipe, truth = invented.competing(2000)
    score = {"clinical_score": {"column": "points"}}
    recipe = recipe.override({"learners": ["cox"], "evaluate.baselines": ["cox", score], "evaluate.holdout": 0.3})
    fit, test = fitted_with_baselines(recipe, table.assign(points=(3 * table["marker"]).round()))
    [predictions] = fit.model.score(test, fit.baselines).members.values()
    for column, own in truth.items():
        own = own[test.samples["id"].astype(int)]
        assert predictions[column].mean() == pytest.approx(own.mean(), abs=0.02)
        assert np.corrcoef(predictions[column], own)[0, 1] > 0.8
