"""Any published language model as an encoder of notes."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

import kmm
from kmm.toolkit.layers import keras, masked, ops
from kmm.toolkit.pretrained import FrozenModel, Trainable, train_only
from kmm.toolkit.settings import Component, Size
from kmm_text import bert_files
from kmm_text.language_files import DEFAULT, PADDING, LanguageFiles, Length
from kmm_text.language_network import LanguageNetwork
from kmm_text.note_vectors import note_vectors
from kmm_text.on_transformers import OnTransformers
from kmm_text.onnx_text import OnnxText
from kmm_text.sentence_model import Pooling

_GENERAL = "English Wikipedia and BookCorpus"
_CORPORA = {
    DEFAULT: f"A billion pairs of sentences from the web and from papers, after {_GENERAL}",
    bert_files.DEFAULT: f"MIMIC-III notes, after PubMed, PMC, {_GENERAL}",
    "google-bert/bert-base-cased": _GENERAL,
    "google-bert/bert-base-uncased": _GENERAL,
    "google/bert_uncased_L-2_H-128_A-2": _GENERAL,
    "distilbert/distilbert-base-uncased": _GENERAL,
    "FacebookAI/roberta-base": f"English news, stories and web pages, with {_GENERAL}",
    "FacebookAI/xlm-roberta-base": "Web pages in 100 languages",
}


@kmm.register("language_model")
class LanguageModel(kmm.Pretrained):
    """A published language model. Each chunk of a note gives one token, pooled as the model's own files say.

    The BERT, RoBERTa, XLM-RoBERTa and DistilBERT families run on Keras. Others, such as ModernBERT, run frozen on
    transformers, if that is installed.

    The tokenizer is `tokenizer.json`, or else `vocab.txt`, or `vocab.json` with `merges.txt`. Chunks do not overlap,
    and `[SEP]` in a note is read as text. A sentence model's pooling, dense layer, normalisation and default prompt are
    applied; one with other steps is refused unless `pooling` is set.

    Args:
        weights: A name on the Hugging Face Hub, which may end in `@REVISION`, or a folder.
        pooling: How a chunk's last hidden states become one vector. By default, as a sentence model does it, and
            otherwise the state at [CLS].
        lowercase: Lower-case the text. By default, the model's files decide.
        chunks: The most chunks that a sample keeps: the first ones of its newest notes.
        length: The most word pieces in a chunk, [CLS] and [SEP] included. By default, the model's own.
        trainable: Fine-tune it inside the network, instead of computing each note's vectors once: `true`,
            `{last_layers: N}` or `{lora: RANK}`. LoRA updates each block's queries and values, and may be combined with
            `last_layers`. The table of word pieces never trains, since its changed rows would show which rare words the
            notes held.

    Example:
        >>> import kmm
        >>> from kmm_text import LanguageModel
        >>> kmm.Text(column="note", encode=[LanguageModel(trainable={"lora": 8})]).to_plain()["encode"]
        [{'language_model': {'trainable': {'lora': 8}}}]
    """

    reads, accepts = "text", "pieces"
    _files_class: ClassVar[type[LanguageFiles]] = LanguageFiles
    _preparer: ClassVar[str] = "text_pieces"

    def __init__(
        self,
        weights: str = DEFAULT,
        pooling: Pooling | None = None,
        lowercase: bool | None = None,
        chunks: Size = 25,
        length: Length | None = None,
        trainable: Trainable = False,
    ) -> None:
        super().__init__(trainable=trainable is not False)
        self.limit = chunks
        self._files = self._files_class(weights, lowercase, length, pooling)
        self._on_keras, self._on_transformers = FrozenModel(self._model), OnTransformers(self._files)

    @property
    def width(self) -> int:
        self._require_tunable()
        return self._files.width

    def checkpoint(self) -> dict[str, str]:
        self._check()
        return self._files.checkpoint.describe(_CORPORA)

    def preparers(self) -> Sequence[Component]:
        settings = self.given_settings().items()
        return [
            Component(self._preparer, **{key: value for key, value in settings if key not in ("pooling", "trainable")})
        ]

    def extract(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        self._check()
        model = self._on_keras if self._files.converter else self._on_transformers
        yield from note_vectors(self._files, items, model, self.width, self.limit)

    def for_export(self) -> kmm.Extractor:
        if not self._files.converter:
            raise kmm.KmmError(f"{self._files.checkpoint.name} runs on transformers, not on Keras.")
        return OnnxText.replacing(self, self._on_keras.to_onnx(), files=self._files.packed())

    def build(self, input_shape: Any) -> None:
        self._check()
        spelling = self._files.rules["spelling"]
        if self.sizes.get("spelling", spelling) != spelling:
            raise kmm.KmmError(
                f"{self._preparer} and {self.plugin_name} differ in weights or lowercase. For a saved model, restore "
                f"the tokenizer's files that it was trained with. In a recipe, leave {self._preparer} out of prepare."
            )
        self.network = LanguageNetwork(self._files, dtype=self.dtype_policy)
        blocks = self.network.blocks
        part = self.all_settings()["trainable"]
        train_only(part, self.network, [[block] for block in blocks], [block.attention for block in blocks])

    def call(self, pieces: Any, mask: Any, training: bool | None = None) -> tuple[Any, Any]:
        pieces = ops.where(ops.expand_dims(mask, -1), pieces, PADDING)
        batch, steps, length = ops.shape(pieces)
        vectors = self.network(ops.reshape(pieces, (-1, length)), training=training)
        return masked(ops.reshape(vectors, (batch, steps, self.width)), mask), mask

    def compute_output_spec(self, pieces: Any, mask: Any, training: bool | None = None) -> tuple[Any, Any]:
        steps = pieces.shape[:2]
        return keras.KerasTensor((*steps, self.width), self.compute_dtype), keras.KerasTensor(steps, "bool")

    def _check(self) -> None:
        self._require_tunable()
        self._files.check()

    def _require_tunable(self) -> None:
        if self.trainable and not self._files.converter:
            raise kmm.KmmError(
                f"{self._files.checkpoint.name} cannot be fine-tuned: in its config.json, {self._files.oddities()[0]}. "
                "Leave trainable out, or choose a BERT, RoBERTa, XLM-RoBERTa or DistilBERT."
            )

    def _model(self) -> Any:
        pieces = keras.Input((None,), dtype="int32")
        return keras.Model(pieces, LanguageNetwork(self._files, dtype="float32")(pieces))
