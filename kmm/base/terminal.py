"""What kmm says while it works. All of it goes to standard error."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("kmm")
_hidden = ContextVar("hidden", default=False)


def progress(items: Iterable[Any] | None, label: str, total: int | None = None, unit: str = "it") -> Any:
    """Return a tqdm bar, which is drawn only on a terminal or in a notebook.

    Args:
        items: What to loop over, or `None` for a bar that is moved with `update`.
        label: The words before the bar.
        total: How many items there are, if `items` has no length.
        unit: What an item is called.

    Example:
        >>> [len(note) for note in progress(["stable", "short of breath"], "Reading", unit="note")]
        [6, 15]
    """
    from tqdm.auto import tqdm

    disable = _hidden.get() or None
    return tqdm(items, desc=label, total=total, unit=unit, leave=False, disable=disable, dynamic_ncols=True)


@contextmanager
def without_bars(hide: bool = True) -> Iterator[None]:
    """Meanwhile this thread draws no bar, so that jobs which run at once leave the display to their run."""
    before = _hidden.set(hide)
    try:
        yield
    finally:
        _hidden.reset(before)


class Stopwatch:
    """The seconds since it was made, and those spent in each named stage."""

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self.stages: dict[str, float] = {}

    @property
    def seconds(self) -> float:
        return round(time.perf_counter() - self._start, 3)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = self.seconds
        yield
        self.add({name: self.seconds - start})

    def add(self, stages: Mapping[str, float]) -> None:
        for name, seconds in stages.items():
            self.stages[name] = round(self.stages.get(name, 0) + seconds, 3)
