import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cgap.errors import NotAssessable, Unreadable
from cgap.reading.decoding import read_luma, read_window
from cgap.reading.formats import MAX_BYTES, MAX_PIXELS, check_readable
from cgap.reading.window import SIDES, centre_box
from simulated import jpeg, picture, saved

SIZE = (600, 400)


def luma_error(data, image=None):
    expected = np.asarray((image or picture(0, 0, size=SIZE)).convert("L"), float)
    window = read_window(data)
    left, top, right, bottom = window.box
    in_window = np.abs(window.planes[0] - expected[top:bottom, left:right]).mean()
    return max(in_window, np.abs(read_luma(data) - expected).mean())


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("PNG", {}),
        ("TIFF", {}),
        ("BMP", {}),
        ("WEBP", {"lossless": True}),
        ("JPEG", {"progressive": True}),
        ("AVIF", {"quality": 95, "speed": 10}),
        ("HEIF", {"quality": 95, "enc_params": {"preset": "ultrafast"}}),
    ],
)
def test_every_format_gives_the_same_pixels(kind, options):
    assert luma_error(saved(picture(0, 0, size=SIZE), kind, **options)) < 1.5


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled_not_clipped(kind):
    deep = np.asarray(picture(0, 0, size=SIZE).convert("L")).astype(np.uint16) * 257
    assert luma_error(saved(Image.fromarray(deep), kind)) < 1


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "HEIF"])
@pytest.mark.parametrize("orientation", [2, 5, 6, 7, 8])
def test_orientation_tag_does_not_move_the_stored_pixels(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    options = {"quality": 95, "enc_params": {"preset": "ultrafast"}} if kind == "HEIF" else {}
    assert luma_error(saved(picture(0, 0, size=SIZE), kind, exif=exif.tobytes(), **options)) < 1.5


def test_damaged_exif_does_not_matter():
    assert luma_error(saved(picture(0, 0, size=SIZE), exif=b"Exif\0\0II*\0\xff\xff\xff\x7f")) < 1.5


def test_jpeg_cut_below_the_window_reads_as_before_and_one_cut_above_is_flat():
    data = jpeg(0, 0, size=(300, 1200))
    assert np.array_equal(read_window(data[: len(data) * 9 // 10]).planes, read_window(data).planes)
    assert (read_window(data[: len(data) // 10]).planes == 128).all()
    with pytest.raises(Unreadable, match="damaged"):
        read_window(data[:100])


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    tail = saved(Image.new("L", (1, 1)), "PNG")[33:]
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + zlib.crc32(header).to_bytes(4) + tail


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (b"", Unreadable, "empty"),
        (b"GIF89a" + bytes(99), Unreadable, "damaged or unsupported GIF header"),
        (b"8BPS" + bytes(99), Unreadable, "not a JPEG"),
        (b"BMW service history", Unreadable, "BMP"),
        (png_claiming(20_000, 20_000), Unreadable, "too large"),
        (saved(Image.new("L", (900, 127)), "PNG"), NotAssessable, "too small"),
    ],
)
def test_bad_file_is_refused_with_its_cause(data, error, cause):
    with pytest.raises(error, match=cause):
        read_window(data)


def test_photo_of_200_megapixels_is_within_the_limits():
    width, height = 16_320, 12_240
    assert read_window(saved(Image.new("L", (width, height), 90))).width == width
    assert width * height < MAX_PIXELS and width * height * 6 < MAX_BYTES
    with pytest.raises(Unreadable, match="too large"):
        check_readable(b"\xff\xd8\xff", MAX_BYTES + 1)


@given(st.integers(64, 4000), st.integers(64, 4000))
def test_window_is_the_largest_standard_square_at_the_exact_centre(half_width, half_height):
    width, height = 2 * half_width, 2 * half_height
    left, top, right, bottom = centre_box(width, height)
    assert (left, top) == (width - right, height - bottom)
    assert right - left == bottom - top == max(s for s in SIDES if s <= min(width, height))
