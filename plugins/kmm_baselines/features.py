"""Any input as one row of features for each sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

import kmm
from kmm.toolkit.files import Array
from kmm.toolkit.settings import State, create

_PREPARERS = {"table": "scale", "text": "ngrams", "events": "daily_bins", "vectors": "stack"}
_VALUES_AT_ONCE = 1 << 22

# Each step's weight, from its distance to its sample's last step and from its sample's length.
Summary = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Block:
    """Some of an input's features, as a dense or CSR `matrix` with a row for each sample.

    `numbers` are few and chosen by the user; `categories` are codes below `levels`; `many` are derived in bulk, so
    that most of them are useless. So are a text's `terms`, whose presence matters more than their weight.
    """

    input: str
    kind: Literal["numbers", "categories", "many", "terms"]
    matrix: Any
    levels: tuple[int, ...] = ()


def learn(cohort: kmm.Cohort) -> State:
    """Fit each input's preparer. An input that no sample has is left out."""
    state = {}
    for name, records in cohort.inputs.items():
        if records.kind not in _PREPARERS:
            raise kmm.KmmError(
                f"The baselines cannot read the input {name!r}, of kind {records.kind}. Give it a frozen encoder, "
                "or set evaluate.baselines to false."
            )
        if len(records.frame):
            preparer = create(_PREPARERS[records.kind])
            preparer.fit(records, cohort.patients)
            state[name] = {"kind": records.kind, "history": bool(records.lengths.max() > 1), "state": preparer.state}
    return state


def blocks(cohort: kmm.Cohort, state: Mapping[str, State]) -> list[Block]:
    """Return the features of every input that `state` knows. An absent input's are zero."""
    found = []
    for name, learned in sorted(state.items()):
        records, preparer = cohort.inputs[name], create(_PREPARERS[learned["kind"]])
        preparer.state = learned["state"]
        prepared = preparer.transform(records)
        # Whether the input is there, and how many rows, notes, days or vectors it has.
        lengths = records.lengths if learned["kind"] == "text" else prepared.lengths
        numbers = [np.stack([lengths > 0, np.log(lengths.clip(min=1))], axis=1, dtype=np.float32)]
        if learned["kind"] == "table":
            summaries = [_last, _previous, _earlier_mean] if learned["history"] else [_last]
            numbers.append(_summarise(prepared, prepared.arrays["numbers"], summaries))
            codes = _summarise(prepared, prepared.arrays["categories"], [_last]).astype(np.int32)
            found.append(Block(name, "categories", codes, tuple(prepared.sizes["levels"])))
        elif learned["kind"] == "text":
            cells = prepared.arrays["weights"], prepared.arrays["terms"], prepared.offsets
            found.append(Block(name, "terms", sparse.csr_array(cells, (len(prepared), prepared.sizes["vocabulary"]))))
        else:
            summaries = [_mean, _last] if learned["history"] else [_last]
            found.append(Block(name, "many", _summarise(prepared, prepared.arrays["tokens"], summaries)))
        found.append(Block(name, "numbers", np.hstack(numbers)))
    return [block for block in found if block.matrix.shape[1]]


def moments(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and variance. A column that is constant up to rounding has the variance 0."""
    mean, square = (np.asarray(part.sum(axis=0, dtype=float)) / matrix.shape[0] for part in (matrix, matrix * matrix))
    variance = square - mean**2
    return mean, np.where(variance > 1e-6 * square, variance, 0)


def _summarise(prepared: kmm.Prepared, steps: Array, summaries: Sequence[Summary]) -> Any:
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
