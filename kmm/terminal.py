"""What kmm says while it works. All of it goes to standard error."""

import logging
from collections.abc import Iterable
from typing import Any

log = logging.getLogger("kmm")


def progress(items: Iterable[Any] | None, label: str, total: int | None = None, unit: str = "it") -> Any:
    """Return a tqdm bar, which is drawn only on a terminal or in a notebook."""
    from tqdm.auto import tqdm

    return tqdm(items, desc=label, total=total, unit=unit, leave=False, disable=None, dynamic_ncols=True)
