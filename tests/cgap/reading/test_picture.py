import io
import struct
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from cgap.errors import NotAssessable, Unreadable
from cgap.reading.decoding import read_picture, read_window
from cgap.reading.heic import read_heic
from simulated import picture, saved

DATA = Path(__file__).parents[2] / "data"
FAST = {"quality": 95, "enc_params": {"preset": "ultrafast"}}


def source(size=(600, 400)):
    return picture(0, 0, size=(600, 400)).resize(size)


def assert_shows(found, image, note=""):
    expected = np.asarray(image.convert("YCbCr"), float).transpose(2, 0, 1)
    left, top, right, bottom = found.sample.box
    assert found.luma.dtype == np.uint8 and found.luma.flags.c_contiguous
    assert left % 16 == top % 16 == 0 and right - left == bottom - top <= 512
    assert np.abs(found.luma - expected[0]).mean() < 2
    assert np.abs(found.sample.planes - expected[:, top:bottom, left:right]).mean() < 2
    assert note in found.note and bool(note) == bool(found.note)


@pytest.mark.parametrize("size", [(601, 403), (640, 1700)])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("JPEG", {}),
        ("JPEG", {"subsampling": 0}),
        ("JPEG", {"progressive": True}),
        ("JPEG", {"restart_marker_rows": 1}),
        ("JPEG", {"keep_rgb": True}),
        ("BMP", {}),
    ],
)
def test_luma_and_sample_show_the_picture(kind, options, size):
    data = saved(source(size), kind, **options)
    assert_shows(read_picture(data), source(size))
    assert read_window(data).width == size[0]


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_jpeg_in_other_colours(mode):
    image = source().convert(mode)
    assert_shows(read_picture(saved(image)), image.convert("RGB"))


def test_small_picture_is_not_assessable():
    with pytest.raises(NotAssessable, match="too small"):
        read_picture(saved(source((600, 127))))


def test_arithmetic_coding_gives_the_same_pixels():
    # Made by `jpegtran -arithmetic`. The comment puts the scan across Pillow's first 64 KiB.
    plain, coded = ((DATA / name).read_bytes() for name in ("huffman.jpg", "arithmetic.jpg"))
    coded = coded[:2] + b"\xff\xfe" + (65_000).to_bytes(2) + bytes(64_998) + coded[2:]
    assert np.array_equal(read_picture(coded).luma, read_picture(plain).luma)
    assert np.array_equal(read_window(coded).planes, read_window(plain).planes)
    assert not read_picture(coded).note


def test_one_byte_resolution_tag_does_not_matter():
    tags = [(272, 2, 3, b"X1\0\0"), (282, 7, 1, b"H\0\0\0"), (296, 3, 1, b"\2\0\0\0")]
    exif = b"Exif\0\0II*\0\x08\0\0\0\3\0" + b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    data = saved(source(), exif=exif + bytes(4))
    assert_shows(read_picture(data), source())
    assert read_picture(data).exif.model == read_window(data).exif_model == "X1"


@pytest.mark.parametrize("progressive", [False, True])
def test_missing_end_marker_is_noted(progressive):
    data = saved(source(), progressive=progressive)
    assert_shows(read_picture(data[:-2]), source(), "end marker")
    assert np.array_equal(read_picture(data[:-2]).luma, read_picture(data).luma)


@pytest.mark.parametrize("padding", [0, 4096])
@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}])
def test_cut_jpeg_keeps_its_size_and_its_rows(options, padding):
    data = saved(source(), **options)
    whole, cut = read_picture(data), read_picture(data[: len(data) // 2] + bytes(padding))
    assert cut.luma.shape == whole.luma.shape and "rows are missing" in cut.note
    assert np.array_equal(cut.luma[:128], whole.luma[:128]) and np.ptp(cut.luma[-128:]) == 0


def test_progressive_jpeg_can_be_cut_anywhere_in_its_last_scan_and_tables():
    data = saved(source(), progressive=True)
    for end in (data.rindex(b"\xff\xc4") + 9, data.rindex(b"\xff\xda") + 5, len(data) - 999):
        cut = read_picture(data[:end])
        lost = np.abs(cut.luma.astype(int) - read_picture(data).luma).mean()
        assert "cut short" in cut.note and lost < 3  # the last bit of each coefficient


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}, {"progressive": True}])
def test_zeroed_sector_is_noted(options):
    data = saved(source(), **options)
    for at in range(len(data) // 10, len(data) - 2000, len(data) // 23):
        assert read_picture(data[:at] + bytes(512) + data[at + 512 :]).note


@pytest.mark.parametrize("options", [{"optimize": True}, {"progressive": True}])
def test_flat_picture_that_codes_as_zeros_is_not_damaged(options):
    data = saved(Image.new("RGB", (1600, 1600)), **options)
    assert bytes(512) in data and not read_picture(data).note


def test_bytes_around_the_end_marker_are_no_damage():
    data = saved(source())
    assert_shows(read_picture(data[:-2] + bytes(12) + data[-2:] + bytes(999)), source())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tile_size": 256},
        {"chroma": 444},
        {"save_nclx_profile": True, "full_range_flag": 0, "matrix_coefficients": 6},
    ],
)
def test_heic_is_read_directly(options):
    image = source((601, 403))
    assert_shows(read_heic(saved(image, "HEIF", **FAST, **options)), image)


def test_ten_bit_heic():
    deep = np.asarray(source()).astype(np.uint16) * 257
    pillow_heif.from_bytes("RGB;16", source().size, deep.tobytes()).save(
        out := io.BytesIO(), **FAST
    )
    assert_shows(read_heic(out.getvalue()), source())


def test_primary_item_of_a_heic_is_chosen():
    options = {"save_all": True, "append_images": [source()], "primary_index": 1}
    assert_shows(read_picture(saved(source((300, 200)), "HEIF", **FAST, **options)), source())


@pytest.mark.parametrize(("boxes", "tag"), [(1, 2), (2, 1), (3, 6), (4, 1), (5, 1), (6, 8), (7, 1)])
def test_heic_comes_as_coded_whatever_its_boxes_and_exif_say(boxes, tag):
    exif, entry, image = Image.Exif(), b"\x01\x12\0\x03\0\0\0\x01\0", source((301, 203))
    exif[274], exif[272] = boxes, "X1"
    data = saved(image, "HEIF", exif=exif.tobytes(), **FAST)
    data = data.replace(entry + bytes([boxes]), entry + bytes([tag]))
    found, window = read_picture(data), read_window(data)
    left, top, right, bottom = window.box
    assert_shows(found, image)
    assert found.exif.model == "X1"
    assert np.abs(window.planes[0] - found.luma[top:bottom, left:right].astype(int)).mean() < 1.5


def test_cut_heic_keeps_the_tiles_that_it_has():
    data = saved(source(), "HEIF", tile_size=256, **FAST)
    cut = read_picture(data[: len(data) * 3 // 4])
    assert "of 6 tiles are missing" in cut.note
    assert read_window(data[: len(data) * 3 // 4], mode="RGB").planes.shape == (3, 384, 384)
    assert np.array_equal(cut.luma[:256, :256], read_picture(data).luma[:256, :256])
    with pytest.raises(Unreadable, match="cut short"):
        read_picture(saved(source(), "HEIF", **FAST)[:5000])
