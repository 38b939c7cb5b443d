"""The frames of a clip that compression spared most, at a cost that its length does not change."""

import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import BinaryIO, NamedTuple, Self

import av
import numpy as np
from PIL import Image

from cgap.errors import Unreadable
from cgap.reading.exif import Exif, model_name

MOST_FRAME_PIXELS = 8192 * 4352
# In frames of 1080p or smaller. Of larger ones, as many pixels are taken.
MOST_KEPT, MOST_DECODED, USUAL_PIXELS = 40, 240, 1920 * 1088
FEWEST_KEPT = 12
MOST_RUN_BYTES = 1 << 27
MODEL_TAGS = ("com.apple.quicktime.model", "com.android.model", "model")
LOCAL_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)")


class VideoFrame(NamedTuple):
    luma: np.ndarray  # (height, width) uint8, as stored
    coded_bytes: int


class Start(NamedTuple):
    """A key frame's time, and the time to seek in order to land on it."""

    time: int
    sought: int


class Clip:
    """`demuxer` is FFmpeg's. Naming it keeps a file from posing as a playlist of others."""

    def __init__(self, stream: BinaryIO, demuxer: str) -> None:
        limit = {"max_pixels": str(MOST_FRAME_PIXELS)}
        self._file = av.open(stream, "r", format=demuxer, options=limit)
        covers = av.stream.Disposition.attached_pic
        videos = [one for one in self._file.streams.video if not one.disposition & covers]
        if not videos:
            raise Unreadable("it holds no video")
        self._video = max(videos, key=_pixels)
        if not self._video.codec_context:
            raise Unreadable("its video has an unknown codec")
        if _pixels(self._video) > MOST_FRAME_PIXELS:
            raise Unreadable(f"too large: the limit is {MOST_FRAME_PIXELS:,} pixels a frame")
        self._decoder = self._video.codec_context
        self._decoder.thread_count, self._decoder.options = 1, {**limit}
        self.is_damaged = False
        share = USUAL_PIXELS / max(_pixels(self._video), USUAL_PIXELS)
        self._kept = max(int(MOST_KEPT * share), FEWEST_KEPT)
        self._decoded = max(int(MOST_DECODED * share), self._kept)
        self._opening = _run(self._packets(), self._decoded)
        # A short clip is decoded from its start, and so is one in which nothing can be sought.
        is_long = next(self._packets(), None) is not None
        self._starts = self._key_frames() if is_long else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def exif(self) -> Exif:
        tags = self._file.metadata
        model = next((tags[name] for name in MODEL_TAGS if name in tags), "")
        # `creation_time` is in UTC, and a mere copy sets it anew.
        time = LOCAL_TIME.match(tags.get("com.apple.quicktime.creationdate", ""))
        return Exif(model_name(model), " ".join(time.groups()) if time else "")

    def first_image(self) -> Image.Image:
        return next(self._chosen())[0].to_image()

    def frames(self) -> Iterator[VideoFrame]:
        """At least one, in their order."""
        for frame, size in self._chosen():
            yield VideoFrame(np.ascontiguousarray(frame.to_ndarray(format="gray")), size)

    def _chosen(self) -> Iterator[tuple[av.VideoFrame, int]]:
        """Key frames from all over the clip, and the largest of the frames that follow them."""
        has_any = False
        for run in self._runs():
            for chosen in self._decode(run, self._kept // max(len(self._starts), 1)):
                has_any = True
                yield chosen
        if not has_any:
            raise Unreadable("damaged or cut short: no frame decodes")

    def _key_frames(self) -> list[Start]:
        seconds = (self._file.duration or 0) / av.time_base
        length = self._video.duration or int(seconds / (self._video.time_base or 1))
        starts: dict[int, Start] = {}
        for number in range(self._kept if length > 0 else 0):
            sought = (self._video.start_time or 0) + length * number // self._kept
            if packet := next(self._packets(sought), None):
                starts.setdefault(_time(packet), Start(_time(packet), sought))
        return sorted(starts.values())

    def _runs(self) -> Iterator[list[av.Packet]]:
        if not self._starts:
            yield self._opening
        for start, following in zip_longest(self._starts, self._starts[1:]):
            run = _run(self._packets(start.sought), self._decoded // len(self._starts))
            yield [one for one in run if not following or _time(one) < following.time]

    def _packets(self, sought: int | None = None) -> Iterator[av.Packet]:
        try:
            if sought is not None:
                self._file.seek(sought, stream=self._video)
            yield from (packet for packet in self._file.demux(self._video) if packet.size)
        except av.FFmpegError:
            self.is_damaged |= sought is None

    def _decode(self, run: list[av.Packet], count: int) -> Iterator[tuple[av.VideoFrame, int]]:
        order = sorted(range(len(run)), key=lambda n: (not run[n].is_keyframe, -run[n].size))
        sizes = {number: run[number].size for number in order[:count]}
        self._decoder.flush_buffers()
        for number, packet in enumerate([*run[: max(sizes, default=-1) + 1], None]):
            if packet is not None:
                # Frames come out in another order, and not every container gives them a time.
                packet.pts = packet.dts = number
            try:
                frames = self._decoder.decode(packet)
            except av.FFmpegError:
                self.is_damaged = True
                continue
            for frame in frames:
                self.is_damaged |= frame.is_corrupt
                if frame.pts in sizes and not frame.is_corrupt:
                    yield frame, sizes.pop(frame.pts)


def _run(packets: Iterator[av.Packet], most: int) -> list[av.Packet]:
    run, held = [], 0
    for packet in islice(packets, most):
        run.append(packet)
        if (held := held + packet.size) > MOST_RUN_BYTES:
            break
    return run


def _time(packet: av.Packet) -> int:
    return (packet.dts if packet.pts is None else packet.pts) or 0


def _pixels(video: av.VideoStream) -> int:
    return video.codec_context.width * video.codec_context.height if video.codec_context else 0
