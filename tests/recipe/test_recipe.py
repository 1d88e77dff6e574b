import copy
import pickle

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import kmm
from kmm.recipe.documents import shipped

BASE = """
data: {samples: visits.csv, id: visit}
outcome: {column: mace, positive: yes}
inputs:
  clinical: {kind: table, columns: [age, no, 2020]}
  report: {kind: text, column: report, encode: [embedding, {bilstm: {units: 100, dropout: 0.2}}]}
fusion: {concat: {units: [8], dropout: 0.1}}
train: {epochs: 20, learning_rate: 1e-3}
evaluate: {folds: 5}
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "base.yaml").write_text(BASE)

    def load(text, name="child.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return kmm.Recipe.load(tmp_path / name)

    return load


def test_python_objects_and_yaml_give_the_same_recipe():
    from kmm_outcomes.binary import Binary
    from kmm_tables.tables import Tables

    built = kmm.Recipe(
        data=Tables("visits.csv", id="visit"),
        outcome=Binary("mace", positive="yes"),
        inputs={
            "clinical": kmm.Table(columns=["age", "no", "2020"]),
            "report": kmm.Text(column="report", encode=["embedding", {"bilstm": {"units": 100, "dropout": 0.2}}]),
        },
        fusion={"concat": {"units": [8], "dropout": 0.1}},
        train=kmm.Train(epochs=20, learning_rate=0.001),
        evaluate=kmm.Evaluate(folds=5),
    )
    assert built == kmm.Recipe.from_yaml(BASE) == kmm.Recipe.from_yaml(built.to_yaml())
    assert yaml.safe_load(built.to_yaml()) == built.to_dict()
    assert copy.deepcopy(built) == pickle.loads(pickle.dumps(built)) == built


def test_a_recipe_cannot_be_changed():
    recipe = kmm.Recipe.from_yaml(BASE)
    for change in (
        lambda: setattr(recipe, "name", "other"),
        lambda: setattr(recipe.train, "epochs", 1),
        lambda: recipe.inputs.pop("report"),
        lambda: recipe.data.update(id="other"),
        lambda: recipe.fusion.settings.clear(),
    ):
        with pytest.raises((TypeError, AttributeError, ValueError)):
            change()
    recipe.override(["train.epochs=1"])
    assert recipe == kmm.Recipe.from_yaml(BASE)


def test_extends_merges_maps_and_replaces_the_rest(load, tmp_path):
    child = load(
        "extends: ../base.yaml\ninputs: {clinical: null, report: {encode: [cnn]}}\n"
        "fusion: {concat: {units: [4]}}\ntrain: {patience: null}\nevaluate: {split: side, baselines: null}",
        "deeper/child.yaml",
    ).to_dict()
    assert child["name"] == "child"
    assert child["data"]["folder"] == str(tmp_path)
    assert child["inputs"] == {"report": {"kind": "text", "encode": ["cnn"], "column": ["report"]}}
    assert child["fusion"] == {"concat": {"units": [4], "dropout": 0.1}}
    assert child["train"] == {"epochs": 20, "patience": None, "learning_rate": 0.001}
    assert child["evaluate"] == {"split": "side", "baselines": False}
    assert load("extends: base.yaml\nfusion: {transformer: {width: 8}}").to_dict()["fusion"] == {
        "transformer": {"width": 8}
    }


@pytest.mark.parametrize("step", ["bilstm", "1.bilstm"])
def test_set_reaches_into_a_chain(step):
    changed = kmm.Recipe.from_yaml(BASE).override([f"inputs.report.encode.{step}.units=4"])
    assert changed.to_dict()["inputs"]["report"]["encode"] == ["embedding", {"bilstm": {"units": 4, "dropout": 0.2}}]


def test_set_applies_last_to_each_variant_that_has_the_place():
    study = kmm.Recipe.load("must/table1").override(["train.epochs=2", "inputs.films.encode.densenet.size=64"])
    for name in study.variants:
        variant = study.variant(name)
        assert variant.train.epochs == 2
        assert ("films" not in variant.inputs) == (name in ("stgnn-ehr", "st-transformer-ehr", "cn-transformer"))
        assert "films" not in variant.inputs or variant.inputs["films"].encode[0].settings == {"size": 64}
    assert kmm.Recipe.from_yaml(study.to_yaml()) == study


def test_a_study_that_is_extended_passes_the_changes_to_its_variants(load):
    study = load(
        "extends: must/table1\ndata: {days: 7}\ninputs: {films: {encode: [{densenet: {size: 64}}, graphsage]}}"
    )
    variant = study.variant("stgnn-image").to_dict()
    assert variant["data"]["days"] == 7
    assert variant["inputs"]["films"]["encode"] == [{"densenet": {"size": 64}}, "graph_gru"]


def test_a_variant_extends_a_recipe_in_python_too():
    study = kmm.Recipe.from_dict({"extends": "smart", "variants": {"v-nn": {"extends": "smart/v-nn"}}})
    assert list(study.variant("v-nn").inputs) == ["clinical"]


def test_a_file_that_a_child_adds_lies_beside_the_child(load, tmp_path):
    (tmp_path / "deeper").mkdir()
    (tmp_path / "deeper" / "notes.csv").touch()
    child = load("extends: ../base.yaml\ninputs: {notes: {kind: text, file: notes.csv}}", "deeper/child.yaml")
    assert child.inputs["notes"].file == str(tmp_path / "deeper" / "notes.csv")


@pytest.mark.parametrize("name", shipped())
def test_shipped_recipes_survive_yaml(name):
    recipe = kmm.Recipe.load(name)
    assert kmm.Recipe.from_yaml(recipe.to_yaml()) == recipe


def test_all_problems_are_reported_together(load):
    with pytest.raises(kmm.KmmError) as caught:
        load("extends: base.yaml\ntrian: {}\ntrain: {epoch: 2, batch_size: 0}\ninputs: {film: {kind: imag}}")
    message = str(caught.value)
    assert len(caught.value.problems) == 4
    assert all(f"Did you mean {word!r}" in message for word in ("train", "epochs", "image"))
    assert "train.batch_size: should be greater than or equal to 1, but is 0" in message


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("extends: child.yaml", "cycle"),
        ("extends: smrt", "Did you mean 'smart'"),
        ("extends: base.yaml\ninputs: {reprot: null}", "Did you mean 'report'"),
        ("extends: base.yaml\ntrain: {}\ntrain: {}", "line 3.*twice"),
        ("extends: base.yaml\ntrain: {epochs: true}", "should be a number"),
        ("extends: base.yaml\nevaluate: {folds: 3, split: side}", "one way"),
        ("extends: base.yaml\nvariants: {../up: {}}", "cannot name"),
        ("extends: base.yaml\nvariants: {a: {train: {epoch: 1}}}", "variants.a: train.epoch"),
        ("inputs:\n  a: [1\n", "line 3"),
        ("name: !!python/object/apply:os.getcwd []", "line 1"),
        ("- just a list", "not a recipe"),
        ("name: caf\xe9".encode("cp1252"), "UTF-8"),
        pytest.param("#" * 34_000_000, "limit", id="large"),
        pytest.param("a: " + "[" * 50 + "]" * 50, "limits", id="deep"),
        pytest.param(BOMB, "limits", id="aliases"),
        ("a: &a [*a]", "limits"),
    ],
)
def test_mistakes_are_named(load, text, expected):
    with pytest.raises(kmm.KmmError, match=expected):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows(load, encoding):
    assert load(BASE.replace("\n", "\r\n").encode(encoding)) == load(BASE)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.text(st.characters(exclude_categories=["Cs"]), min_size=1) | st.sampled_from(["1e3", "010", "null", "<<", "on"])
)
def test_any_column_name_survives_yaml(name):
    recipe = kmm.Recipe(outcome={"column": name}, inputs={"a": kmm.Table(columns=[name])})
    assert kmm.Recipe.from_yaml(recipe.to_yaml()).inputs["a"].columns == (name,)


_ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(["a", "table", "concat"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "kind", "encode"]), inner),
    max_leaves=4,
)
_PLACES = ["data", "outcome", "inputs", "inputs.report", "inputs.report.encode", "inputs.report.encode.0", "graph"]
_PLACES += [
    "fusion",
    "fusion.concat",
    "train",
    "evaluate.baselines",
    "variants",
    "variants.a",
    "variants.a.inputs",
    "lead",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.sampled_from(_PLACES), _ANYTHING)
def test_any_value_anywhere_is_accepted_or_clearly_refused(place, value):
    try:
        recipe = kmm.Recipe.from_yaml(BASE).override({place: value})
    except kmm.KmmError as error:
        assert error.problems
    else:
        assert kmm.Recipe.from_yaml(recipe.to_yaml()) == recipe
