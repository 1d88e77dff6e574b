"""Writes that are whole or absent, and CSV that a spreadsheet will not execute."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kmm.base.errors import KmmError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = r"^(?![+-]?\d+\.?\d*$)([=+\-@\t\r'])"


class CannotWrite(KmmError):
    """The disk is full, or a write was refused. What is only a saving of time can go on without the cache."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a refused write under `path` into a clear error."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else "the write failed; the disk may be full"
        raise CannotWrite(
            f"Cannot write {path}: {cause}. Make room or choose another place, then repeat the command."
        ) from error


@contextmanager
def atomic(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a scratch file that replaces `path` once the block has finished, so that nobody sees half a file.

    Args:
        path: The file to write. Its folder is made if need be.
        private: Let only the owner read it.

    Raises:
        KmmError: If it cannot be written.

    Example:
        >>> from pathlib import Path
        >>> with atomic(Path("codes.txt")) as scratch:
        ...     _ = scratch.write_text("I10")
        >>> Path("codes.txt").read_text()
        'I10'
    """
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            scratch.touch(mode=0o600 if private else 0o666)
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str, private: bool = False) -> None:
    with atomic(path, private) as scratch:
        scratch.write_text(text, encoding="utf-8")


def require_own(path: Path, *headers: str) -> None:
    """Refuse to replace a file unless it is empty or has one of these headers, as an earlier result of kmm's does."""
    if path.is_dir():
        raise KmmError(f"{path} is a folder. Name a file to write.")
    if path.is_file():
        with path.open("rb") as file:
            if file.readline(1000).strip() not in (b"", *map(str.encode, headers)):
                raise KmmError(f"{path} exists and is not an earlier result of this command. Choose another --out.")


def write_csv(path: Path, frame: pd.DataFrame, private: bool = False) -> None:
    """Write a table without its index. Text that a spreadsheet would run as a formula gains a leading apostrophe.

    Args:
        path: The file to write.
        frame: The table.
        private: Let only the owner read it, as patients' rows require.

    Raises:
        KmmError: If it cannot be written.

    Example:
        >>> from pathlib import Path
        >>> import pandas as pd
        >>> write_csv(Path("wards.csv"), pd.DataFrame({"ward": ["=A1"], "beds": [12]}))
        >>> print(Path("wards.csv").read_text())
        ward,beds
        '=A1,12
    """
    safe = frame.copy()
    for column in safe.select_dtypes(include=["object", "string", "category"]):
        safe[column] = safe[column].astype("string").str.replace(_FORMULA, r"'\1", regex=True)
    safe.columns = safe.columns.astype("str").str.replace(_FORMULA, r"'\1", regex=True)
    with atomic(path, private) as scratch:
        safe.to_csv(scratch, index=False, lineterminator="\n")
