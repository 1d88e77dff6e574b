"""Format 2 stores weights by name, so the names must not depend on the process, the backend or the order of making."""

import json
from importlib.util import find_spec

import numpy as np
import pytest

import kmm
from invented_cohorts import finish, fitted, small_recipe, start, visits
from invented_networks import Stranger, names_of, tiny_bert, tiny_densenet
from kmm.base.archive import read_state, write_state
from kmm.network import layers
from kmm.network.weight_names import weight_names
from kmm.toolkit.layers import keras
from kmm_image.densenet import DenseNet
from kmm_text.bert import Bert

STRANGERS_NAMES = [
    "attention/kernel", "attention/kernel.1", "attention/kernel.2", "attention/kernel.3", "by_side/left/kernel",
    "by_side/right/kernel", "gate/kernel", "hidden/kernel", "scale", "shift", "stack/0/kernel", "stack/1/kernel",
    "tower/layers/0/kernel", "tower/layers/1/kernel", "variable",
]  # fmt: skip


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    recipe = small_recipe(fusion={"transformer": {"width": 8, "heads": 2}}, train__epochs=1)
    model, _ = fitted(recipe, visits(150))
    path = tmp_path_factory.mktemp("names") / "model.kmm"
    model.save(path)
    return path


@pytest.mark.portable
def test_layers_made_in_another_order_get_their_own_weights(saved, monkeypatch):
    before = kmm.load(saved)
    expected, order = before.predict(visits(20, 1))["risk"], [weight.path for weight in before.network.weights]

    class MergeFirst(layers.Attention):
        def __init__(self, width, *arguments, name):
            made = original(width, *arguments, name=name)
            keras.Layer.__init__(self, name=name)
            parts = "merge key value query attention_norm feed_forward_norm widen narrow dropout heads head_width"
            for part in parts.split():
                setattr(self, part, getattr(made, part))

    original = layers.Attention
    monkeypatch.setattr("kmm_fusion.transformer.Attention", MergeFirst)
    swapped = kmm.load(saved)
    assert [weight.path for weight in swapped.network.weights] != order
    assert swapped.predict(visits(20, 1))["risk"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fusion/attention/query/kernel": None}, "1 are missing, such as fusion/attention/query/kernel"),
        ({"fusion/gate": np.zeros(2)}, "1 have no place in the network, such as fusion/gate"),
        ({"score/bias": np.zeros(2)}, "1 have another shape, such as score/bias"),
    ],
)
def test_weights_that_are_not_the_networks_are_refused_by_name(saved, tmp_path, change, message):
    state = read_state(saved, "a model")
    bags = state["blend"]["members"][0]["state"]["bags"]
    bags.append({name: values for name, values in (bags[0] | change).items() if values is not None})
    write_state(tmp_path / "model.kmm", state)
    with pytest.raises(kmm.KmmError, match=f"model.kmm: .*{message}.*train it again"):
        kmm.load(tmp_path / "model.kmm")


def test_a_strangers_unnamed_and_private_parts_keep_their_names_in_any_order():
    forwards, backwards = names_of(Stranger()), names_of(Stranger(backwards=True))
    assert sorted(forwards) == STRANGERS_NAMES
    assert forwards == backwards  # each weight is filled with a number of its own


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_they_are_the_same_in_another_process_on_any_backend(backend, tmp_path, request):
    if not find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    code = """
import json, sys
from kmm.base.process import quieten_tensorflow
quieten_tensorflow()
from invented_networks import Stranger, names_of
from kmm_text.bert import Bert
print(json.dumps([names_of(Stranger()), names_of(Bert(sys.argv[1], length=8, trainable=True), (8,), "int32")]))
"""
    folder = tiny_bert(tmp_path)
    process = start("-c", code, folder, cwd=request.config.rootpath / "tests", KERAS_BACKEND=backend)
    expected = [names_of(Stranger()), names_of(Bert(folder, length=8, trainable=True), (8,), "int32")]
    assert json.loads(finish(process)[0]) == expected


def test_fine_tuned_bert_has_plain_names_in_the_order_that_format_1_stored(tmp_path):
    names = list(names_of(Bert(tiny_bert(tmp_path), length=8, trainable=True), (8,), "int32"))
    attention = [f"attention/{leaf}{count}" for count in ("", ".1", ".2", ".3") for leaf in ("kernel", "bias")]
    norms = [f"{norm}/{leaf}" for norm in ("attention_norm", "output_norm") for leaf in ("gamma", "beta")]
    block = [*attention, *norms, "widen/kernel", "widen/bias", "narrow/kernel", "narrow/bias"]
    embeddings = [
        "pieces/embeddings",
        "positions/position_embeddings",
        "segments/embeddings",
        "norm/gamma",
        "norm/beta",
    ]
    blocks = [f"blocks/{number}/{name}" for number in (0, 1) for name in block]
    assert names == [f"network/{name}" for name in embeddings + blocks]


def test_fine_tuned_densenet_has_a_name_for_each_weight(tmp_path):
    encoder = DenseNet(tiny_densenet(tmp_path), size=32, trainable=True)
    names = list(names_of(encoder, (32, 32, 3), "uint8"))
    assert len(names) == len(encoder.weights) > 50
    assert names[:2] == ["network/stem/kernel", "network/stem_norm/gamma"]
    assert not [name for name in names if "." in name]


@pytest.mark.parametrize("fusion", ["concat", "transformer", "co_attention"])
def test_no_built_in_weight_is_told_from_another_by_its_position_alone(fusion):
    graph = ["graphsage", "graph_gru"]
    if keras.backend.backend() == "tensorflow" and find_spec("spektral"):
        graph.append("spektral_graphsage")
    text = [["bag"], ["cnn"], ["bilstm"], ["lstm"], [{"temporal_transformer": {"output": "cls", "layers": 2}}]]
    table = [["column_embedding", "mlp"], *([name] for name in graph)]
    inputs = {f"text{i}": kmm.Text(column="note", encode=chain) for i, chain in enumerate(text)}
    inputs |= {f"table{i}": kmm.Table(columns=["marker", "ward"], encode=chain) for i, chain in enumerate(table)}
    if fusion != "concat":  # the encoders need be built only once
        inputs = {name: kmm.Table(columns=["marker"], encode=[]) for name in "abc"}
    shared = {"graph": {"features": ["marker"]}} if fusion == "concat" else {}
    recipe = kmm.Recipe.from_dict(small_recipe().to_dict() | {"inputs": inputs, "fusion": fusion} | shared)
    network = kmm.assemble(recipe, visits(150)).network
    names = weight_names(network)
    assert len(set(names)) == len(network.weights)
    assert not [name for name in names if "." in name]
