"""The ways into a recipe other than a run."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score

import kmm
from invented_cohorts import small_recipe, visits


def test_the_classifier_works_in_cross_val_score():
    data = visits(600)
    features, labels = data.drop(columns=["event", "side"]), data["event"].map({0: "no", 1: "yes"})
    scores = cross_val_score(
        kmm.Classifier(small_recipe()), features, labels, groups=data["patient"], cv=GroupKFold(2), scoring="roc_auc"
    )
    assert scores.mean() > roc_auc_score(data["event"], data["risk"]) - 0.06


@pytest.mark.portable
def test_the_assembled_network_trains_with_keras_and_saves(tmp_path):
    import keras

    network, train, validation, test = kmm.assemble(small_recipe(train__learning_rate=0.01), data := visits(600))
    keras.utils.set_random_seed(0)  # Keras's fit shuffles the batches, and the recipe's seed does not reach that.
    history = network.fit(
        train, validation_data=validation, epochs=10, callbacks=[keras.callbacks.TerminateOnNaN()], verbose=0
    )
    assert history.history["val_loss"][-1] < 0.5
    for side in (train, test):
        rows, scores = data.set_index("visit").loc[side.ids], network.predict(side, verbose=0)[:, 0]
        assert np.array_equal(np.concatenate([side[batch][1][:, 0] for batch in range(len(side))]), rows["event"])
        assert np.corrcoef(scores, rows["risk"])[0, 1] > 0.8
    network.save(tmp_path / "network.keras")
    again = keras.saving.load_model(tmp_path / "network.keras", compile=False)
    assert np.allclose(again.predict_on_batch(test[0][0]), network.predict_on_batch(test[0][0]), atol=1e-6)


def test_a_simulation_replaces_only_an_earlier_one(tmp_path):
    folder = kmm.simulate("smart", tmp_path / "invented", patients=30)
    (folder / "notes.txt").write_text("mine")
    assert len(kmm.cohort("smart", kmm.simulate("smart", folder, patients=40))) == 40
    assert kmm.cohort("smart", folder / "patients.csv").simulated
    assert (folder / "notes.txt").exists()
    with pytest.raises(kmm.KmmError, match="holds other files"):
        kmm.simulate("smart", tmp_path)
