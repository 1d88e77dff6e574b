"""Finding, downloading and reading published weights. Nothing else in kmm touches the network."""

from __future__ import annotations

import importlib.util
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import filter as matching
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kmm.base.cache import cached_folder, digest, file_digest
from kmm.base.errors import KmmError
from kmm.base.terminal import log
from kmm.network.backend import import_keras

_SAFETENSORS, _FLAX = ".safetensors", ".msgpack"
# Files of weights, the preferred first. The last ones can be read only where PyTorch is installed.
_PLAIN_FILES = ("model.safetensors", "*.safetensors", "flax_model.msgpack")
_TORCH_FILES = ("pytorch_model.bin", "*.pth", "*.pt", "*.pth.tar")
_SECONDS_TO_ANSWER = 10
_FORMATS = (
    "kmm reads one file of weights: model.safetensors, flax_model.msgpack or, after `pip install torch`, "
    "pytorch_model.bin or a state dictionary in a .pt or .pth file. To convert others, load the model with the "
    "library that made it and save it as safetensors, as transformers' `save_pretrained(FOLDER)` does."
)


@dataclass(frozen=True)
class Checkpoint:
    """A model's files on this machine. Get one from `Checkpoint.find`.

    Attributes:
        name: The folder, file or name on the Hub that was asked for.
        weights: The file of weights.
        companions: The other files that were asked for and are there, by name.

    Example:
        >>> import numpy as np
        >>> from safetensors.numpy import save_file
        >>> save_file({"model.dense.weight": np.float32([[1, 2]])}, "model.safetensors")
        >>> Checkpoint.find(".", optional=["config.json"]).weights.name
        'model.safetensors'
    """

    name: str
    weights: Path
    companions: Mapping[str, Path]

    @classmethod
    def find(cls, name: str, required: Sequence[str] = (), optional: Sequence[str] = ()) -> Checkpoint:
        """Look for a folder, a file of weights, a model downloaded before, and only then on the Hugging Face Hub.

        Args:
            name: The folder, the file or the model's name on the Hub.
            required: Files that must lie beside the weights.
            optional: Files that are used if they do.

        Raises:
            KmmError: If there is not exactly one file of weights, a required file is missing, or the download fails.
        """
        path = Path(name).expanduser()
        if not path.exists():
            path = _downloaded(name, required) or _download(name, [*required, *optional])
        folder = path if path.is_dir() else path.parent
        weights = folder / _choose(name, _files(folder)) if path.is_dir() else path
        if missing := [file for file in required if not (folder / file).is_file()]:
            raise KmmError(f"The weights {name} lack {' and '.join(missing)}. Put the model's own in {folder}.")
        return cls(name, weights, {file: folder / file for file in (*required, *optional) if (folder / file).is_file()})

    @cached_property
    def sha256(self) -> str:
        """One hash of the weights and their companions, wherever they lie."""
        return digest([file_digest(self.weights), {name: file_digest(path) for name, path in self.companions.items()}])

    def describe(self, corpora: Mapping[str, str]) -> dict[str, str]:
        """Return what `Pretrained.checkpoint` does, given the corpus of each model that the encoder knows by name."""
        return {"name": self.name, "sha256": self.sha256, "corpus": corpora.get(self.name, "not declared")}

    def settings(self, file: str) -> dict[str, Any]:
        """Return a JSON companion's content, which is empty if there is no such file."""
        try:
            return dict(json.loads(self.companions[file].read_bytes())) if file in self.companions else {}
        except (ValueError, TypeError) as error:
            raise KmmError(f"{self.companions[file]} is not a JSON object. Copy it from the model again.") from error

    def tensors(self, landmark: str, rename: Callable[[str], str], prefer: str = "") -> Tensors:
        """Open the weights under PyTorch's names, passed through `rename`, less the prefix in front of `landmark`.

        Of several networks in one file, the one whose prefix holds `prefer` is taken.
        """
        from safetensors import SafetensorError, safe_open

        path = self.weights
        if path.suffix != _SAFETENSORS:
            path = cached_folder("weights", file_digest(path), self._convert) / "model.safetensors"
        try:
            file = safe_open(path, "numpy")
        except (SafetensorError, OSError) as error:
            raise _damaged(path) from error
        stored = {rename(key): key for key in file.keys()}  # noqa: SIM118
        prefixes = [key.removesuffix(landmark) for key in stored if key.endswith(landmark)]
        prefixes = [prefix for prefix in prefixes if prefer in prefix] or prefixes
        if len(prefixes) != 1:
            raise KmmError(
                f"{self.weights} has {len(prefixes)} tensors named {landmark}, where this encoder needs one. "
                "Give it the weights of a single network of its own architecture."
            )
        return Tensors(self.weights, file, stored, prefixes[0])

    def _convert(self, folder: Path) -> None:
        from safetensors.numpy import save

        if self.weights.suffix != _FLAX and not _has_torch():
            raise KmmError(f"{self.weights} cannot be read here. {_FORMATS}")
        try:
            arrays = dict(_read_flax(self.weights) if self.weights.suffix == _FLAX else _read_torch(self.weights))
        except Exception as error:
            raise _damaged(self.weights) from error
        contiguous = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
        (folder / "model.safetensors").write_bytes(save(contiguous))


class Tensors:
    """A checkpoint's arrays by name, read one at a time. Get one from `Checkpoint.tensors`.

    Args:
        path: The file of weights, for messages.
        file: The same, opened by safetensors.
        stored: For each name that may be asked for, the tensor's name in the file.
        prefix: What stands in front of every name.

    Raises:
        KmmError: For a tensor that is missing or misshapen.

    Example:
        >>> import numpy as np
        >>> from safetensors.numpy import save_file
        >>> save_file({"model.dense.weight": np.float32([[1, 2]])}, "model.safetensors")
        >>> Checkpoint.find(".").tensors("dense.weight", rename=str)["dense.weight"].tolist()
        [[1.0, 2.0]]
    """

    def __init__(self, path: Path, file: Any, stored: Mapping[str, str], prefix: str) -> None:
        self._path, self._file, self._stored, self._prefix = path, file, stored, prefix

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._stored

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KmmError(f"{self._path} lacks the tensor {name}. Give the encoder complete weights of its own kind.")
        return self._file.get_tensor(self._stored[self._prefix + name]).astype(np.float32, copy=False)

    def assign(self, variable: Any, name: str, arrange: Callable[[np.ndarray], np.ndarray] = np.asarray) -> None:
        """Give a Keras variable this tensor's values, in the order that `arrange` puts them in.

        Raises:
            KmmError: If the tensor is missing or has another size, or inside a `keras.StatelessScope`, where the values
                would be lost.
        """
        array = arrange(self[name])
        if array.size != np.prod(variable.shape):
            raise KmmError(f"In {self._path}, {name} does not fit the model. Check that its config.json belongs to it.")
        if _in_stateless_scope():
            raise KmmError(f"{name} was assigned inside a keras.StatelessScope, which forgets it. Leave the scope out.")
        variable.assign(array.reshape(variable.shape))


def _in_stateless_scope() -> bool:
    """Only there does Keras refuse to make a variable from a value."""
    try:
        import_keras().Variable(np.float32(0), name="probe")
    except ValueError:
        return True
    return False


def _damaged(path: Path) -> KmmError:
    return KmmError(f"{path} is damaged or holds something other than weights. Copy it again. {_FORMATS}")


def _has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def _files(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.is_file())


def _candidates(files: Sequence[str]) -> list[str]:
    patterns = _PLAIN_FILES + (_TORCH_FILES if _has_torch() else ())
    return next(filter(None, (matching(files, pattern) for pattern in patterns)), [])


def _choose(name: str, files: Sequence[str]) -> str:
    candidates = _candidates(files)
    if not candidates:
        raise KmmError(f"{name} has no weights that can be read here. {_FORMATS}")
    if len(candidates) > 1:
        raise KmmError(f"{name} has several files of weights ({', '.join(candidates)}). {_FORMATS}")
    return candidates[0]


def _downloaded(name: str, required: Sequence[str]) -> Path | None:
    """Return the model's folder in the Hub's local cache, if what is needed is there."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except ValueError:
        raise KmmError(f"There is no folder of weights at {Path(name).absolute()}. Correct `weights`.") from None
    config = try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return None
    files = _files(Path(config).parent)
    return Path(config).parent if set(required) <= set(files) and _candidates(files) else None


def _download(name: str, companions: Sequence[str]) -> Path:
    import huggingface_hub as hub

    chatter = logging.getLogger("huggingface_hub")
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)
    try:
        # One question with a time limit comes first, since a download retries for minutes behind a firewall.
        files = [file.rfilename for file in hub.model_info(name, timeout=_SECONDS_TO_ANSWER).siblings or ()]
        weights = _choose(name, [file for file in files if "/" not in file])
        log.info("Downloading %s from the Hugging Face Hub. This happens once.", name)
        # The weights come last, so that having them means having the rest.
        for file in filter(files.__contains__, companions):
            hub.hf_hub_download(name, file)
        return Path(hub.hf_hub_download(name, weights))
    except KmmError:
        raise
    except Exception as error:
        raise KmmError(
            f"The weights {name} are no folder here, and downloading them failed ({type(error).__name__}). Check the "
            "name, the connection and the free disk space.",
            f"To work offline, run `hf download {name} --local-dir {name}` on a connected machine. Copy that folder "
            "under the same name into the folder where you run kmm, or anywhere else and set `weights` to its path.",
        ) from error
    finally:
        chatter.setLevel(level)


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
