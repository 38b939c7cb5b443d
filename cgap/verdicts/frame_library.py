"""The frames of a catalogue's cameras, loaded when a photo needs them."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from math import prod
from threading import Lock

from cgap.frames.frame import MOST_PIXELS, MOST_REFERENCES, Frame, FramePlan, build_frame
from cgap.verdicts.catalogue import Catalogue, Entry

FRAMES_IN_MEMORY = 16


def frame_plans(catalogue: Catalogue) -> dict[str, tuple[Entry, FramePlan]]:
    """For each camera with a sound fingerprint of its own: its largest references."""
    plans: dict[str, tuple[Entry, FramePlan]] = {}
    for entry in catalogue.entries:
        fingerprint = entry.fingerprint
        usable = [m for m in fingerprint.references if m.counted and not m.resized]
        if len(fingerprint.cameras) == 1 and usable and not entry.synthetic:
            size = catalogue.frame_size(usable)
            chosen = sorted((m.sha256, m.turn) for m in usable if catalogue.shape_of(m) == size)
            if prod(size) <= MOST_PIXELS:
                plan = FramePlan(size, tuple(chosen[:MOST_REFERENCES]), not fingerprint.pooled)
                plans.setdefault(fingerprint.cameras[0], (entry, plan))
    return plans


class FrameLibrary:
    """`read_reference` gives a reference's bytes by hash; `load` may fetch a stored frame."""

    def __init__(
        self,
        catalogue: Catalogue,
        read_reference: Callable[[str], bytes],
        load: Callable[[FramePlan], Frame] | None = None,
    ) -> None:
        self.plans = frame_plans(catalogue)
        self._read = read_reference
        self._load = lru_cache(FRAMES_IN_MEMORY)(load or self.build)
        self._lock = Lock()

    def frame(self, camera: str) -> Frame:
        with self._lock:
            return self._load(self.plans[camera][1])

    def build(self, plan: FramePlan) -> Frame:
        return build_frame(plan, self._read)

    def build_from(self, camera: str, references: list[tuple[str, int]]) -> Frame:
        return self.build(replace(self.plans[camera][1], references=tuple(references)))
