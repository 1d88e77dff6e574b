"""Updating a model at a new site, against statsmodels, lifelines and planted shifts."""

import hashlib

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter
from scipy.special import expit, logit

import invented_outcomes
import kmm
from invented_cohorts import fitted
from kmm.cli.main import main
from kmm.model.updating import allows_slope, recalibrated

QUICK = {"train.bags": 1, "evaluate": {"holdout": 0.1, "baselines": False, "explain": False}}


def site(count, seed, level=-1.0, slope=1.0):
    rng = np.random.default_rng(seed)
    marker = rng.normal(size=count).round(3)
    event = rng.random(count) < expit(level + slope * marker)
    return pd.DataFrame({"id": range(count), "marker": marker, "event": event.astype(int)})


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    inputs = {"clinical": kmm.Table(columns=["marker"])}
    recipe = kmm.Recipe(name="home", data={"id": "id"}, outcome={"column": "event"}, inputs=inputs, learners="logistic")
    path = tmp_path_factory.mktemp("parent") / "model.kmm"
    fitted(recipe.override(QUICK), site(3000, 0))[0].save(path)
    return path


@pytest.fixture(scope="module")
def large(parent):
    cohort = site(2500, 1, level=0, slope=0.5)
    cohort.to_csv(parent.parent / "new.csv", index=False)
    main(["update", str(parent), "--data", str(parent.parent / "new.csv"), "--out", str(parent.parent / "updated")])
    return cohort, kmm.Run(parent.parent / "updated")


def log_odds(model, cohort):
    return logit(model.predict(cohort)["risk"].to_numpy())


def test_level_and_slope_are_those_of_a_logistic_regression(parent, large):
    cohort, run = large
    reference = sm.Logit(cohort["event"], sm.add_constant(log_odds(kmm.load(parent), cohort))).fit(disp=0)
    assert run.model.predict(cohort)["risk"].to_numpy() == pytest.approx(reference.predict(), abs=0.01)
    [step] = run.model.descent
    assert step["intercept"] + step["slope"] == pytest.approx(list(reference.params), abs=0.015)
    assert (step["refitted"], step["patients"]) == ("level and slope", 2500)
    assert step["parent_sha256"] == hashlib.sha256(parent.read_bytes()).hexdigest()


def test_each_patient_is_judged_by_an_update_that_did_not_see_them(parent, large):
    cohort, run = large
    held, odds = run.predictions["fold"].to_numpy() == 0, log_odds(model := kmm.load(parent), cohort)
    labels = kmm.Labels(cohort["event"].to_numpy()[~held])
    own, _ = recalibrated(model, labels, odds[~held, None], with_slope=True)
    assert run.predictions["risk"][held].to_numpy() == pytest.approx(expit(log_odds(own, cohort[held])), abs=1e-5)
    before = pd.read_csv(run.folder / "tables/baselines.csv").set_index("model").loc["Before updating"]
    assert before["observed_expected"] == pytest.approx(cohort["event"].mean() / expit(odds).mean(), abs=1e-5)
    assert "Yes: its error (Brier score) changes by \N{MINUS SIGN}" in run.report.read_text(encoding="utf-8")


def test_few_events_move_the_level_alone_and_descent_grows(large, tmp_path):
    cohort, first = site(300, 2, level=-1.5), large[1].model
    second = kmm.update(first, cohort, tmp_path).model
    offset = log_odds(first, cohort)
    [shift] = sm.GLM(cohort["event"], np.ones(300), sm.families.Binomial(), offset=offset).fit().params
    assert log_odds(second, cohort) - offset == pytest.approx(shift, abs=0.015)
    assert [step["refitted"] for step in second.descent] == ["level and slope", "level"]
    assert second.threshold < first.threshold


def test_refuses_too_few_events_and_the_models_own_folder(large, tmp_path):
    with pytest.raises(kmm.KmmError, match="at least 10 patients with the event"):
        kmm.update(large[1].model, site(60, 3, level=-2), tmp_path)
    with pytest.raises(kmm.KmmError, match="holds the model that is being updated"):
        kmm.update(large[1].folder, large[0], large[1].folder, overwrite=True)


def trained(invent, **changes):
    table, recipe, _ = invent(1500)
    learner = {"survival": "cox", "regression": "linear"}.get(recipe.outcome["kind"], "logistic")
    return fitted(recipe.override(QUICK | {"learners": [{learner: {"splines": False}}]} | changes), table)[0]


def test_the_slope_of_a_time_to_event_is_that_of_a_cox_regression():
    model, table = trained(invented_outcomes.turning, **{"outcome.horizon": 5}), invented_outcomes.turning(2000, 1)[0]
    table["age"] *= 1.3
    cohort = model.read(table, "evaluate")
    labels, scores = model.outcome.labels(cohort).until_horizon(), model.score(cohort).scores
    frame = pd.DataFrame({"score": scores[:, 0], "time": labels.time, "event": labels.event})
    reference = CoxPHFitter().fit(frame, "time", "event")
    updated, line = recalibrated(model, labels, scores, with_slope=True)
    assert line.slope == pytest.approx(reference.params_["score"], abs=0.005)
    risks = 1 - reference.predict_survival_function(frame, times=[5]).to_numpy()[0]
    assert updated.predict(table)["risk"].to_numpy() == pytest.approx(risks, abs=0.003)


def test_every_label_needs_the_events_for_its_own_slope():
    model = trained(invented_outcomes.multilabel)
    values = np.tile([[0.0], [1]], (200, model.outcome.width))
    assert allows_slope(model, kmm.Labels(np.zeros(400, int), values=values))
    values[100:, -1] = np.nan
    assert not allows_slope(model, kmm.Labels(np.zeros(400, int), values=values))


def test_several_views_are_each_asked_whether_updating_helped(tmp_path):
    table = invented_outcomes.multilabel(300, 1)[0]
    run = kmm.update(trained(invented_outcomes.multilabel), table, tmp_path)
    assert "Did updating help?" in run.report.read_text(encoding="utf-8")
    assert list(run.model.predict(table))[1:-1] == list(run.predictions.filter(like="risk"))
    assert not list(tmp_path.glob("views/*/tables/coefficients.csv"))


@pytest.mark.parametrize("with_slope", [False, True])
@pytest.mark.parametrize("invent", ["competing", "delayed", "multiclass", "ordinal", "multilabel", "skewed"])
def test_every_kind_of_outcome_finds_a_planted_shift_again(invent, with_slope):
    model = trained(getattr(invented_outcomes, invent))
    cohort = model.read(getattr(invented_outcomes, invent)(4000, 1)[0], "evaluate")
    labels, right = model.outcome.labels(cohort), model.score(cohort)
    shifted = right.scores + np.resize([0.8, -0.4], model.outcome.width)
    updated, line = recalibrated(model, labels, shifted, with_slope)

    def error(predictions):
        return np.mean([np.abs(predictions[name] - own).mean() for name, own in right.predictions.items()])

    assert error(updated.outcome.predict(line(shifted))) < 0.3 * error(model.outcome.predict(shifted))
    assert with_slope or np.all(line.slope == 1)
