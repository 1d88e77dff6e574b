"""Keras callbacks and TensorBoard in a run."""

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_cohorts import fitted, small_recipe, visits
from kmm.network.watching import watched_by
from kmm.toolkit.layers import keras

DATA = visits(120)
RECIPE = small_recipe(inputs__note=None, train__epochs=4, train__patience=None)


@pytest.mark.portable
def test_watching_changes_nothing(tmp_path):
    plain, test = fitted(RECIPE, DATA)
    batches = []
    callbacks = [
        keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: batches.append(batch)),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
    ]
    with watched_by(callbacks, None):
        watched, _ = fitted(RECIPE, DATA)
    np.testing.assert_allclose(watched.score(test).predictions["risk"], plain.score(test).predictions["risk"], 1e-5)
    assert batches == [0, 1, 2] * 4
    expected = [epoch.validation for epoch in plain.blend.network.learner.epochs]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "log.csv")["val_loss"], expected, 1e-5)
    assert (tmp_path / "best.keras").exists()


@pytest.mark.portable
def test_callbacks_steer_each_bag_anew_and_tensorboard_gets_the_losses(tmp_path):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    halving = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    stopping = keras.callbacks.EarlyStopping(patience=2, min_delta=100)  # only a first epoch is ever an improvement
    recipe = RECIPE.override({"train.bags": 2})
    run = kmm.run(recipe, DATA, tmp_path / "run", callbacks=[halving, stopping], tensorboard=tmp_path / "logs")
    curves = pd.read_csv(run.folder / "tables" / "learning_curves.csv")
    assert curves["epoch"].tolist() == [1, 2, 3] * 2
    assert run.provenance["callbacks"] == ["LearningRateScheduler", "EarlyStopping"]

    logs = EventAccumulator(str(tmp_path / "logs" / "small" / "fold-0" / "bag-1"))
    logs.Reload()
    logged = {tag: [event.tensor_proto.float_val[0] for event in logs.Tensors(tag)] for tag in logs.Tags()["tensors"]}
    assert logged["learning_rate"] == pytest.approx([0.015, 0.0075, 0.00375])
    assert logged["val_loss"] == pytest.approx(curves["validation"][3:], abs=1e-5)
    with pytest.raises(kmm.KmmError, match="another list of callbacks"):
        kmm.run(recipe, DATA, tmp_path / "run")


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"callbacks": [print]}, "list of Keras callbacks"),
        ({}, {"tensorboard": True}, "folder for the logs"),
        ({"learners": ["logistic"], "train.blend": None}, {"tensorboard": "logs"}, "has none"),
    ],
)
def test_what_cannot_watch_is_refused(changes, options, message):
    with pytest.raises(kmm.KmmError, match=message):
        kmm.run(RECIPE.override(changes), DATA, **options)
