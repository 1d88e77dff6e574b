import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import kmm
from kmm_outcomes.binary import Binary
from kmm_outcomes.survival import Survival


def cohort(**columns):
    attributes = pd.DataFrame(columns)
    return kmm.Cohort(pd.DataFrame({"row": attributes.index + 2}), attributes, {}, origin="a.csv")


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        ([1.0, 0.0, 1.0], None, [1, 0, 1]),
        (["Yes", " no ", "YES"], None, [1, 0, 1]),
        (["TRUE", "FALSE", "true"], "yes", [1, 0, 1]),
        ([1.0, 0.0, 1.0], 0, [0, 1, 0]),
        (["Y", "no", "yes", "N", "1"], "Y", [1, 0, 1, 0, 1]),
        (["N", "N", "F", "T", "N"], "F", [0, 0, 1, 0, 0]),
        (["N", "F", "T", "M"], "N", [1, 0, 0, 0]),
        (["J", "Y", "N"], "J", [1, 0, 0]),
        (["N", "T"], "F", [0, 0]),
        ([1.0, 2.0, 0.0], 1, [1, 0, 0]),
        ([1.0, 2.0, 1.0], 2, [0, 1, 0]),
        (["Died", "died.", "alive"], "died", [1, 1, 0]),
        (["<30", "NO", ">30"], "<30", [1, 0, 0]),
        (["<30", "NO", ">30"], ("<30", ">30"), [1, 0, 1]),
    ],
)
def test_spellings_of_the_event(values, positive, expected):
    assert Binary("y", positive).labels(cohort(y=values)).event.tolist() == expected


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        ([1.0, np.nan, 0.0], None, "a.csv, row 3, column 'y': the outcome is missing"),
        ([1.0, 2.0, 1.0], None, "row 3.*neither yes nor no"),
        ([1.0, 0.0, 2.0, 99.0], 1, "row 5.*data.exclude"),
        (["yes", "no", "unknown"], "yes", "row 4.*neither yes nor no"),
    ],
)
def test_an_unclear_outcome_is_never_guessed(values, positive, expected):
    with pytest.raises(kmm.KmmError, match=expected):
        Binary("y", positive).labels(cohort(y=values))


def test_binary_loss_is_the_log_loss():
    outcome, labels, scores = Binary("y"), kmm.Labels(np.array([0, 1, 1])), np.array([-1.0, 0.3, -4.0])
    loss = outcome.loss(outcome.targets(labels), scores[:, None], np).mean()
    assert loss == pytest.approx(log_loss(labels.event, outcome.risk(scores)))


@pytest.mark.parametrize("horizon", [30, 500])
def test_survival_recovers_a_planted_hazard_despite_censoring(horizon):
    from lifelines import NelsonAalenFitter

    rng = np.random.default_rng(0)
    lifetime, censoring = rng.exponential(1000, 5000), rng.uniform(0, 2000, 5000)
    outcome = Survival("y", "days", horizon)
    labels = outcome.labels(cohort(y=(lifetime < censoring) * 1.0, days=np.minimum(lifetime, censoring)))
    outcome.fit(labels)
    reference = NelsonAalenFitter().fit(labels.time, labels.event).predict(horizon)
    assert outcome.risk(np.zeros(1))[0] == pytest.approx(1 - np.exp(-reference), abs=1e-4)
    assert outcome.risk(np.log([1, 2])) == pytest.approx(1 - np.exp(np.array([-1, -2]) * horizon / 1000), abs=0.02)
    assert outcome.targets(labels)[:, 1].sum() == pytest.approx(labels.until_horizon().event.sum(), rel=0.03)


@pytest.mark.parametrize(
    ("days", "expected"),
    [([5.0, -1.0], "row 3.*negative"), ([1.0, 2.0], "earlier horizon"), ([1.0, 4.0], "later horizon")],
)
def test_impossible_follow_up_is_refused(days, expected):
    with pytest.raises(kmm.KmmError, match=expected):
        Survival("y", "days", 3).labels(cohort(y=[0.0, 1.0], days=days))
