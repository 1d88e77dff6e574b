"""Any input as one row of features for each sample."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from kmm.cohorts.prepared import Array, Prepared
from kmm.roles.features import FeatureBlock

# The forms that can be summed up in a row, the most telling first.
ROW_FORMS = ("columns", "terms", "tokens")
_VALUES_AT_ONCE = 1 << 22

# Each step's weight, from its distance to its sample's last step and from its sample's length.
StepWeights = Callable[[np.ndarray, np.ndarray], np.ndarray]


def blocks_of(name: str, form: str, prepared: Prepared, lengths: np.ndarray, history: bool) -> list[FeatureBlock]:
    """Return an input's features.

    Args:
        form: One of `ROW_FORMS`.
        lengths: How many rows, notes, days or vectors each sample has, which is a feature too.
        history: Whether any training sample had several, so that the earlier ones are summed up beside the last.
    """
    numbers = [np.stack([lengths > 0, np.log(lengths.clip(min=1))], axis=1, dtype=np.float32)]
    if form == "columns":
        summaries = [_last, _previous, _earlier_mean] if history else [_last]
        numbers.append(_summarise(prepared, prepared.arrays["numbers"], summaries))
        codes = _summarise(prepared, prepared.arrays["categories"], [_last]).astype(np.int32)
        content = FeatureBlock(name, "categories", codes, tuple(prepared.sizes["levels"]))
    elif form == "terms":
        # SciPy would widen the terms' numbers to match the offsets, which slows every product.
        offsets = prepared.offsets.astype(np.int32 if prepared.offsets[-1] < 2**31 else np.int64)
        cells = prepared.arrays["weights"], prepared.arrays["terms"], offsets
        content = FeatureBlock(name, "terms", sparse.csr_array(cells, (len(prepared), prepared.sizes["vocabulary"])))
    elif "summary_numbers" in prepared.sizes:  # one token sums the sample up, and starts with this many numbers
        [steps], few = prepared.arrays.values(), prepared.sizes["summary_numbers"]
        row = sparse.csr_array(_summarise(prepared, steps, [_last]))
        numbers.append(row[:, :few].toarray())
        content = FeatureBlock(name, "many", row[:, few:])
    else:
        [steps] = prepared.arrays.values()
        content = FeatureBlock(name, "many", _summarise(prepared, steps, [_mean, _last] if history else [_last]))
    return [block for block in (content, FeatureBlock(name, "numbers", np.hstack(numbers))) if block.matrix.shape[1]]


def _summarise(prepared: Prepared, steps: Array, summaries: Sequence[StepWeights]) -> Any:
    """Return weighted sums of each sample's steps, side by side. Only some samples' steps are read at a time."""
    join = sparse.hstack if sparse.issparse(steps) else np.hstack
    pieces = 1 if sparse.issparse(steps) else steps.shape[0] * steps.shape[1] // _VALUES_AT_ONCE + 1
    parts: list[Any] = []
    for samples in np.array_split(np.arange(len(prepared)), pieces):
        positions, offsets = prepared.positions(samples)
        some, places, lengths = steps[positions], np.arange(len(positions)), np.diff(offsets)
        back, length = np.repeat(offsets[1:] - 1, lengths) - places, np.repeat(lengths, lengths)
        weights = ((summary(back, length).astype(np.float32), places, offsets) for summary in summaries)
        parts.append(join([sparse.csr_array(cells, (len(samples), len(places))) @ some for cells in weights]))
    return parts[0].tocsr() if sparse.issparse(steps) else np.vstack(parts)


def _last(back: np.ndarray, length: np.ndarray) -> np.ndarray:
    return back == 0


def _previous(back: np.ndarray, length: np.ndarray) -> np.ndarray:
    return back == 1


def _mean(back: np.ndarray, length: np.ndarray) -> np.ndarray:
    return 1 / length


def _earlier_mean(back: np.ndarray, length: np.ndarray) -> np.ndarray:
    return (back > 0) / (length - 1).clip(min=1)
