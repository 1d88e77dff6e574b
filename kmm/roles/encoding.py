"""What the core needs to know of encoders without Keras. `kmm.Encoder` and `kmm.Pretrained` build on these."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np

from kmm.base.plugin import Plugin
from kmm.recipe.component import Component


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
    """Turns notes or images into vectors with published weights. `kmm.Pretrained` describes the attributes."""

    reads: ClassVar[str]
    limit: int | None = None
    trainable: bool

    @property
    def width(self) -> int:
        """The length of a vector, known without loading the weights."""
        raise NotImplementedError

    def checkpoint(self) -> dict[str, str]:
        """Return the weights' `name`, their `sha256` and the `corpus` that they were trained on.

        The hash must cover every file that the encoder reads: a saved model, frozen or fine-tuned, refuses any other.
        """
        raise NotImplementedError

    def check(self, paths: Sequence[str]) -> None:
        """Raise `KmmError` for an image that `extract` could not read. `kmm validate` calls this."""

    def extract(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        """Yield a float32 `(vectors, width)` array for each text or image path, in order.

        Rows past `limit` are only counted, so they need not be computed.
        """
        raise NotImplementedError
