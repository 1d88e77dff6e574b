"""Reading files of published weights, without running any code that they hold."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kmm.base.cache import cached_folder, file_digest
from kmm.base.errors import KmmError
from kmm.base.writing import CannotWrite
from kmm.network.backend import import_keras

Reader = Callable[[], np.ndarray]

_SAFETENSORS, _FLAX = ".safetensors", ".msgpack"
FORMATS = (
    "kmm reads model.safetensors, flax_model.msgpack or, after `pip install torch`, pytorch_model.bin or a state "
    "dictionary in a .pt or .pth file. Shards need their index.json. To convert others, load the model with the "
    "library that made it and save it as safetensors, as transformers' `save_pretrained(FOLDER)` does."
)


class Tensors:
    """A checkpoint's arrays by name, read one at a time. Get one from `Checkpoint.tensors`.

    Args:
        path: The file of weights, for messages.
        readers: For each name that may be asked for, a function that reads the tensor.
        prefix: What stands in front of every name.

    Raises:
        KmmError: For a tensor that is missing or misshapen.

    Example:
        >>> import numpy as np
        >>> from safetensors.numpy import save_file
        >>> save_file({"model.dense.weight": np.float32([[1, 2]])}, "model.safetensors")
        >>> from kmm.toolkit.pretrained import Checkpoint
        >>> Checkpoint.find(".").tensors("dense.weight", rename=str)["dense.weight"].tolist()
        [[1.0, 2.0]]
    """

    def __init__(self, path: Path, readers: Mapping[str, Reader], prefix: str) -> None:
        self._path, self._readers, self._prefix = path, readers, prefix

    def __iter__(self) -> Iterator[str]:
        return (name.removeprefix(self._prefix) for name in self._readers if name.startswith(self._prefix))

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._readers

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KmmError(f"{self._path} lacks the tensor {name}. Give the encoder complete weights of its own kind.")
        return self._readers[self._prefix + name]().astype(np.float32, copy=False)

    def assign(self, variable: Any, name: str, arrange: Callable[[np.ndarray], np.ndarray] = np.asarray) -> None:
        """Give a Keras variable this tensor's values, in the order that `arrange` puts them in.

        Raises:
            KmmError: If the tensor is missing or has another size, or inside a `keras.StatelessScope`, where the values
                would be lost.
        """
        array = arrange(self[name])
        if array.size != np.prod(variable.shape):
            raise KmmError(f"In {self._path}, {name} does not fit the model. Check that its config.json belongs to it.")
        require_lasting_variables(name)
        variable.assign(array.reshape(variable.shape))


def require_lasting_variables(name: str) -> None:
    """Refuse a `keras.StatelessScope`, the only place where Keras makes no variable from a value."""
    try:
        import_keras().Variable(np.float32(0), name="probe")
    except ValueError:
        problem = f"{name} was assigned inside a keras.StatelessScope, which forgets it. Leave the scope out."
        raise KmmError(problem) from None


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def readers_of(path: Path) -> dict[str, Reader]:
    """Return a reader for each tensor in a file. Other formats are converted to safetensors once, in the cache."""
    import ml_dtypes  # noqa: F401  (it gives NumPy bfloat16)
    from safetensors import SafetensorError, safe_open

    if path.suffix != _SAFETENSORS:
        return cached_readers(file_digest(path), partial(_read_other, path))
    try:
        file = safe_open(path, "numpy")
    except (SafetensorError, OSError) as error:
        raise damaged(path) from error
    return {name: partial(file.get_tensor, name) for name in file.keys()}  # noqa: SIM118


def cached_readers(
    key: object, arrays: Callable[[], Mapping[str, np.ndarray]], made_by: Sequence[object] = ()
) -> dict[str, Reader]:
    """Return readers of what `arrays` makes: from the cache or, where that cannot be written, from memory."""
    try:
        folder = cached_folder("weights", key, lambda folder: write_tensors(folder, arrays()), made_by)
    except CannotWrite:
        return {name: partial(np.asarray, array) for name, array in arrays().items()}
    return readers_of(folder / "model.safetensors")


def write_tensors(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write `model.safetensors`. The library would take a transposed array's memory as it lies."""
    from safetensors.numpy import save_file

    contiguous = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
    save_file(contiguous, folder / "model.safetensors")


def damaged(path: Path) -> KmmError:
    return KmmError(f"{path} is damaged or holds something other than weights. Copy it again. {FORMATS}")


def _read_other(path: Path) -> dict[str, np.ndarray]:
    if path.suffix != _FLAX and not has_torch():
        raise KmmError(f"{path} cannot be read here. {FORMATS}")
    try:
        return dict(_read_flax(path) if path.suffix == _FLAX else _read_torch(path))
    except Exception as error:
        raise damaged(path) from error


def _read_flax(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Flax writes nested maps whose leaves are (shape, dtype, bytes), and keeps its kernels transposed."""
    import msgpack

    pending = [("", msgpack.unpackb(path.read_bytes()))]
    while pending:
        prefix, branch = pending.pop()
        for key, node in branch.items():
            if isinstance(node, dict):
                pending.append((f"{prefix}{key}.", node))
                continue
            shape, dtype, content = msgpack.unpackb(node.data)
            array = np.ndarray(shape, dtype, content)
            leaf = "weight" if key in ("kernel", "scale", "embedding") else key
            yield prefix + leaf, array.T if key == "kernel" else array


def _read_torch(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """`weights_only` makes PyTorch refuse a file that would run code."""
    import torch

    state = torch.load(path, map_location="cpu", weights_only=True)
    for name, tensor in state.get("state_dict", state).items():
        if torch.is_tensor(tensor):
            yield name, tensor.detach().float().numpy()
