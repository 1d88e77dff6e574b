"""Any input as one row of features for each sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

import kmm
from kmm.toolkit.files import gather
from kmm.toolkit.settings import State, create

_PREPARERS = {"table": "scale", "text": "ngrams", "events": "daily_bins", "vectors": "stack"}
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Block:
    """Some of an input's features, as a dense or CSR `matrix` with a row for each sample.

    `numbers` are few and chosen by the user; `categories` are codes below `levels`; `many` are derived in bulk, such
    as terms, so that most of them are useless.
    """

    input: str
    kind: Literal["numbers", "categories", "many"]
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
        # Whether there are records, and how many.
        numbers = [np.stack([records.lengths > 0, np.log(records.lengths.clip(min=1))], axis=1, dtype=np.float32)]
        if learned["kind"] == "table":
            numbers += _table_numbers(prepared, learned["history"])
            codes = _step(prepared, "categories", 1)
            found.append(Block(name, "categories", codes, tuple(prepared.sizes["levels"])))
        elif learned["kind"] == "text":
            cells = prepared.arrays["weights"], prepared.arrays["terms"], prepared.offsets
            found.append(Block(name, "many", sparse.csr_array(cells, (len(prepared), prepared.sizes["vocabulary"]))))
        else:
            found.append(Block(name, "many", _pooled(prepared, learned["history"], learned["kind"] == "events")))
        if learned["kind"] == "events":
            numbers[0][:, 1] = np.log(prepared.lengths.clip(min=1))
        found.append(Block(name, "numbers", np.hstack(numbers)))
    return [block for block in found if block.matrix.shape[1]]


def moments(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and variance. A column that is constant up to rounding has the variance 0."""
    mean, square = (np.asarray(part.sum(axis=0, dtype=float)) / matrix.shape[0] for part in (matrix, matrix * matrix))
    variance = square - mean**2
    return mean, np.where(variance > 1e-6 * square, variance, 0)


def _step(prepared: kmm.Prepared, name: str, back: int) -> np.ndarray:
    """Return each sample's step that is `back` from its end, or zeros if it has fewer."""
    array, has = prepared.arrays[name], prepared.lengths >= back
    rows = np.zeros((len(prepared), array.shape[1]), array.dtype)
    rows[has] = gather(array, prepared.offsets[1:][has] - back)
    return rows


def _sums(steps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    ones = np.ones(len(steps), np.float32)
    return sparse.csr_array((ones, np.arange(len(steps)), offsets), (len(offsets) - 1, len(steps))) @ steps


def _table_numbers(prepared: kmm.Prepared, history: bool) -> list[np.ndarray]:
    """Return the newest row's numbers and, with history, the previous row's and the mean of all earlier ones."""
    newest = _step(prepared, "numbers", 1)
    if not history:
        return [newest]
    earlier = _sums(np.asarray(prepared.arrays["numbers"]), prepared.offsets) - newest
    return [newest, _step(prepared, "numbers", 2), earlier / (prepared.lengths[:, None] - 1).clip(min=1).astype("f4")]


def _pooled(prepared: kmm.Prepared, history: bool, mostly_zero: bool) -> Any:
    """Return the mean token and, with history, the last beside it. Only some samples' tokens are in memory at once."""
    [tokens] = prepared.arrays.values()
    parts = []
    pieces = max(tokens.shape[0], len(prepared)) * tokens.shape[1] // _VALUES_AT_ONCE + 1
    for samples in np.array_split(np.arange(len(prepared)), pieces):
        positions, offsets = prepared.positions(samples)
        some = kmm.Prepared(offsets, {"tokens": (steps := gather(tokens, positions))})
        mean = _sums(steps, offsets) / some.lengths[:, None].clip(min=1).astype(np.float32)
        part = np.hstack([mean, _step(some, "tokens", 1)]) if history else mean
        parts.append(sparse.csr_array(part) if mostly_zero else part)
    return sparse.vstack(parts, format="csr") if mostly_zero else np.vstack(parts)
