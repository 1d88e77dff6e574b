"""Text as the chunks that a trainable language model reads."""

from copy import copy
from functools import cached_property

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import Lazy
from kmm.toolkit.pretrained import keep_newest
from kmm.toolkit.settings import Size, State
from kmm_text.language_files import DEFAULT, CarriedFiles, LanguageFiles, Length, padded

_TEXTS_AT_ONCE = 1024


@kmm.register("text_pieces")
class TextPieces(kmm.Preparer):
    """Cuts notes into chunks of a published tokenizer's word pieces, one step for each chunk, padded with -1.

    `language_model` adds it with its own settings when it is trainable. It learns nothing from the notes.

    Args:
        weights: The model whose tokenizer to use: a name on the Hugging Face Hub, or a folder.
        lowercase: Lower-case the text. By default, the model's files decide.
        chunks: The most chunks that a sample keeps: the first ones of its newest notes.
        length: The most word pieces in a chunk, [CLS] and [SEP] included. By default, the model's own.

    Example:
        >>> import kmm
        >>> from kmm_text import TextPieces
        >>> kmm.Text(column="note", prepare=[TextPieces(chunks=10)]).to_plain()
        {'kind': 'text', 'prepare': [{'text_pieces': {'chunks': 10}}], 'column': ['note']}
    """

    takes, gives = "text", "pieces"
    ragged = True

    def __init__(
        self, weights: str = DEFAULT, lowercase: bool | None = None, chunks: Size = 25, length: Length | None = None
    ) -> None:
        self.chunks, self._files = chunks, LanguageFiles(weights, lowercase, length)

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        self.state = dict(self._files.rules)

    def for_export(self) -> kmm.Preparer:
        carrying = copy(self)
        carrying.state = {"sizes": self.state, "files": self._files.packed()}
        return carrying

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        files, sizes = self._tokenising()
        length = files.length
        codes, texts = pd.factorize(data.frame["text"])
        chunks: list[np.ndarray] = []
        spans = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            for note in files.chunks(texts[start : start + _TEXTS_AT_ONCE].tolist()):
                spans.append((len(chunks), len(note)))
                chunks += note[: self.chunks]

        def lazily(rows: np.ndarray) -> Lazy:
            shape = (len(rows), length)
            return Lazy(shape, np.dtype(np.int32), lambda steps: padded([chunks[n] for n in rows[steps]], length))

        starts, counts = np.array(spans, np.int64).reshape(-1, 2)[codes].T
        kept = keep_newest(data, lazily(np.arange(len(chunks))), starts, counts, self.chunks)
        rows = kept.frame["row"].to_numpy()
        widths = np.array([len(chunk) for chunk in chunks], np.int64)[rows]
        return kmm.Prepared(kept.offsets, {"pieces": lazily(rows)}, sizes, kept.counts, widths=widths)

    def _tokenising(self) -> tuple[LanguageFiles, State]:
        """Return the tokenizer's files, which an exported model carries in its state, and the `sizes`."""
        if "files" in self.state:
            return self._carried, self.state["sizes"]
        if not self.state.items() <= self._files.rules.items():
            raise kmm.KmmError(
                f"The vocabulary of {self._files.checkpoint.name} has changed since training, or another of its "
                "tokenizer's files has. Restore the old ones."
            )
        return self._files, self.state

    @cached_property
    def _carried(self) -> CarriedFiles:
        return CarriedFiles(self.state["files"])
