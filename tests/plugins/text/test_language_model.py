import json
import shutil
import string

import numpy as np
import pytest

import kmm
from invented_networks import tiny_bert
from kmm.network.batching import Batcher
from kmm.toolkit.settings import create
from kmm_text.language_files import LanguageFiles
from kmm_text.language_model import LanguageModel
from kmm_text.text_pieces import TextPieces
from pretrained_references import check_fine_tuning, records, reference

NOTES = ["No effusion.  Patiënt's SpO2 <90%", "heart failure", "Ok"]
SIZES = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}


def tokenizer_for(kind):
    transformers, letters = reference("transformers"), list(string.ascii_letters)
    if kind == "roberta":
        alphabet = sorted(reference("tokenizers").pre_tokenizers.ByteLevel.alphabet())
        pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *alphabet, "he", "Ġf"]
        vocabulary = {piece: number for number, piece in enumerate(pieces)}
        return transformers.RobertaTokenizer(vocabulary, [("h", "e"), ("Ġ", "f")], add_prefix_space=True)
    if kind == "xlm-roberta":
        pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "▁he", *letters, "<mask>"]
        return transformers.XLMRobertaTokenizer([(piece, -1.0) for piece in pieces])
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    return transformers.BertTokenizer({piece: number for number, piece in enumerate(pieces)})


def publish(kind, folder, **changes):
    """Save a model with large random weights and a head, in shards, and return its body and its tokenizer."""
    transformers, tokenizer = reference("transformers"), tokenizer_for(kind)
    reference("torch").manual_seed(0)
    sizes = SIZES | {"hidden_dropout_prob": 0.0, "layer_norm_eps": 0.01}
    if kind == "distilbert":
        sizes = {"dim": 8, "n_layers": 2, "n_heads": 2, "hidden_dim": 16}
    sizes |= {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id, "max_position_embeddings": 66}
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.5, **sizes, **changes)
    network = transformers.AutoModelForMaskedLM.from_config(config).eval()
    network.save_pretrained(folder, max_shard_size="4KB")
    tokenizer.save_pretrained(folder)
    return network.base_model, tokenizer


def states(network, tokenizer, note):
    with reference("torch").no_grad():
        return network(tokenizer(note, return_tensors="pt")["input_ids"]).last_hidden_state[0].numpy()


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    return folder, *publish("bert", folder)


def as_sentence_model(source, folder, pooling, steps=("Transformer", "Pooling", "Normalize")):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    (folder / "modules.json").write_text(json.dumps([{"type": f"sentence_transformers.models.{s}"} for s in steps]))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 48}))
    return str(folder)


@pytest.mark.parametrize("kind", ["roberta", "xlm-roberta", "distilbert", "modernbert"])
def test_each_family_equals_transformers_from_the_raw_text_on(kind, tmp_path):
    network, tokenizer = publish(kind, tmp_path)
    assert (tmp_path / "model.safetensors.index.json").exists()
    expected = [states(network, tokenizer, note)[0] for note in NOTES]
    assert np.concatenate(list(LanguageModel(str(tmp_path)).extract(NOTES))) == pytest.approx(
        np.stack(expected), abs=1e-4
    )


@pytest.mark.portable
def test_a_sentence_model_is_pooled_normalised_and_cut_as_its_files_say(bert, tmp_path):
    folder, network, tokenizer = bert
    pooling = {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}
    *found, long = LanguageModel(as_sentence_model(folder, tmp_path, pooling)).extract([*NOTES, "a " * 47])
    means = np.stack([states(network, tokenizer, note).mean(0) for note in NOTES])
    assert np.concatenate(found) == pytest.approx(means / np.linalg.norm(means, axis=1, keepdims=True), abs=1e-4)
    assert len(long) == 2


def test_a_dense_layer_and_a_prompt_are_applied_as_by_sentence_transformers(bert, tmp_path):
    library = reference("sentence_transformers")
    modules = library.sentence_transformer.modules
    steps = [modules.Transformer(str(bert[0])), modules.Pooling(8, "max"), modules.Dense(8, 3), modules.Normalize()]
    model = library.SentenceTransformer(modules=steps, prompts={"note": "a b: "}, default_prompt_name="note")
    model.save(str(tmp_path), create_model_card=False)
    assert np.concatenate(list(LanguageModel(str(tmp_path)).extract(NOTES))) == pytest.approx(
        model.encode(NOTES), abs=1e-4
    )


@pytest.mark.parametrize(
    ("pooling", "steps", "message"),
    [
        ({"pooling_mode": "weightedmean"}, ["Pooling"], "pooling by weightedmean"),
        ({"pooling_mode": "mean"}, ["Pooling", "Dense", "Dense"], "a step Dense"),
    ],
)
def test_a_sentence_model_that_would_be_pooled_wrongly_is_refused(bert, tmp_path, pooling, steps, message):
    folder = as_sentence_model(bert[0], tmp_path, pooling, steps)
    with pytest.raises(kmm.KmmError, match=message):
        LanguageModel(folder).checkpoint()
    assert LanguageModel(folder, pooling="mean").checkpoint()


@pytest.mark.parametrize("stated", ["N/A", float("nan"), 1])
def test_a_length_that_makes_no_sense_is_refused(tmp_path, stated):
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"model_max_length": stated}))
    with pytest.raises(kmm.KmmError, match="Set length"):
        LanguageFiles(tiny_bert(tmp_path)).check()


def test_byte_pairs_need_no_tokenizer_json_and_a_special_token_in_a_note_is_text(tmp_path):
    _, tokenizer = publish("roberta", tmp_path)
    notes = [*NOTES, "<s>"]
    expected = tokenizer(notes, split_special_tokens=True)["input_ids"]
    assert [chunk.tolist() for [chunk] in LanguageFiles(str(tmp_path)).chunks(notes)] == expected
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(kmm.KmmError, match="write that file with transformers"):
        LanguageFiles(str(tmp_path)).check()
    tokenizer.backend_tokenizer.model.save(str(tmp_path))
    assert [chunk.tolist() for [chunk] in LanguageFiles(str(tmp_path)).chunks(notes)] == expected


def test_transformers_may_not_fill_missing_weights_at_random(tmp_path):
    publish("modernbert", tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"mlp_bias": True}))
    with pytest.raises(kmm.KmmError, match="lacks the tensor"):
        list(LanguageModel(str(tmp_path)).extract(NOTES))


@pytest.mark.portable
def test_lora_starts_from_the_published_vectors_and_trains_only_its_own_weights(bert, tmp_path):
    folder, network, tokenizer = bert
    expected = np.stack([states(network, tokenizer, note).max(0) for note in NOTES[1:]])
    encoder = LanguageModel(str(folder), "max", length=16, trainable={"lora": 1, "last_layers": 1})
    data = records("text", [NOTES[1:2], [], NOTES[2:]])
    check_fine_tuning(encoder, data, expected, tmp_path / "model.keras", rate=1e-5)
    assert [weight.name for weight in encoder.trainable_weights] == ["lora_kernel_a", "lora_kernel_b"] * 2


def test_the_last_layers_alone_are_trained_and_the_pieces_never(tmp_path):
    def trained(part):
        encoder = create({"language_model": {"weights": tiny_bert(tmp_path), "trainable": part}})
        encoder.build(None)
        return {id(weight) for weight in encoder.trainable_weights}, encoder.network

    weights, network = trained({"last_layers": 1})
    assert weights == set(map(id, network.blocks[1].weights))
    weights, network = trained(True)
    assert set(map(id, network.weights)) - weights == {id(network.pieces.embeddings)}
    with pytest.raises(kmm.KmmError, match="this model has 2"):
        trained({"last_layers": 3})
    with pytest.raises(kmm.KmmError, match="should be true, false, or such as"):
        trained({"layers": 1})


@pytest.mark.parametrize(("static", "widths"), [(False, [3, 7]), (True, [8, 8])])
def test_a_batch_is_as_wide_as_its_longest_chunk(tmp_path, static, widths):
    notes, preparer = records("text", [["a"], ["a b c d e"], [], ["a b c d e"]]), TextPieces(tiny_bert(tmp_path))
    preparer.fit(notes, np.arange(4))
    batches = Batcher({"note": preparer.transform(notes)}, np.arange(4), 2, static, 1)
    assert [arrays["note__pieces"].shape[-1] for _, arrays in batches] == widths
