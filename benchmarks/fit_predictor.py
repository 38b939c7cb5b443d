"""Refit the numbers in cgap/matching/fitted.py, and check them on cameras left out of the fit.

Each FOLDER has a manifest.csv of file and camera, and perhaps model or family. This only prints.
Shares of a predicted score are those of the present predictor, so run again after changing it.
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import manifest, measured
from scipy.optimize import minimize
from scipy.stats import norm

from cgap.matching import fitted
from cgap.matching.comparison import Evidence, compare
from cgap.matching.decision import SHARP_PARTS, decide
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.predictor import signal_from
from cgap.matching.self_agreement import halves
from cgap.matching.transform import aligned
from cgap.pipeline import case_thresholds
from cgap.residuals.grid import BLOCK
from cgap.residuals.photo import Photo

FOLDS, FEWEST_PHOTOS = 5, 3
# Below the first, a score is mostly chance. Below the second, so is any part of it.
FAINT_SCORE, CLEAR_SCORE = 3, 7
# In standard deviations: what a turned photo must gain, so that a faint one stays as it lies.
TURN_MARGIN = 2
QUANTILES = {
    "USUAL_CAMERA": 0.5,
    "STRONG_CAMERA": 0.95,
    "LEAST_SHARE": 0.01,
    "USUAL_SHARE": 0.1,
    "LOW_BAND_SHARE": 0.01,
    "DETAIL_SHARE": 0.01,
    "MOST_STREAKINESS": 0.99,
}


class Maps(NamedTuple):
    """A row for each of a camera's photos."""

    energy: np.ndarray
    detail: np.ndarray
    bandwidth: np.ndarray
    kept: np.ndarray  # the blocks that its comparison used
    partners: np.ndarray  # the photos that it was compared with
    observed: np.ndarray  # summed over its blocks; NaN for a faint one

    def log_strengths(self, power: float, loss: float) -> np.ndarray:
        signal = signal_from(self.energy, self.detail, float(power), float(loss)) * self.bandwidth
        predicted = (signal * (self.partners @ signal) * self.kept).sum(axis=1) * BLOCK**2
        clear = np.isfinite(self.observed)
        return np.log(self.observed[clear] / predicted[clear])


@dataclass
class Camera:
    folder: str
    family: str
    fingerprint: Fingerprint
    maps: Maps
    samples: dict[str, list[float]]  # by the name of the number that is a quantile of them
    reasons: Counter[str]


def in_one_frame(photos: Sequence[Photo]) -> Fingerprint:
    """Those on the commonest grid. The second pass turns the first ones by all the others."""
    singles = [Fingerprint.of(photo) for photo in photos]
    shape = Counter(single.frame.shape for single in singles).most_common(1)[0][0]
    first, *others = singles = [single for single in singles if single.frame.shape == shape]

    def laid_on(whole: Fingerprint, single: Fingerprint) -> Fingerprint:
        tried = (compare(single, whole, turn) for turn in aligned(single.frame, whole.frame))
        best = max(tried, key=lambda e: e.score - TURN_MARGIN * bool(e.transform.rotation))
        return single.moved(best.transform, whole.frame)

    whole = first
    for single in others:
        whole = whole.joined(laid_on(whole, single).members, 1)
    return whole.only(laid_on(whole, single).members[0] for single in singles)


def maps_of(whole: Fingerprint, found: Sequence[Evidence]) -> Maps:
    rows = []
    for member, evidence in zip(whole.members, found, strict=True):
        residual, blocks = member.residual, evidence.blocks
        warp = member.transform.warp(residual.frame, whole.frame)
        energy, detail = (
            warp.map(m, BLOCK).ravel() for m in (residual.energy(), residual.detail())
        )
        repeats = {pair.second for pair in evidence.near_duplicates}
        rows.append(
            (
                energy,
                detail,
                np.array([warp.bandwidth], np.float32),
                blocks.variance.ravel() > 0 if blocks else np.zeros(energy.shape, bool),
                np.array([other not in repeats for other in whole.members], np.float32),
                blocks.observed.sum() if blocks and evidence.score > FAINT_SCORE else np.nan,
            )
        )
    return Maps(*map(np.array, zip(*rows, strict=True)))


def samples_of(found: Sequence[Evidence]) -> dict[str, list[float]]:
    strength = [float(np.median([e.strength for e in found if e.blocks]))]
    # Chosen by the predicted score, so that true photos which fall short are counted.
    shares = [e.share for e in found if e.predicted >= CLEAR_SCORE]
    clear = [e for e in found if e.score >= CLEAR_SCORE]
    return {
        "USUAL_CAMERA": strength,
        "STRONG_CAMERA": strength,
        "LEAST_SHARE": shares,
        "USUAL_SHARE": shares,
        "LOW_BAND_SHARE": [e.bands.low / e.bands.whole for e in clear if e.bands.low is not None],
        "DETAIL_SHARE": [min(parts) for e in clear if (parts := list(sharp_shares(e)))],
        "MOST_STREAKINESS": [abs(e.bands.streakiness) / e.bands.whole for e in clear],
    }


def sharp_shares(evidence: Evidence) -> Iterator[float]:
    assert evidence.blocks
    for part in SHARP_PARTS:
        observed, predicted = evidence.blocks.total(evidence.sharpest(part))
        if predicted > 0:
            yield observed / (predicted * evidence.share)


def cameras_in(folder: Path, cache: Path | None) -> list[Camera]:
    photos, cameras, left_out = defaultdict(list), [], defaultdict(list)
    for row in manifest(folder):
        if (photo := measured(row.file, cache)).residual:
            photos[row.camera, row.family].append(photo)
    threshold = case_thresholds(sum(map(len, photos.values())), len(photos)).match
    for (name, family), own in photos.items():
        whole = in_one_frame(own)
        found = [compare(whole.only([member]), whole) for member in whole.members]
        if len(found) < FEWEST_PHOTOS:
            left_out["too few photos"].append(name)
        elif np.median([evidence.score for evidence in found]) < CLEAR_SCORE:
            left_out["faint"].append(name)
        elif halves(whole).echoes:
            left_out["echoes"].append(name)
        else:
            reasons = Counter(str(decide(evidence, threshold).reason) for evidence in found)
            facts = maps_of(whole, found), samples_of(found), reasons
            cameras.append(Camera(folder.name, family, whole, *facts))
    print(f"{folder.name}: {len(cameras)} of {len(photos)} cameras")
    for cause, names in left_out.items():
        print(f"  left out, {cause}:", *names)
    print("  decisions:", dict(sum((c.reasons for c in cameras), Counter()).most_common()))
    return cameras


def scatter(cameras: Sequence[Camera], power: float, loss: float) -> float:
    """Of log(observed / predicted) around each camera's median. Each camera counts once."""
    logs = (camera.maps.log_strengths(power, loss) for camera in cameras)
    return float(np.mean([np.sqrt(np.mean((own - np.median(own)) ** 2)) for own in logs]))


def fit(cameras: Sequence[Camera]) -> tuple[float, float]:
    start, options = (fitted.ENERGY_POWER, fitted.DETAIL_LOSS), {"xatol": 0.02, "fatol": 1e-4}
    best = minimize(lambda x: scatter(cameras, *x), start, method="Nelder-Mead", options=options)
    return float(best.x[0]), float(best.x[1])


def folds(cameras: Sequence[Camera]) -> Iterator[tuple[list[Camera], list[Camera]]]:
    """The cameras to fit on, and those left out."""
    order = random.Random(0).sample(cameras, len(cameras))
    for fold in range(FOLDS):
        yield [c for n, c in enumerate(order) if n % FOLDS != fold], order[fold::FOLDS]


def report_predictor(cameras: Sequence[Camera]) -> None:
    present, best = (fitted.ENERGY_POWER, fitted.DETAIL_LOSS), fit(cameras)
    print("\nENERGY_POWER, DETAIL_LOSS")
    for title, numbers in {"present": present, "refitted": best, "energy alone": (1, 0)}.items():
        print(f"  {title}: {numbers[0]:.2f}, {numbers[1]:.2f};", end=" ")
        print(f"scatter {scatter(cameras, *numbers):.3f}")
    scatters = defaultdict(list)
    for fitting, left_out in folds(cameras):
        power, loss = fit(fitting)
        print(f"  fold: {power:.2f}, {loss:.2f};", end=" ")
        print(f"scatter of {len(left_out)} left out {scatter(left_out, power, loss):.3f}")
        for camera in left_out:
            for group in ("all", camera.folder):
                scatters[group].append(scatter([camera], power, loss))
    print("  left out:", ", ".join(f"{name} {np.mean(s):.3f}" for name, s in scatters.items()))


def report_limits(cameras: Sequence[Camera]) -> None:
    def samples(some: Sequence[Camera], name: str) -> np.ndarray:
        return np.concatenate([camera.samples[name] for camera in some])

    print("\nBeyond: the share of left-out samples past the limit of the other folds.")
    print("`decide` also allows for chance, so it refuses fewer.")
    print("| Number | Samples | Present | Its quantile | Quantile | Refitted | Beyond |")
    for name, level in QUANTILES.items():
        if not len(values := samples(cameras, name)):
            continue
        present, beyond = getattr(fitted, name), []
        for fitting, left_out in folds(cameras):
            if len(known := samples(fitting, name)):
                above = samples(left_out, name) > np.quantile(known, level)
                beyond += list(above if level > 0.5 else ~above)
        print(
            f"| {name} | {len(values)} | {present} | {np.mean(values < present):.3f} | {level} "
            f"| {np.quantile(values, level):.2f} | {np.mean(beyond):.1%} |"
        )


def impostor_scores(cameras: Sequence[Camera], each: int) -> Iterator[float]:
    """Of up to `each` photos from other families against each fingerprint, at every turn."""
    chooser = random.Random(0)
    for camera in cameras:
        whole = camera.fingerprint
        strangers = [
            member.residual
            for other in cameras
            if other.family != camera.family and aligned(other.fingerprint.frame, whole.frame)
            for member in other.fingerprint.members
        ]
        for residual in chooser.sample(strangers, min(each, len(strangers))):
            for turn in aligned(residual.frame, whole.frame):
                if (evidence := compare(residual, whole, turn)).blocks:
                    yield evidence.score


def report_impostors(title: str, scores: np.ndarray) -> None:
    if not len(scores):
        return
    print(f"\n{title}: {len(scores):,} impostor scores,", end=" ")
    print(f"mean {scores.mean():.3f}, deviation {scores.std():.3f}, highest {scores.max():.2f}")
    for level in (2.5, 3, 3.5, 4):
        allowed = len(scores) * norm.sf(level / fitted.TAIL_ALLOWANCE)
        print(f"  above {level}: {(scores > level).sum()}; TAIL_ALLOWANCE allows {allowed:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keeps measured residuals")
    parser.add_argument("--impostors", type=int, default=40, help="photos for each fingerprint")
    options = parser.parse_args()
    sets = {folder: cameras_in(folder, options.cache) for folder in options.folders}
    if len(cameras := [camera for own in sets.values() for camera in own]) < FOLDS:
        parser.error(f"{FOLDS} cameras with a clear fingerprint are needed, not {len(cameras)}")
    report_predictor(cameras)
    report_limits(cameras)
    for folder, own in sets.items():
        report_impostors(folder.name, np.array(list(impostor_scores(own, options.impostors))))


if __name__ == "__main__":
    main()
