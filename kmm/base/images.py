"""An image is a file or, if a prediction was given it in memory, a `data:` URL that holds the file's content."""

import base64
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

IN_MEMORY = "data:;base64,"


def data_url(content: bytes) -> str:
    """Return what stands in `Records` for the path of an image that is in no file.

    Args:
        content: What its file would hold.

    Example:
        >>> data_url(b"DICM")
        'data:;base64,RElDTQ=='
    """
    return IN_MEMORY + base64.b64encode(content).decode()


def open_image(path: str) -> BinaryIO:
    """Open an image's bytes. An encoder that reads images through this also takes those of `kmm serve`.

    Args:
        path: A `path` of `Records`.

    Example:
        >>> open_image("data:;base64,RElDTQ==").read()
        b'DICM'
    """
    if path.startswith(IN_MEMORY):
        return BytesIO(base64.b64decode(path.removeprefix(IN_MEMORY)))
    return Path(path).open("rb")
