"""Vectors as tokens."""

from collections.abc import Iterator

import numpy as np

import kmm
from kmm.toolkit.files import Lazy, gather
from kmm.toolkit.settings import FEW_PATIENTS

_BLOCK_VALUES = 1 << 21
# A feature that hardly varies in training, such as a unit that rarely fires, must not explode on a new patient.
_LEAST_SHARE_OF_MEDIAN_SPREAD = 0.1


@kmm.register("stack")
class Stack(kmm.Preparer):
    """Makes one token of each vector, whether a frozen encoder computed it or a file supplied it.

    Args:
        standardise: Give each feature the mean 0 and the standard deviation 1 over the training vectors. No feature
            is divided by less than a tenth of the median deviation.
        unit_length: Then divide by the root of the width, so that a typical vector has the length 1. A thousand
            features that go straight into a dense layer would otherwise drown the other inputs, and overfit.
    """

    takes, gives = "vectors", "tokens"

    def __init__(self, standardise: bool = True, unit_length: bool = False) -> None:
        self.standardise, self.unit_length = standardise, unit_length

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        width = data.matrix.shape[1]
        mean, scale = np.zeros(width), np.ones(width)
        # The mean of very few patients' vectors would give those vectors away.
        if self.standardise and len(np.unique(patients[data.lengths > 0])) >= FEW_PATIENTS:
            mean, spread = _moments(data)
            varies = spread > 1e-6 * np.abs(mean)
            if varies.any():
                scale[varies] = np.maximum(spread, _LEAST_SHARE_OF_MEDIAN_SPREAD * np.median(spread[varies]))[varies]
        if self.unit_length:
            scale *= np.sqrt(width)
        self.state = {"mean": mean.astype(np.float32), "scale": scale.astype(np.float32)}

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        mean, scale, rows = self.state["mean"], self.state["scale"], data.frame["row"].to_numpy()
        if len(rows) and data.matrix.shape[1] != len(mean):
            raise kmm.KmmError(
                f"These vectors have {data.matrix.shape[1]} values each, but the model was trained on vectors of "
                f"{len(mean)}. Supply the same features as in training."
            )

        def fetch(steps: np.ndarray) -> np.ndarray:
            wanted = rows[steps]
            return (_read(data, wanted) - mean) / scale if len(wanted) else np.empty((0, len(mean)), np.float32)

        tokens = Lazy((len(rows), len(mean)), np.dtype(np.float32), fetch)
        return kmm.Prepared(data.offsets, {"tokens": tokens}, counts=data.counts)


def _moments(data: kmm.Records) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's mean and standard deviation, in one pass. Sums are taken around the first block's mean."""
    centre = next(_blocks(data)).mean(axis=0)
    total, squares = np.zeros_like(centre), np.zeros_like(centre)
    for block in _blocks(data):
        block -= centre
        total += block.sum(axis=0)
        squares += np.einsum("ij,ij->j", block, block)
    shift = total / len(data.frame)
    return centre + shift, np.sqrt(np.maximum(squares / len(data.frame) - shift**2, 0))


def _blocks(data: kmm.Records) -> Iterator[np.ndarray]:
    rows, size = data.frame["row"].to_numpy(), max(1, _BLOCK_VALUES // data.matrix.shape[1])
    for start in range(0, len(rows), size):
        yield _read(data, rows[start : start + size]).astype(np.float64)


def _read(data: kmm.Records, rows: np.ndarray) -> np.ndarray:
    vectors = gather(data.matrix, rows).astype(np.float32, copy=False)
    if not np.isfinite(vectors).all():
        raise kmm.KmmError("A vector has a missing or infinite value. Mend it, or leave the whole vector out.")
    return vectors
