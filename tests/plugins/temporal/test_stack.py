import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

import kmm
from kmm.toolkit.files import Lazy
from kmm_temporal import stack
from kmm_temporal.stack import Stack


def vectors(matrix, rows=None, owners=None, samples=None):
    rows = np.arange(matrix.shape[0]) if rows is None else np.asarray(rows, int)
    owners = np.arange(len(rows)) if owners is None else owners
    return kmm.Records.of("vectors", pd.DataFrame({"row": rows, "item": 0}), owners, samples or len(rows), matrix)


def fitted(data, **settings):
    preparer = Stack(**settings)
    preparer.fit(data, np.arange(len(data)))
    return preparer


def tokens(preparer, data):
    return preparer.transform(data).arrays["tokens"][np.arange(len(data.frame))]


def test_standardises_like_scikit_learn_on_the_training_rows_read_in_blocks(monkeypatch):
    monkeypatch.setattr(stack, "_BLOCK_VALUES", 28)
    matrix = np.random.default_rng(0).normal([0, 5, -1000, 2], [1, 2, 3, 1], (60, 4)).astype(np.float32)
    asked = []
    lazy = Lazy(matrix.shape, matrix.dtype, lambda rows: asked.append(len(rows)) or matrix[rows])
    preparer = fitted(vectors(lazy, range(40)))
    held_out = preparer.transform(vectors(lazy, range(40, 60)))
    assert max(asked) == 7 and sum(asked) == 7 + 40
    found = held_out.arrays["tokens"][np.arange(20)]
    assert found.dtype == np.float32
    assert found == pytest.approx(StandardScaler().fit(matrix[:40].astype(float)).transform(matrix[40:]), abs=1e-4)


def test_unit_length_makes_the_mean_squared_length_one():
    data = vectors(np.random.default_rng(0).normal(3, 7, (40, 300)).astype(np.float32))
    assert (tokens(fitted(data, unit_length=True), data) ** 2).sum(axis=1).mean() == pytest.approx(1, abs=1e-4)


def test_constant_and_nearly_dead_features_stay_moderate():
    matrix = np.random.default_rng(0).normal(size=(51, 7)).astype(np.float32)
    matrix[:, 0], matrix[:, 1], matrix[0, 1], matrix[50, :2] = 0.1, 0, 1e-6, 1.1
    found = tokens(fitted(vectors(matrix, range(50))), vectors(matrix, [50]))[0]
    assert found[0] == pytest.approx(1)
    assert 5 < found[1] < 20


def test_batches_keep_order_and_mask_absent_samples():
    data = vectors(np.array([[1, 2], [3, 4], [5, 6]]), [2, 0, 1], [0, 0, 2], 3)
    batch = fitted(data, standardise=False).transform(data).batch(np.arange(3), 2)
    assert batch["tokens"].tolist() == [[[5, 6], [1, 2]], [[0, 0], [0, 0]], [[3, 4], [0, 0]]]
    assert batch["mask"].tolist() == [[True, True], [False, False], [True, False]]


def test_the_state_never_holds_the_mean_of_a_few_patients():
    preparer = Stack()
    preparer.fit(vectors(np.random.default_rng(0).normal(size=(8, 3))), np.arange(8) // 2)
    assert not preparer.state["mean"].any()


def test_another_width_is_refused_unless_there_are_no_vectors():
    preparer = fitted(vectors(np.eye(6)))
    with pytest.raises(kmm.KmmError, match=r"4 values each.*vectors of 6"):
        preparer.transform(vectors(np.eye(4)))
    assert tokens(preparer, vectors(np.empty((0, 0)), samples=2)).shape == (0, 6)


def test_a_gap_in_a_vector_is_refused():
    with pytest.raises(kmm.KmmError, match="missing or infinite"):
        fitted(vectors(np.full((6, 2), np.nan)))
