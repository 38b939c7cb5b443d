"""True and false match rates on real photos, for docs/validation.md.

PHOTOS holds `crops` and `originals`, each with a manifest.csv of file, camera, model and scene.
"""

import argparse
import csv
import hashlib
import io
import random
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.stats import binomtest, norm

from cgap.grouping.comparison import compare
from cgap.grouping.fingerprint import Fingerprint
from cgap.pipeline import triage_photos
from cgap.residuals.photo import Photo, measure

FILES: dict[str, bytes] = {}

Edit = Callable[[Image.Image], tuple[Image.Image, dict]]


def manifest(folder: Path) -> list[dict]:
    with (folder / "manifest.csv").open(encoding="utf-8-sig") as file:
        return [row | {"file": folder / row["file"]} for row in csv.DictReader(file)]


@cache
def photo(file: Path, edit: Edit | None = None, reference: bool = False) -> Photo:
    data = file.read_bytes()
    if edit:
        image, options = edit(Image.open(file).convert("RGB"))
        image.save(buffer := io.BytesIO(), **options)
        data = buffer.getvalue()
    FILES[hashlib.sha256(data).hexdigest()] = data
    return measure(data, str(file), reference=reference)


def centre(side: int) -> Edit:
    def edit(image: Image.Image) -> tuple[Image.Image, dict]:
        left, top = ((length - side) // 2 for length in image.size)
        return image.crop((left, top, left + side, top + side)), {"format": "BMP"}

    return edit


def saved_again(quality: int, long_side: int | None = None) -> Edit:
    def edit(image: Image.Image) -> tuple[Image.Image, dict]:
        if long_side:
            size = [round(length * long_side / max(image.size)) for length in image.size]
            image = image.resize(size, Image.Resampling.LANCZOS)
        return image, {"format": "JPEG", "quality": quality}

    return edit


def run(known: list[dict], pool: list[dict], edit: Edit | None) -> list[str]:
    references = [(row["camera"], photo(row["file"], None, True)) for row in known]
    photos = [photo(row["file"], edit) for row in pool]
    return [finding.camera for finding in triage_photos(photos, references, read=FILES.get)[0]]


def rate(hits: int, total: int) -> str:
    low, high = binomtest(hits, total).proportion_ci()
    return f"{hits}/{total}: {hits / total:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def draws(title: str, rows: list[dict], shots: int, seeds: int, edit: Edit | None = None) -> None:
    """One body of each model is known, so that the other is an impostor."""
    counts: Counter = Counter()
    for seed in range(seeds):
        rng, by_model = random.Random(100 + seed), defaultdict(list)
        for row in rows:
            by_model[row["model"]].append(row)
        known = []
        for photos in by_model.values():
            camera = rng.choice(photos)["camera"]
            own = [row for row in photos if row["camera"] == camera]
            known += rng.sample(own, min(shots, len(own) - 1))
        pool, names = [row for row in rows if row not in known], {row["camera"] for row in known}
        for row, camera in zip(pool, run(known, pool, edit), strict=True):
            kind = "own" if row["camera"] in names else "twin"
            counts[kind] += 1
            counts["right"] += camera == row["camera"]
            counts[f"wrong {kind}"] += camera not in ("", row["camera"])
    cells = [(counts["right"], "own"), (counts["wrong own"], "own"), (counts["wrong twin"], "twin")]
    print(
        f"| {title} | {shots} |",
        " | ".join(rate(n, counts[of]) for n, of in cells),
        "|",
        flush=True,
    )


def leave_one_out(rows: list[dict]) -> None:
    """Each natural photo alone in the pool, with its camera's other photos as references."""
    natural = [row for row in rows if row["scene"] != "flat"]
    edits = {"full size": None, "2048 px, quality 80": saved_again(80, 2048)}
    matched, wrong = defaultdict(set), 0
    for row in natural:
        known = [other for other in rows if other["camera"] == row["camera"] and other is not row]
        strangers = [other for other in natural if other["camera"] != row["camera"]]
        references = [(row["camera"], photo(other["file"], None, True)) for other in known]
        for name, edit in edits.items():
            # Strangers need only meet each camera once.
            others = (
                strangers if row is next(r for r in natural if r["camera"] == row["camera"]) else []
            )
            pool = [photo(one["file"], edit) for one in (row, *others)]
            own, *rest = triage_photos(pool, references, read=FILES.get)[0]
            matched[name] |= {row["file"]} if own.camera else set()
            wrong += sum(bool(finding.camera) for finding in rest)
    full, resized = matched.values()
    print(f"full size: {rate(len(full), len(natural))}; wrong matches: {wrong}")
    print(f"of those, at 2048 px and quality 80: {rate(len(full & resized), len(full))}")
    print("lost:", *sorted(f"{file.parent.name}/{file.name}" for file in full - resized))


def impostor_tail(rows: list[dict], count: int) -> None:
    """Scores of photos against other cameras' whole fingerprints, at every turn."""
    singles = [(r["camera"], Fingerprint.of(p)) for r in rows if (p := photo(r["file"])).code]
    members = defaultdict(list)
    for camera, single in singles:
        members[camera] += single.members
    whole = {camera: Fingerprint(tuple(own)) for camera, own in members.items()}
    scores = []
    for camera, single in random.Random(0).sample(singles, min(count, len(singles))):
        others = [fingerprint for name, fingerprint in whole.items() if name != camera]
        scores += [compare(single, other, turn).score for other in others for turn in range(4)]
        single.release()
    pairs = sum(
        a["model"] == b["model"]
        for a, b in combinations({r["camera"]: r for r in rows}.values(), 2)
    )
    print(f"{len(scores):,} impostor scores from {len(whole)} cameras ({pairs} same-model pairs):")
    print(f"deviation {np.std(scores):.3f}, highest {max(scores):.2f}")
    for level in (3, 3.5, 4, 4.5):
        allowed = len(scores) * norm.sf(level / 1.05)
        print(
            f"above {level}: {np.greater(scores, level).sum()}; the thresholds allow {allowed:.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("part", choices=["crops", "originals", "resized", "tail"])
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    crops, originals = (manifest(options.photos / name) for name in ("crops", "originals"))
    if options.part == "crops":
        for shots in (1, 3, 5, 10):
            draws("512 px", crops, shots, options.seeds)
        draws("256 px", crops, 5, options.seeds, centre(256))
        for quality in (90, 70):
            draws(f"512 px, quality {quality}", crops, 5, options.seeds, saved_again(quality))
    elif options.part == "originals":
        for title, edit in {
            "full size": None,
            "full size, quality 80": saved_again(80),
            "2048 px, quality 80": saved_again(80, 2048),
            "1600 px, quality 90": saved_again(90, 1600),
        }.items():
            draws(title, originals, 3, options.seeds, edit)
    elif options.part == "resized":
        leave_one_out(originals)
    else:
        impostor_tail(crops, 400)


if __name__ == "__main__":
    main()
