"""Several devices and hosts. Each layout needs its own processes, since a backend fixes its devices as it starts."""

import json
import socket
from importlib.util import find_spec

import numpy as np
import pytest

import kmm
from invented_cohorts import finish, small_recipe, start, visits
from kmm.base.archive import read_state

# Fits each recipe on one device and on two, and saves the weights and the held-out risks.
BOTH_WAYS = """
import sys, numpy as np, kmm
from invented_cohorts import fitted
from kmm.network import devices
for count in (2, 1):
    for path in sys.argv[1:]:
        with devices.use(f"cpu:{count}"):
            model, test = fitted(kmm.Recipe.load(path), None)
            weights = model.blend.network.learner.state["bags"][0]
            np.savez(f"{path}.{count}.npz", **weights, **model.score(test).predictions)
"""
# A frozen encoder with variables, which a host creates only if its cache lacks some vectors.
FROZEN = """
import numpy as np, kmm
from kmm.toolkit.layers import keras
from kmm.toolkit.pretrained import FrozenModel

@kmm.register("lengths")
class Lengths(kmm.Pretrained):
    reads, width = "text", 2

    def __init__(self, trainable: bool = False):
        super().__init__()
        self.trainable = trainable

    def checkpoint(self):
        return {"name": "lengths", "sha256": "0", "corpus": "none"}

    def extract(self, items):
        def build():
            given = keras.Input((2,))
            return keras.Model(given, keras.layers.Dense(2, kernel_initializer="identity")(given))

        rows = (np.array([len(text), "effusion" in text], np.float32) for text in items)
        return (vector[None] for vector in FrozenModel(build).outputs(rows, 64))
"""
SHORT = {"train.epochs": 1, "train.batch_size": 15, "evaluate": {"holdout": 0.25, "baselines": False}}


def papers_recipes(folder, names):
    """The papers' models, narrow and without dropout. 15 rows never divide evenly over two devices."""
    small = {"width": 8, "heads": 2, "dropout": 0}
    for name in names:
        if name == "smart":
            data = kmm.simulate("smart", folder / "smart", 90)
            changes = {
                "inputs.report.encode": [{"embedding": {"width": 8}}, {"bilstm": {"units": 4}}],
                "fusion.concat.dropout": 0,
            }
        else:
            data = folder / "mimic" if (folder / "mimic").exists() else kmm.simulate("mimic", folder / "mimic", 60)
            sage = kmm.Recipe.load(name).inputs["ehr"].encode[0].name
            chain = [{sage: {"width": 8}}, {"temporal_transformer": small}]
            changes = {
                "inputs.ehr.encode": chain,
                "inputs.films.encode": [{"densenet": {"size": 32}}, *chain],
                "inputs.notes.encode.bert.weights": "google/bert_uncased_L-2_H-128_A-2",
                "fusion.transformer": small,
            }
        path = folder / f"{name.replace('/', '-')}.yaml"
        kmm.Recipe.load(name).override(SHORT | changes | {"data.folder": str(data)}).save(path)
        yield path


@pytest.mark.download
@pytest.mark.parametrize(
    ("backend", "names"), [("tensorflow", ["smart", "must", "must/spektral"]), ("jax", ["smart", "must"])]
)
def test_two_devices_give_one_devices_weights_and_risks(backend, names, tmp_path, request):
    pytest.importorskip(backend)
    names = [name for name in names if "spektral" not in name or find_spec("spektral")]
    paths = list(papers_recipes(tmp_path, names))
    tests = request.config.rootpath / "tests"
    finish(start("-c", BOTH_WAYS, *paths, cwd=tests, KERAS_BACKEND=backend, CUDA_VISIBLE_DEVICES="-1"))
    for path in paths:
        one, two = np.load(f"{path}.1.npz"), np.load(f"{path}.2.npz")
        assert max(np.abs(one[key] - two[key]).max() for key in one) < 1e-5, path.name


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
    for listener in listeners:
        listener.close()
    return addresses


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_two_hosts_train_one_model_though_only_one_has_the_features_and_only_the_chief_writes(backend, tmp_path):
    pytest.importorskip(backend)
    visits(200).to_csv(tmp_path / "visits.csv", index=False)
    changes = {"data__samples": "visits.csv", "fusion__concat__dropout": 0, "train__epochs": 2, "train__batch_size": 33}
    changes["inputs__frozen"] = {"kind": "text", "column": "note", "encode": ["lengths"]}
    (tmp_path / "frozen.py").write_text(FROZEN)
    small_recipe(**changes, train__average=1, train__schedule="cosine").save(tmp_path / "recipe.yaml")

    def launch(out, *options, **environment):
        arguments = ("-m", "kmm", "run", "recipe.yaml", "--plugin", "frozen.py", "--backend", backend, "--out", out)
        cache = tmp_path / ("empty-cache" if out == "host1" else "cache")
        return start(*arguments, *options, cwd=tmp_path, KMM_CACHE=str(cache), **environment)

    finish(launch("alone"))
    workers = free_ports(2)
    if backend == "jax":
        hosts = [launch(f"host{n}", "--coordinator", workers[0], "--hosts", 2, "--host", n) for n in (0, 1)]
    else:
        configs = [{"cluster": {"worker": workers}, "task": {"type": "worker", "index": n}} for n in (0, 1)]
        hosts = [launch(f"host{n}", TF_CONFIG=json.dumps(configs[n])) for n in (0, 1)]
    try:
        for process in hosts:
            finish(process)
    finally:
        hosts[1].kill()
    assert not (tmp_path / "host1").exists()
    assert kmm.Run(tmp_path / "host0").provenance["devices"]["hosts"] == 2
    stored = (read_state(tmp_path / out / "model.kmm", "model") for out in ("host0", "alone"))
    together, alone = (state["blend"]["members"][0]["state"]["bags"][0] for state in stored)
    assert together.keys() == alone.keys()
    assert max(np.abs(together[name] - alone[name]).max() for name in alone) < 1e-5


def test_what_cannot_be_spread_is_refused_before_any_work():
    from kmm.model.resolution import check_backend

    with pytest.raises(kmm.KmmError, match="graph_gru needs the whole graph"):
        check_backend(kmm.Recipe.load("must/stgnn-ehr"), devices=2)
    with pytest.raises(kmm.KmmError, match="devices should be"):
        kmm.run("must", devices="some")
