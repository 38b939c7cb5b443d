"""The header code, against libjpeg on whole files and against arbitrary damage."""

import io
from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cgap.errors import NotAssessable, Unreadable
from cgap.reading.decoding import read_window
from cgap.reading.jpeg import keep_rows, parse_frame
from simulated import saved


def noise_jpeg(width, height, mode="RGB", **options):
    pixels = np.random.default_rng(width).integers(
        100, 156, size=(height, width, 3), dtype=np.uint8
    )
    return saved(Image.fromarray(pixels).convert(mode), quality=60, **options)


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)))


@st.composite
def jpegs(draw):
    restart = draw(st.sampled_from(["restart_marker_blocks", "restart_marker_rows"]))
    return noise_jpeg(
        draw(st.integers(1, 200)),
        draw(st.integers(1, 700)),
        draw(st.sampled_from(["RGB", "RGB", "L", "CMYK"])),
        subsampling=draw(st.integers(0, 2)),
        progressive=draw(st.booleans()),
        **{restart: draw(st.integers(0, 9))},
    )


@settings(max_examples=150)
@given(jpegs(), st.floats(0, 1), st.floats(0, 1))
def test_kept_rows_have_the_pixels_of_the_whole_file(data, start, length):
    whole = pixels(data)
    top = int(start * (len(whole) - 1))
    bottom = top + 1 + int(length * (len(whole) - top - 1))
    rows, first = keep_rows(data, top, bottom)
    assert np.array_equal(pixels(rows)[top - first : bottom - first], whole[top:bottom])


def test_rows_are_really_skipped_above_and_below():
    rows, first = keep_rows(noise_jpeg(160, 2000, restart_marker_rows=1), 1000, 1100)
    assert first > 800
    assert len(pixels(rows)) < 320


def test_thumbnail_inside_the_metadata_is_not_taken_for_the_frame():
    data = noise_jpeg(160, 400, exif=b"Exif\0\0" + noise_jpeg(32, 16))
    assert (parse_frame(data).width, parse_frame(data).height) == (160, 400)


def test_lost_restart_marker_stops_the_skipping():
    data = noise_jpeg(160, 2000, restart_marker_rows=1)
    assert keep_rows(data.replace(b"\xff\xd3", b"\x00\x00", 1), 1000, 1100)[1] == 0


VALID = noise_jpeg(144, 600, restart_marker_blocks=3)


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, 700), st.binary(max_size=3)), max_size=5), st.integers(0))
def test_damaged_headers_give_a_window_or_a_reason(edits, cut):
    data = bytearray(VALID)
    for place, replacement in edits:
        data[place : place + 1] = replacement
    data = bytes(data[: len(data) - cut % len(data)])
    rows, first = keep_rows(data, 236, 364)
    assert 0 <= first <= 236 and len(rows) <= len(data)
    with suppress(Unreadable, NotAssessable):
        assert read_window(data).planes.shape[0] == 3


@settings(max_examples=300)
@given(st.lists(st.sampled_from([b"\xff", b"\xc0", b"\xda", b"\xdd", b"\0", b"\x02", b"\x0b"])))
def test_any_run_of_marker_bytes_parses_without_an_error(parts):
    data = b"\xff\xd8" + b"".join(parts)
    assert len(keep_rows(data, 0, 1)[0]) <= len(data)
