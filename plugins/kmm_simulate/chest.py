"""Pictures that look like chest films from a distance."""

from typing import Any

import numpy as np


def draw(rng: np.random.Generator, size: int, lateral: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """Return `(films, size, size)` grey levels. Build, pose and exposure vary, and some films show a device.

    Args:
        rng: The source of chance.
        size: The width and height in pixels.
        lateral: Which films are taken from the side.
        opacity: -1 or 1 for a mottled opacity in the lung on that side of the picture, and 0 for clear lungs.
    """
    count = len(lateral)

    def each(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (count, 1, 1)).astype(np.float32)

    line = np.linspace(-1, 1, size, dtype=np.float32)
    x = (line[None, None, :] + each(-0.06, 0.06)) * each(0.92, 1.08)
    y = (line[None, :, None] + each(-0.06, 0.06)) * each(0.92, 1.08)

    def oval(across: Any, down: Any, left: Any, top: Any, width: Any, height: Any) -> np.ndarray:
        return np.clip(4 - 4 * ((across - left) / width) ** 2 - 4 * ((down - top) / height) ** 2, 0, 1)

    sideways = lateral.astype(np.float32)[:, None, None]
    lungs = oval(np.abs(x), y, 0.42 * (1 - sideways), -0.05, each(0.32, 0.37) + 0.25 * sideways, each(0.64, 0.74))
    lungs *= 1 - oval(x, y, each(0.06, 0.14), 0.35, each(0.24, 0.34), 0.32)
    ribs = np.sin(each(19, 23) * (y - 0.45 * x**2) + each(0, 6))
    picture = 0.62 * oval(x, y, 0, 0.25, each(0.92, 1.02), 1.5) + lungs * (0.05 * ribs - 0.42)
    picture += 0.14 * np.exp(-((x / 0.08) ** 2))
    has_device = each(0, 1) < 0.15
    device = oval(x, y, each(0.45, 0.6), each(-0.6, -0.4), 0.08, 0.06)
    picture += np.where(has_device, 0.3, 0) * device

    ill = np.flatnonzero(opacity)
    side = opacity.astype(np.float32)[:, None, None]
    spot = (side * each(0.36, 0.5), each(-0.35, 0.3), each(0.28, 0.4), each(0.32, 0.55))
    cell = np.arange(size) * 20 // size
    mottle = rng.uniform(0.25, 0.85, (len(ill), 20, 20))[:, cell][:, :, cell]
    picture[ill] += oval(x[ill], y[ill], *(value[ill] for value in spot)) * lungs[ill] * mottle

    picture = picture * each(0.88, 1.12) + each(0, 0.06) + 0.05 * rng.random(picture.shape, np.float32)
    return (255 * np.clip(picture, 0, 1)).astype(np.uint8)
