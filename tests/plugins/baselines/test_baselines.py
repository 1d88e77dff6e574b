from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import kmm
from invented_records import restored, saved, table, texts
from kmm.features.preparation import Preparation, PreparedFeatures
from kmm.toolkit.settings import Split, create
from kmm_baselines.splines import KNOTS, learn_curves, with_curves

ROWS = 900
CASES = [("logistic", False), ("cox", True), ("lightgbm", False), ("lightgbm", True)]


def cohort_of(rows=ROWS, **inputs):
    return kmm.Cohort(pd.DataFrame({"patient": np.arange(rows)}), pd.DataFrame(index=range(rows)), inputs)


def carrying(kind, signal, random):
    """Return records that show each sample's `signal`, which is 0 or 1, among noise."""
    rows, noise = len(signal), random.normal(size=len(signal))
    twice, first = np.repeat(np.arange(rows), 2), np.stack([signal, noise > 0], axis=1).ravel()
    if kind == "category":
        return table(ward=np.where(signal, "a", "b"), age=noise)
    if kind == "history":
        return kmm.Records.of("table", table(stays=first + random.normal(size=2 * rows) / 9).frame, twice, rows)
    if kind == "text":
        return texts([f"{'new' if s else 'no'} pain w{random.integers(40)} w{random.integers(40)}" for s in signal])
    if kind == "events":
        codes = pd.Categorical(np.where(first, "x", "y"))
        frame = pd.DataFrame({"day": np.tile(np.float32([1, 0]), rows), "code": codes, "value": np.float32("nan")})
        return kmm.Records.of("events", frame, twice, rows)
    matrix = random.normal(size=(2 * rows, 3)).astype("f4") / 9 + first[:, None].astype("f4")
    frame = pd.DataFrame({"row": np.arange(2 * rows), "item": np.tile([0, 1], rows)})
    return kmm.Records.of("vectors", frame, twice, rows, matrix)


def labelled(truth, survival, random):
    if not survival:
        return kmm.Labels((truth + random.logistic(size=len(truth)) > 0).astype("i1"))
    time, censored = random.exponential(np.exp(-truth)), random.exponential(3, len(truth))
    return kmm.Labels((time < censored).astype("i1"), np.minimum(time, censored), 1.0)


def fit(component, cohort, labels, bags=1):
    survival = {"survival": {"column": "e", "time": "t", "horizon": 1}}
    outcome = create({"binary": {"column": "e"}} if labels.time is None else survival)
    outcome.fit(labels)
    part = np.arange(len(cohort)) % 3
    splits = [Split(np.flatnonzero(part != bag), np.flatnonzero(part == bag)) for bag in range(bags)]
    baseline = create(component)
    if isinstance(baseline, kmm.Baseline):
        return baseline, baseline.fit(cohort, labels, outcome, splits)
    return baseline, [scores[:, 0] for scores in baseline.fit(features(cohort), labels, outcome, splits)]


def features(cohort, new=None):
    """The features of `cohort`, or of `new` samples, as prepared for a model of regression alone."""
    inputs = {name: {"kind": records.kind} for name, records in cohort.inputs.items()}
    inputs |= {name: kmm.Table(columns=list(r.frame)) for name, r in cohort.inputs.items() if r.kind == "table"}
    recipe = kmm.Recipe(outcome={"column": "e"}, inputs=inputs, learners=["logistic"])
    return PreparedFeatures(Preparation.fit(recipe, cohort, {}), new or cohort)


@pytest.mark.parametrize(("name", "survival"), CASES)
def test_the_planted_effect_of_every_kind_is_recovered(name, survival):
    random, kinds = np.random.default_rng(0), ["category", "history", "text", "events", "vectors"]
    signals = random.integers(0, 2, (ROWS, len(kinds)))
    cohort = cohort_of(**{kind: carrying(kind, signals[:, i], random) for i, kind in enumerate(kinds)})
    baseline, [scores] = fit(name, cohort, labelled(signals.sum(axis=1) - 2.5, survival, random))
    effects = np.linalg.lstsq(np.c_[signals[::3], np.ones(len(scores))], scores)[0][:-1]
    assert effects.min() > 0.35 and effects.max() < 1.5

    again = restored(baseline)
    np.testing.assert_allclose(again.score(features(cohort))[::3, 0], scores, atol=1e-5)
    np.testing.assert_allclose(again.score(features(cohort, cohort.take(np.array([3]))))[0], scores[1:2], atol=1e-5)
    few = cohort.take(np.arange(2))
    absent = {kind: records.where(np.zeros(len(records.frame), bool)) for kind, records in few.inputs.items()}
    assert np.isfinite(again.score(features(cohort, replace(few, inputs=absent)))).all()


@pytest.mark.parametrize(("name", "survival"), [("logistic", False), ("cox", True)])
def test_splines_follow_a_u_shape_and_cost_little_where_the_truth_is_straight(name, survival):
    random = np.random.default_rng(5)
    sodium, *others = random.normal(size=(6, 3000))
    cohort = cohort_of(3000, clinical=table(sodium=sodium, **dict(zip("abcde", others, strict=True))))

    def error(truth, splines, seed=0):
        labels = labelled(truth, survival, np.random.default_rng(seed))
        _, [scores] = fit({name: {"splines": splines}}, cohort, labels)
        return np.std(scores - truth[::3])

    u_shape = 2 * np.sqrt(1 + sodium**2) - 3.5
    assert error(u_shape, splines=True) < 0.25 < 0.7 < error(u_shape, splines=False)
    assert np.mean([error(sodium - 1, True, seed) - error(sodium - 1, False, seed) for seed in range(6)]) < 0.02


def test_the_spline_terms_span_patsys_natural_cubic_splines():
    import patsy

    values = np.random.default_rng(0).normal(size=500).clip(KNOTS[0], KNOTS[-1]).astype(np.float32)
    blocks = [kmm.FeatureBlock("clinical", "numbers", values[:, None])]
    ours = np.column_stack([np.ones(500), values, with_curves(blocks, learn_curves(blocks))[1].matrix])
    bounds = {"inner": KNOTS[1:-1], "low": KNOTS[0], "high": KNOTS[-1]}
    theirs = patsy.dmatrix("cr(x, knots=inner, lower_bound=low, upper_bound=high) - 1", {"x": values, **bounds})
    np.testing.assert_allclose(ours @ np.linalg.lstsq(ours, theirs)[0], theirs, atol=1e-4)
    np.testing.assert_allclose(np.corrcoef(ours[:, 1:].T), np.eye(3), atol=1e-4)


def test_trees_find_an_interaction_that_regression_cannot():
    random = np.random.default_rng(1)
    a, b = random.normal(size=(2, ROWS))
    cohort, labels = cohort_of(clinical=table(a=a, b=b)), labelled(4 * a * b, False, random)
    (_, [linear]), (trees, [scores]) = (fit(name, cohort, labels) for name in ("logistic", "lightgbm"))
    assert roc_auc_score(labels.event[::3], linear) < 0.62 < 0.8 < roc_auc_score(labels.event[::3], scores)
    assert "feature_infos=none none none none\\n" in saved(trees)
    assert saved(fit("lightgbm", cohort, labels)[0]) == saved(trees)


@pytest.mark.parametrize("name", ["logistic", "lightgbm"])
def test_a_wide_useless_input_does_little_harm(name):
    random = np.random.default_rng(2)
    truth = 2 * random.normal(size=ROWS)
    frame, matrix = pd.DataFrame({"row": np.arange(ROWS), "item": 0}), random.normal(size=(ROWS, 600)).astype("f4")
    noise, labels = kmm.Records.of("vectors", frame, np.arange(ROWS), ROWS, matrix), labelled(truth, False, random)
    _, [scores] = fit(name, cohort_of(clinical=table(x=truth), noise=noise), labels)
    best = roc_auc_score(labels.event[::3], truth[::3])
    assert roc_auc_score(labels.event[::3], scores) > best - (0.01 if name == "logistic" else 0.05)


@pytest.mark.parametrize(("name", "survival"), CASES)
@pytest.mark.parametrize("inputs", ["useful", "constant"])
@pytest.mark.parametrize("events", [[1, 2, 4, 5, 8], [0, 3], []], ids=["none to validate", "none to train", "none"])
def test_tiny_cohorts_give_finite_scores(name, survival, inputs, events):
    event = np.isin(np.arange(40), events).astype("i1")
    labels = kmm.Labels(event, np.arange(1, 41) / 10, 1.0) if survival else kmm.Labels(event)
    records = {"useful": table(x=np.arange(40)), "constant": table(x=[1] * 40)}[inputs]
    baseline, scores = fit(name, cohort_of(40, only=records), labels, bags=2)
    assert [len(part) for part in scores] == [14, 13]
    assert np.isfinite([*np.concatenate(scores), *baseline.score(features(cohort_of(40, only=records)))[:, 0]]).all()


def test_a_clinical_score_gets_an_ordinary_regression():
    random = np.random.default_rng(3)
    points = random.integers(0, 19, ROWS).astype(float)
    cohort = replace(cohort_of(), attributes=pd.DataFrame({"lace": points}))
    labels, train = labelled(points / 4 - 3, False, random), np.arange(ROWS) % 3 > 0
    baseline, [scores] = fit({"clinical_score": {"column": "lace", "title": "LACE"}}, cohort, labels)
    reference = LogisticRegression(C=1e9, tol=1e-9).fit(points[train, None], labels.event[train])
    assert baseline.title == "LACE"
    np.testing.assert_allclose(scores, reference.decision_function(points[::3, None]), atol=0.01)
    assert restored(baseline).score(cohort_of(1)) == pytest.approx(baseline.score(cohort).mean())


def score_of(values, **settings):
    cohort = replace(cohort_of(30), attributes=pd.DataFrame({"x": np.resize(np.array(values, float), 30)}))
    labels = labelled(np.zeros(30), False, np.random.default_rng(4))
    return fit({"clinical_score": {"column": "x", **settings}}, cohort, labels)[0], cohort


@pytest.mark.parametrize(
    ("values", "scale", "risks"),
    [
        ([0, 0.25, 1, np.nan], None, [0, 0.25, 1, np.nan]),
        ([12, 0.5], "percent", [0.12, 0.005]),
        ([0, 1], None, None),
        ([3, 12], None, None),
        ([-1.5, 0.3], None, None),
        ([0.1, 0.3], "points", None),
    ],
)
def test_a_score_is_a_risk_or_points(values, scale, risks):
    baseline, cohort = score_of(values, scale=scale)
    published = restored(baseline).published_risks(cohort.take(np.arange(len(values))))
    assert published == (risks and pytest.approx(risks, nan_ok=True))


@pytest.mark.parametrize("values", [[12.5, 3.1], [0.1, 0.2, 0.3, 0.4, -1]])
def test_a_score_that_could_be_either_is_refused(values):
    with pytest.raises(kmm.KmmError, match=r"'x'.*scale: percent"):
        score_of(values)
    baseline, cohort = score_of(values, scale="risk")
    with pytest.raises(kmm.KmmError, match="column 'x': a risk must be from 0 to 1"):
        baseline.published_risks(cohort)


def test_a_score_saved_without_a_scale_is_still_mapped():
    baseline, cohort = score_of([0.2, 0.6, np.nan])
    baseline.state = {"mean": 0.4, "spread": 0.2, "coefficients": np.array([2.0, -1.0])}
    assert baseline.published_risks(cohort) is None
    assert baseline.score(cohort)[:3] == pytest.approx([-3, 1, -1])


def test_a_missing_score_is_named():
    labels = labelled(np.zeros(30), False, np.random.default_rng(4))
    with pytest.raises(kmm.KmmError, match="'x'"):
        fit({"clinical_score": {"column": "x"}}, cohort_of(30), labels)


def test_trees_find_the_two_columns_that_matter_among_more_than_there_are_samples():
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 900))
    truth = 2 * (values[:, 850] - values[:, 7])
    labels, columns = labelled(truth, False, random), {f"x{place}": own for place, own in enumerate(values.T)}
    trees, [scores] = fit("lightgbm", cohort_of(300, genes=table(**columns)), labels)
    assert [len(kept) for kept in trees.state["stages"][0][0]["columns"]] == [500]
    assert roc_auc_score(labels.event[::3], scores) > roc_auc_score(labels.event[::3], truth[::3]) - 0.1


def test_the_shapes_that_the_first_bags_choose_follow_an_interaction_in_the_last():
    random = np.random.default_rng(0)
    first, second, noise = random.normal(size=(3, 3000))
    truth = 3.0 * np.sign(first * second)
    labels = labelled(truth, False, random)
    _, scores = fit("lightgbm", cohort_of(3000, clinical=table(a=first, b=second, c=noise)), labels, bags=3)
    assert roc_auc_score(labels.event[2::3], scores[2]) > roc_auc_score(labels.event[2::3], truth[2::3]) - 0.03


def test_giving_up_on_hopeless_penalties_leaves_the_fit_as_it_is(monkeypatch):
    random = np.random.default_rng(0)
    values = random.normal(size=(ROWS, 150)).round()
    cohort = cohort_of(few=table(x=values[:, 0]), many=table(**{f"x{n}": values[:, n] for n in range(1, 150)}))
    labels = labelled(values[:, 0] + values[:, 1:].sum(axis=1) / 20, False, random)
    _, quick = fit("logistic", cohort, labels, bags=3)
    monkeypatch.setattr("kmm_baselines.penalties._HOPELESS", np.inf)
    np.testing.assert_array_equal(quick, fit("logistic", cohort, labels, bags=3)[1])


def test_trees_keep_the_level_of_a_rare_event_when_the_other_samples_are_thinned():
    random = np.random.default_rng(0)
    marker = random.normal(size=24_000)
    labels = labelled(marker - 4, False, random)
    _, [scores] = fit("lightgbm", cohort_of(24_000, clinical=table(marker=marker)), labels)
    assert np.mean(1 / (1 + np.exp(-scores))) == pytest.approx(np.mean(1 / (1 + np.exp(4 - marker))), rel=0.1)
    assert np.polyfit(marker[::3], scores, 1)[0] == pytest.approx(1, abs=0.25)
