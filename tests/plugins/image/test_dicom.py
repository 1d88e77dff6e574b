"""DICOM headers, each against levels worked out by hand."""

import io
import struct

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

import kmm
from invented_cohorts import finish, start
from invented_dicom import dicom, table
from kmm_image.decoding import read_image
from pretrained_references import film

GREY = film(0)
TWELVE_BITS = np.rint(GREY * (4095 / 255)).astype(np.uint16)


def grey(path):
    return np.asarray(read_image(str(path)).convert("L"))


@pytest.fixture
def levels(tmp_path):
    """The levels that one row of stored values is shown with."""

    def read(values, *arguments, dtype=np.uint16, **header):
        return grey(dicom(tmp_path / "row.dcm", np.array([values], dtype), *arguments, **header))[0].tolist()

    return read


def lossless_jpeg(values, bits):
    """Encode by ITU T.81, annex H, with the first predictor and five bits for each difference's size."""
    values, (rows, columns) = values.astype(int), values.shape
    predicted = np.column_stack([[2 ** (bits - 1), *values[:-1, 0]], values[:, :-1]])
    code = ""
    for difference in (values - predicted).ravel().tolist():
        size = abs(difference).bit_length()
        code += f"{size:05b}"
        if size:
            code += format(difference if difference > 0 else difference + 2**size - 1, f"0{size}b")
    code += "1" * (-len(code) % 8)
    scan = int(code, 2).to_bytes(len(code) // 8).replace(b"\xff", b"\xff\x00")
    segments = {
        0xFFC3: struct.pack(">BHH4B", bits, rows, columns, 1, 1, 0x11, 0),
        0xFFC4: bytes([0, 0, 0, 0, 0, 17, *[0] * 11, *range(17)]),
        0xFFDA: bytes([1, 1, 0, 1, 0, 0]),
    }
    header = b"".join(struct.pack(">HH", marker, len(body) + 2) + body for marker, body in segments.items())
    return b"\xff\xd8" + header + scan + b"\xff\xd9"


def compressed(path, stream, syntax):
    """Replace a file's pixels with this stream."""
    file = pydicom.dcmread(path)
    file.file_meta.TransferSyntaxUID, file.PixelData = syntax, encapsulate([stream])
    file["PixelData"].VR = "OB"
    file.save_as(path)
    return path


def test_dicom_in_its_usual_forms_gives_the_same_picture(tmp_path):
    path = tmp_path / "film.dcm"
    assert np.array_equal(grey(dicom(path, GREY, syntax=pydicom.uid.RLELossless)), GREY)
    assert np.array_equal(grey(dicom(path, 4095 - TWELVE_BITS, "MONOCHROME1", 12)), GREY)
    assert np.array_equal(grey(dicom(path, np.stack([GREY] * 3, -1), "RGB")), GREY)


@pytest.mark.parametrize("interpretation", ["MONOCHROME2", "MONOCHROME1"])
def test_dicom_is_rescaled_then_windowed_then_inverted(tmp_path, interpretation):
    stored = np.array([[0, 400, 451, 500, 549, 600, 4000]], np.uint16)
    header = {"RescaleSlope": 2, "RescaleIntercept": -1000, "WindowCenter": [0.5, 900], "WindowWidth": [256, 10]}
    # The window runs from -127.5 to 127.5; the rescaled values are -1000, -200, -98, 0, 98, 200 and 7000.
    expected = np.array([0, 0, 29.5, 127.5, 225.5, 255, 255])
    found = grey(dicom(tmp_path / "film.dcm", stored, interpretation, 12, **header))[0]
    assert found == pytest.approx(expected if interpretation == "MONOCHROME2" else 255 - expected, abs=0.51)


def test_bits_stored_set_white_however_dark_the_picture(levels):
    assert levels([0, 273, 819], bits=12) == [0, 17, 51]
    assert levels([0, 273, 819], "MONOCHROME1", 12) == [255, 238, 204]
    assert levels([0, 2047], bits=11) == [0, 255]
    assert levels([0, 21, 63], bits=6, dtype=np.uint8) == [0, 85, 255]


def test_bits_above_those_stored_are_no_part_of_a_pixel(levels):
    assert levels([0x8000, 0xF000 + 819], BitsStored=12, HighBit=11) == [0, 51]


def test_signed_or_rescaled_values_span_those_that_occur(levels):
    assert levels([-100, 0, 400], dtype=np.int16) == [0, 51, 255]
    assert levels([100, 200, 600], RescaleSlope=-1) == [255, 204, 0]


@pytest.mark.parametrize(("vr", "value"), [("SS", -2000), ("US", 63536)])
def test_padding_has_no_say_in_the_range(tmp_path, vr, value):
    file = pydicom.dcmread(dicom(tmp_path / "slice.dcm", np.array([[-2000, -100, 0, 400]], np.int16)))
    file.add_new("PixelPaddingValue", vr, value)
    file.save_as(tmp_path / "slice.dcm")
    assert grey(tmp_path / "slice.dcm").tolist() == [[0, 0, 51, 255]]


def test_padding_is_black_up_to_its_range_limit(levels):
    assert levels([65535, 819, 4095], PixelPaddingValue=65535) == [0, 51, 255]
    assert levels([0, 819], "MONOCHROME1", 12, PixelPaddingValue=0) == [0, 204]
    assert levels([4095, 4094], bits=12, PixelPaddingValue=4095, WindowCenter=50, WindowWidth=100) == [0, 255]
    for value, limit in ((4000, 4090), (4090, 4000)):
        header = {"PixelPaddingValue": value, "PixelPaddingRangeLimit": limit}
        assert levels([3999, 4000, 4050, 4090, 4091], bits=12, **header) == [249, 0, 0, 0, 255]
    assert levels([-7, -7], dtype=np.int16, PixelPaddingValue=-7) == [0, 0]


@pytest.mark.parametrize(
    ("interpretation", "shape", "level"),
    [("MONOCHROME2", "IDENTITY", 51), ("MONOCHROME2", "INVERSE", 204), ("MONOCHROME1", "INVERSE", 204)],
)
def test_a_picture_is_inverted_at_most_once(levels, interpretation, shape, level):
    assert levels([819], interpretation, 12, PresentationLUTShape=shape) == [level]


@pytest.mark.parametrize(("declared", "real"), [(16, 16), (16, 12), (16, 15), (16, 8), (12, 12), (12, 16), (8, 12)])
@pytest.mark.parametrize("vr", ["US", "OW"])
def test_a_lookup_table_has_the_depth_of_its_entries(levels, declared, real, vr):
    entries = np.rint(np.array([0, 0.2, 1]) * (2**real - 1)).astype("<u2")
    lookup = table(entries.tolist() if vr == "US" else entries.tobytes(), 10, declared, vr, count=3)
    assert levels([0, 11, 12, 99], VOILUTSequence=lookup) == [0, 51, 255, 255]


def test_a_long_table_of_single_bytes(levels):
    lookup = table((np.arange(4096) // 16).astype(np.uint8).tobytes(), 0, 8, "OW", count=4096)
    assert levels([0, 320, 4095], bits=12, VOILUTSequence=lookup) == [0, 20, 255]


def test_a_modality_table_of_twelve_bits_comes_before_the_window(levels):
    header = {"ModalityLUTSequence": table([4095, 1051, 0], 0, 12), "WindowCenter": 1128, "WindowWidth": 256}
    assert levels([0, 1, 2], **header) == [255, 51, 0]


def test_a_palette_has_the_depth_of_its_entries_however_dark_the_picture(levels):
    header = {}
    for colour in ("Red", "Green", "Blue"):
        header[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        header[f"{colour}PaletteColorLookupTableData"] = (np.arange(256) * 257).astype("<u2").tobytes()
    assert levels([0, 3, 10], "PALETTE COLOR", dtype=np.uint8, **header) == [0, 3, 10]


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLossless])
def test_lossless_jpeg(tmp_path, syntax):
    path = compressed(dicom(tmp_path / "film.dcm", TWELVE_BITS, bits=12), lossless_jpeg(TWELVE_BITS, 12), syntax)
    assert np.array_equal(grey(path), GREY)


@pytest.mark.parametrize("modules", ["gdcm, tensorflow", "tensorflow, gdcm"])
def test_the_decoder_works_beside_tensorflow(tmp_path, modules):
    path = compressed(dicom(tmp_path / "film.dcm", GREY), lossless_jpeg(GREY, 8), uid.JPEGLosslessSV1)
    code = f"import sys, {modules}, pydicom; print(int(tensorflow.reduce_max(pydicom.pixel_array(sys.argv[1]))))"
    out, _ = finish(start("-c", code, str(path)))
    assert int(out) == GREY.max()


def test_pixels_that_cannot_be_decoded_are_named_with_their_compression(tmp_path):
    lossy = io.BytesIO()
    Image.fromarray(GREY).save(lossy, "JPEG")
    streams = {
        uid.JPEGBaseline8Bit: lossy.getvalue()[:200],
        uid.JPEGLosslessSV1: lossless_jpeg(GREY, 8)[:200],
        uid.MPEG2MPML: bytes(200),
    }
    for syntax, stream in streams.items():
        with pytest.raises(kmm.KmmError, match=r"film\.dcm, which is stored as .PEG.*export it uncompressed"):
            grey(compressed(dicom(tmp_path / "film.dcm", GREY), stream, syntax))


@pytest.mark.parametrize("cut", [128, 132])
def test_a_file_without_a_preamble(tmp_path, cut):
    path = dicom(tmp_path / "film.dcm", TWELVE_BITS, bits=12)
    path.write_bytes(path.read_bytes()[cut:])
    assert np.array_equal(grey(path), GREY)


@pytest.mark.parametrize(("implicit", "little_endian"), [(True, True), (False, True), (False, False)])
def test_a_file_that_does_not_say_how_it_is_encoded(tmp_path, implicit, little_endian):
    file = pydicom.Dataset(dict(pydicom.dcmread(dicom(tmp_path / "film.dcm", TWELVE_BITS, bits=12)).items()))
    file.PixelData = TWELVE_BITS.astype("<u2" if little_endian else ">u2").tobytes()
    pydicom.dcmwrite(tmp_path / "bare", file, implicit_vr=implicit, little_endian=little_endian)
    assert b"DICM" not in (tmp_path / "bare").read_bytes()
    assert np.array_equal(grey(tmp_path / "bare"), GREY)


def test_an_empty_tag_counts_as_absent(levels):
    keywords = "RescaleSlope RescaleIntercept WindowCenter WindowWidth NumberOfFrames PixelPaddingValue VOILUTFunction"
    empty = dict.fromkeys([*keywords.split(), "PixelPaddingRangeLimit", "PresentationLUTShape", "BitsStored"])
    empty |= {"VOILUTSequence": [], "ModalityLUTSequence": [pydicom.Dataset()]}
    assert levels([0, 819, 4095], **empty) == [0, 51, 255]
    assert levels([0, 51, 300], **empty | {"WindowCenter": 128, "WindowWidth": 256}) == [0, 51, 255]
    with pytest.raises(kmm.KmmError, match=r"row\.dcm has no PhotometricInterpretation"):
        levels([0, 819], PhotometricInterpretation="")
