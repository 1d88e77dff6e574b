"""What the checks of every role share: naming a failure, comparing results, and examining a plugin's state."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kmm.base.archive import read_state, write_state
from kmm.base.errors import KmmError
from kmm.base.state import State
from kmm.cohorts.prepared import Prepared, gather
from kmm.cohorts.records import Records


def fresh(plugin: Any, role: Any, settings: Mapping[str, Any]) -> Any:
    """Return a new plugin from a class or an instance, with `settings` laid over the instance's own."""
    cls, given = (type(plugin), plugin.given_settings()) if isinstance(plugin, role) else (plugin, {})
    require(isinstance(cls, type) and issubclass(cls, role), f"{plugin!r} does not subclass kmm.{role.__name__}.")
    return cls(**{**given, **settings})


@contextmanager
def check(plugin: object, name: str) -> Iterator[None]:
    """Turn whatever goes wrong into an `AssertionError` that names the plugin and the check."""
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, AssertionError) else f"it raised {type(error).__name__}: {error}"
        raise AssertionError(f"{type(plugin).__name__} fails the check of {name}: {cause}") from error


def require(holds: Any, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)


@contextmanager
def refusal(problem: str) -> Iterator[None]:
    """Require that the block raises `KmmError`."""
    try:
        yield
    except KmmError:
        return
    raise AssertionError(problem)


@contextmanager
def unchanged(value: Any, problem: str) -> Iterator[None]:
    """Require that the block leaves the contents of `value` as they were."""
    before = deepcopy(value)
    yield
    require(same(value, before), problem)


def same(first: Any, second: Any, tolerance: float = 0.0) -> bool:
    """Whether two nests of dictionaries, lists, frames and arrays are equal. Gaps equal gaps."""
    if isinstance(first, Mapping | pd.DataFrame):
        return set(first) == set(second) and all(same(first[key], second[key], tolerance) for key in first)
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(same(a, b, tolerance) for a, b in zip(first, second, strict=True))
    if not isinstance(first, np.ndarray | pd.Series) and not sparse.issparse(first):
        # An object that cannot be compared cannot be saved either, which is for the check of saving to say.
        return not np.isscalar(first) or bool(first == second) or bool(pd.isna(first) and pd.isna(second))
    first, second = (value.toarray() if sparse.issparse(value) else np.asarray(value) for value in (first, second))
    if first.shape != second.shape:
        return False
    if first.dtype.kind in "fiub" and second.dtype.kind in "fiub":
        return np.allclose(first, second, rtol=tolerance, atol=tolerance, equal_nan=True)
    return np.array_equal(first.astype(str), second.astype(str))


def close(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray], share: float = 1e-3) -> bool:
    """Whether arrays agree to a share of their largest value. The default allows for a GPU's float32 products."""
    tolerance = share * max(np.abs(array).max(initial=1e-6) for array in expected)
    pairs = zip(actual, expected, strict=True)
    return all(a.shape == b.shape and np.allclose(a, b, rtol=0, atol=tolerance) for a, b in pairs)


def contents(data: Records | Prepared, samples: np.ndarray) -> dict[str, Any]:
    """Return what these samples have of an input, in a form that `same` compares."""
    positions, offsets = data.positions(samples)
    if isinstance(data, Prepared):
        arrays = {name: gather(array, positions) for name, array in data.arrays.items() if len(positions)}
        return {"offsets": offsets, "arrays": arrays, "sizes": data.sizes}
    frame = data.frame.take(positions)
    if data.kind == "vectors" and len(frame):
        return {"offsets": offsets, "item": frame["item"], "vectors": gather(data.matrix, frame["row"].to_numpy())}
    return {"offsets": offsets, "frame": frame if len(frame) else {}}


def saved_and_read(state: State) -> State:
    """Return the state as a saved model gives it back."""
    with tempfile.TemporaryDirectory() as folder:
        write_state(Path(folder, "state"), state)
        return read_state(Path(folder, "state"), "a plugin's state")


def require_private(state: Any, words: Sequence[str], numbers: Sequence[float]) -> None:
    """Require that no key or value in `state` holds one of these words or numbers, each of which one patient has."""
    if isinstance(state, Mapping):
        require_private([*state, *state.values()], words, numbers)
    elif isinstance(state, list | tuple):
        for part in state:
            require_private(part, words, numbers)
    elif (values := np.asarray(state)).dtype.kind in "US":
        text = " ".join(values.astype(str).ravel()).lower()
        require(not any(word in text for word in words), "its state holds a word, code or id that one patient has.")
    elif values.dtype.kind == "f":
        held = any(np.isclose(values, number, rtol=2e-7, atol=0).any() for number in numbers)
        require(not held, "its state holds one patient's own number. Keep only what five patients or more share.")
