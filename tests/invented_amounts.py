"""Invented held-out predictions of a skewed amount."""

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.amounts import Amounts
from kmm.evaluation.view import View

SPREAD = 0.4


def invent_amounts(size, centre, seed=0):
    """The predictions are the true ones, of a log-normal amount. A patient's three samples share half their luck."""
    random, patients = np.random.default_rng(seed), np.arange(size) // 3
    medians = np.exp(1.5 + 0.4 * random.normal(size=size)[patients] + 0.2 * random.normal(size=size))
    luck = (random.normal(size=size)[patients] + random.normal(size=size)) / np.sqrt(2)
    labels = Labels(np.zeros(size, np.int8), amount=medians * np.exp(SPREAD * luck))
    logs = {"value": SPREAD**2 / 2 if centre == "mean" else 0, "low": -1.645 * SPREAD, "high": 1.645 * SPREAD}
    predictions = {column: medians * np.exp(log) for column, log in logs.items()}
    views = {"": View(labels, ("value",), "stay", ("low", "high"), centre)}
    return Amounts(labels, views, [""], predictions, patients, patients % 5, ())
