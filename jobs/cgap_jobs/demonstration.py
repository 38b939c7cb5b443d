"""`cgap demo`: a simulated seizure, with its truth known."""

import posixpath
from functools import partial

from cgap.errors import CgapError
from cgap.simulation.camera import CameraModel, Shot
from cgap.simulation.graphics import screenshot
from cgap_jobs.case.folder import MANIFEST, Case, Location
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.progress import progress_bar
from cgap_jobs.training.options import TrainingOptions
from cgap_jobs.triaging.outputs import Summary
from cgap_jobs.workflow import triage

PHOTOS = "-photos"  # after the case's name, and so beside it
SIZE = (768, 576)
REFERENCES, POOL_PHOTOS = 3, 16
# Name, model, and whether it is known. The last is a second body of the first one's model.
CAMERAS = (
    ("Suspect's phone", 1, True),
    ("Seized compact", 2, True),
    ("Office tablet", 3, True),
    ("unknown camera", 4, False),
    ("unknown twin of the phone", 1, False),
)


def run_demo(out: Location) -> tuple[Summary, tuple[int, int, int]]:
    """Returns the summary, and the counts of right, possible and wrong matches."""
    case, shots, truth = Case.at(out), {}, {}
    for number, (name, model, is_known) in enumerate(CAMERAS):
        camera = CameraModel.random(model, size=SIZE).body(number)
        for seed in range(REFERENCES * is_known):
            shots[f"known/{name}/reference_{seed + 1}.jpg"] = Shot(camera, 100 * number + seed)
        for seed in range(POOL_PHOTOS):
            file = f"IMG_{seed * len(CAMERAS) + number:04}.jpg"
            shots[f"pool/{file}"] = Shot(camera, 100 * number + 50 + seed, turn=int(seed % 8 == 7))
            truth[file] = name if is_known else ""
    photos = Case.at(f"{case.location}{PHOTOS}")
    pool, known = photos.path("pool"), photos.path("known")
    if case.has(MANIFEST) and case.manifest()["inputs"]["pool"] != [pool]:
        raise CgapError(f"{case.location} holds another case; name a new folder with `--out`")
    with case.writing(), progress_bar("Simulating", len(shots), show=True) as advance:
        for _ in InProcess().map(partial(_write_shot, photos), list(shots.items())):
            advance(1)
        _write(photos, "pool/screenshot.png", screenshot(0))
        _write(photos, "pool/cut_short.jpg", next(iter(shots.values())).jpeg()[:300])
    training = TrainingOptions(preset="small", device="cpu")
    summary = triage(pool, out, known=known, train=training, progress=True)
    matches = [
        truth.get(posixpath.basename(row["path"])) == row["camera"]
        for row in summary.results.to_pylist()
        if row["camera"]
    ]
    return summary, (matches.count(True), sum(map(bool, truth.values())), matches.count(False))


def _write_shot(photos: Case, named: tuple[str, Shot]) -> None:
    _write(photos, named[0], named[1].jpeg())


def _write(photos: Case, name: str, data: bytes) -> None:
    if not photos.has(name):
        photos.write(name, data)
    elif photos.read(name).to_pybytes() != data:
        raise CgapError(f"{photos.path(name)} is not the demo's; name a new folder with `--out`")
