"""What watches a run's training. Like the devices, it is an option of the run and never part of its recipe."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from kmm.base.errors import KmmError
from kmm.network.backend import import_keras


class Watchers(NamedTuple):
    """The user's Keras callbacks, and the folder for TensorBoard's logs."""

    callbacks: Sequence[Any] = ()
    tensorboard: Path | None = None

    @property
    def names(self) -> list[str]:
        return [type(callback).__name__ for callback in self.callbacks]


_NOBODY = Watchers()
_watchers: ContextVar[Watchers] = ContextVar("watchers", default=_NOBODY)


def watchers() -> Watchers:
    """Those of this thread's run."""
    return _watchers.get()


@contextmanager
def watched_by(callbacks: Sequence[Any], tensorboard: str | Path | None) -> Iterator[None]:
    """Have every network that is trained meanwhile call `callbacks`, and log to the folder `tensorboard`."""
    if callbacks:
        callback_class = import_keras().callbacks.Callback
        if not isinstance(callbacks, Sequence) or not all(isinstance(one, callback_class) for one in callbacks):
            raise KmmError("callbacks should be a list of Keras callbacks, such as [keras.callbacks.TerminateOnNaN()].")
    if tensorboard is not None and not isinstance(tensorboard, str | Path):
        raise KmmError(f"tensorboard should be the folder for the logs, but is {tensorboard!r}.")
    if tensorboard and not find_spec("tensorboard"):
        raise KmmError('TensorBoard is not installed. Install it: pip install ".[tensorboard]".')
    before = _watchers.set(Watchers(tuple(callbacks), Path(tensorboard).expanduser() if tensorboard else None))
    try:
        yield
    finally:
        _watchers.reset(before)
