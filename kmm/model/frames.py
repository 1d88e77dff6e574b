"""Data given as a mapping of DataFrames: which of the recipe's tables each one stands for."""

from collections.abc import Mapping
from pathlib import PureWindowsPath

import pandas as pd

from kmm.base.errors import KmmError, suggest


def frames_by_file(given: Mapping[str, pd.DataFrame], files: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """Return the frames by the file that each replaces. `files` is what `Source.table_files` returned.

    A key that names no table is refused, since a slip in it would leave an input absent.
    """
    frames: dict[str, pd.DataFrame] = {}
    for key, frame in given.items():
        if not isinstance(frame, pd.DataFrame):
            raise KmmError(f"data[{key!r:.80}] should be a pandas DataFrame, not {type(frame).__name__}.")
        file = _file_of(str(key), files)
        if frames.setdefault(file, frame) is not frame:
            raise KmmError(f"data[{key!r:.80}] is a second DataFrame for the table {file}. Give only one.")
    return frames


def _file_of(key: str, files: Mapping[str, str]) -> str:
    if key in files:
        return files[key]
    if key in files.values():
        return key
    alike = sorted({file for file in files.values() if _bare(file) == _bare(key)})
    if len(alike) > 1:
        raise KmmError(f"data[{key!r:.80}] could be {' or '.join(alike)}. Use one of these as its key.")
    if not alike:
        raise KmmError(f"data[{key!r:.80}] is no table that this recipe reads. {suggest(key, files)}")
    return alike[0]


def _bare(file: str) -> str:
    """`exports/Labs.csv.gz` is `labs`."""
    return PureWindowsPath(file.casefold().removesuffix(".gz")).stem
