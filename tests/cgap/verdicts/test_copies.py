"""Resized and cropped copies, and references of mixed sizes."""

import pytest
from PIL import Image

from cgap.index.edits import Search
from cgap.pipeline import triage_photos
from cgap.residuals.photo import measure
from cgap.simulation.camera import CameraModel, Shot
from cgap.verdicts.judging import judge
from simulated import jpeg, picture, saved

SIZE = (1200, 800)


def triage(pool, references):
    known = [
        ("known", measure(data, f"ref{n}", reference=True)) for n, data in enumerate(references)
    ]
    return triage_photos([*map(measure, pool)], known)


def references(count=3):
    return [jpeg(5, scene, size=SIZE) for scene in range(count)]


def resized(scene, width, *, body=0, turn=0, quality=90):
    image = picture(5, scene, body=body, size=SIZE)
    image = image.resize((width, round(width * 2 / 3)), Image.Resampling.LANCZOS)
    return saved(image.rotate(90 * turn, expand=True), quality=quality)


def cropped(scene, box, *, body=0, turn=0):
    return saved(picture(5, scene, body=body, size=SIZE).crop(box).rotate(90 * turn, expand=True))


@pytest.mark.parametrize(("width", "turn"), [(1024, 0), (901, 1), (700, 2), (1600, 3)])
def test_resized_copy_matches_with_its_scale_and_its_twin_does_not(width, turn):
    pool = [resized(10 + body, width, body=body, turn=turn) for body in (0, 1)]
    (own, twin), _ = triage(pool, references())
    assert (own.verdict, own.look, own.rotation) == ("match", "frame", 90 * turn)
    assert own.scale == pytest.approx(width / SIZE[0], abs=1e-3)
    assert twin.verdict == "no_match"


@pytest.mark.parametrize("quality", [100, 95, 90])
def test_shrunk_flat_field_of_the_twin_does_not_match(quality):
    size = (2000, 1500)
    flats = (picture(2, 9, body=body, size=size, flat=True) for body in (0, 1))
    pool = [saved(f.resize((900, 675), Image.Resampling.LANCZOS), quality=quality) for f in flats]
    known = [jpeg(2, scene, size=size) for scene in range(4)]
    own, twin = (triage([data], known)[0][0] for data in pool)
    assert (own.verdict, twin.camera) == ("match", "")
    if quality == 100:
        assert (twin.verdict, twin.closest) == ("inconclusive", "known")
        assert "second body" in twin.reason


def test_twin_does_not_vouch_for_itself():
    own, twin = (jpeg(0, 50 * body, body=body, size=(2000, 1500), flat=True) for body in (0, 1))
    (finding,), gallery = triage([twin], [own])
    assert len(gallery.entries[0].fingerprint.members) == 1
    assert finding.verdict == "inconclusive"


def test_a_group_of_shrunk_twins_does_not_stand_in_for_a_second_reference():
    size = (2000, 1500)
    twins = (picture(0, n, body=1, size=size, flat=n == 20) for n in (20, 38, 46, 59, 61))
    pool = [saved(twin.resize((900, 675), Image.Resampling.LANCZOS), quality=98) for twin in twins]
    findings, _ = triage(pool, [jpeg(0, 10, size=size, flat=True)])
    assert {(finding.verdict, finding.group) for finding in findings} == {("no_match", "g2")}


@pytest.mark.parametrize("turn", range(4))
def test_crop_matches_at_its_offset_and_its_twin_does_not(turn):
    pool = [cropped(10 + body, (301, 57, 1000, 658), body=body, turn=turn) for body in (0, 1)]
    (own, twin), _ = triage(pool, references())
    assert (own.verdict, own.scale, own.offset_x, own.offset_y) == ("match", 1, 301, 57)
    assert own.rotation == 90 * turn
    assert twin.verdict == "no_match"


def test_centre_crop_matches_from_the_index_and_the_reverse():
    box = (344, 144, 856, 656)
    (crop,), _ = triage([cropped(10, box)], references())
    assert (crop.verdict, crop.look, crop.offset_x, crop.offset_y) == ("match", "frame", 344, 144)
    (whole,), _ = triage([jpeg(5, 10, size=SIZE)], [cropped(n, box) for n in range(3)])
    assert (whole.verdict, whole.look) == ("match", "frame")


def test_copy_of_a_reference_is_not_scored_against_itself():
    (fresh, shrunk, cut), _ = triage(
        [resized(10, 900), resized(0, 900), cropped(1, (33, 20, 900, 700))], references()
    )
    assert (fresh.verdict, fresh.reason) == ("match", "")
    assert shrunk.verdict == "match" and "reference ref0" in shrunk.reason
    assert shrunk.pce < 3 * fresh.pce
    assert cut.verdict == "match" and "reference ref1" in cut.reason


def test_mildly_resized_copy_of_the_only_reference_is_known_as_a_copy():
    (finding,), _ = triage([resized(0, 960, quality=95)], references(1))
    assert (finding.reason_code, finding.scale) == ("copy", 0.8)


def test_resized_tripod_shot_from_another_camera_does_not_match():
    stranger = picture(1, 0, size=SIZE).resize((900, 600), Image.Resampling.LANCZOS)
    for count in (1, 3):
        (finding,), _ = triage([saved(stranger)], references(count))
        assert finding.verdict != "match"


def test_references_of_mixed_sizes_confirm_each_other():
    pool = [jpeg(5, 10, size=SIZE), resized(11, 900), resized(12, 1024)]
    findings, gallery = triage(pool, [*references(2), resized(3, 900), resized(4, 900)])
    assert {reference.status for reference in gallery.references} == {"confirmed"}
    assert [(f.verdict, f.group) for f in findings] == [("match", "g1")] * 3
    assert [f.scale for f in findings] == [1, 0.75, 0.8533]


def test_smaller_reference_from_another_camera_is_still_disputed():
    _, gallery = triage([jpeg(5, 10, size=SIZE)], [*references(), jpeg(1, 7, size=(900, 600))])
    assert gallery.references[-1].status == "disputed"


def test_whole_frame_finds_a_faint_low_pass_fingerprint_that_its_centre_does_not():
    faint = CameraModel(9, (2400, 1600), prnu=0.009, denoising=1.2).body(0)
    images = [Shot(faint, scene, flat=False).image() for scene in range(5)]

    def verdict(box):
        *known, photo = (faint.save(image.crop(box)) for image in images)
        return triage([photo], known)[0][0].verdict

    assert (verdict(None), verdict((1072, 672, 1328, 928))) == ("match", "no_match")


def test_search_can_be_narrowed_and_a_row_says_what_was_left_out():
    _, gallery = triage([], references())
    copies = [measure(resized(10, 900)), measure(cropped(10, (301, 57, 1000, 658)))]

    def codes(*search):
        return [finding.reason_code for finding in judge(copies, gallery, search=Search(*search))]

    assert codes() == ["match", "match"]
    assert codes(True, (), ()) == ["match", "not_searched"]
    assert "match" not in codes(False)
