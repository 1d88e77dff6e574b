"""The estimators for each kind of outcome, under scikit-learn's own tools, on a planted truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kmm

N = 600
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(N, 2)), columns=["a", "b"], index=RANDOM.permutation(N) + 7)
A, B = X.to_numpy().T
ONSET, DEATH, LEAVING = (RANDOM.exponential(scale, N) for scale in (10 * np.exp(-A), 15, 20))


def recipe(learner, **outcome):
    inputs = {"clinical": kmm.Table(columns=["a", "b"])}
    return kmm.Recipe(name="small", outcome={"column": "y"} | outcome, inputs=inputs, learners=[learner])


def test_several_classes_in_a_pipeline():
    truth = softmax(np.c_[1.5 * A, 1.5 * B, np.zeros(N)], axis=1)
    y = np.array(["10", "9", "Other"])[(RANDOM.random((N, 1)) > truth.cumsum(axis=1)).sum(axis=1)]
    pipeline = make_pipeline(StandardScaler(), kmm.Classifier(recipe("logistic"))).set_output(transform="pandas")
    chances = cross_val_predict(pipeline, X, y, cv=2, method="predict_proba")
    assert log_loss(y, chances) < log_loss(y, truth) + 0.04
    with pytest.raises(kmm.KmmError, match="set_output"):
        pipeline.set_output(transform="default").fit(X, y)


@pytest.mark.parametrize("said_by", ["recipe", "y"])
def test_ordered_levels_come_in_the_order_of_classes(said_by):
    order = ["mild", "bad", "worst"]
    y = pd.Series(pd.cut(2 * A + RANDOM.logistic(size=N), [-np.inf, -1, 1.5, np.inf], labels=order))
    outcome = {"kind": "ordinal", "order": ["absent", *order]} if said_by == "recipe" else {}
    classifier = kmm.Classifier(recipe("logistic", **outcome)).fit(X, y.astype(str) if outcome else y)
    new = pd.DataFrame({"a": [-2, 0.1, 2.5], "b": 0})
    assert classifier.model_.outcome.ordered and classifier.classes_.tolist() == sorted(order)
    assert classifier.predict(new).tolist() == order
    assert classifier.predict_proba(new).sum(axis=1) == pytest.approx(1)


def test_several_labels_with_gaps():
    truth = expit(np.c_[2 * A, -2 * B - 1])
    y = pd.DataFrame(RANDOM.random((N, 2)) < truth, columns=["z", "y"]).astype(int)
    classifier = kmm.Classifier(recipe("logistic")).fit(X, y.mask(RANDOM.random((N, 2)) < 0.3))
    assert np.abs(classifier.predict_proba(X) - truth).mean() < 0.05
    assert get_scorer("roc_auc")(classifier, X, y) == pytest.approx(roc_auc_score(y, truth), abs=0.02)
    assert (classifier.predict(X) == y.to_numpy()).mean() > 0.7


def test_an_amount_with_its_interval_in_a_search():
    y = np.exp(1 + 0.6 * A + 0.3 * RANDOM.normal(size=N))
    grid = {"overrides": [{"inputs.clinical.columns": [column]} for column in "ba"]}
    search = GridSearchCV(kmm.Regressor(recipe("linear")), grid, cv=2).fit(X[:400], y[:400])
    assert search.best_index_ == 1 and search.score(X[400:], y[400:]) > 0.65
    low, high = pickle.loads(pickle.dumps(search.best_estimator_)).predict_interval(X[400:]).T
    assert 0.84 < ((low <= y[400:]) & (y[400:] <= high)).mean() < 0.96


def test_time_to_event_from_a_structured_array():
    y = np.rec.fromarrays([ONSET < LEAVING, np.minimum(ONSET, LEAVING)], names="event,time")
    estimator = kmm.SurvivalEstimator(recipe("cox", kind="survival", time="t", horizon=8, positive="dead"))
    with pytest.raises(NotFittedError):
        clone(estimator).predict(X)
    expected = concordance_index(np.minimum(y["time"], 8), -A, y["event"] & (y["time"] <= 8))
    assert cross_val_score(estimator, X, y, cv=2).mean() == pytest.approx(expected, abs=0.02)


def test_competing_risks_at_two_horizons():
    ends = np.c_[LEAVING, ONSET, DEATH]
    y = pd.DataFrame({"t": ends.min(axis=1), "y": ends.argmin(axis=1)})
    given = recipe("cox", kind="survival", time="t", horizon=[10, 3], positive=1, competing=[2])
    estimator, rate = kmm.SurvivalEstimator(given).fit(X, y), np.exp(A)[:, None] / 10
    truth = rate / (rate + 1 / 15) * -np.expm1(-(rate + 1 / 15) * [10, 3])
    assert np.abs(estimator.predict_risks(X) - truth).mean() < 0.04
    assert estimator.predict(X) == pytest.approx(estimator.predict_risks(X)[:, 0])


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (kmm.SurvivalEstimator(recipe("cox")), np.c_[A > 0, ONSET], "horizon: 365"),
        (kmm.Regressor(recipe("linear")), np.c_[A, B], "y has 2 columns"),
        (kmm.Regressor(recipe("linear")), ONSET[1:], "y has 599"),
        (kmm.Regressor(recipe("linear"), {"data.include": {"a": {"min": 0}}}), ONSET, "takes every row"),
        (kmm.Classifier(recipe("logistic")), np.where(A > 1, np.nan, B > 0), "a class for every sample"),
    ],
)
def test_mistakes_are_named(estimator, y, message):
    with pytest.raises(kmm.KmmError, match=message):
        estimator.fit(X, y)
