"""A published model's way from text to numbered pieces, from whichever of its files say it."""

import json
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import kmm
from kmm.toolkit.pretrained import Checkpoint

FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json", "merges.txt", "added_tokens.json")
# The tokenizers that a vocabulary alone describes.
_PLAIN = ("BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer", "RobertaTokenizer", "GPT2Tokenizer")


class Tokenizer:
    """No token is special to it, so a note that contains "[SEP]" is read as text.

    Attributes:
        opening: The pieces in front of every chunk, such as [CLS].
        closing: Those behind it.
    """

    def __init__(self, checkpoint: Checkpoint, lowercase: bool | None) -> None:
        self._checkpoint, self._stated = checkpoint, checkpoint.settings("tokenizer_config.json")
        self._given, files = lowercase, checkpoint.companions.keys()
        if "tokenizer.json" in files:
            self._from_json()
        elif "vocab.txt" in files:
            self._from_word_pieces()
        elif {"vocab.json", "merges.txt"} <= files:
            self._from_byte_pairs()
        else:
            raise self._needs_json()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Return each text's pieces, without `opening` and `closing`."""
        texts = [text.lower() for text in texts] if self._lowers_first else list(texts)
        return [encoding.ids for encoding in self._encode(texts, add_special_tokens=False)]

    def require_plain(self) -> None:
        """Refuse a vocabulary whose words are first cut by other rules, as Japanese ones are."""
        named = self._stated.get("tokenizer_class") or self._checkpoint.settings("config.json").get("tokenizer_class")
        if named and named.removesuffix("Fast") not in _PLAIN and "tokenizer.json" not in self._checkpoint.companions:
            raise self._needs_json()

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """The lines of vocab.txt."""
        text = self._checkpoint.companions["vocab.txt"].read_text("utf-8-sig", errors="replace")
        return {piece: number for number, piece in enumerate(text.removesuffix("\n").split("\n"))}

    def _from_json(self) -> None:
        import tokenizers

        rules = self._checkpoint.settings("tokenizer.json") | {"truncation": None, "padding": None}
        normaliser, splitter = rules.get("normalizer") or {}, rules.get("pre_tokenizer") or {}
        # As in transformers, tokenizer_config.json has the last word.
        is_bert = normaliser.get("type") == "BertNormalizer"
        if is_bert:
            self._settle_case(normaliser["lowercase"], normaliser.get("strip_accents"))
            normaliser |= {"lowercase": self.lowercase, "strip_accents": self.strip_accents}
        if splitter.get("type") == "ByteLevel" and "add_prefix_space" in self._stated:
            splitter["add_prefix_space"] = bool(self._stated["add_prefix_space"])
        try:
            self._use(tokenizers.Tokenizer.from_str(json.dumps(rules)), lowers_itself=is_bert)
        except Exception as error:
            path = self._checkpoint.companions["tokenizer.json"]
            raise kmm.KmmError(f"{path} cannot be read ({error}). Copy it from the model again.") from error
        [bare], [framed] = self.encode(["a"]), self._encode(["a"])
        start = framed.ids.index(bare[0])
        self.opening, self.closing = framed.ids[:start], framed.ids[start + len(bare) :]

    def _from_word_pieces(self) -> None:
        import tokenizers

        self._frame(self.vocabulary, "[CLS]", "[SEP]", "[UNK]")
        self._settle_case(not any(piece.isascii() and piece.istitle() for piece in self.vocabulary), None)
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(self.vocabulary, unk_token="[UNK]"))
        tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(
            lowercase=self.lowercase, strip_accents=self.strip_accents
        )
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        self._use(self._with_added(tokenizer), lowers_itself=True)

    def _from_byte_pairs(self) -> None:
        import tokenizers

        vocabulary = self._checkpoint.settings("vocab.json")
        self._frame(vocabulary, "<s>", "</s>")
        lines = self._checkpoint.companions["merges.txt"].read_text("utf-8-sig").split("\n")
        merges = [line.split(" ") for line in lines if line and not line.startswith("#version")]
        spaced = bool(self._stated.get("add_prefix_space"))
        # Its classes for byte pairs changed in tokenizers 1.0, but every version reads this.
        rules = {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": spaced, "trim_offsets": True},
            "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
        }
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(rules))
        self._use(self._with_added(tokenizer), lowers_itself=False)

    def _settle_case(self, lowercase: bool, strip_accents: bool | None) -> None:
        choices = (self._given, self._stated.get("do_lower_case"), lowercase)
        self.lowercase = next(bool(choice) for choice in choices if choice is not None)
        choices = (self._stated.get("strip_accents"), strip_accents, self.lowercase)
        self.strip_accents = next(bool(choice) for choice in choices if choice is not None)

    def _frame(self, vocabulary: dict[str, int], first: str, last: str, *others: str) -> None:
        if missing := [piece for piece in (first, last, *others) if piece not in vocabulary]:
            raise kmm.KmmError(
                f"{self._checkpoint.name} has no tokenizer.json, and what it has lacks {missing[0]}, so it is not the "
                "vocabulary of a BERT or RoBERTa. Copy it from the model again."
            )
        self.opening, self.closing = [vocabulary[first]], [vocabulary[last]]

    def _with_added(self, tokenizer: Any) -> Any:
        added = self._checkpoint.settings("added_tokens.json")
        tokenizer.add_tokens(sorted(added, key=added.get))
        return tokenizer

    def _use(self, tokenizer: Any, lowers_itself: bool) -> None:
        sentences = self._checkpoint.settings("sentence_bert_config.json")
        wanted = sentences.get("do_lower_case") if self._given is None else self._given and not lowers_itself
        self._lowers_first = bool(wanted)
        if hasattr(tokenizer, "compile"):  # from tokenizers 1.0 on, only a compiled one encodes
            tokenizer = tokenizer.compile()
            self._encode = partial(tokenizer.encode_batch, encode_special_tokens=True)
        else:
            tokenizer.encode_special_tokens = True
            self._encode = partial(tokenizer.encode_batch)

    def _needs_json(self) -> kmm.KmmError:
        return kmm.KmmError(
            f"{self._checkpoint.name} has no tokenizer.json, which its tokenizer needs. Copy the model to a folder, "
            "and write that file with transformers: AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)."
        )
