"""Read a photo again where its window suggests a camera that it could not prove.

That covers borderline photos, resized copies and crops. The window only picks the placement;
the verdict comes from the whole frame, against the camera's references.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from math import prod
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cgap.errors import CgapError
from cgap.frames.frame import Size
from cgap.frames.placement import Placement, crop_turns, shift_count, whole_placements
from cgap.frames.screening import Screened, screen_scale, screen_shifts
from cgap.residuals.photo import Photo
from cgap.verdicts.frame_evidence import FrameEvidence, due_strength, examine_frame
from cgap.verdicts.frame_library import FrameLibrary
from cgap.verdicts.memory import Memory, no_memory
from cgap.verdicts.rules import COLLAGE, COPY, FAINT, PARTIAL, SAME_PICTURE, Ruling
from cgap.verdicts.scoring import Scorer

WORTH_A_LOOK = 3.0
# A copy's window is faint, so its bar is as low as rereading this share of strangers allows.
NEEDLESS_LOOKS = 0.2
# One window reaches about this among a million wrong shifts.
WORTH_A_LOOK_AT_A_SHIFT = 5.5
# Below this share of the expected score, no larger area would pass the same-model guard.
HOPELESS_SHARE = 0.22
CAMERAS_PER_SCALE_SEARCH = 16
CAMERAS_PER_CROP_SEARCH = 4
# A frame must be this many times its window to tell more.
WORTH_READING = 1.25
MOST_LOOKS = 2
# A second look is one more try; a rescaled one could have come at either of two turns.
TRIES = 2
# This many different pictures that line up at the centre show their size to be a camera's own.
OWN_SIZE_MEMBERS = 3
UNLIKE = "what it shares with {} is visible, patchy or repeated, as sensor noise is not"
OVER_BUDGET = "not searched as a crop: the case's budget for that was spent"


class Placed(NamedTuple):
    ruling: Ruling
    camera: str
    score: float
    placement: Placement


class Lead(NamedTuple):
    camera: str
    screened: Screened
    tries: int


@dataclass(frozen=True)
class SecondLook:
    frames: FrameLibrary
    read: Callable[[Photo], np.ndarray]  # its luma; `CgapError` if the file is gone or changed
    crop_sizes: Container[Size] | None = None  # the sizes within the budget; None for all
    memory: Memory = no_memory

    def examine(
        self, photo: Photo, scorer: Scorer, ranking: Sequence[str], ruling: Ruling
    ) -> Placed | str:
        """A match or a disputed signal, or else a remark for `reason`, which may be empty."""
        size = photo.width, photo.height
        cameras = [camera for camera in ranking if camera in self.frames.plans]
        try:
            leads = list(self._whole_leads(size, scorer, cameras))
            placed = self._follow(leads, photo, scorer, ruling)
            if not placed and (sources := self._crop_sources(size, cameras, ruling)):
                if self.crop_sizes is not None and size not in self.crop_sizes:
                    return OVER_BUDGET
                placed = self._follow(
                    self._crop_leads(size, scorer, sources), photo, scorer, ruling
                )
        except CgapError as error:
            return f"no second look: {error}"
        return placed or ""

    def _whole_leads(self, size: Size, scorer: Scorer, cameras: Sequence[str]) -> Iterator[Lead]:
        fits = ((camera, whole_placements(size, self._size(camera))) for camera in cameras)
        chosen = islice((fit for fit in fits if fit[1]), CAMERAS_PER_SCALE_SEARCH)
        tried = [(camera, placement) for camera, placements in chosen for placement in placements]
        for camera, placement in tried:
            bar = WORTH_A_LOOK
            # With an odd side, a turned photo's window lies a pixel off the fingerprint's.
            if placement.scale != (1, 1) or size[0] % 2 or size[1] % 2:
                screened = screen_scale(scorer.photo, size, self.frames.frame(camera), placement)
                bar = -NormalDist().inv_cdf(NEEDLESS_LOOKS / len(tried))
            elif prod(size) < WORTH_READING * scorer.photo.members[0].code.side ** 2:
                continue
            else:
                place = scorer.catalogue.entries.index(self.frames.plans[camera][0])
                screened = Screened(float(scorer.scores[place, placement.turn]), placement)
                bar = max(bar, HOPELESS_SHARE * scorer.expected_score(place))
            if screened.score > bar:
                yield Lead(camera, screened, TRIES)

    def _crop_sources(self, size: Size, cameras: Sequence[str], ruling: Ruling) -> list[str]:
        in_group = ruling.entry and len(ruling.entry.fingerprint.counted) >= OWN_SIZE_MEMBERS
        if in_group or any(sorted(size) == sorted(self._size(camera)) for camera in cameras):
            return []
        larger = [camera for camera in cameras if crop_turns(size, self._size(camera))]
        return larger[:CAMERAS_PER_CROP_SEARCH]

    def _crop_leads(self, size: Size, scorer: Scorer, cameras: Sequence[str]) -> list[Lead]:
        leads = []
        for camera in cameras:
            tries = TRIES * shift_count(size, self._size(camera))
            for screened in screen_shifts(scorer.photo, size, self.frames.frame(camera)):
                if screened.score > WORTH_A_LOOK_AT_A_SHIFT:
                    leads.append(Lead(camera, screened, tries))
                if screened.score > scorer.catalogue.thresholds.for_tries(tries):
                    return leads
        return leads

    def _follow(
        self, leads: Sequence[Lead], photo: Photo, scorer: Scorer, ruling: Ruling
    ) -> Placed | None:
        read, found = cache(partial(self.read, photo)), dict[str, Placed]()
        for lead in sorted(leads, key=lambda lead: -lead.screened.score)[:MOST_LOOKS]:
            if lead.camera not in found and (
                placed := self._look(photo, read, lead, scorer, ruling)
            ):
                found[lead.camera] = placed
        matches = [placed for placed in found.values() if placed.ruling.camera]
        if len(matches) > 1:
            doubt = Ruling("inconclusive", reason=COLLAGE.format(" and ".join(sorted(found))))
            return matches[0]._replace(ruling=doubt)
        return next(iter(matches or found.values()), None)

    def _look(
        self,
        photo: Photo,
        read: Callable[[], np.ndarray],
        lead: Lead,
        scorer: Scorer,
        first: Ruling,
    ) -> Placed | None:
        camera, placement = lead.camera, lead.screened.placement
        entry, plan = self.frames.plans[camera]
        strength = due_strength(
            scorer.photo, self.frames.frame(camera), placement, entry, first.entry
        )
        seen = FrameEvidence(
            *self.memory(
                photo.sha256,
                (plan.key, placement, strength),
                lambda: examine_frame(read(), self.frames, camera, placement, strength),
            )
        )
        paths = (m.path for m in entry.fingerprint.references if m.sha256 == seen.repeated)
        repeated = next(paths, "")
        if seen.is_copy:
            return Placed(
                Ruling("match", entry, camera, COPY.format(repeated)), camera, 0.0, placement
            )
        threshold = scorer.catalogue.thresholds.for_tries(lead.tries)
        if seen.reach < threshold:
            # As for windows, a group of its own explains the signal.
            if seen.score < threshold or first.entry or first.verdict != "no_match":
                return None
            doubt = FAINT.format(seen.share, camera) if seen.is_faint else UNLIKE.format(camera)
            reason = f"over the whole frame at scale {placement.scale[0]:.3g}, {doubt}"
            return Placed(Ruling("inconclusive", reason=reason), camera, seen.score, placement)
        notes = [SAME_PICTURE.format(repeated)] * bool(repeated) + [PARTIAL] * seen.is_partial
        ruling = Ruling("match", entry, camera, "; ".join(notes), seen.support)
        return Placed(ruling, camera, seen.score, placement)

    def _size(self, camera: str) -> Size:
        return self.frames.plans[camera][1].size


def sizes_within_budget(sizes: Iterable[Size], budget: int) -> frozenset[Size]:
    """Crops have sizes of their own, so the rarest sizes go first, and the largest among equals."""
    counts = Counter(sizes)
    order = sorted(counts, key=lambda size: (counts[size], -prod(size), size))
    totals = np.cumsum([counts[size] for size in order])
    return frozenset(order[: np.searchsorted(totals, budget, side="right")])
