from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from scipy.special import softmax
from sklearn import metrics as sk

from invented_evidence import invent_held_out
from kmm.cohorts.cohort import Labels
from kmm.evaluation.classes import confusion
from kmm.evaluation.headline import judge
from kmm.evaluation.several_views import SeveralViews, large_enough, log_loss
from kmm.evaluation.view import View


def invent_classes(patients, seed):
    """Three samples for each patient, who mostly share their class."""
    random = np.random.default_rng(seed)
    owners = np.arange(patients).repeat(3)
    scores = random.normal(size=(patients, 3))[owners] + 0.3 * random.normal(size=(len(owners), 3))
    classes = (scores + random.gumbel(size=(patients, 3))[owners]).argmax(axis=1)
    return classes, softmax(scores, axis=1), owners


def together(labels, views, predictions, patients, **settings):
    return SeveralViews(labels, views, list(views), predictions, patients, np.zeros(len(labels), int), (), **settings)


def each_class(classes, chances, patients, ordered=False):
    groups = ["bc", "c"] if ordered else "abc"
    views = {own: View(Labels(np.isin(classes, ["abc".index(name) for name in own])), tuple(own)) for own in groups}
    predictions, columns = dict(zip("abc", chances.T, strict=True)), {name: name for name in "abc"}
    return together(Labels(classes), views, predictions, patients, classes=columns, ordered=ordered)


CLASSES, CHANCES, PATIENTS = invent_classes(200, seed=0)
PREDICTIONS = dict(zip("abc", CHANCES.T, strict=True))


@pytest.mark.parametrize("views", [["a", "b", "c"], ["b", "c"], ["bc", "c"]], ids=["each", "all but one", "ordered"])
def test_the_log_loss_of_classes_is_that_of_each_samples_own(views):
    views = [View(Labels(np.isin(CLASSES, ["abc".index(name) for name in own])), tuple(own)) for own in views]
    assert log_loss(views, PREDICTIONS, PATIENTS).value == pytest.approx(sk.log_loss(CLASSES, CHANCES))


def test_the_log_loss_of_separate_events_is_their_sum():
    events, risks = {"a": CLASSES == 0, "b": CLASSES < 2}, {"a": CHANCES[:, 0], "b": 1 - CHANCES[:, 2]}
    expected = sum(sk.log_loss(events[name], risks[name]) for name in events)
    views = [View(Labels(events[name]), (name,)) for name in events]
    assert log_loss(views, risks, PATIENTS).value == pytest.approx(expected)


def test_ordered_classes_agree_with_lifelines_and_scikit_learn():
    metrics, chosen = each_class(CLASSES, CHANCES, PATIENTS, ordered=True).measure(), CHANCES.argmax(axis=1)
    assert metrics["c_index"].value == pytest.approx(concordance_index(CLASSES, CHANCES @ [0, 1, 2]))
    assert metrics["weighted_kappa"].value == pytest.approx(sk.cohen_kappa_score(CLASSES, chosen, weights="quadratic"))
    assert metrics["accuracy"].value == pytest.approx(sk.accuracy_score(CLASSES, chosen))
    assert confusion(CLASSES, CHANCES).tolist() == sk.confusion_matrix(CLASSES, chosen).tolist()


@pytest.mark.parametrize("ordered", [False, True])
def test_the_intervals_cover_the_truth_when_patients_repeat(ordered):
    truth = each_class(*invent_classes(100_000, seed=1), ordered).measure()
    studies = [each_class(*invent_classes(200, seed), ordered).measure() for seed in range(2, 1002)]
    for name, (value, _, _) in truth.items():
        assert np.mean([own[name].low < value < own[name].high for own in studies]) == pytest.approx(0.95, abs=0.025)


def test_an_unknown_label_is_left_out_for_that_label_alone():
    known = np.random.default_rng(0).random(CHANCES.shape) < 0.7
    events = np.eye(3, dtype=int)[CLASSES] * known
    views = {name: View(Labels(events[:, n], known=known[:, n]), (name,)) for n, name in enumerate("abc")}
    metrics = together(Labels(events, known=known), views, PREDICTIONS, PATIENTS).measure()
    pairs = [(events[known[:, n], n], CHANCES[known[:, n], n]) for n in range(3)]
    assert metrics["auroc"].value == pytest.approx(np.mean([sk.roc_auc_score(*pair) for pair in pairs]))
    assert metrics["log_loss"].value == pytest.approx(sum(sk.log_loss(*pair) for pair in pairs))


def test_a_view_without_events_is_left_out_of_the_mean():
    whole = each_class(np.minimum(CLASSES, 1), CHANCES, PATIENTS)
    expected = np.mean([sk.roc_auc_score(whole.labels.event == n, CHANCES[:, n]) for n in range(2)])
    assert whole.measure()["auroc"].value == pytest.approx(expected)
    assert whole.lead_over(dict.fromkeys("abc", np.zeros(600))).value == pytest.approx(expected - 0.5)


def test_a_group_is_compared_with_everyone_in_the_classes_that_it_has():
    groups = pd.DataFrame({"ward": np.where((CLASSES < 2) & (PATIENTS < 100), "east", "west")})
    east, west = each_class(CLASSES, CHANCES, PATIENTS).by_subgroup(groups)["overall"]
    areas = [sk.roc_auc_score(number == CLASSES, CHANCES[:, number]) for number in range(3)]
    assert (east, west) == pytest.approx((np.mean(areas[:2]), np.mean(areas)))


def test_times_to_event_are_compared_by_harrells_c():
    long = invent_held_out(500, survival=True)
    short = replace(long, labels=replace(long.labels, horizon=2.0))
    views = {"long": View(long.labels, ("risk",)), "short": View(short.labels, ("risk",))}
    expected = np.mean([judge(view, 0).headline["c_index"].value for view in (long, short)])
    whole = together(long.labels, views, {"risk": long.risks}, long.patients)
    assert whole.measure()["c_index"].value == pytest.approx(expected)


def test_a_view_needs_five_patients_on_each_side():
    events = {"four": PATIENTS < 4, "five": PATIENTS < 5, "all but four": PATIENTS >= 4}
    assert large_enough({name: View(Labels(event), ()) for name, event in events.items()}, PATIENTS) == ["five"]
