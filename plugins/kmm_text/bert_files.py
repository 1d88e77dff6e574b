"""The files that `bert` reads: a configuration and a WordPiece vocabulary, and nothing of a sentence model's."""

from functools import cached_property
from typing import Any

import kmm
from kmm.toolkit.files import digest
from kmm.toolkit.pretrained import Checkpoint
from kmm_text.language_files import LanguageFiles

DEFAULT = "emilyalsentzer/Bio_ClinicalBERT"


class BertFiles(LanguageFiles):
    @cached_property
    def checkpoint(self) -> Checkpoint:
        checkpoint = Checkpoint.find(self._weights, ["config.json"], ["vocab.txt", "tokenizer_config.json"])
        if (kind := checkpoint.settings("config.json").get("model_type", "bert")) != "bert":
            raise _not_standard(checkpoint, f"in its config.json, model_type is {kind!r}")
        if "vocab.txt" not in checkpoint.companions:
            raise _not_standard(checkpoint, "it has no vocab.txt")
        return checkpoint

    def check(self) -> None:
        if oddities := self.oddities():
            raise _not_standard(self.checkpoint, f"in its config.json, {oddities[0]}")
        if len(self.tokenizer.vocabulary) > self.config["vocab_size"]:
            path = self.checkpoint.companions["vocab.txt"]
            raise kmm.KmmError(f"{path} is not the vocabulary of this BERT. Copy it from the model again.")
        _ = self.length

    @cached_property
    def rules(self) -> dict[str, Any]:
        spelling = digest([self.tokenizer.vocabulary, self.tokenizer.lowercase])
        return {"spelling": spelling, "strip_accents": self.tokenizer.strip_accents}


def _not_standard(checkpoint: Checkpoint, reason: str) -> kmm.KmmError:
    return kmm.KmmError(f"{checkpoint.name} is not a standard BERT: {reason}. Write language_model in place of bert.")
