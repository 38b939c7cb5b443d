"""The items of a HEIF file (ISO/IEC 23008-12), which PyAV does not relate to one another."""

import struct
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from cgap.reading.window import Box

Properties = list[tuple[bytes, bytes]]  # (box type, content), in the order in which they apply


class Fields:
    """Big-endian integers, one after the other."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> int:
        self.at += size
        if self.at > len(self.data):
            raise ValueError("a HEIF box ends early")
        return int.from_bytes(self.data[self.at - size : self.at])


def boxes(data: bytes, at: int = 0) -> Iterator[tuple[bytes, bytes]]:
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        header = 16 if size == 1 else 8
        size = int.from_bytes(data[at + 8 : at + 16]) if size == 1 else size or len(data) - at
        if size < header:
            return
        if kind != b"mdat":
            yield kind, data[at + header : at + size]
        at += size


class Container:
    def __init__(self, data: bytes) -> None:
        content = next((content for kind, content in boxes(data) if kind == b"meta"), b"")
        meta = dict(boxes(content, 4))
        if not meta.keys() >= {b"pitm", b"iinf", b"iloc", b"iprp"}:
            raise ValueError("the HEIF header names no picture")
        self._sources = data, meta.get(b"idat", b"")
        self._extents = _extents(meta[b"iloc"])
        self.primary = int.from_bytes(meta[b"pitm"][4:])
        self.kinds = _kinds(meta[b"iinf"])
        self.properties = _properties(meta[b"iprp"])
        self.parts = _parts(meta.get(b"iref", bytes(4)))

    def content(self, item: int) -> bytes:
        """An item's bytes; empty if the file ends before they do."""
        source, extents = self._extents[item]
        data = self._sources[source]
        wanted = sum(length or len(data) - start for start, length in extents)
        if wanted > len(data):
            return b""
        found = b"".join(data[start : start + (length or len(data))] for start, length in extents)
        return found if len(found) == wanted else b""

    def exif(self) -> bytes:
        item = next((item for item, kind in self.kinds.items() if kind == b"Exif"), None)
        content = self.content(item) if item in self._extents else b""
        return content[4 + int.from_bytes(content[:4]) :]


def turned_back(pixels: np.ndarray, properties: Properties) -> np.ndarray:
    """Undo the `irot` and `imir` boxes."""
    for kind, content in reversed(properties):
        pixels = _turned(pixels, kind, content, direction=-1)
    return pixels


def visible_box(width: int, height: int, properties: Properties) -> Box:
    """What the `clap` boxes leave of the coded frame. One may follow a turn."""
    spans = []
    for positions in (np.arange(width)[None], np.arange(height)[:, None]):
        view = np.broadcast_to(positions, (height, width))
        for kind, content in properties:
            view = _cropped(view, content) if kind == b"clap" else _turned(view, kind, content)
        spans.append(sorted((int(view[0, 0]), int(view[-1, -1]))))
    (left, right), (top, bottom) = spans
    return Box(left, top, right + 1, bottom + 1)


def _turned(pixels: np.ndarray, kind: bytes, content: bytes, direction: int = 1) -> np.ndarray:
    if kind == b"irot":
        return np.rot90(pixels, direction * (content[0] & 3))
    return np.flip(pixels, content[0] & 1) if kind == b"imir" else pixels


def _cropped(pixels: np.ndarray, aperture: bytes) -> np.ndarray:
    numbers = struct.unpack(">4IiIiI", aperture)
    width, height, across, down = (a / b for a, b in zip(numbers[::2], numbers[1::2], strict=True))
    top = max(int(down + (pixels.shape[0] - height) / 2), 0)
    left = max(int(across + (pixels.shape[1] - width) / 2), 0)
    return pixels[top : top + round(height), left : left + round(width)]


def _kinds(iinf: bytes) -> dict[int, bytes]:
    kinds = {}
    for _, entry in boxes(iinf, 8 if iinf[0] else 6):
        end = 8 if entry[0] > 2 else 6
        kinds[int.from_bytes(entry[4:end])] = entry[end + 2 : end + 6]
    return kinds


def _extents(iloc: bytes) -> dict[int, tuple[int, list[tuple[int, int]]]]:
    """For each item, whether it lies in the file (0) or in `idat` (1), and at which bytes."""
    fields, version, found = Fields(iloc[4:]), iloc[0], {}
    offset_size, length_size = divmod(fields.take(1), 16)
    base_size, index_size = divmod(fields.take(1), 16)
    id_size = 4 if version > 1 else 2
    for _ in range(fields.take(id_size)):
        item, source = fields.take(id_size), fields.take(2 if version else 0) & 15
        fields.take(2)
        base, extents = fields.take(base_size), []
        for _ in range(fields.take(2)):
            fields.take(index_size if version else 0)
            extents.append((base + fields.take(offset_size), fields.take(length_size)))
        found[item] = source, extents
    return found


def _properties(iprp: bytes) -> dict[int, Properties]:
    listed: Properties = []
    found: dict[int, Properties] = defaultdict(list)
    for kind, content in boxes(iprp):
        if kind == b"ipco":
            listed = list(boxes(content))
        elif kind == b"ipma":
            fields, wide = Fields(content[4:]), content[3] & 1
            for _ in range(fields.take(4)):
                item = fields.take(4 if content[0] else 2)
                for _ in range(fields.take(1)):
                    if number := fields.take(1 + wide) & (0x7FFF if wide else 0x7F):
                        found[item].append(listed[number - 1])
    return found


def _parts(iref: bytes) -> dict[int, list[int]]:
    """The items from which each derived item, such as a grid, is made."""
    id_size, parts = 4 if iref[0] else 2, {}
    for kind, content in boxes(iref, 4):
        if kind == b"dimg":
            fields = Fields(content)
            item = fields.take(id_size)
            parts[item] = [fields.take(id_size) for _ in range(fields.take(2))]
    return parts
