"""Simulated video: the middle of a camera's frame, rescaled, perhaps stabilised, and compressed."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np

from cgap.simulation.camera import Camera
from cgap.simulation.scenes import natural_scene

FRAMES_PER_SECOND = 30
LUMA_WEIGHTS = np.array([0.3, 0.59, 0.11], np.float32)
# In the sensor's pixels, and in degrees.
MOST_SHAKE, MOST_ROLL = 24, 0.3
# Of the frame's width, in the whole clip.
PAN = 0.08


@dataclass(frozen=True)
class Take:
    """One grey clip. With the same `scene` seed and no `pan`, it shows what a `Shot` shows."""

    camera: Camera
    scene: int
    size: tuple[int, int]
    length: int = 30  # in frames
    zoom: float = 1.0  # the sensor's width over that of the part which is filmed
    pan: bool = True
    stabilised: bool = False

    def frames(self) -> Iterator[np.ndarray]:
        model = self.camera.model
        rng = np.random.default_rng([model.seed, 7, self.camera.number, self.scene])
        scene = natural_scene(self.scene, model.size) @ LUMA_WEIGHTS
        width, height = model.size
        centre, scale = ((width - 1) / 2, (height - 1) / 2), self.size[0] * self.zoom / width
        sway, drift = rng.uniform(0.05, 0.3, (2, 3)), self.pan * PAN * width / self.length
        for number in range(self.length):
            # The hand shakes the scene across the sensor, and a stabiliser shakes it back.
            *shift, roll = np.sin(sway * number).mean(axis=0) * (MOST_SHAKE, MOST_SHAKE, MOST_ROLL)
            shake = cv2.getRotationMatrix2D(centre, roll * self.stabilised, 1)
            shake[:, 2] += np.multiply(shift, self.stabilised)
            view = np.vstack([shake, [0, 0, 1]])
            seen = shake + np.array([[0, 0, drift * number], [0, 0, drift * number / 3]])
            raw = cv2.warpAffine(scene, seen, model.size, borderMode=cv2.BORDER_REFLECT)
            raw *= self.camera.gain
            raw += np.sqrt((raw + 0.002) / model.full_well) * rng.standard_normal(raw.shape, "f4")
            plane = 255 * raw.clip(0, 1) ** np.float32(1 / 2.2)
            # Demosaicing, and the filter before the frame is shrunk.
            plane = cv2.GaussianBlur(plane, (0, 0), max(0.5, 0.4 / scale))
            corner = np.subtract(centre, np.subtract(self.size, 1) / 2 / scale)
            crop = np.array([[1 / scale, 0, corner[0]], [0, 1 / scale, corner[1]], [0, 0, 1]])
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            plane = cv2.warpAffine(
                plane, (view @ crop)[:2], self.size, None, flags, cv2.BORDER_REFLECT
            )
            yield cv2.convertScaleAbs(plane)


def encode(
    frames: Iterable[np.ndarray],
    *,
    bit_rate: int,
    container: str = "mp4",
    codec: str = "libx264",
    key_interval: int = FRAMES_PER_SECOND,
) -> bytes:
    """From uint8 luma. Like a phone's encoder, it looks at little and works fast."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", container) as file:
        quiet = {"x265-params": "log-level=none:pools=none"} if codec == "libx265" else {}
        options = {"preset": "veryfast"} | quiet
        stream = file.add_stream(codec, Fraction(FRAMES_PER_SECOND), options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.bit_rate, encoder.gop_size, encoder.thread_count = bit_rate, key_interval, 1
        encoder.pix_fmt = "yuv420p"
        for number, luma in enumerate(frames):
            if not number:
                encoder.height, encoder.width = luma.shape
            file.mux(stream.encode(av.VideoFrame.from_ndarray(luma, "gray")))
        file.mux(stream.encode(None))
    return buffer.getvalue()
