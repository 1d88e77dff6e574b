"""Outcomes and baselines written to the manual of kmm 0.1.0 keep working, and a focal loss gives true risks."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import kmm
from invented_cohorts import fitted
from kmm.base import registry
from kmm.features.preparation import PreparedFeatures
from kmm_outcomes import Binary


def focal_loss(targets, scores, ops):
    chance = 1 / (1 + ops.exp(-(2 * targets - 1) * scores))
    return -((1 - chance) ** 2) * ops.log(chance + 1e-7)


class FocalBinary(Binary):
    def loss(self, targets, scores, ops):
        return focal_loss(targets, scores, ops)


class FocalOutcome(kmm.Outcome):
    def __init__(self, column: str) -> None:
        self.column = column

    @property
    def columns(self):
        return (self.column,)

    def labels(self, cohort):
        if cohort.attributes[self.column].isna().any():
            raise kmm.KmmError("An outcome is missing.")
        return kmm.Labels(cohort.attributes[self.column].to_numpy(np.int8))

    def targets(self, labels):
        return labels.event[:, None].astype(np.float32)

    def loss(self, targets, scores, ops):
        return focal_loss(targets, scores, ops)

    def risk(self, scores):
        return expit(scores)


class Marker(kmm.Baseline):
    """Logistic regression on the raw marker."""

    def fit(self, cohort, labels, outcome, splits):
        values = self.values(cohort)[:, None]
        fits = [LogisticRegression().fit(values[train], labels.event[train]) for train, _ in splits]
        self.state = {"line": np.mean([[fit.coef_.item(), fit.intercept_.item()] for fit in fits], axis=0)}
        return [fit.decision_function(values[rows]) for fit, (_, rows) in zip(fits, splits, strict=True)]

    def score(self, cohort):
        return np.polyval(self.state["line"], self.values(cohort))

    def values(self, cohort):
        records, values = cohort.inputs["clinical"], np.zeros(len(cohort))
        values[records.owners] = records.frame["marker"]
        return values


@pytest.fixture
def register():
    yield kmm.register("released")
    registry._classes.pop("released", None)


def planted(size):
    random = np.random.default_rng(0)
    marker = random.normal(size=size)
    risk = expit(1.2 * marker - 2.8)
    return pd.DataFrame({"marker": marker, "event": (random.random(size) < risk).astype(int), "risk": risk})


def recipe(outcome, **blocks):
    blocks = {"train": {"epochs": 8, "bags": 3, "batch_size": 128, "learning_rate": 0.01}} | blocks
    return kmm.Recipe(outcome=outcome, inputs={"clinical": kmm.Table(columns=["marker"])}, **blocks)


@pytest.mark.parametrize("outcome", [FocalBinary, FocalOutcome])
def test_a_focal_loss_gives_the_true_risks(register, outcome):
    kmm.testing.check_outcome(register(outcome), column="event")
    patients = planted(10_000)
    evaluate = {"holdout": 0.1, "baselines": False}
    model, test = fitted(recipe(outcome("event"), learners=["network"], evaluate=evaluate), patients)
    risks = model.predict(patients)["risk"]
    assert risks.mean() == pytest.approx(patients["risk"].mean(), rel=0.1)
    assert np.polyfit(logit(patients["risk"]), logit(risks), 1)[0] == pytest.approx(1, abs=0.15)
    uncalibrated = expit(model.blend.network.raw_scores(PreparedFeatures(model.preparation, test), 1))
    assert uncalibrated.mean() > 2 * patients["risk"].mean()


def test_a_baseline_is_compared_blended_saved_and_loaded(register, tmp_path):
    kmm.testing.check_learner(register(Marker))
    patients = planted(1500)
    evaluate = {"holdout": 0.3, "baselines": ["released"], "explain": False}
    train = {"epochs": 1, "bags": 1, "blend": True}
    run = kmm.run(recipe({"column": "event"}, train=train, evaluate=evaluate), patients, out=tmp_path / "run")
    model = kmm.load(tmp_path / "run")
    assert [member.learner.plugin_name for member in model.blend.members if member.weight] == ["network", "released"]
    held_out = run.predictions.set_index("id")["risk"]
    np.testing.assert_allclose(model.predict(patients)["risk"][held_out.index], held_out, atol=1e-5)
    assert "released" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
