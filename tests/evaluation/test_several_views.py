from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as sk

from invented_evidence import invent_held_out
from kmm.cohorts.cohort import Labels
from kmm.evaluation.headline import judge
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.several_views import judge_views, large_enough, lead_over_views, log_loss
from kmm.evaluation.view import View


def invent_classes(patients, seed):
    """Three samples for each patient, who mostly share their class."""
    random = np.random.default_rng(seed)
    owners = np.arange(patients).repeat(3)
    scores = random.normal(size=(patients, 3))[owners] + 0.3 * random.normal(size=(len(owners), 3))
    classes = (scores + random.gumbel(size=(patients, 3))[owners]).argmax(axis=1)
    return classes, softmax(scores, axis=1), owners


def each_class(classes, chances, patients):
    zeros = np.zeros(len(classes), int)
    return [HeldOut(Labels(classes == number), chances[:, number], patients, zeros, zeros) for number in range(3)]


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


def test_the_means_interval_covers_the_truth_when_patients_repeat():
    classes, chances, _ = invent_classes(100_000, seed=1)
    truth = sk.roc_auc_score(classes, chances, multi_class="ovr")
    estimates = [judge_views(each_class(*invent_classes(150, seed))).headline["auroc"] for seed in range(2, 402)]
    assert np.mean([estimate.low < truth < estimate.high for estimate in estimates]) == pytest.approx(0.95, abs=0.03)


def test_a_view_without_events_is_left_out_of_the_mean():
    views = each_class(np.minimum(CLASSES, 1), CHANCES, PATIENTS)
    expected = np.mean([sk.roc_auc_score(view.labels.event, view.risks) for view in views[:2]])
    assert judge_views(views).headline["auroc"].value == pytest.approx(expected)
    assert lead_over_views(views, [np.zeros(600)] * 3).value == pytest.approx(expected - 0.5)


def test_horizons_are_compared_by_harrells_c():
    long = invent_held_out(500, survival=True)
    views = [long, replace(long, labels=replace(long.labels, horizon=2.0))]
    expected = np.mean([judge(view, 0).headline["c_index"].value for view in views])
    assert judge_views(views).headline["c_index"].value == pytest.approx(expected)


def test_a_view_needs_five_patients_on_each_side():
    events = {"four": PATIENTS < 4, "five": PATIENTS < 5, "all but four": PATIENTS >= 4}
    assert large_enough({name: View(Labels(event), ()) for name, event in events.items()}, PATIENTS) == ["five"]
