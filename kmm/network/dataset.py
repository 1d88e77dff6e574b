"""Prepared inputs as a data set that `keras.Model.fit` takes."""

import numpy as np

from kmm.network.batching import Batcher
from kmm.network.encoder import keras
from kmm.network.network import Inputs


class PaddedBatches(keras.utils.PyDataset):
    """Some `rows` of a cohort, in batches of one length, since Keras takes every batch's shape from the first.

    The order never changes, because Keras starts and ends an epoch in `predict` too. `fit` shuffles whole batches.

    Attributes:
        ids: The samples' ids, in the order of the batches.
    """

    def __init__(self, inputs: Inputs, targets: np.ndarray, ids: np.ndarray, rows: np.ndarray, size: int) -> None:
        super().__init__()
        self.ids, self._rows, self._targets, self._size = ids[rows], rows, targets, size
        self._batcher = Batcher(inputs, np.arange(len(targets)), size, static=True, multiple=1, shapes=1)

    def __len__(self) -> int:
        return -(-len(self._rows) // self._size)

    def __getitem__(self, index: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        rows = self._rows[index * self._size : (index + 1) * self._size]
        return self._batcher.arrays(rows), self._targets[rows]
