import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import kmm
from kmm_baselines.ridge import Ridge

ROWS, PENALTY = 300, 4.0
ANY_EVENT = kmm.Outcome()


@pytest.fixture
def features():
    values = np.random.default_rng(0).normal(size=(ROWS, 4))
    return (values - values.mean(axis=0)) / values.std(axis=0, ddof=1) + [3, 0, -1, 0]


def solve(features, labels, outcome=ANY_EVENT):
    ridge = Ridge([features[:, :2], sparse.csr_array(features[:, 2:])], outcome.objectives(labels)[0], ROWS)
    return ridge.fit(np.full((4, 1), PENALTY), ridge.start, tolerance=1e-6).squeeze()


def test_logistic_equals_scikit_learn(features):
    event = features @ [1, -1, 0.5, 0] + np.random.default_rng(1).logistic(size=ROWS) > 3
    reference = LogisticRegression(C=1 / PENALTY, tol=1e-9).fit(features, event)
    expected = [*reference.coef_[0], *reference.intercept_]
    assert solve(features, kmm.Labels(event.astype(int))) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("horizon", [5, 10_000])
def test_cox_with_ties_equals_lifelines_up_to_the_horizon(features, horizon):
    random = np.random.default_rng(2)
    time = np.ceil(random.exponential(40 * np.exp(-features @ [0.7, -0.5, 0.3, 0])))
    event = (random.random(ROWS) < 0.7).astype(int)
    frame = pd.DataFrame(features).assign(time=np.minimum(time, horizon), event=event * (time <= horizon))
    reference = CoxPHFitter(penalizer=PENALTY / ROWS).fit(frame, "time", "event")
    assert solve(features, kmm.Labels(event, time, horizon))[:-1] == pytest.approx(reference.params_.tolist(), abs=1e-3)
