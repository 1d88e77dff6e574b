"""A frozen language model as an exported model carries it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

import kmm
from kmm.toolkit.exported import OnnxExtractor
from kmm_text.language_files import CarriedFiles
from kmm_text.note_vectors import note_vectors


@kmm.register("onnx_text")
class OnnxText(OnnxExtractor):
    """It holds the network and the tokenizer's files."""

    reads = "text"

    def extract(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        yield from note_vectors(self._files, items, self.network, self.width, self.limit)

    @cached_property
    def _files(self) -> CarriedFiles:
        return CarriedFiles(self.state["files"])
