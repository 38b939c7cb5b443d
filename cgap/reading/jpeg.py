"""Cut a JPEG down to the rows that a window needs, without changing their pixels.

A decoder stops at the height in the frame header, so lowering it skips the rows below. Where
restart markers fall on row boundaries, the rows above can be dropped as well.
"""

import re
from dataclasses import dataclass
from math import gcd

BASELINE_FRAMES = (0xC0, 0xC1)
PROGRESSIVE_FRAME = 0xC2
RESTART_INTERVAL = 0xDD
START_OF_SCAN = 0xDA
RESTART_CYCLE = 8
SEGMENT = re.compile(rb"\xff{1,64}([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
# Inside a scan, 0xFF is followed by zero unless it starts a marker.
MARKER_IN_SCAN = re.compile(rb"\xff[^\x00\xff]")


@dataclass(frozen=True)
class Frame:
    """What the headers before the first scan say. Positions are byte offsets."""

    height_at: int
    scan_at: int
    width: int
    height: int
    unit_width: int
    unit_height: int
    restart_interval: int  # in units; 0 unless one scan holds the whole picture


def parse_frame(data: bytes) -> Frame | None:
    """The frame of a baseline or progressive JPEG; None where the headers are anything else."""
    if not data.startswith(b"\xff\xd8"):
        return None
    position, interval, frame_at, frame, baseline = 2, 0, 0, b"", False
    while segment := SEGMENT.match(data, position):
        marker, start = segment[1][0], segment.end()
        position = start + max(int.from_bytes(segment[2]) - 2, 0)
        if marker in (*BASELINE_FRAMES, PROGRESSIVE_FRAME):
            frame_at, frame, baseline = start, data[start:position], marker in BASELINE_FRAMES
        elif marker == RESTART_INTERVAL:
            interval = int.from_bytes(data[start : start + 2])
        elif marker == START_OF_SCAN:
            if len(frame) < 9 or position >= len(data):
                return None
            # A lone component is coded in 8 px units whatever its sampling factors say.
            sampling = frame[7::3] if frame[5] > 1 else b"\x11"
            return Frame(
                height_at=frame_at + 1,
                scan_at=position,
                width=int.from_bytes(frame[3:5]),
                height=int.from_bytes(frame[1:3]),
                unit_width=8 * max(1, *(factors >> 4 for factors in sampling)),
                unit_height=8 * max(1, *(factors & 15 for factors in sampling)),
                restart_interval=interval if baseline and data[start] == frame[5] else 0,
            )
    return None


def keep_rows(data: bytes, top: int, bottom: int) -> tuple[bytes, int]:
    """A JPEG that holds at least rows `top` to `bottom`, and the row at which it starts."""
    frame = parse_frame(data)
    if frame is None or bottom > frame.height:
        return data, 0
    # Chroma upsampling reads the neighbouring rows, so keep a margin on both sides.
    last = min(frame.height, bottom + frame.unit_height)
    first, resume_at = _restart_above(data, frame, top - frame.unit_height)
    view = memoryview(data)
    parts = (
        view[: frame.height_at],
        (last - first).to_bytes(2),
        view[frame.height_at + 2 : frame.scan_at],
        view[resume_at:],
    )
    return b"".join(parts), first


def _restart_above(data: bytes, frame: Frame, row: int) -> tuple[int, int]:
    """The last row up to `row` where decoding can start afresh, and its byte offset."""
    if frame.restart_interval and frame.width:
        units_across = -(-frame.width // frame.unit_width)
        # Markers count modulo 8, and the decoder expects the first that it meets to be number 0.
        cycle = RESTART_CYCLE * frame.restart_interval
        step = cycle // gcd(cycle, units_across)
        unit_rows = max(row, 0) // frame.unit_height // step * step
        wanted = unit_rows * units_across // frame.restart_interval
        markers = MARKER_IN_SCAN.finditer(data, frame.scan_at)
        for number, marker in zip(range(wanted), markers, strict=False):
            if marker[0][1] != 0xD0 + number % RESTART_CYCLE:
                break
            if number + 1 == wanted:
                return unit_rows * frame.unit_height, marker.end()
    return 0, frame.scan_at
