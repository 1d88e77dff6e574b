"""Each 95% interval should hold the population's value in 93 to 97% of studies, although patients repeat."""

import numpy as np
import pytest

from invented_evidence import invent_held_out
from kmm.evaluation.comparison import paired_difference
from kmm.evaluation.metrics import measure
from kmm.evaluation.observed import Observed

STUDIES, SAMPLES = 1500, 900


def estimates(held_out, rows):
    labels, risks, patients = held_out.labels.take(rows), held_out.risks[rows], held_out.patients[rows]
    metrics = measure(Observed(labels, patients), risks, held_out.thresholds[rows], seed=0)
    baseline = held_out.baselines["Logistic regression"][rows]
    return metrics | {"difference": paired_difference(labels, risks, baseline, patients)}


@pytest.mark.parametrize("survival", [False, True])
def test_intervals_cover_the_truth(survival):
    population = invent_held_out(STUDIES * SAMPLES, survival, repeats=3)
    rows = np.arange(STUDIES * SAMPLES)
    truth = estimates(population, rows[:300_000])
    _, low, high = np.array([list(estimates(population, study).values()) for study in rows.reshape(STUDIES, -1)]).T
    values = np.array([[estimate.value] for estimate in truth.values()])
    coverage = dict(zip(truth, ((low <= values) & (values <= high)).mean(axis=1), strict=True))
    assert {name: share for name, share in coverage.items() if not 0.93 <= share <= 0.97} == {}
