"""Invented cohorts for the graph, and its edges worked out the slow way, pair by pair."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import kmm
from kmm.base.text import TEXT
from kmm.features.graph.graph import SampleGraph


def cohort_of(patients, **attributes):
    samples = pd.DataFrame({"id": [f"s{i}" for i in range(len(patients))], "patient": patients}, dtype=TEXT)
    return kmm.Cohort(samples, pd.DataFrame(attributes, index=samples.index), {})


def steps_of(sequences, store=np.asarray):
    offsets = kmm.Prepared.offsets_of([len(sequence) for sequence in sequences])
    return kmm.Prepared(offsets, {"tokens": store(np.concatenate(sequences).astype(np.float32))})


def invented(size=60, seed=0, width=3):
    random = np.random.default_rng(seed)
    cohort = cohort_of(
        [f"p{i}" for i in random.integers(size // 2, size=size)],
        age=random.integers(50, 57, size).astype(float),
        sex=pd.array(random.choice(["f", "m"], size), TEXT),
    )
    return cohort, [random.normal(size=(length, width)) for length in random.integers(0, 5, size)]


def fitted(cohort, sequences, need, store=np.asarray, **settings):
    return SampleGraph.fit(kmm.Graph(**settings), cohort, {"x": steps_of(sequences, store)}, {"x": [need]})


def batch_of(graph, cohort, sequences, store=np.asarray):
    attached = graph.attach("x", cohort, steps_of(sequences, store))
    return attached.batch(np.arange(len(cohort)), max(1, *map(len, sequences)))


def dense_weights(features, patients, training, top_share=None, threshold=None, weighted=False):
    """Return the weight of each of the first `training` samples for every sample."""
    scaled = (features - features[:training].min(0)) / np.ptp(features[:training], axis=0)
    distances = cdist(scaled, scaled[:training])
    pairs = np.sort(distances[np.triu_indices(training, 1)])
    kernel = np.exp(-((distances / pairs.std()) ** 2))
    near = kernel >= threshold if threshold else distances <= pairs[int(np.ceil(top_share * len(pairs))) - 1] + 1e-9
    return near * (patients[:, None] != patients[:training]) * (kernel if weighted else 1.0)


def demographics(cohort):
    return pd.get_dummies(cohort.attributes).to_numpy(float), cohort.samples["patient"].to_numpy(str)
