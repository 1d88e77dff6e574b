"""BERT as an encoder of notes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import kmm
from kmm.toolkit.layers import keras, masked, ops
from kmm.toolkit.pretrained import FrozenModel
from kmm.toolkit.settings import Component, Size
from kmm_text.bert_files import DEFAULT, BertFiles, Length, padded
from kmm_text.bert_network import BertNetwork

_GENERAL = "English Wikipedia and BookCorpus"
_CORPORA = {
    DEFAULT: f"MIMIC-III notes, after PubMed, PMC, {_GENERAL}",
    "google-bert/bert-base-cased": _GENERAL,
    "google-bert/bert-base-uncased": _GENERAL,
    "google/bert_uncased_L-2_H-128_A-2": _GENERAL,
}
# A chunk is padded to the next of these lengths, so that few shapes are compiled.
_LENGTHS = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_PIECES_IN_A_BATCH = 2048


@kmm.register("bert")
class Bert(kmm.Pretrained):
    """A published BERT (Devlin et al. 2019). Each chunk of a note gives one token: the last hidden state at [CLS].

    Args:
        weights: A name on the Hugging Face Hub, or a folder with config.json, vocab.txt and the weights.
        lowercase: Lower-case the text. By default, tokenizer_config.json decides or, failing that, the text keeps its
            case if the vocabulary has capitals.
        chunks: The most chunks that a sample keeps: the first ones of its newest notes.
        length: The most word pieces in a chunk, [CLS] and [SEP] included.
        trainable: Fine-tune it inside the network, instead of computing each note's vectors once.

    Example:
        >>> import kmm
        >>> from kmm_text import Bert
        >>> kmm.Text(column="note", encode=[Bert(chunks=10)]).to_plain()
        {'kind': 'text', 'encode': [{'bert': {'chunks': 10}}], 'column': ['note']}
    """

    reads, accepts = "text", "pieces"

    def __init__(
        self,
        weights: str = DEFAULT,
        lowercase: bool | None = None,
        chunks: Size = 25,
        length: Length = 512,
        trainable: bool = False,
    ) -> None:
        super().__init__(trainable=trainable)
        self.limit = chunks
        self._files = BertFiles(weights, lowercase, length)
        self._frozen = FrozenModel(self._model)

    @property
    def width(self) -> int:
        return self._files.config["hidden_size"]

    def checkpoint(self) -> dict[str, str]:
        return self._files.checkpoint.describe(_CORPORA)

    def preparers(self) -> Sequence[Component]:
        settings = {name: value for name, value in self.given_settings().items() if name != "trainable"}
        return [Component("word_pieces", **settings)]

    def extract(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        notes = self._files.chunks(items)
        vectors = [np.zeros((len(note), self.width), np.float32) for note in notes]
        alike = defaultdict(list)
        for note, rows in zip(notes, vectors, strict=True):
            for chunk, row in zip(note[: self.limit], rows, strict=False):
                length = next((length for length in _LENGTHS if length >= len(chunk)), self._files.length)
                alike[min(length, self._files.length)].append((chunk, row))
        for length, waiting in alike.items():
            chunks, rows = zip(*waiting, strict=True)
            outputs = self._frozen.outputs(padded(chunks, length), _PIECES_IN_A_BATCH // length)
            for row, vector in zip(rows, outputs, strict=True):
                row[:] = vector
        yield from vectors

    def build(self, input_shape: Any) -> None:
        if self.sizes.get("spelling", self._files.spelling) != self._files.spelling:
            raise kmm.KmmError(
                "word_pieces and bert differ in weights or lowercase. For a saved model, restore the vocab.txt and "
                "tokenizer_config.json that it was trained with. In a recipe, leave word_pieces out of prepare."
            )
        self.network = BertNetwork(self._files, dtype=self.dtype_policy)
        self.network.trainable = self.trainable

    def call(self, pieces: Any, mask: Any, training: bool | None = None) -> tuple[Any, Any]:
        pieces = ops.where(ops.expand_dims(mask, -1), pieces, 0)
        batch, steps, length = ops.shape(pieces)
        vectors = self.network(ops.reshape(pieces, (-1, length)), training=training)
        return masked(ops.reshape(vectors, (batch, steps, self.width)), mask), mask

    def compute_output_spec(self, pieces: Any, mask: Any, training: bool | None = None) -> tuple[Any, Any]:
        steps = pieces.shape[:2]
        return keras.KerasTensor((*steps, self.width), self.compute_dtype), keras.KerasTensor(steps, "bool")

    def _model(self) -> Any:
        pieces = keras.Input((None,), dtype="int32")
        return keras.Model(pieces, BertNetwork(self._files, dtype="float32")(pieces))
