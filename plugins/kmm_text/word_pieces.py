"""Text as the chunks that a trainable BERT reads."""

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import Lazy
from kmm.toolkit.pretrained import keep_newest
from kmm.toolkit.settings import Size
from kmm_text.bert_files import DEFAULT, BertFiles, Length, padded

_TEXTS_AT_ONCE = 1024


@kmm.register("word_pieces")
class WordPieces(kmm.Preparer):
    """Cuts notes into chunks of a published vocabulary's word pieces, one step for each chunk, padded with -1.

    `bert` adds it with its own settings when it is trainable. It learns nothing from the notes.

    Args:
        weights: The BERT whose vocabulary to use: a name on the Hugging Face Hub, or a folder.
        lowercase: Lower-case the text. By default, the model's files decide.
        chunks: The most chunks that a sample keeps: the first ones of its newest notes.
        length: The most word pieces in a chunk, [CLS] and [SEP] included.

    Example:
        >>> import kmm
        >>> from kmm_text import WordPieces
        >>> kmm.Text(column="note", prepare=[WordPieces(chunks=10)]).to_plain()
        {'kind': 'text', 'prepare': [{'word_pieces': {'chunks': 10}}], 'column': ['note']}
    """

    takes, gives = "text", "pieces"

    def __init__(
        self, weights: str = DEFAULT, lowercase: bool | None = None, chunks: Size = 25, length: Length = 512
    ) -> None:
        self.weights, self.chunks, self.length = weights, chunks, length
        self._files = BertFiles(weights, lowercase, length)

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        self.state = self._rules()

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        if not self.state.items() <= self._rules().items():
            raise kmm.KmmError(
                f"The vocabulary of {self.weights} has changed since training, or its tokenizer_config.json has. "
                "Restore the old files."
            )
        codes, texts = pd.factorize(data.frame["text"])
        chunks: list[np.ndarray] = []
        spans = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            for note in self._files.chunks(texts[start : start + _TEXTS_AT_ONCE].tolist()):
                spans.append((len(chunks), len(note)))
                chunks += note[: self.chunks]

        def lazily(rows: np.ndarray) -> Lazy:
            shape = (len(rows), self.length)
            return Lazy(shape, np.dtype(np.int32), lambda steps: padded([chunks[n] for n in rows[steps]], self.length))

        starts, counts = np.array(spans, np.int64).reshape(-1, 2)[codes].T
        kept = keep_newest(data, lazily(np.arange(len(chunks))), starts, counts, self.chunks)
        return kmm.Prepared(kept.offsets, {"pieces": lazily(kept.frame["row"].to_numpy())}, self.state, kept.counts)

    def _rules(self) -> dict[str, str | bool]:
        """All that the published files decide about a text's word pieces."""
        return {"spelling": self._files.spelling, "strip_accents": self._files.strip_accents}
