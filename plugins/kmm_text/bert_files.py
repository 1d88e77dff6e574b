"""A published BERT's configuration and its WordPiece vocabulary."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

import kmm
from kmm.toolkit.files import digest
from kmm.toolkit.pretrained import Checkpoint

DEFAULT = "emilyalsentzer/Bio_ClinicalBERT"
# Not 0, which some vocabularies give to [UNK].
PADDING = -1
Length = Annotated[int, Field(ge=3, le=8192)]

_SIZES = (
    "vocab_size", "num_hidden_layers", "num_attention_heads", "hidden_size", "intermediate_size",
    "max_position_embeddings",
)  # fmt: skip
# What the original BERT has, and all that `BertNetwork` can compute.
_ARCHITECTURE = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "layer_norm_eps": 1e-12,
    "is_decoder": False,
}


class BertFiles:
    """Finds the files on first use, and cuts texts into chunks of at most `length` word pieces."""

    def __init__(self, weights: str, lowercase: bool | None, length: int) -> None:
        self._weights, self._lowercase, self.length = weights, lowercase, length

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy finds the files again, on whichever machine it is used."""
        return BertFiles, (self._weights, self._lowercase, self.length)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.find(self._weights, ["config.json", "vocab.txt"], ["tokenizer_config.json"])

    @cached_property
    def config(self) -> dict[str, Any]:
        config = self.checkpoint.settings("config.json")
        wrong = [f"{key} is {config[key]!r}" for key, usual in _ARCHITECTURE.items() if config.get(key, usual) != usual]
        wrong += [f"{key} is missing" for key in _SIZES if not isinstance(config.get(key), int)]
        if wrong:
            raise kmm.KmmError(
                f"{self._weights} is not a standard BERT: in its config.json, {wrong[0]}. Choose one that is, or "
                "compute this model's vectors elsewhere and give them as an input of kind vectors."
            )
        if self.length > (most := config["max_position_embeddings"]):
            raise kmm.KmmError(f"{self._weights} reads at most {most} word pieces at once. Set length to {most}.")
        return config

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        path = self.checkpoint.companions["vocab.txt"]
        lines = path.read_text("utf-8-sig", errors="replace").removesuffix("\n").split("\n")
        if not {"[CLS]", "[SEP]", "[UNK]"} <= set(lines) or len(lines) > self.config["vocab_size"]:
            raise kmm.KmmError(f"{path} is not the vocabulary of this BERT. Copy it from the model again.")
        return {piece: number for number, piece in enumerate(lines)}

    @cached_property
    def lowercase(self) -> bool:
        for stated in (self._lowercase, self.checkpoint.settings("tokenizer_config.json").get("do_lower_case")):
            if stated is not None:
                return bool(stated)
        return not any(piece.isascii() and piece.istitle() for piece in self.vocabulary)

    @cached_property
    def strip_accents(self) -> bool:
        stated = self.checkpoint.settings("tokenizer_config.json").get("strip_accents")
        return self.lowercase if stated is None else bool(stated)

    @cached_property
    def spelling(self) -> str:
        """A hash of the vocabulary and the case. With `strip_accents`, they decide a text's word pieces."""
        return digest([self.vocabulary, self.lowercase])

    def chunks(self, texts: Sequence[str]) -> list[list[np.ndarray]]:
        """Return each text's chunks: at least one, each from [CLS] to [SEP], without overlap or padding."""
        first, last, room = self.vocabulary["[CLS]"], self.vocabulary["[SEP]"], self.length - 2
        return [
            [np.array([first, *ids[at : at + room], last], np.int32) for at in range(0, len(ids) or 1, room)]
            for ids in (encoding.ids for encoding in self._tokenizer.encode_batch(list(texts)))
        ]

    @cached_property
    def _tokenizer(self) -> Any:
        """No token is special to it, so a note that contains "[SEP]" is read as text."""
        import tokenizers

        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(self.vocabulary, unk_token="[UNK]"))
        tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(
            lowercase=self.lowercase, strip_accents=self.strip_accents
        )
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        # From tokenizers 1.0 on, only a compiled tokenizer encodes.
        return getattr(tokenizer, "compile", lambda: tokenizer)()


def padded(chunks: Sequence[np.ndarray], length: int) -> np.ndarray:
    """Return the chunks as the rows of one array."""
    pieces = np.full((len(chunks), length), PADDING, np.int32)
    for row, chunk in zip(pieces, chunks, strict=True):
        row[: len(chunk)] = chunk
    return pieces
