"""The loop over time in a recurrent encoder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from kmm.network.encoder import keras

Step = Callable[[Any, Any], Any]
Scan = Callable[[Step, Any, Any, bool], Any]


def _on_keras(step: Step, start: Any, sequence: Any, reverse: bool) -> Any:
    # On TensorFlow, its outputs must be shaped like what is carried.
    return keras.ops.scan(lambda state, item: (step(state, item),) * 2, start, sequence, reverse=reverse)[1]


_way: ContextVar[Scan] = ContextVar("scan", default=_on_keras)


def scan(step: Step, start: Any, sequence: Any, reverse: bool = False) -> Any:
    """Return the state after each item of a sequence. Unlike `ops.scan`, this can be exported.

    Args:
        step: Takes the state and one item, and returns the next state.
        start: The first state: a tensor, or a tuple of them.
        sequence: A tensor with the items along its first axis.
        reverse: Go from the last item to the first. The states keep the items' order.

    Example:
        >>> from kmm.toolkit.layers import ops
        >>> totals = scan(ops.add, ops.zeros(()), ops.array([1.0, 2.0, 4.0]), reverse=True)
        >>> ops.convert_to_numpy(totals).tolist()
        [7.0, 6.0, 4.0]
    """
    return _way.get()(step, start, sequence, reverse)


@contextmanager
def scanned_by(way: Scan) -> Iterator[None]:
    """Make `scan` use `way` in this thread."""
    before = _way.set(way)
    try:
        yield
    finally:
        _way.reset(before)
