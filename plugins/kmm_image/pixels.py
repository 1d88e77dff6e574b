"""Image files as square arrays."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image
from pydantic import Field

import kmm
from kmm.toolkit.files import Lazy
from kmm_image.decoding import read_image

Side = Annotated[int, Field(ge=32, le=2048)]
Crop = Annotated[float, Field(ge=0.25, le=1)]
Interpolation = Literal["bicubic", "bilinear"]
Framing = Literal["timm", "transformers", "squeezed"]

_THREADS = min(16, os.cpu_count() or 1)
_PIXELS_IN_A_BATCH = 8 * 224 * 224


@kmm.register("pixels")
class Pixels(kmm.Preparer):
    """Reads each image when a batch asks for it, as one step of `(size, size, 3)` bytes.

    An image encoder adds it with its own settings when it is trainable. It learns nothing from the images.

    Args:
        size: The side of the square, in pixels.
        crop: The share of the image's shorter side that the square covers, around the centre.
        interpolation: How the image is resized.
        framing: `timm` and `transformers` keep its proportions, and round as those libraries do. `squeezed` makes the
            whole image square.

    Example:
        >>> import kmm
        >>> from kmm_image import Pixels
        >>> kmm.Image(column="film", prepare=[Pixels(size=256)]).to_plain()
        {'kind': 'image', 'prepare': [{'pixels': {'size': 256}}], 'column': 'film'}
    """

    takes, gives = "image", "pixels"
    picture = staticmethod(read_image)

    def __init__(
        self, size: Side = 224, crop: Crop = 0.875, interpolation: Interpolation = "bicubic", framing: Framing = "timm"
    ) -> None:
        self.size, self.crop, self.interpolation, self.framing = size, crop, interpolation, framing

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        paths, shape = data.frame["path"].to_numpy(), (self.size, self.size, 3)

        def fetch(steps: np.ndarray) -> np.ndarray:
            return np.array(list(self.squares(paths[steps].tolist())), np.uint8).reshape(-1, *shape)

        return kmm.Prepared(data.offsets, {"pixels": Lazy((len(paths), *shape), np.dtype(np.uint8), fetch)})

    def vectors(self, paths: Sequence[str], model: Any) -> Iterator[np.ndarray]:
        """Yield each image's `(1, width)` vector, from a frozen model's `outputs`."""
        for vector in model.outputs(self.squares(paths), _PIXELS_IN_A_BATCH // self.size**2):
            yield vector[None]

    def squares(self, paths: Sequence[str], ahead: int = 64) -> Iterator[np.ndarray]:
        """Yield each image's square, while threads decode up to `ahead` of the next ones."""
        threads = ThreadPoolExecutor(_THREADS)
        waiting: deque[Future[np.ndarray]] = deque()
        try:
            for path in paths:
                waiting.append(threads.submit(self._square, path))
                if len(waiting) > ahead:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            threads.shutdown(cancel_futures=True)

    def _square(self, path: str) -> np.ndarray:
        image, as_timm = read_image(path), self.framing == "timm"
        # A share that was made by dividing two sides must give the longer one back.
        width = height = shorter = int(self.size / self.crop + (0 if as_timm else 1e-6))
        if self.framing != "squeezed":
            width, height = (shorter * side // min(image.size) for side in image.size)
        left, top = (round(spare / 2) if as_timm else spare // 2 for spare in (width - self.size, height - self.size))
        image = image.resize((width, height), Image.Resampling[self.interpolation.upper()])
        return np.asarray(image.crop((left, top, left + self.size, top + self.size)).convert("RGB"))
