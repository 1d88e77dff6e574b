"""Text as the chunks that a trainable `bert` reads."""

import kmm
from kmm.toolkit.settings import Size
from kmm_text.bert_files import DEFAULT, BertFiles
from kmm_text.language_files import Length
from kmm_text.text_pieces import TextPieces


@kmm.register("word_pieces")
class WordPieces(TextPieces):
    """As `text_pieces`, from a BERT's vocab.txt.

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

    def __init__(
        self, weights: str = DEFAULT, lowercase: bool | None = None, chunks: Size = 25, length: Length = 512
    ) -> None:
        self.chunks, self._files = chunks, BertFiles(weights, lowercase, length)
