"""Finding a published model's files, and saying exactly which they are."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import filter as matching
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kmm.base.cache import digest, file_digest
from kmm.base.errors import KmmError
from kmm.base.state import State
from kmm.base.terminal import log
from kmm.network import tensors
from kmm.network.hub import Snapshot, Unreachable, WeightsName, files_in, is_model_name
from kmm.network.tensors import FORMATS, Tensors

_INDEX = ".index.json"
# Files of weights, the preferred first. The last ones can be read only where PyTorch is installed.
_PLAIN_FILES = ("model.safetensors", "model.safetensors.index.json", "*.safetensors", "flax_model.msgpack")
_TORCH_FILES = ("pytorch_model.bin", "pytorch_model.bin.index.json", "*.pth", "*.pt", "*.pth.tar")


@dataclass(frozen=True)
class _LocalFiles:
    """A model on this machine, which offers what a `Snapshot` does."""

    path: Path
    files: Sequence[str]

    def fetch(self, files: Sequence[str]) -> list[Path]:
        if missing := [file for file in files if not (self.path / file).is_file()]:
            raise KmmError(f"{self.path} lacks {' and '.join(missing)}. Copy the model again.")
        return [self.path / file for file in files]


@dataclass(frozen=True)
class Checkpoint:
    """A model's files. Get one from `Checkpoint.find`.

    The weights are downloaded when they are first needed, so a model can be refused for what its small files say.

    Preferred are safetensors, whole or in shards, then `flax_model.msgpack`, then PyTorch's `.bin`, `.pth`, `.pt` or
    `.pth.tar`, which need PyTorch and are read with `weights_only`.

    Attributes:
        name: The folder, file or name on the Hub that was asked for.
        companions: The other files that were asked for and are there, by name.

    Example:
        >>> import numpy as np
        >>> from safetensors.numpy import save_file
        >>> save_file({"model.dense.weight": np.float32([[1, 2]])}, "model.safetensors")
        >>> Checkpoint.find(".", optional=["config.json"]).weights.name
        'model.safetensors'
    """

    name: str
    companions: Mapping[str, Path]
    _place: _LocalFiles | Snapshot
    _weights_file: str

    @classmethod
    def find(cls, name: str, required: Sequence[str] = (), optional: Sequence[str] = ()) -> Checkpoint:
        """Look for a folder, a file of weights, a model downloaded before, and only then on the Hugging Face Hub.

        Args:
            name: The folder, the file or the model's name on the Hub, which may end in `@REVISION`.
            required: Files that must lie beside the weights.
            optional: Files that are used if they do.

        Raises:
            KmmError: If there is not exactly one set of weights, a required file is missing, or a download fails.
        """
        asked = WeightsName.parse(name)
        wanted = [file for file in (*required, *optional) if not asked.files or file in asked.files]
        path = Path(asked.name).expanduser()
        place: _LocalFiles | Snapshot
        if path.exists():
            folder = path if path.is_dir() else path.parent
            place = _LocalFiles(folder, files_in(folder))
        else:
            place = _on_the_hub(asked, wanted)
        present = [file for file in wanted if file in place.files]
        companions = dict(zip(present, place.fetch(present), strict=True))
        weights = path.name if path.is_file() else _choose(asked, place.files)
        if missing := [file for file in required if file not in companions]:
            raise KmmError(f"The weights {asked.name} lack {' and '.join(missing)}. Put the model's own beside them.")
        return cls(asked.name, companions, place, weights)

    def packed(self) -> State:
        """Return its name and its companions' bytes, which an exported model can carry."""
        files = {name: np.frombuffer(path.read_bytes(), np.uint8) for name, path in self.companions.items()}
        return {"name": self.name, "files": files}

    @classmethod
    def unpacked(cls, state: State) -> Checkpoint:
        """Return a checkpoint without weights, whose companions are read from memory."""
        archive = zipfile.ZipFile(io.BytesIO(), "w")
        for name, content in state["files"].items():
            archive.writestr(name, content.tobytes())
        companions: dict[str, Any] = {name: zipfile.Path(archive, name) for name in state["files"]}
        return cls(state["name"], companions, _LocalFiles(Path(), list(companions)), "")

    @property
    def files(self) -> Sequence[str]:
        """The names of all its files, downloaded or not."""
        return self._place.files

    @cached_property
    def weights(self) -> Path:
        """The file of weights, or the index of their shards."""
        return self._place.fetch([self._weights_file])[0]

    @cached_property
    def shards(self) -> list[Path]:
        """The files that the index names, if there is one."""
        if not self._weights_file.endswith(_INDEX):
            return []
        try:
            files = {Path(file).name for file in json.loads(self.weights.read_bytes())["weight_map"].values()}
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise tensors.damaged(self.weights) from error
        return self._place.fetch(sorted(files))

    @cached_property
    def sha256(self) -> str:
        """One hash of the weights and their companions, wherever they lie."""
        companions = {name: file_digest(path) for name, path in self.companions.items()}
        return digest([file_digest(self.weights), companions, *map(file_digest, self.shards)])

    def describe(self, corpora: Mapping[str, str] | None = None) -> dict[str, str]:
        """Return what `Extractor.checkpoint` does, given the corpus of each model that the encoder knows by name."""
        files = [self._weights_file, *(shard.name for shard in self.shards), *self.companions]
        corpus = (corpora or {}).get(self.name, "not declared")
        revision = {"revision": self._place.commit} if isinstance(self._place, Snapshot) else {}
        return {"name": self.name, "sha256": self.sha256, "corpus": corpus, "files": ",".join(files), **revision}

    def settings(self, file: str, form: type = dict) -> Any:
        """Return a JSON companion's content, which is an empty `form` if there is no such file."""
        try:
            return form(json.loads(self.companions[file].read_bytes())) if file in self.companions else form()
        except (ValueError, TypeError) as error:
            raise KmmError(f"{self.companions[file]} is damaged. Copy it from the model again.") from error

    def tensors(self, landmark: str = "", rename: Callable[[str], str] = str, prefer: str = "") -> Tensors:
        """Open the weights under PyTorch's names, passed through `rename`, less the prefix in front of `landmark`.

        Of several networks in one file, the one whose prefix holds `prefer` is taken.
        """
        files = self.shards or [self.weights]
        readers = {rename(name): read for path in files for name, read in tensors.readers_of(path).items()}
        if not landmark:
            return Tensors(self.weights, readers, "")
        prefixes = [name.removesuffix(landmark) for name in readers if name.endswith(landmark)]
        prefixes = [prefix for prefix in prefixes if prefer in prefix] or prefixes
        if len(prefixes) != 1:
            raise KmmError(
                f"{self.weights} has {len(prefixes)} tensors named {landmark}, where this encoder needs one. "
                "Give it the weights of a single network of its own architecture."
            )
        return Tensors(self.weights, readers, prefixes[0])


def _on_the_hub(asked: WeightsName, wanted: Sequence[str]) -> Snapshot:
    """A commit that was downloaded before is kept. It may lack files, so the Hub is asked once which it has."""
    if not is_model_name(asked.name):
        raise KmmError(f"There is no folder of weights at {Path(asked.name).absolute()}. Correct `weights`.")
    if asked.revision and asked.files:
        return Snapshot(asked.name, asked.revision, asked.files)
    revision = asked.revision or "main"
    here = Snapshot.downloaded(asked.name, revision)
    has_weights, absent = bool(_candidates(here.files)), [file for file in wanted if file not in here.files]
    if has_weights and not absent:
        return here
    try:
        snapshot = Snapshot.listed(asked.name, revision, here.commit)
    except Unreachable:
        if not has_weights:
            raise
        message = "The Hub cannot be reached. %s is used as it was downloaded, without any %s that it may have."
        log.warning(message, asked.name, ", ".join(absent))
        return here
    if has_weights:  # in whichever format, they spare a download, and a saved model may have their hash
        others = [file for file in snapshot.files if not _candidates([file])]
        snapshot = replace(snapshot, files=sorted({*here.files, *others}))
    snapshot.fetch([file for file in wanted if file in snapshot.files])
    snapshot.remember(revision)
    return snapshot


def _candidates(files: Sequence[str]) -> list[str]:
    patterns = _PLAIN_FILES + (_TORCH_FILES if tensors.has_torch() else ())
    beside_config = [file for file in files if "/" not in file]
    return next(filter(None, (matching(beside_config, pattern) for pattern in patterns)), [])


def _choose(asked: WeightsName, files: Sequence[str]) -> str:
    candidates = _candidates([file for file in files if file in asked.files]) or _candidates(files)
    if not candidates:
        raise KmmError(f"{asked.name} has no weights that can be read here. {FORMATS}")
    if len(candidates) > 1:
        raise KmmError(f"{asked.name} has several files of weights ({', '.join(candidates)}). {FORMATS}")
    return candidates[0]
