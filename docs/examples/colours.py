import numpy as np
from PIL import Image

import kmm
from kmm.toolkit.files import open_image


@kmm.register("colours")
class Colours(kmm.Extractor):
    """The share of an image's pixels in each of `levels` shades of red, of green and of blue."""

    reads = "image"

    def __init__(self, levels: int = 8) -> None:
        self.width = 3 * levels

    def checkpoint(self):
        return {"name": "colours", "sha256": "no weights", "corpus": "none"}

    def extract(self, paths):
        for path in paths:
            with open_image(path) as file:  # which also opens the images that are sent to `kmm serve`
                bands = np.asarray(Image.open(file).convert("RGB")).reshape(-1, 3).T
            counts = [np.histogram(band, self.width // 3, (0, 256))[0] for band in bands]
            yield np.float32([np.concatenate(counts) / bands.shape[1]])
