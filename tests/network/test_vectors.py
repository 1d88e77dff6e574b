"""`Model.embed` and `kmm embed`."""

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_cohorts import fitted, small_recipe, visits
from kmm.runs.embedding import write_vectors

NEW = visits(40, seed=1).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def model():
    return fitted(small_recipe(train__epochs=2, train__bags=2, train__calibrate=False), visits(200))[0]


@pytest.mark.portable
def test_the_last_layer_turns_the_fused_vector_into_the_risk_of_the_same_id(model):
    vectors = model.embed(NEW)
    assert vectors["id"].tolist() == NEW["visit"].tolist()
    bags = zip(
        np.split(vectors.filter(like="fused_").to_numpy(), 2, axis=1),
        model.blend.network.learner.state["bags"],
        strict=True,
    )
    score = np.mean([fused @ weights["score/kernel"] + weights["score/bias"] for fused, weights in bags], axis=0)
    np.testing.assert_allclose(1 / (1 + np.exp(-score[:, 0])), model.predict(NEW)["risk"], atol=1e-5)
    pd.testing.assert_frame_equal(model.embed(NEW[:1]), vectors[:1], atol=1e-5)


@pytest.mark.portable
def test_an_inputs_vector_follows_that_input_alone_and_is_zero_without_it(model):
    vectors, without = model.embed(NEW), model.embed(NEW.assign(note=NEW["note"].where(np.arange(40) > 9)))
    pd.testing.assert_frame_equal(vectors.filter(like="input_clinical"), without.filter(like="input_clinical"))
    assert vectors.filter(like="input_note")[:10].to_numpy().any()
    assert not without.filter(like="input_note")[:10].to_numpy().any()
    assert np.corrcoef(vectors["input_clinical_0"], NEW["marker"])[0, 1] > 0.99  # the table goes in as it is scaled


def test_the_file_is_private_and_replaces_only_its_own_kind(model, tmp_path):
    for _ in range(2):
        write_vectors(model, NEW, tmp_path / "vectors.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "vectors.parquet"), model.embed(NEW), check_dtype=False)
    assert (tmp_path / "vectors.parquet").stat().st_mode & 0o077 == 0
    NEW.to_parquet(tmp_path / "visits.parquet")
    with pytest.raises(kmm.KmmError, match="not an earlier result"):
        write_vectors(model, NEW, tmp_path / "visits.parquet")


def test_a_model_without_a_network_says_so():
    model, _ = fitted(small_recipe(learners=["logistic"], train__blend=None), visits(200))
    with pytest.raises(kmm.KmmError, match="no network"):
        model.embed(NEW)
