"""State on disk: a zip of one JSON document and plain arrays. Reading one runs no code."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kmm.base.errors import KmmError
from kmm.base.state import State
from kmm.base.writing import atomic

_DOCUMENT = "state.json"
_ARRAY = "__array__"


def encoded(state: Mapping[str, Any], owner: str = "A plugin") -> tuple[str, list[np.ndarray]]:
    """Return the state as JSON, and the arrays that it refers to. `owner` names it if it holds anything else."""
    arrays: list[np.ndarray] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Mapping):
            return dict(value)
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise KmmError(
                f"{owner}'s state holds a {type(value).__name__}; only JSON and numeric arrays can be saved."
            )
        arrays.append(value)
        return {_ARRAY: len(arrays) - 1}

    return json.dumps(state, default=set_aside), arrays


def write_state(path: Path, state: Mapping[str, Any], private: bool = False) -> None:
    document, arrays = encoded(state)
    with atomic(path, private) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_state(path: Path, what: str) -> State:
    """Read the file whole. `what` says what it should be, for the message when it is not."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 20 * path.stat().st_size:
                raise ValueError("it unpacks to far more than its size")

            def restore(node: dict[str, Any]) -> Any:
                if set(node) != {_ARRAY} or not isinstance(node[_ARRAY], int):
                    return node
                with archive.open(f"{node[_ARRAY]}.npy") as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                    member.read()  # the checksum is compared at the end
                    return array

            state = json.loads(archive.read(_DOCUMENT), object_hook=restore)
            if not isinstance(state, dict):
                raise ValueError("it holds no map")
            return state
    except FileNotFoundError:
        raise KmmError(f"{path} does not exist. It should be {what}.") from None
    except Exception as error:
        raise KmmError(f"{path} is damaged, or is not {what}. Copy it again from where it was made.") from error
