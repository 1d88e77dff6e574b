"""How often the 95% intervals hold the truth, with competing events and with delayed entry. It takes a minute.

Each simulated study has 300 patients with three correlated samples. The truth is each metric in a large population
that is followed from the start and never censored.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from kmm.cohorts.cohort import Labels
from kmm.evaluation.metrics import measure
from kmm.evaluation.observed import Observed

STUDIES, PATIENTS, HORIZON = 1500, 300, 5.0


def population(random, count):
    """Return the labels without censoring, the risks and the patients."""
    patients = np.arange(3 * count) // 3
    score = random.normal(size=count)[patients] + 0.5 * random.normal(size=len(patients))
    frailty = random.gamma(3, 1 / 3, count)[patients]
    onset, death = (
        random.exponential(scale / frailty / np.exp(slope * score)) for scale, slope in ((10, 0.8), (12, 0.4))
    )
    labels = Labels((onset < death).astype(np.int8), np.minimum(onset, death), HORIZON, competing=death < onset)
    return labels, expit(score - 1), patients


def study(random, delayed):
    labels, risks, patients = population(random, PATIENTS)
    entry = (random.uniform(0, 3, PATIENTS) * (random.random(PATIENTS) < 0.6 * delayed))[patients]
    leaving = entry + random.exponential(10, PATIENTS)[patients]
    seen, rows = labels.time <= leaving, np.flatnonzero(labels.time > entry)
    labels = replace(labels, event=labels.event * seen, competing=labels.competing & seen)
    labels = replace(labels, time=np.minimum(labels.time, leaving), entry=entry if delayed else None)
    return metrics(labels.take(rows), risks[rows], patients[rows])


def metrics(labels, risks, patients):
    measured = measure(Observed(labels, patients), risks, np.full(len(risks), 0.3))
    del measured["c_index_all_follow_up"]  # Its truth depends on how long follow-up lasts.
    return pd.DataFrame(measured, ["value", "low", "high"])


if __name__ == "__main__":
    random = np.random.default_rng(0)
    truth = metrics(*population(random, 200_000)).loc["value"].to_numpy()
    coverage = {}
    for name, delayed in ("competing", False), ("and delayed entry", True):
        studies = [study(random, delayed) for _ in range(STUDIES)]
        coverage[name] = sum((one.loc["low"] <= truth) & (truth <= one.loc["high"]) for one in studies) / STUDIES
    print(pd.DataFrame(coverage).round(3))
