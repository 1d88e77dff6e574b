"""Texts as sequences of stemmed words."""

import re
from functools import cache
from typing import Literal

import numpy as np
import Stemmer

import kmm
from kmm.toolkit.settings import Size
from kmm_text.stop_words import STOP_WORDS
from kmm_text.tokens import ACCENTS, Tokens, common, table_rows, tokenise

_RARE = 0
_WORD = re.compile(rf"<br\b|((?:[^\W\d_][{ACCENTS}]*)+)")
_CONTRACTED_NOT = re.compile(r"(?:\b(?:ca|wo|sha))?n['\u2019]t\b")


@kmm.register("words")
class Words(kmm.Preparer):
    """Lower-cases, removes digits, punctuation and stop words, and stems with Snowball. Negations are kept.

    A sample's notes are joined in order. Unseen words share one code with those that fewer than five patients have.

    Args:
        language: The language of the stop words and the stemmer.
        length: Keep this many of a sample's last words.
        vocabulary: Keep at most this many distinct words, those that the most patients have.

    Example:
        >>> import kmm
        >>> from kmm_text import Words
        >>> kmm.Text(column="note", prepare=[Words(language="dutch")]).to_plain()
        {'kind': 'text', 'prepare': [{'words': {'language': 'dutch'}}], 'column': ['note']}
    """

    takes, gives = "text", "words"

    def __init__(
        self, language: Literal["english", "dutch"] = "english", length: Size = 1000, vocabulary: Size = 30_000
    ) -> None:
        self.language, self.length, self.vocabulary = language, length, vocabulary

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        distinct, codes, notes = self._stems(data)
        known = common(distinct, codes, patients[data.owners[notes]], self.vocabulary)
        self.state = {"words": {word: code for code, word in enumerate(known, _RARE + 1)}}

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        known = self.state["words"]
        distinct, codes, notes = self._stems(data)
        owners = data.owners[notes]
        lengths = np.bincount(owners, minlength=len(data))
        kept = np.arange(len(codes)) >= (lengths.cumsum() - self.length)[owners]
        words = np.array([known.get(word, _RARE) for word in distinct], np.int32)[codes[kept]]
        counts = {
            "words cut from long texts": (~kept).sum(),
            "rare or unseen words pooled": (words == _RARE).sum(),
            "texts with no word left after cleaning": ((lengths == 0) & (data.lengths > 0)).sum(),
        }
        return kmm.Prepared(
            data.offsets_of(lengths.clip(max=self.length)),
            {"words": words},
            sizes={"vocabulary": table_rows(len(known) + 1)},
            counts={what: int(count) for what, count in counts.items() if count},
        )

    def _stems(self, data: kmm.Records) -> Tokens:
        stem, stop = cache(Stemmer.Stemmer(self.language, 0).stemWord), STOP_WORDS[self.language]

        def cut(piece: str) -> list[str]:
            words = _WORD.findall(_CONTRACTED_NOT.sub(" not", piece))
            return [stem(word) for word in words if word and word not in stop]

        return tokenise(data, cut)
