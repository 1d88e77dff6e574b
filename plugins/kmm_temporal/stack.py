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

    Example:
        >>> import kmm
        >>> from kmm_temporal import Stack
        >>> kmm.Vectors(file="ecg.parquet", prepare=[Stack(unit_length=True)]).to_plain()
        {'kind': 'vectors', 'prepare': [{'stack': {'unit_length': True}}], 'file': 'ecg.parquet'}
    """

    takes, gives = "vectors", "tokens"

    def __init__(self, standardise: bool = True, unit_length: bool = False) -> None:
        self.standardise, self.unit_length = standardise, unit_length

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        width = data.matrix.shape[1]
        mean, scale = np.zeros(width), np.ones(width)
        # The mean of very few patients' vectors would give those vectors away.
        if self.standardise and len(np.unique(patients[data.lengths > 0])) >= FEW_PATIENTS:
            mean, spread = _moments(data, patients)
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


class _Holders:
    """Marks as `enough` the features that are not zero for five patients, from blocks of vectors in their order."""

    def __init__(self, owners: np.ndarray, width: int) -> None:
        self.enough = np.zeros(width, bool)
        self._owners, self._pairs = owners.astype(np.int64), np.empty(0, np.int64)

    def add(self, block: np.ndarray) -> None:
        owners, self._owners = np.split(self._owners, [len(block)])
        width = len(self.enough)
        if not self.enough.all():
            # The patients' first vectors settle a dense feature at little cost.
            _, firsts = np.unique(owners, return_index=True)
            self.enough |= np.count_nonzero(block[firsts], axis=0) >= FEW_PATIENTS
            rows, features = np.nonzero(block[:, ~self.enough])
            self._pairs = np.union1d(self._pairs, owners[rows] * width + np.flatnonzero(~self.enough)[features])
            self.enough |= np.bincount(self._pairs % width, minlength=width) >= FEW_PATIENTS


def _moments(data: kmm.Records, patients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's mean and standard deviation, in one pass. Sums are taken around the first block's mean.

    A feature that is zero for all but a few patients gets the mean 0 and a power of two, which hide their values.
    """
    holders = _Holders(patients[data.owners], data.matrix.shape[1])
    centre = next(_blocks(data)).mean(axis=0)
    total, squares = np.zeros_like(centre), np.zeros_like(centre)
    for block in _blocks(data):
        holders.add(block)
        block -= centre
        total += block.sum(axis=0)
        squares += np.einsum("ij,ij->j", block, block)
    shift = total / len(data.frame)
    spread = np.sqrt(np.maximum(squares / len(data.frame) - shift**2, 0))
    fraction, exponent = np.frexp(spread)
    coarse = np.ldexp(np.ceil(fraction), exponent)
    return np.where(holders.enough, centre + shift, 0), np.where(holders.enough, spread, coarse)


def _blocks(data: kmm.Records) -> Iterator[np.ndarray]:
    rows, size = data.frame["row"].to_numpy(), max(1, _BLOCK_VALUES // data.matrix.shape[1])
    for start in range(0, len(rows), size):
        yield _read(data, rows[start : start + size]).astype(np.float64)


def _read(data: kmm.Records, rows: np.ndarray) -> np.ndarray:
    vectors = gather(data.matrix, rows).astype(np.float32, copy=False)
    if not np.isfinite(vectors).all():
        raise kmm.KmmError("A vector has a missing or infinite value. Mend it, or leave the whole vector out.")
    return vectors
