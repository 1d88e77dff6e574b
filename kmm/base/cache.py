"""The cache folder. It holds patient data, so only its owner can enter it."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from kmm.base.code import CORE, code_digest
from kmm.base.writing import CannotWrite, atomic, writing

# kmm makes and clears these folders, named with `kmm-` in front, and touches nothing else, wherever KMM_CACHE points.
AREAS = ("cohorts", "features", "weights", "digests", "compiled")
_WORTH_REMEMBERING = 8 << 20
# These parts of kmm only use what is cached, so a change to them leaves it valid.
_READERS = [CORE / part for part in ("cli", "evaluation", "jobs", "report", "runs")]


def root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kmm"
    return Path(os.environ.get("KMM_CACHE") or default).expanduser().absolute()


def _place(name: str) -> Path:
    return root() / f"kmm-{name}"


def area(name: str) -> Path:
    """Return one of `AREAS`, created with owner-only permissions."""
    folder = _place(name)
    with writing(folder):
        root().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def digest(value: object) -> str:
    """Return the SHA-256 of anything that JSON can hold; paths and dates count as their text.

    Args:
        value: What to hash. The order of a dictionary's keys does not matter.

    Example:
        >>> digest({"days": 30, "view": "bedside"}) == digest({"view": "bedside", "days": 30})
        True
    """
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's content. A large file is read again only when the file system says it changed.

    Args:
        path: The file.

    Raises:
        OSError: If it cannot be read.

    Example:
        >>> from pathlib import Path
        >>> Path("empty.txt").touch()
        >>> file_digest(Path("empty.txt"))
        'e3b0c442...'
    """
    stat = path.stat()
    if stat.st_size >= _WORTH_REMEMBERING:
        with suppress(CannotWrite):
            remembered = area("digests") / digest([path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
            if not remembered.exists():
                with atomic(remembered, private=True) as scratch:
                    scratch.write_text(_sha256(path))
            return remembered.read_text()
    return _sha256(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cached_folder(name: str, key: object, build: Callable[[Path], None], made_by: Sequence[object] = ()) -> Path:
    """Return a folder in the cache, which is built once however many runs ask for it.

    Args:
        name: The cache's area: `cohorts`, `features`, `weights`, `digests` or `compiled`.
        key: All that the content depends on, as anything that `digest` takes.
        build: Fills the folder that it is given. The code of its package is part of the key.
        made_by: Other classes and functions whose packages' code is part of the key.

    Raises:
        KmmError: If the folder cannot be written.

    Example:
        >>> def build(folder):
        ...     (folder / "codes.txt").write_text("I10")
        >>> (cached_folder("cohorts", ["codes", 2024], build) / "codes.txt").read_text()
        'I10'
    """
    maker = build.func if isinstance(build, partial) else build
    entry = area(name) / digest([key, code_digest([maker, *made_by], without=_READERS)])[:32]
    if entry.exists():
        return entry
    with writing(entry), FileLock(entry.with_suffix(".lock"), mode=0o600):
        if not entry.exists():
            scratch = entry.with_suffix(".partial")
            shutil.rmtree(scratch, ignore_errors=True)
            try:
                scratch.mkdir(mode=0o700)
                build(scratch)
                for path in scratch.rglob("*"):
                    path.chmod(0o700 if path.is_dir() else 0o600)
                scratch.rename(entry)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return entry


def usage() -> dict[str, int]:
    """Return the bytes that each area takes."""
    return {name: sum(path.stat().st_size for path in _place(name).rglob("*") if path.is_file()) for name in AREAS}


def clear() -> None:
    for name in AREAS:
        if _place(name).exists():
            shutil.rmtree(_place(name))
