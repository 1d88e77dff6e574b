"""Claiming a run's folder: never overwriting another run by accident, and keeping progress until the run has finished.

A folder is finished once it has its `run.json`, which is written last. Until then, progress is in `.progress`.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kmm.data.cache import digest
from kmm.errors import KmmError
from kmm.files.writing import write_text, writing
from kmm.training.snapshots import Snapshots

_RESULTS = (
    "run.json",
    "recipe.yaml",
    "metrics.json",
    "predictions.csv",
    "comparison.csv",
    "model.kmm",
    "model.patient-data.kmm",
    "report.html",
    "figures",
    "tables",
)


@dataclass(frozen=True)
class Workspace:
    """`identity` holds what the results depend on, by the name that a message gives it."""

    folder: Path
    identity: Mapping[str, str]
    chief: bool = True

    @property
    def _progress(self) -> Path:
        return self.folder / ".progress"

    def holds_this_run(self, overwrite: bool) -> bool:
        """Whether this very run has finished here. Another is refused unless `overwrite`, and a user's files always."""
        if self.folder.exists() and not self.folder.is_dir():
            raise KmmError(f"{self.folder} is a file. Give a folder for the results.")
        finished = _identity_in(self.folder / "run.json")
        if finished == self.identity:
            return True
        if finished is not None and not overwrite:
            changed = " and ".join(part for part, value in self.identity.items() if finished.get(part) != value)
            raise KmmError(
                f"{self.folder} holds a finished run with another {changed}. "
                "Choose another folder with --out, or pass --overwrite."
            )
        foreign = [name for name in _RESULTS if (self.folder / name).exists()]
        if foreign and finished is None and not (self._progress / "publishing").exists():
            raise KmmError(
                f"{self.folder} already holds {', '.join(foreign)}, but no run of kmm's. "
                "A run would replace that: choose another folder with --out."
            )
        return False

    @contextmanager
    def claimed(self) -> Iterator[Snapshots]:
        """Hold the folder against other runs, and yield this run's snapshots. They last until it has finished."""
        saved = self._progress / digest(self.identity)[:16]
        with ExitStack() as held:
            if self.chief:
                with writing(self.folder):
                    self._progress.mkdir(mode=0o700, parents=True, exist_ok=True)
                    try:
                        held.enter_context(FileLock(self._progress / "lock", timeout=0))
                    except Timeout:
                        raise KmmError(
                            f"Another run is working in {self.folder}. Wait, or choose another --out."
                        ) from None
            yield Snapshots(saved, self.chief)
        self.tidy()

    def publish(self, write: Callable[[Path], None], provenance: Callable[[], Mapping[str, Any]]) -> None:
        """Have `write` make the results in a scratch folder. Only then do they replace the earlier ones."""
        if not self.chief:
            return
        staged = self._progress / "results"
        with writing(self.folder):
            shutil.rmtree(staged, ignore_errors=True)
            staged.mkdir()
        write(staged)
        write_text(staged / "run.json", json.dumps({**provenance(), "identity": self.identity}, indent=2) + "\n")
        with writing(self.folder):
            (self._progress / "publishing").touch()
            for name in _RESULTS:
                target = self.folder / name
                if name in ("figures", "tables") and target.is_dir():
                    shutil.rmtree(target)
                target.unlink(missing_ok=True)
            for name in reversed(_RESULTS):
                if (staged / name).exists():
                    (staged / name).rename(self.folder / name)

    def tidy(self) -> None:
        if self.chief:
            shutil.rmtree(self._progress, ignore_errors=True)


def _identity_in(path: Path) -> dict[str, str] | None:
    try:
        return dict(json.loads(path.read_bytes())["identity"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
