"""False matches between two simulated bodies of one model, of which one is known.

Each draw takes 1 to 5 references, up to 10 pool photos of the known body, and 1, 2 or 50 of the
unknown one, from a bank of photos for each of several models.
"""

import argparse
import io
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from cgap.pipeline import triage_photos
from cgap.residuals.photo import measure
from cgap.simulation.camera import CameraModel, Shot

KNOWN_BANK, UNKNOWN_BANK = 20, 56


def saved_again(data: bytes, quality: int | None, scale: float) -> bytes:
    if not quality:
        return data
    image = Image.open(io.BytesIO(data))
    size = [round(length * scale) for length in image.size]
    image.resize(size, Image.Resampling.LANCZOS).save(copy := io.BytesIO(), "JPEG", quality=quality)
    return copy.getvalue()


def run_model(options: argparse.Namespace, seed: int) -> Counter:
    model, rng = CameraModel.random(seed, tuple(options.size)), np.random.default_rng(seed)
    model = replace(model, quality=options.camera_quality or model.quality)
    bodies = model.body(0), model.body(1)
    files = [
        Shot(bodies[n >= KNOWN_BANK], 100 * seed + n, flat=options.flats and n % 5 == 0).jpeg()
        for n in range(KNOWN_BANK + UNKNOWN_BANK)
    ]
    copies = [saved_again(data, options.quality, options.scale) for data in files]
    photos = [measure(data, str(n)) for n, data in enumerate(copies)]
    references = [
        measure(data, f"r{n}", reference=True) for n, data in enumerate(files[:KNOWN_BANK])
    ]
    counts: Counter = Counter()
    for strangers in options.strangers:
        for _ in range(options.draws // options.models):
            order, shots, own = (
                rng.permutation(KNOWN_BANK),
                rng.integers(1, 6),
                rng.choice([0, 1, 10]),
            )
            twins = KNOWN_BANK + rng.choice(UNKNOWN_BANK, strangers, replace=False)
            pool = [photos[n] for n in (*order[shots : shots + own], *twins)]
            known = [("known", references[n]) for n in order[:shots]]
            findings, _ = triage_photos(pool, known)
            groups = [{f.group for f in part} - {""} for part in (findings[:own], findings[own:])]
            counts[strangers, "draws"] += 1
            if any(f.camera for f in findings[own:]):
                print(
                    f"model {seed}: {shots} references, {own} own photos, {strangers} of the twin"
                )
            counts[strangers, "false matches"] += sum(bool(f.camera) for f in findings[own:])
            counts[strangers, "mixed groups"] += len(groups[0] & groups[1])
            counts[strangers, "true matches"] += sum(bool(f.camera) for f in findings[:own])
            counts[strangers, "true photos"] += int(own)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=[512, 512])
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--models", type=int, default=4)
    parser.add_argument("--strangers", type=int, nargs="+", default=[1, 2, 50])
    parser.add_argument("--flats", action="store_true", help="every fifth is a bright flat field")
    parser.add_argument("--quality", type=int, help="the pool's photos are saved again at this")
    parser.add_argument("--scale", type=float, default=1, help="and shrunk to this first")
    parser.add_argument("--camera-quality", type=int, help="of the cameras' own JPEGs")
    options = parser.parse_args()
    total: Counter = Counter()
    with ProcessPoolExecutor() as processes:
        for counts in processes.map(partial(run_model, options), range(options.models)):
            total.update(counts)
    for strangers in options.strangers:
        figures = ", ".join(f"{n} {name}" for (size, name), n in total.items() if size == strangers)
        print(f"{strangers} of the unknown body: {figures}")


if __name__ == "__main__":
    main()
