"""Both papers' models from their recipe files and raw simulated data to a saved model in another process."""

import importlib.util
import shutil

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_cohorts import command, finish, fitted, start
from kmm.recipe.documents import shipped

pytestmark = pytest.mark.download

QUICK = {"train.epochs": 1, "evaluate": {"holdout": 0.3, "baselines": False, "explain": False}}
SMALL = {
    "inputs.films.encode.densenet.size": 32,
    "inputs.notes.encode.bert.weights": "google/bert_uncased_L-2_H-128_A-2",
}
PREDICT = """
import sys, kmm
for name, data in (("smart", "smart/patients.csv"), ("must", "mimic")):
    kmm.load(f"moved/{name}", backend=sys.argv[1]).predict(data).to_csv(f"{name}-{sys.argv[1]}.csv", index=False)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("papers")
    kmm.simulate("smart", folder / "smart", 80)
    kmm.simulate("mimic", folder / "mimic", 45)
    return folder


def shortened(name):
    recipe = kmm.Recipe.load(name).override(QUICK)
    return recipe.override({key: value for key, value in SMALL.items() if key.split(".")[1] in recipe.inputs})


@pytest.fixture(scope="module")
def runs(folder):
    """Trained on copies of the data that are then deleted, and moved to another folder."""
    found = {}
    for name, data in (("smart", "smart"), ("must", "mimic")):
        copy = shutil.copytree(folder / data, folder / "training")
        kmm.run(shortened(name), copy, folder / name / "run")
        shutil.rmtree(copy)
        found[name] = kmm.Run(shutil.move(folder / name / "run", folder / "moved" / name))
    return found


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_saved_models_score_raw_files_in_a_new_process_on_any_backend(folder, runs, backend):
    if importlib.util.find_spec(backend) is None:
        pytest.skip(f"{backend} is not installed")
    hidden = "" if backend == "tensorflow" else "import sys; sys.modules['tensorflow'] = None"
    finish(start("-c", hidden + PREDICT, backend, cwd=folder, KMM_CACHE=str(folder / f"cache-{backend}")))
    for name, run in runs.items():
        risks = pd.read_csv(folder / f"{name}-{backend}.csv", index_col="id")["risk"]
        assert np.isfinite(risks).all()
        tolerance = 1e-5 if backend == run.provenance["backend"] else 1e-4
        assert risks[run.predictions["id"]].to_numpy() == pytest.approx(run.predictions["risk"], abs=tolerance)


def test_a_run_says_that_it_was_simulated_and_prints_no_chatter(folder, runs, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)  # TensorFlow sets it in this process as it loads
    assert "simulated" in runs["must"].report.read_text().lower()
    _, err = command("predict", "moved/smart", "--data", "smart", "--out", "quiet.csv", cwd=folder)
    assert "simulated" in err
    # On processors where TensorFlow uses oneDNN, it says so before it has read its log level.
    expected = ("samples lie outside the training data", "oneDNN custom operations", "absl::InitializeLog")
    lines = [line for line in err.splitlines() if not any(words in line for words in expected)]
    assert all(line.startswith(("This model", "clinical:", "report:")) for line in lines), err


def test_one_admission_is_scored_alike_alone_and_explained_by_day_film_and_note(folder, runs):
    held = runs["must"].predictions.iloc[0]
    table = kmm.explain(runs["must"].model, folder / "mimic", held["id"])
    assert table["risk"].iloc[0] == pytest.approx(held["risk"], abs=1e-5)
    assert {"input", "variable", "day", "film", "note"} <= set(table["level"])
    assert np.isfinite(table["without"]).all()


def test_a_graph_model_keeps_patients_in_a_file_of_their_own(runs, tmp_path):
    assert not (runs["must"].folder / "model.patient-data.kmm").stat().st_mode & 0o077
    with pytest.raises(kmm.KmmError, match=r"model\.patient-data\.kmm is not beside it"):
        kmm.load(shutil.copy(runs["must"].folder / "model.kmm", tmp_path))


def test_other_pretrained_weights_are_refused(folder, runs):
    from dataclasses import replace

    model = runs["must"].model
    other = replace(model, checkpoints=model.checkpoints | {"notes": {"name": "theirs", "sha256": "0" * 64}})
    with pytest.raises(kmm.KmmError, match="not the weights"):
        other.predict(folder / "mimic")


def architectures():
    """One recipe for each distinct set of plugins among those shipped."""
    found = {}
    for name in shipped():
        recipe = kmm.Recipe.load(name)
        if name.startswith(("must/", "smart/")) and not recipe.variants and recipe.outcome["kind"] == "binary":
            steps = {step.name for spec in recipe.inputs.values() for step in spec.encode or ()} - {"bert", "densenet"}
            found.setdefault((frozenset(steps), recipe.fusion.name), name)
    return sorted(found.values())


@pytest.mark.parametrize("name", architectures())
def test_every_architecture_trains_saves_and_reloads(folder, name, tmp_path):
    import keras

    if "spektral" in name and not (keras.backend.backend() == "tensorflow" and importlib.util.find_spec("spektral")):
        pytest.skip("this needs Spektral, on TensorFlow")
    model, test = fitted(shortened(name), folder / ("mimic" if name.startswith("must") else "smart"))
    model.save(tmp_path / "model.kmm")
    risks = model.score(test).predictions["risk"]
    assert np.ptp(risks) > 0
    again = kmm.load(tmp_path).score(test.take(np.array([2, 0])))
    assert again.predictions["risk"] == pytest.approx(risks[[2, 0]], abs=1e-5)
