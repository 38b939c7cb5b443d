"""Simulated photos for tests, made once per run."""

import csv
import io
import subprocess
import sys
from functools import cache

from PIL import Image

from cgap.residuals.photo import measure
from cgap.simulation.camera import CameraModel, Shot


@cache
def camera(model, body=0, size=(512, 512)):
    return CameraModel.random(model, size).body(body)


@cache
def jpeg(model, scene, *, body=0, size=(512, 512), **shot):
    return Shot(camera(model, body, size), scene, **shot).jpeg()


def picture(model, scene, **options):
    return Image.open(io.BytesIO(jpeg(model, scene, **options))).convert("RGB")


def saved(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **({"quality": 95} if kind == "JPEG" else {}) | options)
    return buffer.getvalue()


@cache
def photo(model, scene, *, body=0, reference=False, **options):
    """Measured, under a path that starts with its true camera: `model.body/`."""
    data = jpeg(model, scene, body=body, **options)
    return measure(data, f"{model}.{body}/{scene}-{options}", reference=reference)


def write_collection(root, *, cameras=3, known=2, references=3, photos=6, size=(512, 512)):
    """`root/known/cameraN/` and `root/pool/cameraN_M.jpg`; the first `known` cameras are known."""
    (root / "pool").mkdir(parents=True)
    for model in range(cameras):
        for number in range(references if model < known else 0):
            target = root / "known" / f"camera{model}" / f"{number}.jpg"
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(jpeg(model, 100 * model + number, size=size))
        for number in range(photos):
            data = jpeg(model, 100 * model + 50 + number, size=size)
            (root / "pool" / f"camera{model}_{number}.jpg").write_bytes(data)
    return root / "pool", root / "known"


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def run_cgap(*arguments, check=True, before=(), **options):
    """The command in a process of its own; `before` is a wrapper such as strace."""
    command = [*before, sys.executable, "-m", "cgap_jobs", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert not check or done.returncode == 0, done.stderr
    return done
