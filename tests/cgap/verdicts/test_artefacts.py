"""Noise that a model's software adds never names a phone, whichever way a case is put together."""

from functools import cache

import pytest
from PIL import Image

from cgap.matching.echoes import GRAIN, GRAIN_FRAME
from cgap.pipeline import triage_photos
from cgap.residuals.photo import measure
from cgap.simulation.artefacts import EchoingGrain, FinePattern, PortraitMode, Streaks, TiledGrain
from cgap.simulation.camera import CameraModel, Shot
from cgap.verdicts.judging import judge
from simulated import saved
from situations import assert_safe

SIZE = (1024, 768)
# The documented grain as a frame of that size shows it: these are its four copies.
COPIES = tuple(tuple(round(length / 3) for length in GRAIN.shifts[number]) for number in (1, 4, 5))
THIRD = GRAIN_FRAME.width // 3, GRAIN_FRAME.height // 3
# Each model, and the reason that its other bodies' photos get.
MODELS = {
    "echoing grain": (CameraModel(1, SIZE, 0.004, artefact=EchoingGrain(0.8)), "echoes"),
    "documented grain": (
        CameraModel(1, THIRD, 0.002, artefact=EchoingGrain(0.35, COPIES)),
        "echoes",
    ),
    "tiled grain": (CameraModel(1, SIZE, 0.004, artefact=TiledGrain(1.5, (65, 1100))), "echoes"),
    "fine pattern": (CameraModel(1, SIZE, 0.003, artefact=FinePattern(1.2)), "high_band_only"),
    "streaks": (CameraModel(1, SIZE, 0.003, artefact=Streaks(0.6)), "streaks"),
    "portrait mode": (CameraModel(1, SIZE, 0.008, artefact=PortraitMode(1)), "blurred_only"),
}


@cache
def shot(model, body, scene, scale=1):
    camera = model.body(body)
    image = Shot(camera, 100 * body + scene).image()
    if scale == 1:
        return measure(camera.save(image), f"{body}/{scene}")
    size = [round(scale * length) for length in image.size]
    return measure(saved(image.resize(size, Image.Resampling.LANCZOS)), f"{body}/{scene}-small")


def known(model, count):
    return [("0", shot(model, 0, scene)) for scene in range(count)]


@pytest.mark.parametrize("references", [1, 4])
@pytest.mark.parametrize("kind", MODELS)
def test_other_bodies_neither_match_nor_mix(kind, references):
    model, reason = MODELS[kind]
    strangers = [shot(model, body, scene) for body in (1, 2) for scene in range(2)]
    resized = [shot(model, 1, scene, 0.75) for scene in (2, 3)]
    together, _ = triage_photos(strangers + resized, known(model, references))
    _, gallery = triage_photos([], known(model, references))
    alone = judge(strangers + resized, gallery)
    assert_safe(together)
    assert_safe(alone)
    signals = [f for f in alone[:4] if f.pce > gallery.thresholds.match**2]
    assert signals and {(f.verdict, f.reason_code) for f in signals} == {("inconclusive", reason)}
    if references > 1:
        assert gallery.cautions == {"0": reason}


@pytest.mark.parametrize("references", [1, 5])
@pytest.mark.parametrize(("seed", "amplitude"), [(1, 0.33), (2, 1.6)])
def test_portrait_noise_makes_no_partial_match(seed, amplitude, references):
    model = CameraModel(seed, SIZE, 0.003, artefact=PortraitMode(amplitude))
    findings = judge(
        [shot(model, body, 151) for body in (1, 2, 3)],
        triage_photos([], known(model, references))[1],
    )
    assert_safe(findings)
    assert {"blurred_only", "partial"} & {finding.reason_code for finding in findings}


@pytest.mark.parametrize(
    ("size", "artefact"), [(SIZE, TiledGrain(1.5)), (THIRD, EchoingGrain(0.25, COPIES))]
)
def test_sensor_is_matched_where_its_grain_can_be_taken_off(size, artefact):
    model = CameraModel(1, size, 0.01, artefact=artefact)
    findings, _ = triage_photos([shot(model, body, 5) for body in (0, 1)], known(model, 3))
    assert [finding.camera for finding in findings] == ["0", ""]


def test_negative_says_whether_a_true_photo_would_have_been_found():
    strong, faint = CameraModel(2), CameraModel(2, prnu=0.001)
    for model, reason, cautions in (
        (strong, "absent", {}),
        (faint, "low_power", {"0": "low_power"}),
    ):
        (finding,), gallery = triage_photos([shot(CameraModel(3), 1, 0)], known(model, 4))
        assert (finding.verdict, finding.reason_code) == ("no_match", reason)
        assert finding.reason and gallery.cautions == cautions
        assert {reference.status for reference in gallery.references} <= {
            "confirmed",
            "unconfirmed",
        }
