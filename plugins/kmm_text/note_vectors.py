"""Running a frozen language model over notes, in batches of chunks of like length."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from kmm_text.language_files import LanguageFiles, padded

# A chunk is padded to the next of these lengths, so that few shapes are compiled.
_LENGTHS = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 2048, 4096, 8192)
_PIECES_IN_A_BATCH = 2048


def note_vectors(
    files: LanguageFiles, texts: Sequence[str], model: Any, width: int, limit: int | None
) -> list[np.ndarray]:
    """Return each note's `(chunks, width)` vectors, from `model.outputs`. Those past `limit` stay zero."""
    notes = files.chunks(texts)
    vectors = [np.zeros((len(note), width), np.float32) for note in notes]
    alike = defaultdict(list)
    for note, rows in zip(notes, vectors, strict=True):
        for chunk, row in zip(note[:limit], rows, strict=False):
            length = next(length for length in _LENGTHS if length >= len(chunk))
            alike[min(length, files.length)].append((chunk, row))
    for length, waiting in alike.items():
        chunks, rows = zip(*waiting, strict=True)
        outputs = model.outputs(padded(chunks, length), _PIECES_IN_A_BATCH // length)
        for row, vector in zip(rows, outputs, strict=True):
            row[:] = vector
    return vectors
