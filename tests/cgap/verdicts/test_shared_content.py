"""Copies, bursts, tripod shots, collages, and pictures without sensor noise."""

import numpy as np
import pytest
from PIL import Image

from cgap.pipeline import triage_photos
from cgap.residuals.photo import measure
from cgap.simulation.graphics import document, screenshot
from cgap.simulation.scenes import natural_scene
from simulated import camera, jpeg, photo, picture, saved
from situations import assert_safe, matched_share


def known(model, count=3):
    return [(f"{model}.0", photo(model, 100 * model + n, reference=True)) for n in range(count)]


@pytest.mark.parametrize("scene", range(700, 706))
@pytest.mark.parametrize("second", [(1, 0), (0, 1)], ids=["other model", "same model"])
def test_two_cameras_on_one_tripod_stay_apart(scene, second):
    references = [("0.0", photo(0, scene, exposure=n, reference=True)) for n in range(2)]
    pool = [
        photo(model, scene, body=body, exposure=10 + n)
        for model, body in ((0, 0), second)
        for n in range(3)
    ]
    findings, _ = triage_photos(pool, references)
    assert_safe(findings)
    assert all(f.verdict == "inconclusive" and "tripod" in f.reason for f in findings)


def test_tripod_shots_match_through_references_of_other_scenes():
    pool = [photo(model, 700, exposure=n) for model in (0, 1) for n in range(4)]
    findings, gallery = triage_photos(pool, known(0))
    assert [f.camera for f in findings] == ["0.0"] * 4 + [""] * 4
    assert_safe(findings)
    assert len(gallery.entries[0].fingerprint.counted) == 4


@pytest.mark.parametrize("shift", [1, 2, 3])
def test_tripod_that_was_nudged_links_nothing(shift):
    scenes = [natural_scene(scene, (512, 512)) for scene in range(700, 706)]

    def shot(model, number):
        image = camera(model).capture(np.roll(scenes[number], shift * model, axis=1), number)
        return measure(saved(image), f"{model}.0/{number}")

    findings, _ = triage_photos([shot(m, n) for m in (0, 1) for n in range(6)])
    assert_safe(findings)


@pytest.mark.parametrize(
    "copy",
    [
        lambda: jpeg(0, 0),
        lambda: saved(picture(0, 0), "PNG"),
        lambda: saved(picture(0, 0).rotate(90), quality=95),
    ],
    ids=["same bytes", "png", "turned and saved again"],
)
def test_copy_of_the_only_reference_is_a_match_that_says_so(copy):
    (finding,), _ = triage_photos([measure(copy())], known(0, 1))
    assert (finding.verdict, finding.camera) == ("match", "0.0")
    assert finding.reason.startswith("a copy of reference")


def test_copies_count_once_and_do_not_raise_each_others_score():
    original = photo(0, 50)
    copies = [measure(saved(picture(0, 50), quality=q), f"0.0/q{q}") for q in (98, 95, 90, 85)]
    (alone,), _ = triage_photos([original], known(0))
    findings, gallery = triage_photos([original, *copies], known(0))
    assert findings[0].pce == pytest.approx(alone.pce, rel=0.02)
    assert matched_share(findings, {"0.0"}) == 1
    assert len(gallery.entries[0].fingerprint.counted) == 4


def collage(base, inset, box):
    image = picture(base, 100 * base + 60, flat=True)
    image.paste(picture(inset, 100 * inset + 61, flat=True).crop(box), box)
    return measure(saved(image), "collage")


def test_splice_matches_and_names_the_half_that_supports_it():
    (finding,), _ = triage_photos([collage(0, 1, (256, 0, 512, 512))], known(0))
    assert (finding.verdict, finding.support) == ("match", "##../##../##../##..")
    assert finding.reason_code == "partial_match" and "only part of the photo" in finding.reason


def test_small_inset_is_inconclusive_and_located():
    (finding,), _ = triage_photos([collage(1, 0, (0, 0, 256, 256))], known(0))
    assert finding.verdict == "inconclusive"
    assert "only part of the photo (##" in finding.reason


def test_collage_of_two_known_cameras_names_both_and_joins_neither():
    pool = [collage(0, 1, (256, 0, 512, 512)), photo(0, 50), photo(1, 150)]
    findings, gallery = triage_photos(pool, known(0) + known(1))
    assert (findings[0].verdict, findings[0].group) == ("inconclusive", "")
    assert "0.0 and 1.0" in findings[0].reason
    assert [f.camera for f in findings[1:]] == ["0.0", "1.0"]
    assert "collage" not in {m.path for e in gallery.entries for m in e.fingerprint.members}


def test_collages_do_not_carry_an_unknown_camera_into_a_known_one():
    def spliced(number):
        image = picture(0, 70 + number)
        image.paste(picture(1, 170 + number).crop((256, 0, 512, 512)), (256, 0))
        return measure(saved(image), f"collage/{number}")

    strangers = [photo(1, 150 + n) for n in range(6)]
    findings, _ = triage_photos([*map(spliced, range(5)), *strangers], known(0, 2))
    assert all(finding.verdict != "match" for finding in findings[5:])


def test_whole_photo_has_no_note_on_its_support():
    findings, _ = triage_photos([photo(0, 50 + n) for n in range(6)], known(0))
    assert all(f.verdict == "match" and not f.reason and "." not in f.support for f in findings)


def gradient(seed):
    y, x = np.indices((600, 600))
    return Image.fromarray((np.hypot(y - 200 * seed, x) / 4).round().astype(np.uint8))


def near_black(seed):
    return Image.fromarray(np.random.default_rng(seed).poisson(3, (512, 512)).astype(np.uint8))


NOT_PHOTOS = {
    "screenshot": screenshot,
    "document": lambda seed: saved(document(seed), "PNG"),
    "document as JPEG": lambda seed: saved(document(seed), quality=80),
    "small print on grey as JPEG": lambda seed: saved(document(seed, paper=225, type_size=11)),
    "gradient": lambda seed: saved(gradient(seed), "PNG"),
    "near black": lambda seed: saved(near_black(seed)),
}


@pytest.mark.parametrize("kind", NOT_PHOTOS)
def test_picture_without_sensor_noise_is_not_assessable_and_joins_no_group(kind):
    findings, _ = triage_photos([measure(NOT_PHOTOS[kind](seed)) for seed in range(3)], known(0))
    assert all(f.verdict == "not_assessable" and f.reason and not f.group for f in findings)


@pytest.mark.parametrize("flat", [False, True])
def test_copies_form_no_camera_and_are_not_scored_against_their_original(flat):
    copies = [
        measure(saved(picture(0, 50, flat=flat), quality=q), f"0.0/{q}") for q in (70, 80, 90)
    ]
    pool = [*copies, photo(0, 50, flat=flat)]
    assert {finding.group for finding in triage_photos(pool)[0]} == {""}
    (alone,), _ = triage_photos(copies[:1], known(0))
    findings, _ = triage_photos(pool, known(0))
    assert findings[-1].camera == "0.0"
    assert findings[0].pce == pytest.approx(alone.pce, rel=0.05, abs=2)


def test_different_pages_of_print_are_different_pictures():
    def page(seed):
        box = 100, 30 + 7 * seed, 612, 542 + 7 * seed
        paper = np.asarray(document(seed, paper=215, type_size=26).crop(box), np.float32)
        light = np.linspace(0.3, 0.9, 512, dtype=np.float32)[:, None]
        return measure(saved(camera(0).capture((paper / 255) ** 2.2 * light, seed)), f"0.0/{seed}")

    findings, gallery = triage_photos([page(9)], [("0.0", page(seed)) for seed in range(3)])
    assert {reference.status for reference in gallery.references} == {"confirmed"}
    assert (findings[0].camera, findings[0].reason) == ("0.0", "")
