"""JPEG, PNG and DICOM files as 8-bit pictures, the way a viewer shows them."""

from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

import kmm
from kmm.toolkit.files import open_image
from kmm_image.levels import picture, white_in_use

MOST_PIXELS = 80_000_000
# Scaling the shorter side of a thinner strip to the network's size would take a great deal of memory.
MOST_ELONGATED = 50


def read_image(path: str) -> Image.Image:
    """Return the picture upright, in mode `L` or `RGB`."""
    name = "that was sent" if path.startswith("data:") else path
    try:
        with open_image(path) as stream:
            return _decoded(stream, name)
    except kmm.KmmError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(name) from None
    except Exception as error:
        # A decoder's own message may quote the file's header, which names the patient.
        cause = getattr(error, "strerror", None) or "it is damaged, cut short, or not JPEG, PNG or DICOM"
        raise kmm.KmmError(f"Cannot read the image {name}: {cause}. Replace it, or leave its cell empty.") from None


def _decoded(stream: BinaryIO, path: str) -> Image.Image:
    try:
        with Image.open(stream, formats=["JPEG", "PNG"]) as image:
            _check_size(path, *image.size)
            ImageOps.exif_transpose(image, in_place=True)
            return _eight_bits(image)
    except UnidentifiedImageError:
        return _read_dicom(stream, path)


def _check_size(path: str, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise _too_large(path)
    if max(width, height) > MOST_ELONGATED * min(width, height):
        raise kmm.KmmError(f"The image {path} is over {MOST_ELONGATED} times as long as it is wide. Crop it.")


def _too_large(path: str) -> kmm.KmmError:
    return kmm.KmmError(f"The image {path} has more than {MOST_PIXELS:,} pixels. Save a smaller copy.")


def _eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        values = np.asarray(image)
        return picture(values, 0, white_in_use(values))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert("RGB")
    # Grey stays grey, since one channel is resized three times as fast.
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _read_dicom(stream: BinaryIO, path: str) -> Image.Image:
    from kmm_image import dicom  # pydicom is slow to import, and most cohorts have no need of it

    file = dicom.read_header(stream, path)
    _check_size(path, file.Columns, file.Rows)
    return dicom.render(file, path)
