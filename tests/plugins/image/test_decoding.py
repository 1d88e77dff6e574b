import numpy as np
import pytest
from PIL import Image

import kmm
from invented_dicom import dicom
from kmm_image import decoding as reading
from kmm_image.decoding import read_image
from pretrained_references import film

GREY = film(0)


def grey(path):
    return np.asarray(read_image(str(path)).convert("L"))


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
