"""A DICOM file's picture, as its header says that it should be shown."""

from io import BytesIO
from typing import BinaryIO

import numpy as np
import pydicom
from PIL import Image, ImageOps
from pydicom import Dataset, pixels, uid
from pydicom.errors import InvalidDicomError

import kmm
from kmm_image.levels import picture, white_in_use

_MARK = b"DICM"
# The groups of tags that say how to show the pixels. The others, the patient's among them, are never decoded.
_DISPLAY_GROUPS = (0x0028, 0x2050)
_REQUIRED = ("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation", "BitsAllocated")


def read_header(stream: BinaryIO, path: str) -> Dataset:
    """Open a file, with or without a preamble. A tag that is empty counts as absent."""
    stream.seek(0)
    # pydicom expects a file without the preamble to lack the mark that follows it, too.
    if stream.read(len(_MARK)) == _MARK:
        stream = BytesIO(stream.read())
    stream.seek(0)
    file = pydicom.dcmread(stream, defer_size="1 MB", force=True)
    if file.preamble is None and "PixelData" not in file:
        raise InvalidDicomError
    for element in [element for group in _DISPLAY_GROUPS for element in file.group_dataset(group)]:
        if element.is_empty or (element.keyword.endswith("LUTSequence") and not _has_table(element.value[0])):
            del file[element.tag]
    if missing := [keyword for keyword in _REQUIRED if keyword not in file]:
        raise kmm.KmmError(f"The DICOM file {path} has no {missing[0]}, so it holds no usable image. Export it again.")
    file.setdefault("BitsStored", file.BitsAllocated)
    if not file.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = file.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return file


def render(file: Dataset, path: str) -> Image.Image:
    """Return the picture in mode `L` or `RGB`. Padding is black, and has no say in the other pixels' levels."""
    stored = _decode(file, path)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        palette = pixels.apply_color_lut(np.arange(2**file.BitsStored), file)[:, :3]
        return picture(palette[stored], 0, _table_white(palette))
    if stored.ndim == 3:
        return picture(stored, 0, _stored_white(stored, file))
    padding = _padding(stored, file)
    if padding.all():
        return Image.new("L", (file.Columns, file.Rows))
    grey = _grey(stored, padding, file)
    if _is_inverted(file):
        grey = ImageOps.invert(grey)
    grey.paste(0, mask=Image.fromarray(padding))
    return grey


def _decode(file: Dataset, path: str) -> np.ndarray:
    if int(file.get("NumberOfFrames", 1)) > 1:
        raise kmm.KmmError(f"The image {path} holds several frames. Export the one to use as a file of its own.")
    syntax = file.file_meta.TransferSyntaxUID
    # GDCM, which pydicom would try first, can end the whole process over a damaged lossy JPEG.
    decoder = "pillow" if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) else ""
    try:
        return pixels.pixel_array(file, decoding_plugin=decoder)
    except RuntimeError:  # no decoder knows this compression, or each one failed
        raise kmm.KmmError(
            f"Cannot decode the image {path}, which is stored as {syntax.name}. If it is not damaged, export it "
            "uncompressed or as lossless JPEG."
        ) from None


def _padding(stored: np.ndarray, file: Dataset) -> np.ndarray:
    """Mark the pixels that only fill the rectangle: those from the padding value to its range limit."""
    if "PixelPaddingValue" not in file:
        return np.zeros(stored.shape, bool)
    ends = np.array([file.PixelPaddingValue, file.get("PixelPaddingRangeLimit", file.PixelPaddingValue)])
    # Scanners often write a signed image's -2000 as the unsigned 63536.
    ends = ends.astype(np.int16 if stored.dtype.kind == "i" else np.uint16)
    return (stored >= ends.min()) & (stored <= ends.max())


def _grey(stored: np.ndarray, padding: np.ndarray, file: Dataset) -> Image.Image:
    """Apply the rescaling, then the first lookup table or window. Without either, span the values that occur."""
    if "ModalityLUTSequence" in file:
        values, _ = _look_up(stored, file.ModalityLUTSequence[0], file)
    else:
        values = stored * float(file.get("RescaleSlope", 1)) + float(file.get("RescaleIntercept", 0))
    if "VOILUTSequence" in file:
        values, white = _look_up(np.rint(values), file.VOILUTSequence[0], file)
        return picture(values, 0, white)
    if "WindowCenter" in file and file.get("WindowWidth"):
        # pydicom's output range depends on the header, so ask it where the extremes go.
        with np.errstate(over="ignore"):
            black, white = pixels.apply_windowing(np.array([-np.inf, np.inf]), file)
            return picture(pixels.apply_windowing(values, file), black, white)
    shown = values[~padding]
    if stored.dtype.kind == "u" and np.array_equal(values, stored):
        return picture(values, 0, _stored_white(shown, file))
    return picture(values, float(shown.min()), float(shown.max()))


def _is_inverted(file: Dataset) -> bool:
    """INVERSE on a MONOCHROME1 image states the same inversion again; it does not undo it."""
    return file.PhotometricInterpretation == "MONOCHROME1" or file.get("PresentationLUTShape") == "INVERSE"


def _stored_white(values: np.ndarray, file: Dataset) -> int:
    """Many writers state 16 bits whatever the detector gave, so only a smaller number is believed."""
    return 2**file.BitsStored - 1 if file.BitsStored < 16 else white_in_use(values)


def _has_table(item: Dataset) -> bool:
    return bool(item.get("LUTDescriptor") and item.get("LUTData"))


def _look_up(values: np.ndarray, item: Dataset, file: Dataset) -> tuple[np.ndarray, int]:
    """Return the table's entry for each value, and its white.

    pydicom's own lookups wrap around in a long table of 8 bits, and refuse a modality table of 12.
    """
    count, first, _ = item.LUTDescriptor
    count, entries = count or 2**16, item.LUTData
    if isinstance(entries, bytes):
        word = "<u2" if file.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
        entries = np.frombuffer(entries, word if len(entries) >= 2 * count else "u1", count)
    table = np.array(entries, np.uint16)
    return table.take(values.astype(np.int64) - first, mode="clip"), _table_white(table)


def _table_white(table: np.ndarray) -> int:
    """A table's depth is that of its largest entry: one that declares 16 bits often fills only 12."""
    return 2 ** max(8, int(table.max()).bit_length()) - 1
