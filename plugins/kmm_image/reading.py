"""JPEG, PNG and DICOM files as 8-bit pictures, the way a viewer shows them."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

import kmm

MOST_PIXELS = 80_000_000
# Scaling the shorter side of a thinner strip to the network's size would take a great deal of memory.
MOST_ELONGATED = 50


def read_image(path: str) -> Image.Image:
    """Return the picture upright, in mode `L` or `RGB`."""
    try:
        try:
            with Image.open(path, formats=["JPEG", "PNG"]) as image:
                _check_size(path, *image.size)
                ImageOps.exif_transpose(image, in_place=True)
                return _eight_bits(image)
        except UnidentifiedImageError:
            return _read_dicom(path)
    except kmm.KmmError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except Exception as error:
        # A decoder's own message may quote the file's header, which names the patient.
        cause = getattr(error, "strerror", None) or "it is damaged, cut short, or not JPEG, PNG or DICOM"
        raise kmm.KmmError(f"Cannot read the image {path}: {cause}. Replace it, or leave its cell empty.") from None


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
        return _picture(values, 0, _white(values))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert("RGB")
    # Grey stays grey, since one channel is resized three times as fast.
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _white(values: np.ndarray) -> int:
    """Detectors put 10, 12 or 14 bits into 16, and would look black on the full scale."""
    bits = max(8, int(values.max()).bit_length())
    return 2 ** (bits + bits % 2) - 1


def _picture(values: np.ndarray, black: float, white: float) -> Image.Image:
    levels = (values.astype(np.float32) - np.float32(black)) * np.float32(255 / ((white - black) or 1))
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


def _read_dicom(path: str) -> Image.Image:
    import pydicom
    from pydicom import pixels

    file = pydicom.dcmread(path, defer_size="1 MB")
    _check_size(path, file.Columns, file.Rows)
    if int(file.get("NumberOfFrames") or 1) > 1:
        raise kmm.KmmError(f"The image {path} holds several frames. Export the one to use as a file of its own.")
    syntax = file.file_meta.TransferSyntaxUID
    if not pixels.get_decoder(syntax).is_available:
        raise kmm.KmmError(f"The image {path} is compressed as {syntax.name}. To read it: pip install python-gdcm")
    values = pixels.pixel_array(file)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, file)[..., :3]
    if values.ndim == 3:
        return _picture(values, 0, _white(values))
    picture = _grey(values, file)
    return ImageOps.invert(picture) if file.PhotometricInterpretation == "MONOCHROME1" else picture


def _grey(stored: np.ndarray, file: Any) -> Image.Image:
    """Apply the rescaling, then the first lookup table or window. Without either, span the values that occur."""
    from pydicom import pixels

    values = pixels.apply_modality_lut(stored, file)
    if file.get("VOILUTSequence"):
        bits = file.VOILUTSequence[0].LUTDescriptor[2]
        return _picture(pixels.apply_voi(np.rint(values).astype(np.int64), file), 0, 2**bits - 1)
    if file.get("WindowCenter") is not None and file.get("WindowWidth"):
        # pydicom's output range depends on the header, so ask it where the extremes go.
        with np.errstate(over="ignore"):
            black, white = pixels.apply_windowing(np.array([-np.inf, np.inf]), file)
            return _picture(pixels.apply_windowing(values, file), black, white)
    if stored.dtype.kind == "u" and np.array_equal(values, stored):
        return _picture(stored, 0, _white(stored))
    return _picture(values, float(values.min()), float(values.max()))
