"""Take from a JPEG what would stop a decoder although the pixels are there."""

import re
from typing import NamedTuple

from cgap.reading.jpeg import SEGMENT, START_OF_SCAN

END_OF_IMAGE = b"\xff\xd9"
# All application segments but JFIF's and Adobe's, which say how colour is coded.
METADATA = {*range(0xE1, 0xEE), 0xEF}
TABLES_AND_SCANS = {0xC4, 0xCC, 0xDA, 0xDB, 0xDD, 0xFE, *range(0xE0, 0xF0)}
ZEROED_SECTOR = bytes(512)
# ITU-T T.81, table K.5.
STANDARD_AC_LENGTHS = bytes([0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125])
END_OF_SCAN = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")


class Bare(NamedTuple):
    data: bytes
    exif: bytes
    scan_at: int  # of the first scan's header; 0 if the headers do not lead there


def without_metadata(data: bytes) -> Bare:
    view, exif, position = memoryview(data), b"", 2
    kept = [view[:2]]
    while (segment := SEGMENT.match(data, position)) and segment[1][0] != START_OF_SCAN:
        end = _end_of(segment)
        if segment[1][0] not in METADATA:
            kept.append(view[position:end])
        elif not exif and data.startswith(b"Exif\0\0", segment.end()):
            exif = data[segment.end() : end]
        position = end
    return Bare(b"".join([*kept, view[position:]]), exif, sum(map(len, kept)) if segment else 0)


def sound_part(jpeg: Bare) -> tuple[bytes, bool]:
    """The JPEG up to its end or to where it breaks off, closed; and whether it had an end."""
    # A file carved from a disk often ends in zeros, which would decode as a pattern.
    data, position = jpeg.data.rstrip(b"\0"), jpeg.scan_at
    if not position:
        return data + END_OF_IMAGE, END_OF_IMAGE in data
    while (segment := SEGMENT.match(data, position)) and segment[1][0] in TABLES_AND_SCANS:
        if _end_of(segment) > len(data):
            break
        marker = END_OF_SCAN.search(data, _end_of(segment))
        position = marker.start() if marker else len(data)
    return data[:position] + END_OF_IMAGE, data.startswith(END_OF_IMAGE, position)


def zeroed_sector(jpeg: Bare) -> int:
    """Where a sector's worth of zeros starts inside the picture, or 0."""
    at = jpeg.data.find(ZEROED_SECTOR, jpeg.scan_at)
    return at if at > 0 and jpeg.data.find(END_OF_IMAGE, jpeg.scan_at, at) < 0 else 0


def may_code_as_zeros(jpeg: Bare, at: int) -> bool:
    """A flat area can, if the tables were fitted to the picture and the scan holds DC terms."""
    scan = SEGMENT.match(jpeg.data, jpeg.data.rfind(bytes([0xFF, START_OF_SCAN]), 0, at))
    holds_dc = not scan or jpeg.data.startswith(b"\0", _end_of(scan) - 3)
    return holds_dc and jpeg.data.find(STANDARD_AC_LENGTHS, 0, jpeg.scan_at) < 0


def _end_of(segment: re.Match[bytes]) -> int:
    return segment.end() + max(int.from_bytes(segment[2]) - 2, 0)
