import numpy as np
import pydicom
import pytest
from PIL import Image

import kmm
from kmm_image import reading
from kmm_image.reading import read_image
from pretrained_references import film

GREY = film(0)


def grey(path):
    return np.asarray(read_image(str(path)).convert("L"))


def dicom(path, values, interpretation="MONOCHROME2", bits=None, syntax=None, **header):
    file = pydicom.Dataset()
    file.SOPClassUID, file.PatientName = pydicom.uid.DigitalXRayImageStorageForPresentation, "Secret^Name"
    file.set_pixel_data(values, interpretation, bits or 8 * values.itemsize)
    file.update(header)
    if syntax:
        file.compress(syntax)
    file.save_as(path, enforce_file_format=True)
    return path


def scaled(bits):
    return np.rint(GREY * ((2**bits - 1) / 255)).astype(np.uint16)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_every_png_mode_gives_the_same_picture(tmp_path, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "film.png")
    assert np.array_equal(grey(tmp_path / "film.png"), GREY)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_sixteen_bit_files_are_scaled_by_the_bits_in_use(tmp_path, bits):
    Image.fromarray(scaled(bits)).save(tmp_path / "film.png")
    assert np.array_equal(grey(tmp_path / "film.png"), GREY)
    assert np.array_equal(grey(dicom(tmp_path / "no suffix", scaled(bits))), GREY)


def test_what_is_transparent_is_black(tmp_path):
    Image.fromarray(np.array([[[200, 0], [200, 255]]], np.uint8)).save(tmp_path / "film.png")
    assert grey(tmp_path / "film.png").tolist() == [[0, 200]]


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_is_turned_upright_whatever_its_name(tmp_path, mode):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).convert(mode).save(tmp_path / "film.png", "JPEG", quality=100, exif=exif)
    assert np.abs(grey(tmp_path / "film.png").astype(int) - GREY).max() <= 2


def test_dicom_in_its_usual_forms_gives_the_same_picture(tmp_path):
    path = tmp_path / "film.dcm"
    assert np.array_equal(grey(dicom(path, GREY, syntax=pydicom.uid.RLELossless)), GREY)
    assert np.array_equal(grey(dicom(path, 4095 - scaled(12), "MONOCHROME1", 12)), GREY)
    assert np.array_equal(grey(dicom(path, np.stack([GREY] * 3, -1), "RGB")), GREY)


@pytest.mark.parametrize("interpretation", ["MONOCHROME2", "MONOCHROME1"])
def test_dicom_is_rescaled_then_windowed_then_inverted(tmp_path, interpretation):
    stored = np.array([[0, 400, 451, 500, 549, 600, 4000]], np.uint16)
    header = {"RescaleSlope": 2, "RescaleIntercept": -1000, "WindowCenter": [0.5, 900], "WindowWidth": [256, 10]}
    # The window runs from -127.5 to 127.5; the rescaled values are -1000, -200, -98, 0, 98, 200 and 7000.
    expected = np.array([0, 0, 29.5, 127.5, 225.5, 255, 255])
    found = grey(dicom(tmp_path / "film.dcm", stored, interpretation, 12, **header))[0]
    assert found == pytest.approx(expected if interpretation == "MONOCHROME2" else 255 - expected, abs=0.51)


def test_dicom_lookup_tables_and_signed_values(tmp_path):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [3, 10, 16])
    table.add_new("LUTData", "US", [0, 257 * 40, 65535])
    stored = np.array([[0, 11, 12, 99]], np.uint16)
    assert grey(dicom(tmp_path / "a.dcm", stored, VOILUTSequence=[table])).tolist() == [[0, 40, 255, 255]]
    assert grey(dicom(tmp_path / "b.dcm", np.array([[-100, 0, 400]], np.int16))).tolist() == [[0, 51, 255]]


@pytest.mark.parametrize("suffix", ["jpg", "png", "dcm"])
def test_a_truncated_or_oversized_image_is_named(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"film.{suffix}"
    dicom(path, GREY) if suffix == "dcm" else Image.fromarray(GREY).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(kmm.KmmError, match=f"film.{suffix}: it is damaged, cut short") as error:
        grey(path)
    assert "Secret" not in str(error.value)
    # The size is refused from the header, before the damage is met.
    monkeypatch.setattr(reading, "MOST_PIXELS", 1000)
    with pytest.raises(kmm.KmmError, match=f"film.{suffix} has more than 1,000 pixels"):
        grey(path)


def test_other_unusable_files_are_named(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>Forbidden</html>" * 20)
    Image.new("L", (600, 2)).save(tmp_path / "strip.png")
    dicom(tmp_path / "loop.dcm", np.stack([GREY, GREY]))
    causes = {
        "absent": "No such",
        "empty.jpg": "damaged",
        "page.jpg": "not JPEG",
        "strip.png": "long",
        "loop.dcm": "frames",
    }
    for name, cause in causes.items():
        with pytest.raises(kmm.KmmError, match=f"{name}.*{cause}"):
            grey(tmp_path / name)
