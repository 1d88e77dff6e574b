"""Each check of an outcome, a learner, a preparer or a source catches a plugin that is wrong in its way."""

from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import kmm
from invented_cohorts import visits
from kmm.base import registry
from kmm.testing import check_learner, check_outcome, check_preparer, check_source
from kmm_baselines import ClinicalScore
from kmm_outcomes import Binary, Survival
from kmm_tables import Tables
from kmm_tabular import Scale
from kmm_text import Ngrams


@pytest.fixture
def broken():
    """Registers a subclass that has these methods in place of its own."""
    yield lambda base, methods: kmm.register("broken")(type("Broken", (base,), methods))
    registry._classes.pop("broken", None)


def fails(check):
    return pytest.raises(AssertionError, match=f"Broken fails the check of {check}:")


def then(base, name, afterwards):
    """The method `name`, followed by `afterwards(self, result, *arguments)`, which may return another result."""

    def method(self, *arguments):
        result = getattr(base, name)(self, *arguments)
        other = afterwards(self, result, *arguments)
        return result if other is None else other

    return {name: method}


def keeping(base, **values):
    """A `fit` that also puts each function of its arguments into the state."""
    return then(base, "fit", lambda self, _, *given: self.state.update({k: v(*given) for k, v in values.items()}))


def weighted_loss(self, targets, scores, ops):
    return Binary.loss(self, targets, scores, ops) * (1 + 3 * targets)


def weighted_likelihood(self, labels, scores):
    return -float(weighted_loss(self, self.targets(labels), scores, np).sum())


def first_value_is_no(self, cohort):
    return kmm.Labels(pd.factorize(cohort.attributes["event"], sort=True)[0])


WRONG_OUTCOMES = [
    ("declarations", {"columns": ("relapse",)}),
    ("declarations", {"settle": lambda self, cohort: {"positive": {1}}}),
    ("labels", {"labels": lambda self, cohort: kmm.Labels(cohort.attributes["event"].to_numpy())}),
    ("labels", {"labels": first_value_is_no}),
    ("missing outcomes", {"labels": lambda self, c: kmm.Labels((c.attributes["event"] == 1).to_numpy(int))}),
    ("shapes", {"targets": lambda self, labels: labels.event}),
    ("shapes", then(Binary, "targets", lambda self, targets, labels: 1 - targets)),
    ("shapes", then(Binary, "loss", lambda self, losses, *_: losses.mean())),
    ("shapes", {"predict": lambda self, scores: {"chance": expit(scores[:, 0])}}),
    ("shapes", then(Binary, "risk", lambda self, risks, scores: self.state.update(last=risks))),
    ("extreme scores", {"risk": lambda self, scores: 0.5 + scores / 4}),
    (
        "extreme scores",
        then(Binary, "loss", lambda self, losses, t, scores, ops: ops.where(scores > 9, np.inf, losses)),
    ),
    ("independence from the batch", {"risk": lambda self, scores: expit(scores - scores.mean())}),
    ("independence from the batch", then(Binary, "loss", lambda self, losses, *_: losses / len(losses))),
    ("saving", keeping(Binary, link=lambda labels: expit)),
    (
        "saving",
        then(Binary, "fit", lambda self, *_: setattr(self, "shift", 1))
        | {"shift": 0, "risk": lambda self, scores: expit(scores + self.shift)},
    ),
    ("calibration", {"loss": weighted_loss, "log_likelihood": weighted_likelihood}),
    ("calibration", {"risk": lambda self, scores: expit(-scores)}),
    ("the loss in Keras", {"loss": lambda self, targets, scores, ops: np.logaddexp(0, scores) - targets * scores}),
    ("the loss in Keras", then(Binary, "loss", lambda self, losses, t, s, ops: losses if ops is np else 2 * losses)),
]


@pytest.mark.parametrize(("check", "methods"), WRONG_OUTCOMES)
def test_a_wrong_outcome_is_caught(broken, check, methods):
    with fails(check):
        check_outcome(broken(Binary, methods), column="event")


def test_an_outcome_that_keeps_patients_times_is_caught(broken):
    with fails("privacy"):
        check_outcome(broken(Survival, keeping(Survival, times=lambda labels: labels.time))("status", "time", 5))


class Linear(kmm.Learner):
    def fit(self, features, labels, outcome, splits):
        matrix = features.matrix()
        fits = [LogisticRegression().fit(matrix[rows], labels.event[rows]) for rows in map(self.rows, splits)]
        self.keep({"slopes": np.mean([f.coef_.T for f in fits], 0), "level": np.mean([f.intercept_ for f in fits])})
        return [
            fit.decision_function(matrix[split.validation])[:, None] for fit, split in zip(fits, splits, strict=True)
        ]

    def rows(self, split):
        return split.train

    def keep(self, state):
        self.state = state

    def score(self, features):
        return features.matrix() @ self.state["slopes"] + self.state["level"]


def scoring(change):
    return then(Linear, "score", change)


def by_the_mean_fit(self, _, features, labels, outcome, splits):
    return [self.score(features)[split.validation] for split in splits]


def without_a_note(features):
    return features.cohort.inputs["note"].lengths[:, None] == 0


calls = count()
WRONG_LEARNERS = [
    ("declarations", {"suits": lambda self, outcome, labels: False}),
    ("shapes", then(Linear, "fit", lambda self, scores, *_: scores[:1])),
    ("shapes", scoring(lambda self, scores, features: scores[:, 0])),
    ("shared features", then(Linear, "fit", lambda self, _, features, *rest: features.blocks()[1].matrix.fill(0))),
    ("scoring", scoring(lambda self, scores, features: self.state.update(last=scores))),
    ("scoring", scoring(lambda self, scores, features: scores + next(calls))),
    ("predicting without the outcome", scoring(lambda self, s, f: s + f.cohort.attributes[["event"]].to_numpy())),
    ("absent input", scoring(lambda self, s, f: s * np.nan if without_a_note(f).all() else s)),
    ("independence from the batch", scoring(lambda self, scores, features: scores - scores.mean())),
    ("learning", scoring(lambda self, scores, features: -scores)),
    ("learning", scoring(lambda self, scores, features: expit(scores))),
    ("saving", keeping(Linear, estimator=lambda *_: LogisticRegression())),
    ("saving", then(Linear, "fit", lambda s, *_: setattr(s, "shift", 0.1)) | scoring(lambda s, x, f: x + s.shift)),
    ("privacy", keeping(Linear, rows=lambda features, *_: features.matrix().toarray())),
    ("privacy", keeping(Linear, ids=lambda features, *_: features.cohort.samples["id"].tolist())),
    ("validation scores", {"rows": lambda self, split: np.r_[split.train, split.validation]}),
    ("validation scores", then(Linear, "fit", by_the_mean_fit)),
    ("refitting", {"state": {}, "keep": lambda self, state: self.state.update(state)}),
]


@pytest.mark.parametrize(("check", "methods"), WRONG_LEARNERS)
def test_a_wrong_learner_is_caught(broken, check, methods):
    with fails(check):
        check_learner(broken(Linear, methods))


def test_the_learner_that_these_spoil_is_right(broken):
    assert check_learner(broken(Linear, {})) is None


def test_a_baseline_that_reads_an_undeclared_column_is_caught(broken):
    with fails("declarations"):
        check_learner(broken(ClinicalScore, {"columns": ()}), column="score")


def with_numbers(change):
    def changed(self, prepared, data):
        return replace(prepared, arrays={**prepared.arrays, "numbers": change(prepared.arrays["numbers"])})

    return then(Scale, "transform", changed)


def one_step_each(self, prepared, data):
    return kmm.Prepared(np.arange(len(data) + 1), {"numbers": np.ones((len(data), 1), np.float32)})


def filling_in_place(self, prepared, data):
    data.frame["number"] = data.frame["number"].fillna(0)


def frequent_in_samples(data, patients):
    samples = pd.Series(data.owners).groupby(data.frame["category"]).nunique()
    return samples.index[samples >= 5].tolist()


WRONG_PREPARERS = [
    ("declarations", {"takes": "sound"}),
    ("shapes", {"gives": "table"}),
    ("shapes", with_numbers(lambda numbers: numbers.astype(float))),
    ("shapes", with_numbers(lambda numbers: numbers[1:])),
    ("shapes", with_numbers(lambda numbers: numbers * np.nan)),
    ("transforming", then(Scale, "transform", filling_in_place)),
    ("transforming", then(Scale, "transform", lambda self, _, data: self.state.update(seen=len(data)))),
    ("absent input", then(Scale, "transform", one_step_each)),
    ("absent input", with_numbers(lambda numbers: numbers - numbers.max())),
    ("independence from the batch", with_numbers(lambda numbers: numbers.cumsum(axis=0))),
    ("counts", then(Scale, "transform", lambda self, prepared, data: replace(prepared, counts={}))),
    ("saving", keeping(Scale, kinds=lambda data, patients: {"numbers", "categories"})),
    ("privacy", keeping(Scale, largest=lambda data, patients: data.frame["other"].max())),
    ("privacy", keeping(Scale, levels=frequent_in_samples)),
]


@pytest.mark.parametrize(("check", "methods"), WRONG_PREPARERS)
def test_a_wrong_preparer_is_caught(broken, check, methods):
    with fails(check):
        check_preparer(broken(Scale, methods))


def test_a_vocabulary_of_rare_words_is_caught(broken):
    with fails("privacy"):
        check_preparer(broken(Ngrams, {"fit": lambda self, data, _: Ngrams.fit(self, data, np.arange(len(data)))}))


def reading(change):
    return then(Tables, "read", lambda self, cohort, request: change(cohort, request))


def with_frame(name, change):
    def changed(cohort, request):
        records = cohort.inputs[name]
        return replace(cohort, inputs={**cohort.inputs, name: replace(records, frame=change(records.frame, request))})

    return reading(changed)


def leaving_a_file(cohort, request):
    (request.folder / "cache.txt").touch()


WRONG_SOURCES = [
    ("shapes", reading(lambda cohort, _: replace(cohort, samples=cohort.samples.assign(id=cohort.samples["patient"])))),
    ("shapes", reading(lambda cohort, _: replace(cohort, inputs={}))),
    ("shapes", with_frame("clinical", lambda frame, _: frame.round().astype(int))),
    ("the prediction time", reading(lambda cohort, _: replace(cohort, statements=()))),
    ("the prediction time", with_frame("labs", lambda frame, _: frame.assign(day=-frame["day"]))),
    ("repeatability", with_frame("clinical", lambda frame, _: frame + next(calls))),
    ("repeatability", reading(leaving_a_file)),
    ("saved settings", {"saved_settings": staticmethod(lambda settings: {**settings, "id": settings["id"] + "_"})}),
    ("saved settings", reading(lambda cohort, _: replace(cohort, settled={"data.separator": ";"}))),
    ("predicting without the outcome", {"read": lambda self, r: Tables.read(self, replace(r, purpose="evaluate"))}),
    ("predicting without the outcome", with_frame("clinical", lambda frame, request: frame + len(request.purpose))),
    ("missing files", {"read": lambda self, request: Tables.read(self, replace(request, folder=self.training_folder))}),
]
CLINICAL = {"clinical": {"kind": "table", "columns": ["marker"]}}


@pytest.mark.parametrize(("check", "methods"), WRONG_SOURCES)
def test_a_wrong_source_is_caught(broken, tmp_path, check, methods):
    samples = visits(20).assign(day=10)
    samples.to_csv(tmp_path / "visits.csv", index=False)
    samples[["visit"]].assign(time=4, code="urea").to_csv(tmp_path / "labs.csv", index=False)
    source = broken(Tables, methods | {"training_folder": tmp_path})
    inputs = CLINICAL | {"labs": {"kind": "events", "file": "labs.csv"}}
    with fails(check):
        check_source(source, tmp_path, inputs, "event", samples="visits.csv", id="visit", patient="patient", time="day")


def test_a_source_that_centres_on_the_file_is_caught(broken):
    source = broken(Tables, with_frame("clinical", lambda frame, _: frame - frame.mean()))
    with fails("independence from the batch"):
        check_source(source, visits(20), CLINICAL, "event", id="visit")
