"""Large pools of small simulated photos, and what the benchmarks of scale share in running them.

The sensor pattern is raised so that a pair of 128 px photos scores about as a real pair does at
1024 px. Every photo has its own scene and noise.
"""

import csv
import os
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from cgap.simulation.camera import Camera, CameraModel, Shot

KNOWN, REFERENCES, BODIES_PER_MODEL = 10, 5, 3
FOLDER_PHOTOS = 500
PATTERN_GAIN_AT_128 = 2.8
# Every new interpreter notes each pool photo that reaches the JPEG decoder.
COUNTING = """
import os, re
import simplejpeg

def counted(data, real=simplejpeg.decode_jpeg, **options):
    if number := re.search(rb"#[0-9]+$", data[-12:]):
        with open(os.path.dirname(__file__) + "/decoded", "ab") as log:
            log.write(number[0] + b"\\n")
    return real(data, **options)

simplejpeg.decode_jpeg = counted
"""


@cache
def camera(number: int, cameras: int, side: int) -> Camera:
    """The first `KNOWN` are of different models, and each has unknown twins."""
    body, seed = divmod(number, max(-(-cameras // BODIES_PER_MODEL), KNOWN))
    model = CameraModel.random(seed, (side, side))
    return replace(model, prnu=model.prnu * PATTERN_GAIN_AT_128 * (128 / side) ** 0.5).body(body)


@dataclass(frozen=True)
class Pool:
    """A smaller pool is the first folders of a larger one, and photos are kept between runs."""

    scratch: Path
    cameras: int
    side: int = 128

    @property
    def root(self) -> Path:
        return self.scratch / f"{self.cameras}-cameras-{self.side}-px"

    @property
    def known(self) -> Path:
        return self.root / "known"

    def folders(self, photos: int) -> list[Path]:
        """With `photos` rounded up to whole folders."""
        for number in range(min(KNOWN, self.cameras)):
            (folder := self.known / f"camera{number}").mkdir(parents=True, exist_ok=True)
            for shot in range(REFERENCES):
                if not (file := folder / f"{shot}.jpg").exists():
                    file.write_bytes(self._jpeg(number, number * REFERENCES + shot))
        with ProcessPoolExecutor() as processes:
            return list(processes.map(self._folder, range(0, photos, FOLDER_PHOTOS)))

    def _folder(self, first: int) -> Path:
        folder = self.root / f"{first:07}"
        if not folder.exists():
            (draft := folder.with_suffix(".partial")).mkdir(exist_ok=True)
            owners = np.random.default_rng(first).integers(self.cameras, size=FOLDER_PHOTOS)
            for number, owner in enumerate(owners.tolist(), first):
                data = self._jpeg(owner, KNOWN * REFERENCES + number) + b"#%d" % number
                (draft / f"{number:07}_camera{owner}.jpg").write_bytes(data)
            draft.rename(folder)
        return folder

    def _jpeg(self, number: int, scene: int) -> bytes:
        return Shot(camera(number, self.cameras, self.side), scene).jpeg()


class DecodeCounter:
    """Counts, from outside the product, what processes started with `environment` decode."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(COUNTING)
        self._log = folder / "decoded"
        self._log.touch()
        folders = filter(None, (str(folder), os.environ.get("PYTHONPATH")))
        self.environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}

    def count(self) -> int:
        return self._log.read_bytes().count(b"\n")


def true_camera(path: str) -> str:
    return re.findall(r"camera\d+", path)[-1]


def triage_command(pool: list, known: object, case: object, ray: str) -> list[str]:
    arguments = *pool, "--known", known, "--out", case, "--ray", ray
    return [sys.executable, "-m", "cgap_jobs", "triage", *map(str, arguments)]


def pairs(sizes: Counter) -> int:
    return sum(size * (size - 1) // 2 for size in sizes.values())


def describe_groups(groups: dict[str, str]) -> str:
    """`groups` holds each path's group, or nothing."""
    grouped = [(group, true_camera(path)) for path, group in groups.items() if group]
    right, linked = pairs(Counter(grouped)), pairs(Counter(group for group, _ in grouped))
    possible = pairs(Counter(map(true_camera, groups)))
    return f"pair recall {right / max(possible, 1):.4f}, false pairs {linked - right:,}"


def describe_results(case: Path) -> str:
    with (case / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["path"], row["camera"], row["group"]) for row in csv.DictReader(file)]
    known = {f"camera{number}" for number in range(KNOWN)}
    possible = sum(true_camera(path) in known for path, _, _ in rows)
    matches = Counter(name == true_camera(path) for path, name, _ in rows if name)
    return (
        f"{len(rows):,} rows, true matches {matches[True]:,} of {possible:,}, "
        f"false matches {matches[False]}, {describe_groups({p: g for p, _, g in rows})}"
    )
