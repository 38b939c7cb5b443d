"""True and false match rates on real photos, for docs/validation.md.

PHOTOS holds `crops` and `originals`, each with a manifest.csv of file, camera, model and scene.
For `phones` it holds such a manifest itself, in which `family` joins the models that are alike.
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from measuring import Edit, Row, manifest, measured
from scipy.stats import binomtest

from cgap.pipeline import triage_photos
from cgap.residuals.photo import Photo

Measure = Callable[..., Photo]


def matches(measure: Measure, known: list[Row], pool: list[Row], edit: Edit | None) -> list[str]:
    references = [(row.camera, measure(row.file, reference=True)) for row in known]
    photos = [measure(row.file, edit=edit) for row in pool]
    return [finding.camera for finding in triage_photos(photos, references)[0]]


def rate(hits: int, total: int) -> str:
    if not total:
        return "none"
    low, high = binomtest(hits, total).proportion_ci()
    return f"{hits}/{total}: {hits / total:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def draws(
    measure: Measure, seeds: int, title: str, rows: list[Row], shots: int, edit: Edit | None = None
) -> None:
    """One body of each family is known, so that the others are impostors."""
    counts: Counter[str] = Counter()
    for seed in range(seeds):
        rng, by_family = random.Random(100 + seed), defaultdict(list)
        for row in rows:
            by_family[row.family].append(row)
        known = []
        for photos in by_family.values():
            camera = rng.choice(photos).camera
            own = [row for row in photos if row.camera == camera]
            known += rng.sample(own, min(shots, len(own) - 1))
        pool, names = [row for row in rows if row not in known], {row.camera for row in known}
        for row, camera in zip(pool, matches(measure, known, pool, edit), strict=True):
            kind = "own" if row.camera in names else "twin"
            counts[kind] += 1
            counts["right"] += camera == row.camera
            counts[f"wrong {kind}"] += camera not in ("", row.camera)
    cells = [(counts["right"], "own"), (counts["wrong own"], "own"), (counts["wrong twin"], "twin")]
    print(f"| {title} | {shots} |", *(f"{rate(n, counts[of])} |" for n, of in cells), flush=True)


def leave_one_out(measure: Measure, rows: list[Row]) -> None:
    """Each natural photo alone in the pool, with its camera's other photos as references."""
    natural = [row for row in rows if row.scene != "flat"]
    matched: dict[Edit | None, set[Path]] = {None: set(), Edit(80, 2048): set()}
    wrong = 0
    for row in natural:
        known = [other for other in rows if other.camera == row.camera and other is not row]
        # Strangers need only meet each camera once.
        is_first = row is next(other for other in natural if other.camera == row.camera)
        strangers = [other for other in natural if is_first and other.camera != row.camera]
        for edit, files in matched.items():
            own, *rest = matches(measure, known, [row, *strangers], edit)
            files.update([row.file] if own else [])
            wrong += sum(map(bool, rest))
    full, resized = matched.values()
    print(f"full size: {rate(len(full), len(natural))}; wrong matches: {wrong}")
    print(f"of those, at 2048 px and quality 80: {rate(len(full & resized), len(full))}")
    print("lost:", *sorted(f"{file.parent.name}/{file.name}" for file in full - resized))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("part", choices=["crops", "originals", "resized", "phones"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keeps measured residuals")
    options = parser.parse_args()
    folder = {"phones": "", "crops": "crops"}.get(options.part, "originals")
    rows = manifest(options.photos / folder)
    measure = cache(partial(measured, cache=options.cache))
    table_row = partial(draws, measure, options.seeds)
    if options.part == "crops":
        for shots in (1, 3, 5, 10):
            table_row("512 px", rows, shots)
        table_row("256 px", rows, 5, Edit(centre=256))
        for quality in (90, 70):
            table_row(f"512 px, quality {quality}", rows, 5, Edit(quality))
    elif options.part == "originals":
        table_row("full size", rows, 3)
        table_row("full size, quality 80", rows, 3, Edit(80))
        for quality, side in ((80, 2048), (90, 1600)):
            table_row(f"{side} px, quality {quality}", rows, 3, Edit(quality, side))
    elif options.part == "phones":
        for shots in (1, 5):
            table_row("full size", rows, shots)
        for quality, side in ((80, 2048), (75, 1600)):
            table_row(f"{side} px, quality {quality}", rows, 5, Edit(quality, side))
    else:
        leave_one_out(measure, rows)


if __name__ == "__main__":
    main()
