"""What a published language model's small files say: its architecture, its length, its pooling and its pieces."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

import kmm
from kmm.toolkit.files import digest, file_digest
from kmm.toolkit.pretrained import Checkpoint, transformers_config
from kmm.toolkit.settings import State
from kmm_text import sentence_model, tokenizer
from kmm_text.sentence_model import Pooling

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
# Not 0, which some vocabularies give to [UNK].
PADDING = -1
Length = Annotated[int, Field(ge=3, le=8192)]

# The converter for each type of model. KerasHub's for RoBERTa forgets the segment's embedding; XLM-RoBERTa's does not.
_CONVERTERS = {
    "bert": "bert", "distilbert": "distilbert", "roberta": "xlm-roberta", "xlm-roberta": "xlm-roberta",
    "camembert": "xlm-roberta",
}  # fmt: skip
_SIZES = (
    "vocab_size", "num_hidden_layers", "num_attention_heads", "hidden_size", "intermediate_size",
    "max_position_embeddings",
)  # fmt: skip
_IN_DISTILBERT = {
    "n_layers": "num_hidden_layers", "n_heads": "num_attention_heads", "dim": "hidden_size",
    "hidden_dim": "intermediate_size", "activation": "hidden_act", "dropout": "hidden_dropout_prob",
}  # fmt: skip
# What the original BERT has, and all that `LanguageNetwork` can compute.
_ARCHITECTURE = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False, "auto_map": None}
# These number their positions from 2.
_LIKE_ROBERTA = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer")
_USUAL_LENGTH, _LONGEST = 512, 8192


class LanguageFiles:
    """Finds the files on first use. A setting that is `None` is taken from them."""

    def __init__(
        self, weights: str, lowercase: bool | None = None, length: int | None = None, pooling: Pooling | None = None
    ) -> None:
        self._weights, self._lowercase, self._length, self._pooling = weights, lowercase, length, pooling

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy finds the files again, on whichever machine it is used."""
        return type(self), (self._weights, self._lowercase, self._length, self._pooling)

    def packed(self) -> State:
        """Return all that `chunks` needs, for an exported model to carry."""
        return {"checkpoint": self.checkpoint.packed(), "lowercase": self._lowercase, "length": self.length}

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.find(self._weights, ["config.json"], [*tokenizer.FILES, *sentence_model.FILES])

    def check(self) -> None:
        """Refuse a model that cannot be run, before its weights are downloaded."""
        _ = self.width, self.length, self.pooling
        self.tokenizer.require_plain()

    @cached_property
    def config(self) -> dict[str, Any]:
        """config.json under BERT's names. The first BERTs name no type."""
        config = {"model_type": "bert"} | self.checkpoint.settings("config.json")
        if "architecture" in config or "image_size" in config or "num_channels" in config:
            raise kmm.KmmError(f"{self.checkpoint.name} reads images, not text. Give it to vision_model.")
        if config["model_type"] == "distilbert":
            config |= {usual: config[own] for own, usual in _IN_DISTILBERT.items() if own in config}
        return config

    @cached_property
    def converter(self) -> str | None:
        """The type of model that KerasHub converts it as, or `None` if it needs transformers."""
        return None if self.oddities() else _CONVERTERS[self.config["model_type"]]

    def oddities(self) -> list[str]:
        """Return all that keeps it from running on Keras."""
        config, kind = self.config, self.config["model_type"]
        usual = _ARCHITECTURE | {"model_type": kind if kind in _CONVERTERS else "bert", "quantization_config": None}
        usual |= {"pad_token_id": 1} if kind in _LIKE_ROBERTA else {}
        wrong = [f"{key} is {config[key]!r}" for key, value in usual.items() if config.get(key, value) != value]
        return wrong + [f"{key} is missing" for key in _SIZES if not isinstance(config.get(key), int)]

    @property
    def width(self) -> int:
        """The length of a vector."""
        return self.sentences.dense.get("out_features", self.hidden)

    @cached_property
    def hidden(self) -> int:
        """The length of a hidden state."""
        if self.converter:
            return self.config["hidden_size"]
        config = transformers_config(self.checkpoint)
        if not (hasattr(config, "hidden_size") and hasattr(config, "vocab_size")):
            raise kmm.KmmError(f"{self.checkpoint.name} is no model of text alone ({config.model_type}). Choose one.")
        return config.hidden_size

    @cached_property
    def length(self) -> int:
        """The most pieces in a chunk."""
        most = self.config.get("max_position_embeddings") or self.config.get("n_positions") or _USUAL_LENGTH
        most -= 2 if self.config["model_type"] in _LIKE_ROBERTA else 0
        if self._length and self._length > most:
            raise kmm.KmmError(
                f"{self.checkpoint.name} reads at most {most} word pieces at once. Set length to {most}."
            )
        stated = self.checkpoint.settings("sentence_bert_config.json").get("max_seq_length")
        stated = stated or self.checkpoint.settings("tokenizer_config.json").get("model_max_length")
        if stated and not self._length and not (isinstance(stated, int | float) and stated >= 3):
            raise kmm.KmmError(f"The files of {self.checkpoint.name} give its length as {stated!r}. Set length.")
        return self._length or int(min(stated or most, most, _LONGEST))

    @cached_property
    def pooling(self) -> Pooling:
        if self._pooling:
            return self._pooling
        if self.sentences.steps:
            return self.sentences.pooling()
        if self.config.get("classifier_pooling") == "mean" or not (self.tokenizer.opening and self.tokenizer.closing):
            return "mean"
        return "cls"

    @cached_property
    def sentences(self) -> sentence_model.SentenceModel:
        return sentence_model.SentenceModel(self.checkpoint, own_pooling=self._pooling is None)

    @cached_property
    def tokenizer(self) -> tokenizer.Tokenizer:
        return tokenizer.Tokenizer(self.checkpoint, self._lowercase)

    @cached_property
    def rules(self) -> dict[str, Any]:
        """All that decides a text's pieces."""
        files = {name: file_digest(path) for name, path in self.checkpoint.companions.items()}
        return {"spelling": digest([files, self._lowercase])}

    def chunks(self, texts: Sequence[str]) -> list[list[np.ndarray]]:
        """Return each text's chunks: at least one, each from [CLS] to [SEP], without overlap or padding."""
        opening, closing = self.tokenizer.opening, self.tokenizer.closing
        room = self.length - len(opening) - len(closing)
        notes = self.tokenizer.encode([self.sentences.prompt + text for text in texts])
        if any(max(ids, default=0) >= self.config.get("vocab_size", np.inf) for ids in notes):
            raise kmm.KmmError(f"The tokenizer of {self.checkpoint.name} is not its own. Copy the model again.")
        return [
            [np.array([*opening, *ids[at : at + room], *closing], np.int32) for at in range(0, len(ids) or 1, room)]
            for ids in notes
        ]


class CarriedFiles(LanguageFiles):
    """What `LanguageFiles.packed` returned. It has no weights, and needs no folder or download."""

    def __init__(self, state: State) -> None:
        super().__init__("", state["lowercase"], state["length"])
        self._state = state

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._state,)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.unpacked(self._state["checkpoint"])


def padded(chunks: Sequence[np.ndarray], length: int) -> np.ndarray:
    """Return the chunks as the rows of one array."""
    pieces = np.full((len(chunks), length), PADDING, np.int32)
    for row, chunk in zip(pieces, chunks, strict=True):
        row[: len(chunk)] = chunk
    return pieces
