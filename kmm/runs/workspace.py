"""Claiming a run's folder: never overwriting another run by accident, and keeping progress until the run has finished.

A folder is finished once it has its `run.json`, which is written last. Until then, progress is in `.progress`.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock, Timeout

from kmm.base.cache import digest, file_digest
from kmm.base.errors import KmmError
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import log
from kmm.base.writing import write_text, writing
from kmm.runs import manifest


@dataclass(frozen=True)
class Workspace:
    """`identity` holds what the results depend on, by the name that a message gives it."""

    folder: Path
    identity: Mapping[str, str]
    chief: bool = True

    @property
    def _progress(self) -> Path:
        return self.folder / ".progress"

    @property
    def _snapshots(self) -> Path:
        return self._progress / digest(self.identity)[:16]

    @property
    def _publishing(self) -> Path:
        """Lists the old and the new results while the one replaces the other, when the folder has no `run.json`."""
        return self._progress / "publishing"

    def holds_this_run(self, overwrite: bool) -> bool:
        """Whether this very run lies here whole. Another is refused unless `overwrite`, and a user's files always."""
        if self.folder.exists() and not self.folder.is_dir():
            raise KmmError(f"{self.folder} is a file. Give a folder for the results.")
        finished = _record_in(self.folder / "run.json")
        if finished is None:
            if not self._publishing.exists():
                self._refuse_to_replace([*manifest.TOP_LEVEL, *manifest.SUBFOLDERS])
            return False
        if finished["identity"] == self.identity:
            return self._is_whole(finished["files"], overwrite)
        if not overwrite:
            theirs = finished["identity"]
            changed = [part for part in {**self.identity, **theirs} if theirs.get(part) != self.identity.get(part)]
            if "data set" in changed:  # What the data settle is written into the recipe, which thus changes with them.
                changed = [part for part in changed if part != "recipe"]
            raise KmmError(
                f"{self.folder} holds a finished run with another {' and '.join(changed)}. "
                "Choose another folder with --out, or pass --overwrite."
            )
        return False

    def _is_whole(self, files: Mapping[str, str], overwrite: bool) -> bool:
        """A run that lost a result is repeated, unless that would undo the user's changes to its other results."""
        present = [name for name in files if (self.folder / name).is_file()]
        changed = [name for name in present if file_digest(self.folder / name) != files[name]]
        # Nobody edits a model, so one that differs is damaged.
        lost = [name for name in files if name not in present or (name in changed and name.endswith(".kmm"))]
        if lost and not overwrite:
            problem = f"The run in {self.folder} has lost {', '.join(lost)}"
            if edited := [name for name in changed if name not in lost]:
                raise KmmError(
                    f"{problem}, and repeating it would undo the changes to {', '.join(edited)}. "
                    "Choose another folder with --out, or pass --overwrite."
                )
            log.warning("%s, so it is repeated.", problem)
        return not lost

    def _refuse_to_replace(self, names: Iterable[str]) -> None:
        if foreign := [name for name in names if (self.folder / name).exists()]:
            raise KmmError(
                f"{self.folder} already holds {', '.join(foreign)}, which no finished run of kmm's wrote. "
                "A run would replace that: move it, or choose another folder with --out."
            )

    @contextmanager
    def claimed(self) -> Iterator[Snapshots]:
        """Hold the folder against other runs, and yield this run's snapshots. They last until it has finished."""
        if not self.chief:
            yield Snapshots(self._snapshots, writes=False)
            return
        with self._locked():
            yield Snapshots(self._snapshots)
            self._remove(self._progress.iterdir())

    def tidy(self) -> None:
        """Remove what this run left when it was killed just after finishing. Other runs' progress is kept."""
        if self.chief and self._progress.exists():
            with suppress(KmmError), self._locked():
                self._remove([self._snapshots, self._progress / "results", self._publishing])

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with ExitStack() as held:
            with writing(self.folder):
                self._progress.mkdir(mode=0o700, parents=True, exist_ok=True)
                try:
                    held.enter_context(FileLock(self._progress / "lock", timeout=0))
                except Timeout:
                    raise KmmError(f"Another run is working in {self.folder}. Wait, or choose another --out.") from None
            yield
            # The lock goes last, and while it is held. Windows refuses that, and removes it on release.
            with suppress(OSError):
                (self._progress / "lock").unlink()
        with suppress(OSError):
            self._progress.rmdir()

    def _remove(self, paths: Iterable[Path]) -> None:
        for path in list(paths):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif path.name != "lock":
                path.unlink(missing_ok=True)

    def publish(self, write: Callable[[Path], None], provenance: Callable[[], Mapping[str, Any]]) -> None:
        """Have `write` make the results in a scratch folder. Only then do they replace the earlier ones."""
        if not self.chief:
            return
        staged = self._progress / "results"
        with writing(self.folder):
            shutil.rmtree(staged, ignore_errors=True)
            staged.mkdir()
        write(staged)
        files = manifest.hashes(staged)
        record = {**provenance(), "identity": self.identity, "files": files}
        write_text(staged / "run.json", json.dumps(record, indent=2) + "\n")

        earlier, names = self._earlier_results(), [*files, "run.json"]
        self._refuse_to_replace(name for name in names if name not in earlier)
        self._refuse_to_replace(name for name in _subfolders(names) if not (self.folder / name).is_dir())
        write_text(self._publishing, json.dumps({"identity": {}, "files": sorted({*earlier, *names})}))
        with writing(self.folder):
            for name in ["run.json", *earlier]:
                (self.folder / name).unlink(missing_ok=True)
            for subfolder in reversed(_subfolders(earlier)):
                with suppress(OSError):  # it stays if the user keeps files there
                    (self.folder / subfolder).rmdir()
            for name in names:
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (staged / name).rename(self.folder / name)

    def _earlier_results(self) -> set[str]:
        records = map(_record_in, [self.folder / "run.json", self._publishing])
        return {name for record in records if record for name in manifest.own_files(record)}


def _subfolders(names: Iterable[str]) -> list[str]:
    """The folders that these files lie in, each before those inside it."""
    return sorted({str(parent) for name in names for parent in PurePosixPath(name).parents[:-1]})


def _record_in(path: Path) -> dict[str, Any] | None:
    """The content of a `run.json`, or `None` if kmm wrote no such file."""
    try:
        record = json.loads(path.read_bytes())
        return {**record, "identity": dict(record["identity"])}
    except (OSError, ValueError, KeyError, TypeError):
        return None
