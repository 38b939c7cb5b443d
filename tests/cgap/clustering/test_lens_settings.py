"""One sensor at two zoom settings, whose correction rescales the picture slightly."""

from functools import cache

import pytest
from PIL import Image

from cgap.pipeline import triage_photos
from cgap.residuals.photo import measure
from simulated import picture, saved
from situations import assert_safe


@cache
def shot(scene, zoom=1.0, *, model=5, body=0, turn=0):
    margin = 256 * (1 - 1 / zoom)
    box = margin, margin, 512 - margin, 512 - margin
    image = picture(model, scene, body=body).resize((512, 512), Image.Resampling.LANCZOS, box)
    return measure(saved(image.rotate(90 * turn)), f"{model}.{body}/{scene}")


def series(first, zoom=1.0, **options):
    return [shot(first + number, zoom, **options) for number in range(8)]


@pytest.mark.parametrize(("zoom", "turn"), [(1.008, 0), (1.012, 1)])
def test_photos_at_another_zoom_get_the_camera_and_their_scale(zoom, turn):
    pool = series(100) + series(110, zoom, turn=turn)
    findings, _ = triage_photos(pool, [("5.0", shot(0))])
    assert {(f.camera, f.group) for f in findings} == {("5.0", "g1")}
    assert {f.rotation for f in findings[8:]} == {90 * turn}
    assert [f.scale for f in findings] == pytest.approx([1] * 8 + [zoom] * 8, abs=0.001)


def test_unknown_photos_at_three_zooms_form_one_group():
    pool = series(100) + series(110, 1.008, turn=1) + series(120, 1.017, turn=2)
    assert {finding.group for finding in triage_photos(pool)[0]} == {"g1"}


@pytest.mark.parametrize("zoom", [1.0, 1.004, 1.008, 1.012])
def test_a_second_body_stays_apart_at_any_zoom(zoom):
    findings, _ = triage_photos(series(100) + series(150, zoom, body=1), [("5.0", shot(0))])
    assert_safe(findings)
    assert {finding.group for finding in findings} == {"g1", "g2"}


def test_references_at_two_zooms_do_not_dispute_each_other():
    known = [("5.0", photo) for photo in (shot(0), shot(1), shot(2, 1.01), shot(3, 1.01))]
    findings, gallery = triage_photos(series(100) + series(110, 1.01), known)
    assert {reference.status for reference in gallery.references} == {"confirmed"}
    assert {(f.camera, f.reason) for f in findings} == {("5.0", "")}


def test_misfiled_references_are_disputed_at_every_zoom():
    own = [shot(scene, model=1) for scene in range(20, 23)]
    known = [("1.0", photo) for photo in (*own, shot(0), shot(2, 1.01))]
    findings, gallery = triage_photos(series(100) + series(110, 1.01), known)
    assert [r.status for r in gallery.references] == ["confirmed"] * 3 + ["disputed"] * 2
    assert {finding.verdict for finding in findings} == {"inconclusive"}


def test_one_sensor_under_two_names_is_noticed_across_zooms():
    known = [("a", shot(0)), ("b", shot(2, 1.01))]
    findings, gallery = triage_photos(series(100) + series(110, 1.01), known)
    assert gallery.aliases == [("a", "b")]
    assert {finding.verdict for finding in findings} == {"inconclusive"}
