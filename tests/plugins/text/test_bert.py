import json
import shutil
import string

import numpy as np
import pytest

import kmm
from kmm.features.vector_store import extract
from kmm_text.bert import Bert
from kmm_text.bert_files import BertFiles
from kmm_text.word_pieces import WordPieces
from pretrained_references import SMALL_BERT, check_fine_tuning, records, reference

LETTERS = list(string.ascii_letters)
# As in some published vocabularies, 0 is not the padding.
VOCABULARY = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", "No", "no", *LETTERS, *(f"##{c}" for c in LETTERS)]
NOTES = [
    "No effusion. Patiënt's café-au-lait 心臓 \x00\u200b SpO2 <90%",
    "Heart failure, on furosemide. " * 90,
    "\x00",
    "x" * 150 + " ok",
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A cased BERT with large random weights, saved with a prefix and without a pooler or tokenizer_config.json."""
    transformers = reference("transformers")
    reference("torch").manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(VOCABULARY), initializer_range=0.5, hidden_dropout_prob=0, **sizes)
    network, folder = transformers.BertForMaskedLM(config).eval(), tmp_path_factory.mktemp("bert")
    network.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return network.bert, folder


def transformers_vectors(network, folder, note, lowercase, length):
    tokenizer = reference("transformers").BertTokenizer.from_pretrained(folder, do_lower_case=lowercase)
    chunks = tokenizer(note, max_length=length, truncation=True, return_overflowing_tokens=True)["input_ids"]
    torch = reference("torch")
    with torch.no_grad():
        return np.stack([network(torch.tensor([chunk])).last_hidden_state[0, 0].numpy() for chunk in chunks])


@pytest.mark.download
def test_a_published_bert_equals_transformers_whatever_the_batch():
    encoder = Bert(SMALL_BERT)
    found, folder = list(encoder.extract(NOTES)), encoder._files.checkpoint.weights.parent
    network = reference("transformers").BertModel.from_pretrained(folder).eval()
    assert [len(vectors) for vectors in found] == [1, 2, 1, 1]
    for note, vectors in zip(NOTES, found, strict=True):
        assert vectors == pytest.approx(transformers_vectors(network, folder, note, True, 512), abs=1e-4)
    assert next(encoder.extract(NOTES[3:])) == pytest.approx(found[3], abs=1e-5)
    assert "Wikipedia" in encoder.checkpoint()["corpus"]


@pytest.mark.portable
def test_pytorch_weights_under_old_names_with_a_limit_on_chunks(tiny, tmp_path):
    network, folder = tiny
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors"))
    state = network.state_dict()
    old = {name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): state[name] for name in state}
    reference("torch").save(old, tmp_path / "pytorch_model.bin")
    found = extract(Bert(str(tmp_path), chunks=2, length=12), records("text", [NOTES[:1], []]), cache=False)
    expected = transformers_vectors(network, folder, NOTES[0], False, 12)
    assert found.matrix[found.frame["row"]] == pytest.approx(expected[:2], abs=1e-4)
    assert found.counts == {"chunks cut from the end of long notes": len(expected) - 2}


def test_cached_notes_need_no_network(tiny, monkeypatch):
    notes = records("text", [NOTES[:1]])
    first = extract(Bert(str(tiny[1])), notes)
    monkeypatch.setattr("kmm_text.language_model.LanguageNetwork", None)
    second = extract(Bert(str(tiny[1])), notes)
    assert np.array_equal(first.matrix[first.frame["row"]], second.matrix[second.frame["row"]])


def test_prediction_needs_no_cache_that_can_be_written(tiny, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KMM_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr("kmm.base.cache._WORTH_REMEMBERING", 0)
    vectors = extract(Bert(str(tiny[1]), length=64), records("text", [NOTES[:1]]), cache=False)
    assert vectors.matrix == pytest.approx(transformers_vectors(*tiny, NOTES[0], False, 64), abs=1e-4)


@pytest.mark.portable
def test_fine_tuning(tiny, tmp_path):
    notes = ["No pleural effusion", "ok ?"]
    expected = np.concatenate([transformers_vectors(*tiny, note, False, 12) for note in notes])
    encoder = Bert(str(tiny[1]), length=12, trainable=True)
    check_fine_tuning(encoder, records("text", [notes[:1], [], notes[1:]]), expected, tmp_path / "model.keras")


@pytest.mark.parametrize(
    ("setting", "configured", "capitals", "piece"),
    [(None, None, True, "No"), (None, None, False, "no"), (None, True, True, "no"), (False, True, True, "No")],
)
def test_case_follows_the_setting_then_the_config_then_the_vocabulary(
    tiny, tmp_path, setting, configured, capitals, piece
):
    shutil.copytree(tiny[1], tmp_path, dirs_exist_ok=True)
    vocabulary = [piece for piece in VOCABULARY if capitals or piece.islower() or piece.startswith("[")]
    (tmp_path / "vocab.txt").write_text("\r\n".join(vocabulary))
    if configured is not None:
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": configured}))
    [[chunk]] = BertFiles(str(tmp_path), setting, 8).chunks(["No"])
    assert [vocabulary[number] for number in chunk] == ["[CLS]", piece, "[SEP]"]


def test_word_pieces_keep_the_first_chunks_of_the_newest_notes(tiny):
    data = records("text", [["a", "b c d e f", "g h"], [], ["[SEP]"]])
    preparer = WordPieces(str(tiny[1]), chunks=3, length=4)
    preparer.fit(data, np.arange(3))
    prepared = preparer.transform(data)
    rows = prepared.arrays["pieces"][np.arange(6)]
    spelled = [" ".join(VOCABULARY[number] for number in row[row >= 0][1:-1]) for row in rows]
    assert spelled == ["b c", "d e", "g h", "[UNK] S", "##E ##P", "[UNK]"]
    assert prepared.lengths.tolist() == [3, 0, 3]
    assert prepared.counts == {"older notes left out": 1, "chunks cut from the end of long notes": 1}
    assert preparer.transform(records("text", [[]])).lengths.tolist() == [0]

    other = WordPieces(str(tiny[1]), lowercase=True)
    other.state = preparer.state
    with pytest.raises(kmm.KmmError, match="has changed since training"):
        other.transform(data)
    with pytest.raises(kmm.KmmError, match="word_pieces and bert differ"):
        Bert(str(tiny[1]), lowercase=True, trainable=True).bind("notes", prepared.sizes).build(None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "roberta"}, "model_type is 'roberta'"),
        ({"hidden_act": "relu"}, "hidden_act is 'relu'"),
        ({"max_position_embeddings": 128}, "Set length to 128"),
        ({"vocab_size": 5}, "not the vocabulary"),
    ],
)
def test_a_model_that_would_be_computed_wrongly_is_refused(tiny, tmp_path, change, message):
    shutil.copytree(tiny[1], tmp_path, dirs_exist_ok=True)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(kmm.KmmError, match=message):
        list(Bert(str(tmp_path)).extract(["ok"]))
