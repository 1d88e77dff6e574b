"""A saved model refuses pretrained files that have changed, whether it froze the encoder or fine-tuned it."""

import json

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

import kmm
from invented_cohorts import fitted, small_recipe, visits
from kmm_text.word_pieces import WordPieces
from pretrained_references import film, records, reference

VOCABULARY = ["[UNK]", "[CLS]", "[SEP]", "effusion", "no"]


def write_bert(folder):
    transformers = reference("transformers")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(VOCABULARY), **sizes)).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    (folder / "tokenizer_config.json").write_text("{}")


def write_densenet(folder):
    state = reference("timm").models.DenseNet(block_config=(1, 1, 1, 1), num_classes=0).state_dict()
    save_file({name: tensor.numpy() for name, tensor in state.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"mean": 0.5, "std": 0.25}))


def check_refusals(spec, data, folder, changes):
    """Each change to a JSON file is refused, and the restored files give the risks from before."""
    recipe = small_recipe(inputs__note=None, train__epochs=1).override({"inputs.extra": spec})
    fitted(recipe, data)[0].save(folder / "model.kmm")
    risks = kmm.load(folder).predict(data[:3])
    for name, change in changes.items():
        original = (folder / name).read_text()
        (folder / name).write_text(json.dumps(json.loads(original) | change))
        with pytest.raises(kmm.KmmError, match=r"inputs\.extra: these are not the weights.*has changed"):
            kmm.load(folder).predict(data[:3])
        (folder / name).write_text(original)
    assert kmm.load(folder).predict(data[:3]).equals(risks)


@pytest.mark.parametrize("trainable", [False, True])
def test_a_changed_bert_configuration_is_refused(tmp_path, trainable):
    write_bert(tmp_path)
    spec = kmm.Text(column="note", encode=[{"bert": {"weights": str(tmp_path), "length": 8, "trainable": trainable}}])
    changes = {"config.json": {"num_attention_heads": 4}, "tokenizer_config.json": {"strip_accents": False}}
    check_refusals(spec, visits(80), tmp_path, changes)


def test_a_fine_tuned_densenet_refuses_another_mean(tmp_path):
    write_densenet(tmp_path)
    Image.fromarray(film(0)).save(tmp_path / "film.png")
    spec = kmm.Image(column="film", encode=[{"densenet": {"weights": str(tmp_path), "size": 32, "trainable": True}}])
    check_refusals(spec, visits(80).assign(film=str(tmp_path / "film.png")), tmp_path, {"config.json": {"mean": 0.1}})


def test_word_pieces_alone_refuse_another_rule_for_accents(tmp_path):
    write_bert(tmp_path)
    notes, preparer = records("text", [["effusión"]]), WordPieces(str(tmp_path), length=3)
    preparer.fit(notes, np.arange(1))
    assert preparer.transform(notes).arrays["pieces"][np.arange(1)].tolist() == [[1, 3, 2]]

    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"strip_accents": False}))
    reloaded = WordPieces(str(tmp_path), length=3)
    reloaded.state = preparer.state
    with pytest.raises(kmm.KmmError, match="has changed since training"):
        reloaded.transform(notes)
