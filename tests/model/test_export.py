"""An exported model gives its original's predictions, without Keras. tests/test_light.py has the papers' models."""

import itertools
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import invented_outcomes
import kmm
from invented_cohorts import finish, fitted, small_recipe, start, visits
from invented_networks import tiny_bert, tiny_densenet
from kmm.base import registry
from kmm.toolkit.layers import ops

STORED = Path(__file__).parents[1] / "stored"
QUICK = {"train.epochs": 1, "train.bags": 1, "evaluate.holdout": 0.2, "evaluate.explain": False}
WITHOUT_KERAS = """
import sys
sys.modules.update(dict.fromkeys(["keras", "tensorflow", "jax", "torch", "sklearn", "huggingface_hub", "lightgbm"]))
from kmm.cli.main import main
for folder in sys.argv[1:]:
    given = [f"{folder}/exported.kmm", f"--data={folder}/samples.csv"]
    main(["predict", *given, f"--out={folder}/risks.csv"])
    main(["explain", *given, "--id=v00003", f"--out={folder}/page.html"])
"""


def assert_alike(predictions, wanted):
    pd.testing.assert_frame_equal(predictions, wanted, atol=1e-5, rtol=0)
    assert predictions.attrs == wanted.attrs


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    """The defaults on a table, notes and events, of which some samples lack each."""
    folder, samples, rng = tmp_path_factory.mktemp("default"), visits(150).assign(day=100), np.random.default_rng(0)
    samples.loc[5, ["marker", "noise", "ward"]] = None
    samples.to_csv(folder / "samples.csv", index=False)
    owners = samples["visit"].repeat(rng.integers(0, 4, len(samples)) ** 3)
    labs = pd.DataFrame({"visit": owners, "code": rng.choice(["urea", "sodium"], len(owners))})
    labs.assign(time=rng.integers(1, 99, len(labs)), value=rng.normal(size=len(labs))).to_csv(folder / "labs.csv")
    inputs = {
        "clinical": kmm.Table(columns=["marker", "noise", "ward"]),
        "note": kmm.Text(column="note"),
        "labs": kmm.Events(file="labs.csv"),
    }
    data = {"samples": "samples.csv", "id": "visit", "patient": "patient", "time": "day"}
    recipe = kmm.Recipe(data=data, outcome={"column": "event"}, inputs=inputs).override(QUICK | {"train.bags": 2})
    model = fitted(recipe, folder)[0]
    model.export(folder / "exported.kmm")
    return folder, model, model.predict(folder / "samples.csv")


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """A BiLSTM, a transformer, and a frozen DenseNet and BERT, whose folders are gone after the export."""
    folder, samples, rng = tmp_path_factory.mktemp("pretrained"), visits(60), np.random.default_rng(0)
    for number in range(4):
        Image.fromarray(rng.integers(256, size=(40, 36), dtype=np.uint8)).save(folder / f"{number}.png")
    samples.assign(film=rng.choice(["0.png", "1.png", "2.png", "3.png", ""], 60)).to_csv(folder / "samples.csv")
    bert, densenet = (publish(tmp_path_factory.mktemp("weights")) for publish in (tiny_bert, tiny_densenet))
    recipe = small_recipe(
        data__samples="samples.csv",
        train__epochs=1,
        inputs__note__encode=[{"embedding": {"width": 4}}, {"bilstm": {"units": 3, "output": "steps"}}, "pool"],
        inputs__pieces=kmm.Text(column="note", encode=[{"bert": {"weights": bert, "length": 16, "chunks": 2}}]),
        fusion={"transformer": {"width": 8, "heads": 2}},
        inputs__film=kmm.Image(column="film", encode=[{"densenet": {"weights": densenet, "size": 32}}]),
        # These random encoders' vectors hardly differ, so standardising them would leave little but their rounding.
        inputs__pieces__prepare=[{"stack": {"standardise": False}}],
        inputs__film__prepare=[{"stack": {"standardise": False}}],
    )
    model = fitted(recipe, folder)[0]
    model.export(folder / "exported.kmm")
    wanted = model.predict(folder / "samples.csv")
    cohorts = [each.read(folder, "predict") for each in (model, kmm.load(folder / "exported.kmm"))]
    for key in ("pieces:vectors", "film:vectors"):
        vectors, exported = (cohort.inputs[key].matrix for cohort in cohorts)
        assert np.abs(exported - vectors).max() < 1e-6 * np.abs(vectors).max()
    for weights in (bert, densenet):
        shutil.rmtree(weights)
    return folder, model, wanted


def test_it_predicts_and_explains_where_keras_cannot_be_imported(default, pretrained):
    finish(start("-c", WITHOUT_KERAS, default[0], pretrained[0]))
    for folder, _, wanted in (default, pretrained):
        assert wanted["risk"].std() > 1e-3
        assert pd.read_csv(folder / "risks.csv")["risk"].to_numpy() == pytest.approx(wanted["risk"], abs=1e-5)
        assert "v00003" in (folder / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["default", "pretrained"])
def test_a_risk_is_the_same_alone_in_any_order_and_from_any_thread(kind, request):
    folder, _, wanted = request.getfixturevalue(kind)
    model = kmm.load(folder / "exported.kmm")
    assert_alike(model.predict(folder / "samples.csv"), wanted)
    cohort = model.read(folder / "samples.csv", "predict")
    batches = [np.array([row]) for row in range(30)] + [np.random.default_rng(0).permutation(len(cohort))]
    with ThreadPoolExecutor(4) as threads:
        scored = list(threads.map(lambda rows: model.score(cohort.take(rows)), batches))
    risks = np.concatenate([each.predictions["risk"] for each in scored])
    assert risks == pytest.approx(wanted["risk"][np.concatenate(batches)], abs=1e-6)
    assert_alike(pickle.loads(pickle.dumps(model)).predict(folder / "samples.csv"), wanted)


def test_it_can_be_updated_and_stays_exported(pretrained, tmp_path):
    folder = pretrained[0]
    updated = kmm.update(folder / "exported.kmm", folder / "samples.csv", tmp_path)
    assert updated.provenance["backend"] is None
    assert set(updated.model.exported) == {"pieces", "film"}
    assert updated.model.predict(folder / "samples.csv")["risk"].mean() == pytest.approx(
        visits(60)["event"].mean(), 0.01
    )


@pytest.mark.parametrize("name", ["competing", "multiclass", "ordinal", "multilabel", "symmetric"])
def test_every_kind_of_outcome(name, tmp_path):
    table, recipe, _ = getattr(invented_outcomes, name)(200)
    model = fitted(recipe.override(QUICK), table)[0]
    model.export(tmp_path / "exported.kmm")
    assert_alike(kmm.load(tmp_path / "exported.kmm").predict(table), model.predict(table))


def test_the_other_encoders_and_fusion(tmp_path):
    words = [{"embedding": {"width": 4}}, {"cnn": {"filters": 4}}, {"lstm": {"units": 3}}]
    recipe = small_recipe(
        train__epochs=1,
        train__calibrate=False,
        inputs__clinical__encode=["mlp", "summary"],
        inputs__note__encode=words,
        fusion="co_attention",
    )
    model = fitted(recipe, samples := visits(60))[0]
    model.export(tmp_path / "exported.kmm")
    assert_alike(kmm.load(tmp_path / "exported.kmm").predict(samples), model.predict(samples))


def test_trees_split_categories_and_terms_as_lightgbm_does(tmp_path):
    samples, rng = visits(1500), np.random.default_rng(0)
    wards = rng.integers(12, size=len(samples))
    samples = samples.assign(ward=[f"w{ward}" for ward in wards], event=samples["event"] ^ (wards % 3 == 0))
    changes = {"learners": ["lightgbm"], "train.blend": None, "train.bags": 2, "inputs.note.encode": None}
    model = fitted(small_recipe().override(changes), samples)[0]
    model.export(tmp_path / "exported.kmm")
    exported, new = kmm.load(tmp_path / "exported.kmm"), visits(300, seed=1)
    new["ward"] = [f"w{ward}" for ward in rng.integers(13, size=len(new))]  # the last is new to the model
    assert len(exported.blend.members[0].learner.state["onnx"]["category_splits"]) > 3
    assert exported.predict(new)["risk"].to_numpy() == pytest.approx(model.predict(new)["risk"], abs=1e-12)


@pytest.mark.parametrize(
    "name", [pytest.param("format-1", marks=pytest.mark.portable), "format-1-blend", "format-2-cox"]
)
def test_stored_models_on_any_backend(name, tmp_path):
    model, data = kmm.load(STORED / name), STORED / name / "held-out.csv"
    model.export(tmp_path / "exported.kmm")
    assert_alike(kmm.load(tmp_path / "exported.kmm").predict(data), model.predict(data))
    assert (tmp_path / "exported.patient-data.kmm").exists() == (model.recipe.graph is not None)


def test_only_an_earlier_export_is_replaced(default, tmp_path):
    model = kmm.load(shutil.copy(STORED / "format-2-cox/model.kmm", tmp_path))
    for name in ("model.kmm", shutil.copy(default[0] / "samples.csv", tmp_path)):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(kmm.KmmError, match="is not an exported model"):
            model.export(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    model.export(shutil.copy(default[0] / "exported.kmm", tmp_path))
    assert kmm.load(tmp_path / "exported.kmm").recipe.target.name == "survival"


def test_a_graph_models_own_patient_data_are_not_replaced(tmp_path):
    folder = shutil.copytree(STORED / "format-1", tmp_path / "run")
    with pytest.raises(kmm.KmmError, match=r"model\.patient-data\.kmm belongs to another model"):
        kmm.load(folder).export(folder / "model.onnx")


def test_an_exported_model_has_no_vectors(default):
    with pytest.raises(kmm.KmmError, match="gives only its scores"):
        kmm.load(default[0] / "exported.kmm").embed(default[0] / "samples.csv")


class Unconvertible(kmm.Encoder):
    def call(self, tokens, mask):
        return tokens + ops.erfinv(ops.tanh(tokens) / 2), mask


class Unsteady(kmm.Encoder):
    traces = itertools.count()

    def call(self, tokens, mask):
        return tokens + next(self.traces) / 100, mask


@pytest.mark.parametrize(
    ("encoder", "reason"), [(Unconvertible, "odd uses TensorFlow's Erfinv"), (Unsteady, "results differ from Keras's")]
)
def test_what_cannot_be_exported_is_refused_by_name_and_nothing_is_written(encoder, reason, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_classes", dict(registry._classes))
    kmm.register("odd")(encoder)
    recipe = small_recipe(train__epochs=1, inputs__note=None, inputs__clinical__encode=["odd"])
    with pytest.raises(kmm.KmmError, match=f"The network of odd, concat cannot be exported: .*{reason}"):
        fitted(recipe, visits(60))[0].export(tmp_path / "exported.kmm")
    assert not list(tmp_path.iterdir())
