"""Texts as TF-IDF weights of words and pairs of words."""

import re
from string import punctuation

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.settings import Size
from kmm_text.tokens import ACCENTS, Tokens, common, table_rows, tokenise

_TOKEN = re.compile(rf"(?:[^\W_][{ACCENTS}]*)+")
_UNKNOWN = -1


@kmm.register("ngrams")
class Ngrams(kmm.Preparer):
    """Gives each distinct word and pair of adjacent words a TF-IDF weight, in any language that uses spaces.

    Counts are logarithmic, and a sample's weights have length 1 over all its notes. There is no stop list. Terms that
    fewer than five patients have are left out.

    Args:
        vocabulary: Keep at most this many terms: first words, then pairs, those that the most patients have.

    Example:
        >>> import kmm
        >>> from kmm_text import Ngrams
        >>> kmm.Text(column="note", prepare=[Ngrams()]).to_plain()
        {'kind': 'text', 'prepare': ['ngrams'], 'column': ['note']}
    """

    takes, gives = "text", "terms"

    def __init__(self, vocabulary: Size = 50_000) -> None:
        self.vocabulary = vocabulary

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        tokens = tokenise(data, _TOKEN.findall, punctuation)
        owners = data.owners[tokens.notes]
        known = common(tokens.distinct, tokens.codes, patients[owners], self.vocabulary)
        self.state = {"words": {word: code for code, word in enumerate(known)}}
        words, starts, pairs = self._words_and_pairs(tokens)
        codes, distinct = pd.factorize(pairs)
        shared = common(distinct.tolist(), codes, patients[owners[starts]], self.vocabulary - len(known))
        self.state["pairs"] = np.sort(np.array(shared, np.int64))
        _, terms, _ = self._count(owners, words, starts, pairs)
        texts = np.count_nonzero(data.lengths)
        self.state["idf"] = (1 + np.log((1 + texts) / (1 + np.bincount(terms)))).astype(np.float32)
        # Every step of training updates each row of the bag, even one that no term has.
        self.state["rows"] = min(table_rows(len(self.state["idf"])), self.vocabulary)

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        tokens = tokenise(data, _TOKEN.findall, punctuation)
        words, starts, pairs = self._words_and_pairs(tokens)
        samples, terms, repeats = self._count(data.owners[tokens.notes], words, starts, pairs)
        weights = (1 + np.log(repeats)) * self.state["idf"][terms]
        weights /= np.sqrt(np.bincount(samples, weights**2))[samples]
        lengths = np.bincount(samples, minlength=len(data))
        counts = {
            "rare or unseen words left out": (words == _UNKNOWN).sum(),
            "texts with no known word": ((lengths == 0) & (data.lengths > 0)).sum(),
        }
        return kmm.Prepared(
            data.offsets_of(lengths),
            {"terms": terms.astype(np.int32), "weights": weights.astype(np.float32)},
            sizes={"vocabulary": self.state.get("rows") or table_rows(len(self.state["idf"]))},
            counts={what: int(count) for what, count in counts.items() if count},
        )

    def _words_and_pairs(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each word's code, where each pair of known words in one note starts, and a number for that pair."""
        known = self.state["words"]
        words = np.array([known.get(word, _UNKNOWN) for word in tokens.distinct], np.int64)[tokens.codes]
        starts = np.flatnonzero((words[:-1] != _UNKNOWN) & (words[1:] != _UNKNOWN) & (np.diff(tokens.notes) == 0))
        return words, starts, words[starts] * len(known) + words[starts + 1]

    def _count(
        self, owners: np.ndarray, words: np.ndarray, starts: np.ndarray, pairs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a sample, a term and a count for each distinct term of each sample, in that order."""
        known, first = self.state["pairs"], len(self.state["words"])
        places = pd.Index(known).get_indexer(pd.Index(pairs))
        size = max(first + len(known), 1)
        cells = [(owners * size + words)[words != _UNKNOWN], (owners[starts] * size + first + places)[places >= 0]]
        distinct, repeats = np.unique(np.concatenate(cells), return_counts=True)
        return distinct // size, distinct % size, repeats
