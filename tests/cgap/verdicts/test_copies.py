"""Resized and cropped copies, the second look, and references of mixed sizes."""

import hashlib

import numpy as np
import pytest
from PIL import Image

from cgap.errors import CgapError
from cgap.frames.whole import measure_whole
from cgap.pipeline import triage_photos
from cgap.reading.decoding import read_luma
from cgap.residuals.photo import measure
from cgap.simulation.camera import CameraModel, Shot
from cgap.verdicts.second_look import sizes_within_budget
from simulated import jpeg, picture, saved

SIZE = (1200, 800)


def triage(pool, references, *, second_look=True):
    files = {hashlib.sha256(data).hexdigest(): data for data in (*pool, *references)}
    known = [
        ("known", measure(data, f"ref{n}", reference=True)) for n, data in enumerate(references)
    ]
    return triage_photos([*map(measure, pool)], known, read=files.get if second_look else None)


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
        assert "at scale 0.45" in twin.reason and "second body" in twin.reason


def test_second_look_does_not_let_a_twin_vouch_for_itself():
    own, twin = (jpeg(0, 50 * body, body=body, size=(2000, 1500), flat=True) for body in (0, 1))
    (finding,), gallery = triage([twin], [own])
    assert len(gallery.entries[0].fingerprint.members) == 2
    assert finding.verdict == "inconclusive"


def test_a_group_of_shrunk_twins_does_not_stand_in_for_a_second_reference():
    size = (2000, 1500)
    twins = (picture(0, n, body=1, size=size, flat=n == 20) for n in (20, 38, 46, 59, 61))
    pool = [saved(twin.resize((900, 675), Image.Resampling.LANCZOS), quality=98) for twin in twins]
    findings, _ = triage(pool, [jpeg(0, 10, size=size, flat=True)])
    assert {(finding.verdict, finding.group) for finding in findings} == {("no_match", "g2")}


@pytest.mark.parametrize("turn", range(4))
def test_the_block_grid_of_a_shrunk_copy_is_found_at_every_turn(turn):
    luma = read_luma(resized(10, 907, quality=80))[:, :901]
    height, width = np.rot90(luma, -turn).shape
    upright = measure_whole(luma, turn, 0.75).residual[:height, :width]
    as_stored = measure_whole(luma, 0, 0.75).residual[: len(luma), :901]
    assert np.corrcoef(np.rot90(upright, turn).ravel(), as_stored.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("turn", range(4))
def test_crop_matches_at_its_offset_and_its_twin_does_not(turn):
    pool = [cropped(10 + body, (301, 57, 1000, 658), body=body, turn=turn) for body in (0, 1)]
    (own, twin), _ = triage(pool, references())
    assert (own.verdict, own.scale, own.offset_x, own.offset_y) == ("match", 1, 301, 57)
    assert own.rotation == 90 * turn
    assert twin.verdict == "no_match"


def test_centre_crop_matches_from_the_index_and_the_reverse():
    box = (344, 144, 856, 656)
    (crop,), _ = triage([cropped(10, box)], references(), second_look=False)
    assert (crop.verdict, crop.look, crop.offset_x, crop.offset_y) == ("match", "window", 344, 144)
    (whole,), _ = triage([jpeg(5, 10, size=SIZE)], [cropped(n, box) for n in range(3)])
    assert (whole.verdict, whole.look) == ("match", "window")


def test_copy_of_a_reference_is_not_scored_against_itself():
    (fresh, shrunk, cut), _ = triage(
        [resized(10, 900), resized(0, 900), cropped(1, (33, 20, 900, 700))], references()
    )
    assert (fresh.verdict, fresh.reason) == ("match", "")
    assert shrunk.verdict == "match" and "reference ref0" in shrunk.reason
    assert shrunk.pce < 3 * fresh.pce
    assert cut.verdict == "match" and "reference ref1" in cut.reason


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


def test_second_look_settles_what_the_window_leaves_open():
    faint = CameraModel(9, (2400, 1600), prnu=0.0036).body(0)
    *known, photo = (Shot(faint, scene, flat=scene < 2).jpeg() for scene in range(3))
    (window,), gallery = triage([photo], known, second_look=False)
    (frame,), _ = triage([photo], known)
    assert window.verdict != "match"
    assert (frame.verdict, frame.look) == ("match", "frame")
    assert frame.pce > max(window.pce, gallery.thresholds.match**2)


def test_file_that_is_gone_keeps_its_first_verdict_and_says_why():
    files = {hashlib.sha256(data).hexdigest(): data for data in references()}

    def read(sha256):
        if sha256 not in files:
            raise CgapError("the file has changed")
        return files[sha256]

    known = [
        ("known", measure(data, str(n), reference=True)) for n, data in enumerate(references())
    ]
    (finding,), _ = triage_photos([measure(resized(10, 900))], known, read=read)
    assert (finding.verdict, finding.reason) == ("no_match", "no second look: the file has changed")


def test_threshold_rises_with_the_tries():
    thresholds = triage([jpeg(5, 10, size=SIZE)], [], second_look=False)[1].thresholds
    assert np.all(np.diff([thresholds.match, *map(thresholds.for_tries, (2, 10**3, 10**6))]) > 0)


def test_budget_goes_to_the_rarest_sizes():
    sizes = [(4000, 3000)] * 50 + [(900, 700), (800, 640), (800, 640)]
    assert sizes_within_budget(sizes, 10) == {(900, 700), (800, 640)}
    assert sizes_within_budget(sizes, 2) == {(900, 700)}
