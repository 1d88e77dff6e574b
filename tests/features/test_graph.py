import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import kmm
from graph_examples import batch_of, cohort_of, demographics, dense_weights, fitted, invented, steps_of
from kmm.base.text import TEXT
from kmm.cohorts.prepared import Lazy
from kmm.features.graph import edges, neighbourhoods, nodes
from kmm.features.graph.graph import SampleGraph

COLUMNS = {"features": ["sex", "age"], "top_share": 0.2}


def lazy(array):
    return Lazy(array.shape, array.dtype, array.__getitem__)


def slow_means(sequences, weights):
    means = np.zeros((len(sequences), 4, sequences[0].shape[1]))
    for i, own in enumerate(sequences):
        for back in range(1, len(own) + 1):
            heard = [(w, other[-back]) for w, other in zip(weights[i], sequences, strict=False) if len(other) >= back]
            means[i, len(own) - back] = (own[-back] + sum(w * x for w, x in heard)) / (1 + sum(w for w, _ in heard))
    return means


def single_steps(*values):
    return [np.array([[value]]) for value in values]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, lazy])
@pytest.mark.parametrize(
    "rule", [{"top_share": 0.01}, {"top_share": 0.2, "weighted": True}, {"top_share": 1}, {"threshold": 0.6}]
)
def test_means_equal_those_of_the_dense_adjacency_matrix(rule, store):
    cohort, sequences = invented()
    graph = fitted(cohort.take(np.arange(45)), sequences[:45], "neighbour_mean", store, features=["age", "sex"], **rule)
    expected = slow_means(sequences, dense_weights(*demographics(cohort), 45, **rule))
    np.testing.assert_allclose(batch_of(graph, cohort, sequences, store)["neighbour_mean"], expected, atol=2e-6)


@pytest.mark.parametrize("store", [sparse.csr_array, lazy])
@pytest.mark.parametrize("table", [0, 1 << 20])
def test_own_features_are_the_mean_step_with_or_without_a_table(monkeypatch, table, store):
    monkeypatch.setattr(neighbourhoods, "MOST_TABLE_VALUES", table)
    monkeypatch.setattr(nodes, "MOST_TABLE_VALUES", table)
    cohort, sequences = invented(width=6)
    sequences = [np.where(steps > 1, steps, 0) if len(steps) else np.ones((1, 6)) for steps in sequences]
    graph = fitted(cohort.take(np.arange(45)), sequences[:45], "neighbour_mean", store, top_share=0.1)
    features = np.array([steps.mean(0) for steps in sequences])
    expected = slow_means(sequences, dense_weights(features, demographics(cohort)[1], 45, 0.1))
    np.testing.assert_allclose(batch_of(graph, cohort, sequences, store)["neighbour_mean"], expected, atol=2e-6)


def test_nearest_skips_the_patients_own_rows():
    cohort, sequences = cohort_of(list("aabc"), age=[0.0, 1, 3, 9]), single_steps(10, 20, 40, 80)
    graph = fitted(cohort, sequences, "neighbour_mean", features="age", top_share=None, nearest=1)
    assert batch_of(graph, cohort, sequences)["neighbour_mean"].ravel().tolist() == [25, 30, 30, 60]


@pytest.mark.parametrize("need", ["neighbour_mean", "neighbours:3"])
@pytest.mark.parametrize("settings", [COLUMNS, COLUMNS | {"nearest": 2}, {"top_share": 0.2}])
def test_a_sample_gets_the_same_alone_after_shuffled_training_and_after_saving(need, settings):
    cohort, sequences = invented(600)
    together = batch_of(fitted(cohort, sequences, need, **settings), cohort, sequences)
    order = np.random.default_rng(1).permutation(600)
    state = fitted(cohort.take(order), [sequences[i] for i in order], need, sparse.csr_array, **settings).state
    arrays = []
    text = json.dumps(state, allow_nan=False, default=lambda array: arrays.append(array) or {"#": len(arrays) - 1})
    assert all(array.dtype.kind in "if" for array in arrays)
    state = json.loads(text, object_hook=lambda item: arrays[item["#"]] if "#" in item else item)
    graph = SampleGraph.from_state(kmm.Graph(**settings), state)
    for i in range(12):
        for name, alone in batch_of(graph, cohort.take([i]), [sequences[i]]).items():
            np.testing.assert_array_equal(alone[0], together[name][i, : alone.shape[1]])


def test_sampled_neighbours_are_distinct_real_neighbours():
    cohort, _ = invented()
    sequences = single_steps(*range(60))
    batch = batch_of(fitted(cohort, sequences, "neighbours:10", **COLUMNS), cohort, sequences)
    for i, weights in enumerate(dense_weights(*demographics(cohort), 60, 0.2)):
        drawn = batch["neighbours"][i, 0, batch["real_neighbours"][i, 0] > 0, 0]
        assert len(set(drawn)) == len(drawn) == min(10, weights.sum())
        assert weights[drawn.astype(int)].all()


@pytest.mark.parametrize("named", [False, True])
def test_row_numbers_name_nobody_in_another_file(named):
    numbered, sequences = replace(cohort_of(list("012"), age=np.zeros(3)), named_patients=False), single_steps(1, 1, 4)
    training = replace(numbered, named_patients=named)
    graph = fitted(training, sequences, "neighbour_mean", features="age")
    assert batch_of(graph, training, sequences)["neighbour_mean"].ravel().tolist() == [2, 2, 2]
    assert batch_of(graph, numbered, single_steps(10, 10, 10))["neighbour_mean"].ravel().tolist() == [4, 4, 4]


def test_missing_and_unseen_features_are_counted():
    cohort = cohort_of(list("abc"), age=[1, 2, 9.0], ward=pd.array(["7", "7", "icu"], TEXT))
    graph = fitted(cohort, single_steps(10, 20, 40), "neighbour_mean", features=["age", "ward"], threshold=1)
    new = cohort_of(list("xyz"), age=[np.nan, 2, 2], ward=[7, 8, np.nan])
    attached = graph.attach("x", new, steps_of(single_steps(0, 2, 4)))
    assert attached.extras["neighbour_mean"][np.arange(3)].ravel().tolist() == [10, 2, 4]
    assert list(attached.counts.values()) == [1, 2, 2]


def test_dates_are_numbers():
    cohort = cohort_of(list("abc"), born=pd.to_datetime(["1950-01-01", "1950-01-02", "1990-01-01"]))
    sequences = single_steps(10, 20, 40)
    graph = fitted(cohort, sequences, "neighbour_mean", features="born")
    assert batch_of(graph, cohort, sequences)["neighbour_mean"].ravel().tolist() == [15, 15, 40]


@pytest.mark.parametrize("need", ["neighbour_mean", "neighbours:2", "whole_graph"])
@pytest.mark.parametrize("settings", [COLUMNS, {}])
def test_an_input_may_be_absent_everywhere(need, settings):
    cohort, sequences = invented(8)
    absent = [steps[:0] for steps in sequences]
    for training, new in ((absent, sequences), (sequences, absent), (absent, absent)):
        batch = batch_of(fitted(cohort, training, need, **settings), cohort, new)
        assert all(array.size and np.isfinite(array).all() for array in batch.values())
        assert not batch.get("real_neighbours", np.zeros(1)).any()
        np.testing.assert_array_equal(batch.get("neighbour_mean", batch["tokens"]), batch["tokens"])


def test_many_distinct_rows_are_capped_and_counted(monkeypatch):
    monkeypatch.setattr(edges, "MANY_GROUPS", 100)
    size = 6000
    cohort, sequences = cohort_of([f"p{i}" for i in range(size)]), single_steps(*range(size))
    tracemalloc.start()
    attached = fitted(cohort, sequences, "neighbour_mean", top_share=0.5).attach("x", cohort, steps_of(sequences))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * size**2
    assert attached.counts == {"graph: samples held to their 50 nearest distinct feature rows": size}
    assert attached.extras["neighbour_mean"][np.array([0, 3000])].ravel().tolist() == [25, 3000]


def test_mistakes_are_named():
    cohort, sequences = invented(8)
    with pytest.raises(kmm.KmmError, match=r"no column 'agee'\. Did you mean 'age'"):
        fitted(cohort, sequences, "neighbour_mean", features="agee")
    with pytest.raises(kmm.KmmError, match="Did you mean 'neighbour_mean'"):
        fitted(cohort, sequences, "neighbor_mean")
    with pytest.raises(kmm.KmmError, match="carry no weights"):
        fitted(cohort, sequences, "neighbours:4", weighted=True)
    with pytest.raises(kmm.KmmError, match="the limit is 4096"):
        fitted(*invented(8, width=4097), "neighbour_mean")
    graph = fitted(cohort, sequences, "neighbour_mean", **COLUMNS)
    with pytest.raises(kmm.KmmError, match="sample 1, column 'age'") as caught:
        batch_of(graph, replace(cohort, attributes=cohort.attributes.assign(age="elderly")), sequences)
    assert "elderly" not in str(caught.value)
    with pytest.raises(kmm.KmmError, match="saved with this model"):
        batch_of(graph, *invented(8, width=5))
