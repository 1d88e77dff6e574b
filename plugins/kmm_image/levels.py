"""From a detector's values to 256 levels."""

import numpy as np
from PIL import Image


def white_in_use(values: np.ndarray) -> int:
    """Detectors put 10, 12 or 14 bits into 16, and would look black on the full scale."""
    bits = max(8, int(values.max()).bit_length())
    return 2 ** (bits + bits % 2) - 1


def picture(values: np.ndarray, black: float, white: float) -> Image.Image:
    """Spread the values from `black` to `white` over the levels, and clip the rest."""
    levels = (values.astype(np.float32) - np.float32(black)) * np.float32(255 / ((white - black) or 1))
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
