"""What the core needs to know of encoders without Keras. `kmm.Encoder` and `kmm.Pretrained` build on these."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from kmm.base.errors import KmmError
from kmm.base.plugin import Plugin
from kmm.recipe.component import Component

_CHECKPOINT = ("name", "sha256", "corpus")


class EncodingStep(Plugin):
    """An encoder's place in an input's chain. `kmm.Encoder` describes the attributes."""

    role = "encoder"
    accepts: ClassVar[str] = "tokens"
    whole_graph: ClassVar[bool] = False
    backends: ClassVar[tuple[str, ...] | None] = None
    portable: ClassVar[str | None] = None
    needs: Sequence[str] = ()

    def preparers(self) -> Sequence[Component | str]:
        """The preparers that lead from raw records to the form that it accepts, if the kind's default ones do not."""
        return ()


class Extractor(EncodingStep):
    """Turns notes or images into vectors with fixed weights, in any library. It needs no Keras and no `trainable`.

    It runs once for each distinct note or image. The vectors are cached under its checkpoint, settings and code, and
    every learner can use them. Give it `reads`, `width`, `checkpoint` and `extract`.

    If it has weights, call the setting `weights`, load them from the paths that
    `kmm.toolkit.pretrained.Checkpoint.find` gives, and return its `describe()` from `checkpoint`. A saved model then
    fetches the same files, and refuses changed ones.

    Attributes:
        reads: The kind of input that `extract` takes: `text` or `image`.
        limit: The most vectors that a sample keeps, counted from its newest record; `None` keeps all.

    Example:
        >>> import kmm, numpy as np
        >>> class Lengths(kmm.Extractor):
        ...     reads, width = "text", 1
        ...     def checkpoint(self):
        ...         return {"name": "lengths", "sha256": "0", "corpus": "none"}
        ...     def extract(self, items):
        ...         return (np.float32([[len(text)]]) for text in items)
        >>> kmm.testing.check_extractor(Lengths)
    """

    reads: ClassVar[str] = ""
    limit: int | None = None

    @cached_property  # unlike a property, it lets a plugin set its own
    def width(self) -> int:
        """The length of a vector, if possible without loading the weights."""
        raise self._lacking("width")

    def checkpoint(self) -> dict[str, str]:
        """Return the weights' `name`, their `sha256` and the `corpus` that they were trained on.

        The hash must cover every file that the encoder reads: a saved model, frozen or fine-tuned, refuses any other.
        """
        raise self._lacking("checkpoint")

    def check(self, paths: Sequence[str]) -> None:
        """Raise `KmmError` for an image that `extract` could not read. `kmm validate` calls this."""

    def extract(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        """Yield a float32 `(vectors, width)` array for each text or image path, in order.

        Rows past `limit` are only counted, so they need not be computed.
        """
        raise self._lacking("extract")

    def for_export(self) -> "Extractor":
        """Return what takes its place in an exported model. One that needs no Keras can stay as it is."""
        return self

    def _lacking(self, part: str) -> KmmError:
        return KmmError(f"{type(self).__name__} has no `{part}`, which an extractor needs. See kmm.Extractor.")


def is_fine_tuned(extractor: Extractor) -> bool:
    """Only one that is also a layer can be."""
    return bool(getattr(extractor, "trainable", False))


def described(extractor: Extractor) -> dict[str, str]:
    """Return its checkpoint, refusing one that a run could not record."""
    checkpoint = extractor.checkpoint()
    if not isinstance(checkpoint, dict) or not all(isinstance(checkpoint.get(key), str) for key in _CHECKPOINT):
        raise KmmError(f"{type(extractor).__name__}.checkpoint must return a dictionary of {', '.join(_CHECKPOINT)}.")
    return checkpoint
