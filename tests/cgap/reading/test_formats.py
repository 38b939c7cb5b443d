import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from cgap.errors import Unreadable
from cgap.pipeline import triage_photos
from cgap.reading import formats
from cgap.reading.decoding import read_picture, read_window
from cgap.reading.exif import read_exif
from cgap.reading.jpeg_xl import _size
from cgap.residuals.photo import measure
from files import dng
from simulated import camera, jpeg, photo, picture, saved


def exif(time):
    tags = Image.Exif()
    tags[ExifTags.Base.Model] = "X1"
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
    return tags.tobytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
def test_time_of_taking_is_read(kind):
    data = saved(picture(0, 0).crop((0, 0, 128, 128)), kind, exif=exif("2026:01:02 03:04:05"))
    assert read_picture(data).exif.time == "2026-01-02 03:04:05"


@pytest.mark.parametrize(
    "time", ["0000:00:00 00:00:00", "    :  :     :  :  ", "soon", "2026:01:02"]
)
def test_unset_clock_costs_only_the_time(time):
    assert read_exif(exif(time)) == ("X1", "", 1)


@pytest.mark.parametrize(
    "write",
    [
        lambda image: saved(image.convert("L"), "GIF"),
        lambda image: saved(image, "JPEG2000"),
        lambda image: saved(image, "JPEG2000", no_jp2=True),
        lambda image: imagecodecs.jpegxl_encode(np.asarray(image), lossless=True, effort=1),
        lambda image: imagecodecs.jpegxl_encode(
            np.asarray(image.convert("LA"), "u2") * 257, lossless=True, effort=1, usecontainer=True
        ),
    ],
)
def test_further_formats_give_their_pixels(write):
    image = picture(0, 0).crop((0, 0, 200, 150))
    data = bytes(write(image))
    assert np.array_equal(read_picture(data).luma, image.convert("L"))
    assert read_window(data).width == 200
    with pytest.raises(Unreadable, match="damaged"):
        read_picture(data[:60])


def test_jpeg_xl_made_from_a_jpeg_keeps_its_tags_and_is_refused_past_the_limit(monkeypatch):
    original = saved(picture(0, 0), exif=exif("2026:01:02 03:04:05"))
    data = bytes(imagecodecs.jpegxl_encode_jpeg(original, usecontainer=True))
    found = read_picture(data)
    assert (found.exif.model, found.exif.time) == ("X1", "2026-01-02 03:04:05")
    assert np.abs(found.luma - read_picture(original).luma.astype(int)).mean() < 1
    monkeypatch.setattr(formats, "MAX_PIXELS", 512 * 512 - 1)
    with pytest.raises(Unreadable, match="too large"):
        read_picture(data)


@settings(max_examples=30)
@given(st.sampled_from([1, 8, 48, 64, 96, 257, 600]), st.sampled_from([1, 8, 48, 64, 300, 9000]))
def test_jpeg_xl_header_gives_the_size(width, height):
    data = imagecodecs.jpegxl_encode(np.zeros((height, width), "u1"), lossless=True, effort=1)
    assert _size(bytes(data)) == (width, height)


def test_raw_file_is_developed_unturned_in_the_makers_frame():
    found = read_picture(dng(camera(0), 1, margin=8))
    assert found.luma.shape == (512, 512)
    assert (found.exif.model, found.exif.time) == ("X1", "2026-01-02 03:04:05")
    assert np.corrcoef(found.luma.ravel(), read_picture(jpeg(0, 1)).luma.ravel())[0, 1] > 0.9
    assert read_picture(dng(camera(0), 1, margin=8, default_crop=False)).luma.shape == (528, 528)


def test_raw_files_and_jpegs_of_one_camera_match_either_way():
    def verdicts(pool, references):
        findings, _ = triage_photos(pool, [("a", one) for one in references])
        return [finding.camera for finding in findings]

    raws = [measure(dng(camera(0), scene, margin=8), f"{scene}.dng") for scene in range(10, 14)]
    foreign = measure(dng(camera(1), 20, margin=8), "foreign.dng")
    jpegs = [photo(0, scene, reference=True) for scene in range(3)]
    assert verdicts([raws[0], foreign], jpegs) == ["a", ""]
    assert verdicts([photo(0, 50), photo(1, 150)], raws) == ["a", ""]


def test_raw_file_that_cannot_be_developed_is_not_judged_by_its_preview():
    found = measure(dng(camera(0), 1).replace(b"\3\1\4\0\1\0\0\0\1", b"\3\1\4\0\1\0\0\0\x63", 1))
    assert found.failure == "unreadable" and "RAW" in found.reason
