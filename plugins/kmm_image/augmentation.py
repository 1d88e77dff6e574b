"""Small random changes to training images. Nothing is mirrored, since the side of the body matters."""

from typing import Any

import numpy as np

from kmm.toolkit.layers import keras, ops

_TURN = float(np.radians(10))
_ZOOM = _LIGHT = 0.1
_SHIFT = 0.05


def augmented(images: Any, seeds: Any) -> Any:
    """Return square `(images, side, side, 3)` pixels from 0 to 255, each turned, zoomed, shifted and lit a little."""
    side = images.shape[1]
    draws = keras.random.uniform((ops.shape(images)[0], 6), -1, 1, "float32", seeds)
    turn, zoom, right, down, contrast, brightness = ops.unstack(draws, 6, axis=1)
    cosine, sine = (wave(_TURN * turn) * (1 + _ZOOM * zoom) for wave in (ops.cos, ops.sin))
    centre, none = (side - 1) / 2, ops.zeros_like(turn)
    left = centre * (1 - cosine + sine) + _SHIFT * side * right
    top = centre * (1 - sine - cosine) + _SHIFT * side * down
    moves = ops.stack([cosine, -sine, left, sine, cosine, top, none, none], axis=1)
    moved = ops.image.affine_transform(
        ops.cast(images, "float32"), moves, fill_mode="nearest", data_format="channels_last"
    )
    contrast, brightness = (1 + _LIGHT * draw[:, None, None, None] for draw in (contrast, brightness))
    return ops.clip(((moved - 127.5) * contrast + 127.5) * brightness, 0, 255)
