import json
import shutil
from types import SimpleNamespace
from unittest.mock import MagicMock

import huggingface_hub
import msgpack
import numpy as np
import pytest
from safetensors.numpy import save_file

import kmm
from kmm.network import tensors
from kmm.network.checkpoints import Checkpoint
from kmm.network.hub import pinned
from kmm.toolkit.settings import Component, create

WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hub, which is unreachable until a test gives it `files`."""
    hub = SimpleNamespace(files=None, asked=[], main="a" * 40, contents={}, refusal=None)
    repository = tmp_path / "hub" / "models--some--model"

    def model_info(name, revision, timeout):
        if hub.files is None:
            hub.asked.append(name)
            raise TimeoutError
        siblings = [SimpleNamespace(rfilename=file) for file in hub.files]
        return SimpleNamespace(sha=hub.main if revision == "main" else revision, siblings=siblings)

    def download(name, file, revision):
        if hub.refusal:
            raise hub.refusal
        hub.asked.append(file)
        path = repository / "snapshots" / revision / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(hub.contents.get(file, json.dumps({"commit": revision})))
        return path

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return hub


def read(path):
    return Checkpoint.find(str(path)).tensors("dense.weight", str, prefer="encoder_q")


def test_downloads_only_what_it_needs_and_never_asks_again(hub):
    hub.files = ["config.json", "flax_model.msgpack", "pytorch_model.bin", "tf_model.h5", "vocab.txt"]
    for _ in range(2):
        found = Checkpoint.find("some/model", ["config.json", "vocab.txt"], ["tokenizer_config.json"])
        assert found.weights.name == "flax_model.msgpack"
        hub.files = None
    assert hub.asked == ["config.json", "vocab.txt", "flax_model.msgpack"]


def test_a_recorded_checkpoint_fetches_its_own_files_after_the_model_has_changed(hub, tmp_path):
    hub.files = ["config.json", "flax_model.msgpack"]
    recorded = Checkpoint.find("some/model", optional=["config.json", "tokenizer.json"]).describe()
    assert (recorded["revision"], recorded["files"]) == ("a" * 40, "flax_model.msgpack,config.json")
    shutil.rmtree(tmp_path / "hub")
    hub.main, hub.files, hub.asked = "b" * 40, [*hub.files, "model.safetensors", "tokenizer.json"], []
    again = Checkpoint.find(pinned("some/model", recorded), optional=["config.json", "tokenizer.json"])
    assert again.describe() == recorded
    assert hub.asked == ["config.json", "flax_model.msgpack"]
    assert Checkpoint.find("some/model").describe()["revision"] == "b" * 40
    assert Checkpoint.find("some/model@" + "c" * 40).describe()["revision"] == "c" * 40
    assert pinned("/elsewhere", recorded) == "/elsewhere"


@pytest.mark.parametrize(
    ("encoder", "config", "message"),
    [
        ("bert", {"model_type": "roberta"}, "Write language_model in place of bert"),
        ("language_model", {"model_type": "new", "auto_map": {"AutoModel": "own.Model"}}, "code from its own files"),
        ("language_model", {"model_type": "modernbert"}, r"pip install \"\.\[transformers\]\""),
        ("language_model", {"architecture": "resnet18"}, "Give it to vision_model"),
        ("densenet", {"model_type": "vit"}, "Write vision_model in place of densenet"),
        ("vision_model", {"model_type": "swin"}, r"no preprocessor_config\.json"),
        ("vision_model", {"model_type": "bert", "vocab_size": 9}, "Give it to language_model"),
        ({"language_model": {"trainable": True}}, {"model_type": "modernbert"}, "Leave trainable out"),
    ],
)
def test_a_model_is_refused_before_its_weights_are_downloaded(hub, monkeypatch, encoder, config, message):
    monkeypatch.setattr(
        "kmm.network.on_transformers.importlib", MagicMock(**{"import_module.side_effect": ImportError})
    )
    hub.files, hub.contents = ["config.json", "model.safetensors"], {"config.json": json.dumps(config)}
    step = Component.of(encoder)
    with pytest.raises(kmm.KmmError, match=message):
        create(Component(step.name, weights="some/model", **step.settings)).checkpoint()
    assert hub.asked == ["config.json"]


def test_what_another_program_downloaded_is_kept_and_completed(hub, tmp_path):
    repository = tmp_path / "hub/models--some--model"
    for file in ("refs/main", f"snapshots/{'c' * 40}/config.json", f"snapshots/{'c' * 40}/flax_model.msgpack"):
        (repository / file).parent.mkdir(parents=True, exist_ok=True)
        (repository / file).write_text("c" * 40)
    hub.files = ["config.json", "flax_model.msgpack", "model.safetensors", "modules.json"]
    recorded = Checkpoint.find("some/model", ["config.json"], ["modules.json"]).describe()
    assert (recorded["revision"], recorded["files"]) == ("c" * 40, "flax_model.msgpack,config.json,modules.json")
    assert hub.asked == ["modules.json"]


def test_a_gated_model_says_how_to_get_access(hub):
    hub.files = ["config.json", "model.safetensors"]
    hub.refusal = huggingface_hub.errors.GatedRepoError("401", response=MagicMock())
    with pytest.raises(kmm.KmmError, match=r"is gated.*hf auth login"):
        Checkpoint.find("some/model", ["config.json"])


def test_shards_are_read_and_hashed(tmp_path):
    shards = {"dense.weight": "one.safetensors", "dense.bias": "two.safetensors"}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    save_file({"dense.weight": WEIGHT}, tmp_path / "one.safetensors")
    with pytest.raises(kmm.KmmError, match=r"lacks two\.safetensors"):
        read(tmp_path)
    hashes = set()
    for bias in WEIGHT:
        save_file({"dense.bias": bias}, tmp_path / "two.safetensors")
        assert read(tmp_path)["dense.bias"].tolist() == bias.tolist()
        hashes.add(Checkpoint.find(str(tmp_path)).sha256)
    assert len(hashes) == 2


def test_the_offline_way_in_the_message_works(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(kmm.KmmError, match="hf download some/model --local-dir some/model"):
        Checkpoint.find("some/model")
    (tmp_path / "some/model").mkdir(parents=True)
    save_file({"dense.weight": WEIGHT}, tmp_path / "some/model/model.safetensors")
    assert read("some/model")["dense.weight"].tolist() == WEIGHT.tolist()
    assert hub.asked == ["some/model"]


def test_a_missing_folder_is_not_looked_for_on_the_hub(hub, tmp_path):
    with pytest.raises(kmm.KmmError, match="no folder of weights"):
        Checkpoint.find(str(tmp_path / "absent"))
    assert not hub.asked


def test_flax_weights_get_pytorchs_names_and_layout_and_are_converted_once(tmp_path, monkeypatch):
    def leaf(array):
        return msgpack.ExtType(1, msgpack.packb((array.shape, array.dtype.name, array.tobytes())))

    tree = {"bert": {"dense": {"kernel": leaf(WEIGHT.T)}, "words": {"embedding": leaf(WEIGHT)}}}
    (tmp_path / "flax_model.msgpack").write_bytes(msgpack.packb(tree))
    for _ in range(2):
        assert read(tmp_path)["dense.weight"].tolist() == read(tmp_path)["words.weight"].tolist() == WEIGHT.tolist()
        monkeypatch.setattr(tensors, "_read_flax", None)


def test_pytorch_files_give_tensors_and_nothing_else(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    networks = {
        "module.encoder_k.dense.weight": torch.zeros(2, 3),
        "module.encoder_q.dense.weight": torch.tensor(WEIGHT),
    }
    torch.save({"epoch": 3, "state_dict": networks}, tmp_path / "moco.pth.tar")
    assert read(tmp_path)["dense.weight"].tolist() == WEIGHT.tolist()
    torch.save({"dense.weight": torch.tensor(WEIGHT), "options": SimpleNamespace()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(kmm.KmmError, match="something other than weights"):
        read(tmp_path)
    monkeypatch.setattr(tensors, "has_torch", lambda: False)
    with pytest.raises(kmm.KmmError, match="pip install torch"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["tf_model.h5"], "no weights that can be read.*save_pretrained"),
        (["model-1.safetensors", "model-2.safetensors"], "several files"),
        (["model.safetensors"], r"model\.safetensors is damaged"),
        (["flax_model.msgpack"], r"flax_model\.msgpack is damaged"),
    ],
)
def test_unusable_files_are_named(tmp_path, files, message):
    for file in files:
        (tmp_path / file).write_text("not weights")
    with pytest.raises(kmm.KmmError, match=message):
        read(tmp_path)


def test_missing_and_misshapen_tensors_are_errors(tmp_path):
    save_file({"dense.weight": WEIGHT}, tmp_path / "model.safetensors")
    with pytest.raises(kmm.KmmError, match=r"lacks the tensor dense\.bias"):
        read(tmp_path)["dense.bias"]
    with pytest.raises(kmm.KmmError, match="does not fit"):
        read(tmp_path).assign(np.zeros((4, 4)), "dense.weight")


def test_the_hash_follows_the_content_of_every_file_and_not_the_place(tmp_path):
    def sha256(folder):
        return Checkpoint.find(str(tmp_path / folder), ["config.json"]).sha256

    (tmp_path / "a").mkdir()
    save_file({"dense.weight": WEIGHT}, tmp_path / "a/model.safetensors")
    (tmp_path / "a/config.json").write_text("{}")
    for copy in "bcd":
        shutil.copytree(tmp_path / "a", tmp_path / copy)
    (tmp_path / "c/config.json").write_text(json.dumps({"changed": True}))
    save_file({"dense.weight": WEIGHT + 1}, tmp_path / "d/model.safetensors")
    assert sha256("a") == sha256("b")
    assert len({sha256(folder) for folder in "acd"}) == 3
