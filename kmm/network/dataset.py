"""Prepared inputs as a data set that `keras.Model.fit` takes."""

import numpy as np

from kmm.network.batching import Batcher
from kmm.network.encoder import keras
from kmm.network.network import Inputs


class PaddedBatches(keras.utils.PyDataset):
    """Batches padded to one length, since Keras takes every batch's shape from the first. `rows` gives their order."""

    def __init__(self, inputs: Inputs, targets: np.ndarray, rows: np.ndarray, size: int, shuffle: bool) -> None:
        super().__init__()
        self.rows, self._targets, self._size = rows, targets, size
        self._batcher = Batcher(inputs, np.arange(len(targets)), size, static=True, multiple=1, shapes=1)
        self._rng = np.random.default_rng(0) if shuffle else None
        self.on_epoch_end()

    def __len__(self) -> int:
        return -(-len(self.rows) // self._size)

    def __getitem__(self, index: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        rows = self.rows[index * self._size : (index + 1) * self._size]
        return self._batcher.arrays(rows), self._targets[rows]

    def on_epoch_end(self) -> None:
        if self._rng:
            self.rows = self._rng.permutation(self.rows)
