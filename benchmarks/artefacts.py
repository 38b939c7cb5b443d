"""False matches through simulated artefacts, from too faint to score to plain.

Lone photos of other bodies meet 1, 2 or 5 references. The sensors are faint, so that the artefact
is most of what a body's own photos share.
"""

import argparse
from collections import Counter

from cgap.index.edits import Search
from cgap.pipeline import triage_photos
from cgap.residuals.photo import Photo, measure
from cgap.simulation.artefacts import EchoingGrain, FinePattern, PortraitMode, Streaks, TiledGrain
from cgap.simulation.camera import CameraModel, Shot
from cgap.verdicts.judging import judge

KINDS = EchoingGrain, TiledGrain, FinePattern, Streaks, PortraitMode
AMPLITUDES = 0.1, 0.15, 0.22, 0.33, 0.5, 0.75, 1.1, 1.6
REFERENCES, STRANGERS = (1, 2, 5), 4


def shot(model: CameraModel, body: int, scene: int) -> Photo:
    return measure(Shot(model.body(body), 100 * model.seed + scene).jpeg(), f"{body}/{scene}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(1024, 768))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    options = parser.parse_args()
    for kind in KINDS:
        tried, wrong, highest = Counter[int](), Counter[int](), 0.0
        for model in (
            CameraModel(seed, tuple(options.size), 0.003, artefact=kind(amplitude))
            for seed in options.seeds
            for amplitude in AMPLITUDES
        ):
            known = [("0", shot(model, 0, scene)) for scene in range(max(REFERENCES))]
            strangers = [shot(model, body, 50 + body) for body in range(1, STRANGERS + 1)]
            for count in REFERENCES:
                _, gallery = triage_photos([], known[:count])
                findings = judge(strangers, gallery, search=Search(resized=False))
                scores = [finding.pce**0.5 for finding in findings if finding.camera]
                tried[count] += len(findings)
                wrong[count] += len(scores)
                highest = max([highest, *scores])
        counts = ", ".join(f"{wrong[n]} of {tried[n]} with {n}" for n in REFERENCES)
        print(f"{kind.__name__}: {counts}; highest z {highest:.1f}", flush=True)


if __name__ == "__main__":
    main()
