"""Cutting many texts into words at once, and finding the words that enough patients share."""

import unicodedata
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import kmm
from kmm.toolkit.settings import FEW_PATIENTS

# Accents that Unicode cannot compose with their letter. `\w` leaves them out.
ACCENTS = "\u0300-\u036f"

Term = TypeVar("Term", str, int)


class Tokens(NamedTuple):
    """Every word of every note in order: its place among the `distinct` words, and the number of its note."""

    distinct: list[str]
    codes: np.ndarray
    notes: np.ndarray


def tokenise(data: kmm.Records, cut: Callable[[str], list[str]], breaks: str = "") -> Tokens:
    """Split at white space, then let `cut` turn each distinct piece, in lower case, into any number of words.

    Splitting at the ASCII characters in `breaks` too leaves far fewer distinct pieces.
    """
    if not len(data.frame):
        return Tokens([], np.zeros(0, np.int64), np.zeros(0, np.int64))
    spaces = bytes.maketrans(breaks.encode(), b" " * len(breaks))
    texts = pa.array([text.encode().translate(spaces) for text in data.frame["text"].tolist()], pa.large_string())
    split = pc.utf8_split_whitespace(texts)
    pieces = split.flatten().dictionary_encode()
    words: list[str] = []
    ends = [0]
    for piece in pieces.dictionary.to_pylist():
        words += cut(unicodedata.normalize("NFKC", piece).casefold())
        ends.append(len(words))
    places: dict[str, int] = {}
    codes = np.array([places.setdefault(word, len(places)) for word in words], np.int64)
    by_piece = kmm.Prepared(np.array(ends), {})
    positions, offsets = by_piece.positions(pieces.indices.to_numpy())
    notes = np.repeat(np.arange(len(texts)), np.diff(offsets[split.offsets.to_numpy()]))
    return Tokens(list(places), codes[positions], notes)


def common(terms: list[Term], codes: np.ndarray, patients: np.ndarray, most: int) -> list[Term]:
    """Return at most `most` of the terms that enough patients have, the most widely shared first.

    `codes` and `patients` give, for each occurrence, its place among `terms` and its patient.
    """
    size = max(len(terms), 1)
    holders = np.bincount(pd.unique(patients.astype(np.int64) * size + codes) % size)
    shared = np.flatnonzero(holders >= FEW_PATIENTS)
    ranked = sorted(zip((-holders[shared]).tolist(), (terms[code] for code in shared), strict=True))
    return [term for _, term in ranked[:most]]


def table_rows(entries: int) -> int:
    """Round an embedding's size up to 2^k or 1.5 x 2^k, so that folds mostly share one compiled network."""
    power = 1 << max(entries - 1, 63).bit_length()
    return power * 3 // 4 if entries <= power * 3 // 4 else power
