"""The whole-frame fingerprints of a case, and the reference files that they are made from."""

import hashlib
from functools import partial

from cgap.errors import CgapError
from cgap.frames.frame import Frame, FramePlan, build_frame
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.frame_library import FrameLibrary, frame_plans
from cgap_jobs.case.derived import RELEASE, delete_derived, read_derived, write_derived
from cgap_jobs.case.folder import Case
from cgap_jobs.execution.runner import Runner

REFERENCES = "references"
FRAMES = "frames"


def read_reference(case: Case, sha256: str) -> bytes:
    data = case.read(f"{REFERENCES}/{sha256}").to_pybytes()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise CgapError(f"{case.path(REFERENCES)}/{sha256} is damaged; run `cgap triage` again")
    return data


def keep_reference(case: Case, sha256: str, data: bytes) -> None:
    """The whole file is the most compact full-frame form, and outlives any change of method."""
    try:
        read_reference(case, sha256)
    except CgapError:
        case.write(f"{REFERENCES}/{sha256}", data)


def frame_names(catalogue: Catalogue) -> list[str]:
    return [_name(plan) for _, plan in frame_plans(catalogue).values()]


def store_frames(case: Case, catalogue: Catalogue, runner: Runner) -> None:
    """A frame is named by its references, so only new ones are built."""
    plans = [plan for _, plan in frame_plans(catalogue).values()]
    list(runner.map(partial(_store_frame, case), plans))


def delete_unused_frames(case: Case, catalogue: Catalogue) -> None:
    for name in {f"{FRAMES}/{name}" for name in case.names(FRAMES)} - set(frame_names(catalogue)):
        delete_derived(case, name)


def frame_library(case: Case, catalogue: Catalogue) -> FrameLibrary:
    def load(plan: FramePlan) -> Frame:
        return _stored_frame(case, plan) or build_frame(plan, partial(read_reference, case))

    return FrameLibrary(catalogue, partial(read_reference, case), load)


def _name(plan: FramePlan) -> str:
    return f"{FRAMES}/{plan.key}.{RELEASE}"


def _stored_frame(case: Case, plan: FramePlan) -> Frame | None:
    body = read_derived(case, _name(plan))
    return Frame.from_bytes(body) if body else None


def _store_frame(case: Case, plan: FramePlan) -> None:
    if not read_derived(case, _name(plan)):
        frame = build_frame(plan, partial(read_reference, case))
        write_derived(case, _name(plan), frame.to_bytes())
