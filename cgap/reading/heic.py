"""A HEIC's primary picture through FFmpeg, which gives luma without a detour through RGB."""

import struct
from functools import cache

import av
import numpy as np
from av.video.reformatter import ColorRange

from cgap.errors import Unreadable
from cgap.reading.exif import read_exif
from cgap.reading.formats import MAX_PIXELS, check_pixels
from cgap.reading.heif_boxes import Container, Fields, Properties, visible_box
from cgap.reading.picture import Picture
from cgap.reading.window import Box, Window, sample_box

FLAT = 128
RGB_MATRIX = 0


class TileDecoder:
    """One single-threaded decoder for all tiles that share a configuration."""

    def __init__(self) -> None:
        self._contexts: dict[bytes, av.VideoCodecContext] = {}

    def decode(self, configuration: bytes, coded: bytes) -> av.VideoFrame | None:
        """None for a tile that is missing or damaged."""
        if not coded:
            return None
        if configuration not in self._contexts:
            context = av.CodecContext.create("hevc", "r")
            context.extradata, context.thread_count = configuration, 1
            context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
            self._contexts[configuration] = context
        context = self._contexts[configuration]
        try:
            frames = context.decode(av.Packet(coded)) + context.decode(None)
        except av.FFmpegError:
            frames = []
        context.flush_buffers()
        return frames[0] if frames else None


def read_heic(data: bytes) -> Picture | None:
    """None unless the picture is YCbCr or grey HEVC, in one piece or as a grid of tiles."""
    try:
        container = Container(data)
    except ValueError:
        return None
    primary = container.primary
    is_grid = container.kinds.get(primary) == b"grid"
    tiles = container.parts[primary] if is_grid else [primary]
    if any(container.kinds.get(tile) != b"hvc1" for tile in tiles):
        return None
    tile_width, tile_height = struct.unpack(">4xII", dict(container.properties[tiles[0]])[b"ispe"])
    columns, *size = _grid(container.content(primary)) if is_grid else (1, tile_width, tile_height)
    check_pixels(*size)
    matrix, full_range = _colour(container.properties[primary] + container.properties[tiles[0]])
    if matrix == RGB_MATRIX:
        return None

    visible = visible_box(size[0], size[1], container.properties[primary])
    width, height = visible.right - visible.left, visible.bottom - visible.top
    box = sample_box(width, height)
    luma = np.full((height, width), FLAT, np.uint8)
    planes = np.full((3, box.bottom - box.top, box.right - box.left), FLAT, np.uint8)
    decoder, lost = TileDecoder(), 0
    for number, tile in enumerate(tiles):
        frame = decoder.decode(dict(container.properties[tile])[b"hvcC"], container.content(tile))
        if frame is None or frame.width < tile_width or frame.height < tile_height:
            lost += 1
            continue
        if frame.format.is_rgb:
            return None
        left = number % columns * tile_width - visible.left
        top = number // columns * tile_height - visible.top
        place = Box(left, top, left + tile_width, top + tile_height)
        full = frame.color_range == ColorRange.JPEG if full_range is None else full_range
        _paste(frame, 0, full, place, luma, Box(0, 0, width, height))
        for plane in range(1, len(frame.planes)):
            _paste(frame, plane, full, place, planes[plane], box)
    if lost == len(tiles):
        raise Unreadable("damaged or cut short: no part of the picture decodes")
    planes[0] = luma[box.top : box.bottom, box.left : box.right]
    note = f"the file is damaged or cut short: {lost} of {len(tiles)} tiles are missing"
    exif = read_exif(container.exif())
    sample = Window(planes, box, width, height, exif.model)
    return Picture(luma, sample, exif, note if lost else "")


def _grid(content: bytes) -> tuple[int, int, int]:
    """Columns of tiles, width and height."""
    fields = Fields(content)
    size = 4 if fields.take(2) & 1 else 2
    return fields.take(2) % 256 + 1, fields.take(size), fields.take(size)


def _colour(properties: Properties) -> tuple[int | None, bool | None]:
    """The matrix and whether the range is full, if the container overrides the stream."""
    for kind, content in properties:
        if kind == b"colr" and content.startswith(b"nclx"):
            return int.from_bytes(content[8:10]), content[10] >= 128
    return None, None


def _paste(
    frame: av.VideoFrame, number: int, full_range: bool, place: Box, out: np.ndarray, wanted: Box
) -> None:
    """Copy what a tile at `place` holds of `wanted` into `out`, at 8 bits and full range."""
    left, top = max(place.left, wanted.left), max(place.top, wanted.top)
    right, bottom = min(place.right, wanted.right), min(place.bottom, wanted.bottom)
    if left >= right or top >= bottom:
        return
    plane, bits = frame.planes[number], frame.format.components[0].bits
    values: np.ndarray = np.frombuffer(memoryview(plane), "u1" if bits == 8 else "u2")
    values = values.reshape(plane.height, -1)[:, : plane.width]
    for axis, (own, whole) in enumerate([(plane.height, frame.height), (plane.width, frame.width)]):
        if own < whole:
            values = values.repeat(2, axis)
    values = values[top - place.top : bottom - place.top, left - place.left : right - place.left]
    if bits != 8 or not full_range:
        values = _levels(bits, full_range, number > 0).take(values, mode="clip")
    out[top - wanted.top : bottom - wanted.top, left - wanted.left : right - wanted.left] = values


@cache
def _levels(bits: int, full_range: bool, chroma: bool) -> np.ndarray:
    """The 8-bit full-range level of each coded value (ITU-T H.273)."""
    step = 1 << bits - 8
    zero = 128 * step if chroma else 0 if full_range else 16 * step
    span = (1 << bits) - 1 if full_range else (224 if chroma else 219) * step
    levels = (np.arange(1 << bits) - zero) * 255 / span + (128 if chroma else 0)
    return levels.round().clip(0, 255).astype(np.uint8)
