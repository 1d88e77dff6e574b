"""Conformance checks for frozen extractors. They need no Keras."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from kmm.roles.encoding import Extractor, described
from kmm.testing import examples
from kmm.testing.assertions import check, close, fresh, require

__all__ = ["check_extractor"]


def check_extractor(extractor: type[Extractor] | Extractor, /, **settings: Any) -> None:
    """Check an extractor's declarations, its checkpoint, its shapes, and that an item's vectors rest on nothing else.

    It need not be registered.

    Args:
        extractor: The class, or an instance whose settings are copied.
        **settings: Its constructor's arguments.

    Raises:
        AssertionError: A check failed. The message names it.

    Example:
        >>> import kmm
        >>> class Unfinished(kmm.Extractor):
        ...     reads = "text"
        >>> kmm.testing.check_extractor(Unfinished)
        Traceback (most recent call last):
        AssertionError: Unfinished fails the check of declarations: ...
    """
    one, another = fresh(extractor, Extractor, settings), fresh(extractor, Extractor, settings)
    with check(one, "declarations"):
        require(one.reads in ("text", "image"), '`reads` must be "text" or "image".')
        require(one.width >= 1, "`width` must be the length of a vector.")
    with check(one, "the checkpoint"):
        require(described(one) == described(another), "it differs between two copies, so no saved model would load.")
    with tempfile.TemporaryDirectory() as folder:
        items = examples.records(one.reads, Path(folder)).frame.iloc[:4, 0].tolist()
        with check(one, "shapes"):
            together = list(one.extract(items))
            fits = [len(v) and v.dtype == np.float32 and v.shape[1:] == (one.width,) for v in together]
            require(
                len(fits) == len(items) and all(fits), "extract must yield a float32 (vectors, width) for each item."
            )
            require(all(np.isfinite(vectors).all() for vectors in together), "its vectors are not finite.")
        with check(one, "independence from the batch"):
            alone = [vectors for item in items for vectors in one.extract([item])]
            require(close(alone, together), "an item's vectors depend on the other items, or on chance.")
        with check(one, "fixed weights"):
            require(close(list(another.extract(items)), together), "another copy of it gives other vectors.")
