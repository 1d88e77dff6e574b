"""The original BERT as an encoder of notes."""

import kmm
from kmm.toolkit.files import log
from kmm.toolkit.pretrained import Trainable
from kmm.toolkit.settings import Size
from kmm_text.bert_files import DEFAULT, BertFiles
from kmm_text.language_files import Length
from kmm_text.language_model import LanguageModel


@kmm.register("bert")
class Bert(LanguageModel):
    """A published BERT (Devlin et al. 2019). Each chunk of a note gives one token: the last hidden state at [CLS].

    For a sentence model or any other architecture, use `language_model`.

    Bio_ClinicalBERT is cased, but transformers lower-cases its input: set `lowercase: true` to repeat such work. kmm's
    tests cover its formats with small models, not with its own weights.

    Args:
        weights: A name on the Hugging Face Hub, or a folder with config.json, vocab.txt and the weights.
        lowercase: Lower-case the text. By default, tokenizer_config.json decides or, failing that, the text keeps its
            case if the vocabulary has capitals.
        chunks: The most chunks that a sample keeps: the first ones of its newest notes.
        length: The most word pieces in a chunk, [CLS] and [SEP] included.
        trainable: Fine-tune it inside the network, instead of computing each note's vectors once: `true`,
            `{last_layers: N}` or `{lora: RANK}`.

    Example:
        >>> import kmm
        >>> from kmm_text import Bert
        >>> kmm.Text(column="note", encode=[Bert(chunks=10)]).to_plain()
        {'kind': 'text', 'encode': [{'bert': {'chunks': 10}}], 'column': ['note']}
    """

    _files_class, _preparer = BertFiles, "word_pieces"

    def __init__(
        self,
        weights: str = DEFAULT,
        lowercase: bool | None = None,
        chunks: Size = 25,
        length: Length = 512,
        trainable: Trainable = False,
    ) -> None:
        super().__init__(weights, "cls", lowercase, chunks, length, trainable)

    def checkpoint(self) -> dict[str, str]:
        checkpoint = super().checkpoint()
        if "modules.json" in self._files.checkpoint.files:
            message = "%s is a sentence model, but bert takes its state at [CLS]. language_model pools it as intended."
            log.warning(message, checkpoint["name"])
        return checkpoint
