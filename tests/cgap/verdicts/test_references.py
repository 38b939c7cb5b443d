"""The reference audit."""

import pytest

from cgap.pipeline import triage_photos
from cgap.residuals.photo import measure
from cgap.verdicts.judging import judge
from simulated import photo
from situations import assert_safe


def references(name, model, scenes, **options):
    return [(name, photo(model, 100 * model + n, reference=True, **options)) for n in scenes]


def pool(*models):
    return [photo(model, 100 * model + 50 + n) for model in models for n in range(6)]


def statuses(gallery):
    return [reference.status for reference in gallery.references]


def test_one_wrong_reference_of_five_is_outvoted_and_named():
    known = references("0.0", 0, range(4)) + references("0.0", 1, [0])
    findings, gallery = triage_photos(pool(0, 1), known)
    assert statuses(gallery) == ["confirmed"] * 4 + ["disputed"]
    assert [f.verdict for f in findings] == ["match"] * 6 + ["inconclusive"] * 6
    assert known[4][1].path in findings[6].reason


@pytest.mark.parametrize("each", [1, 2])
def test_tie_between_references_matches_nothing(each):
    known = references("0.0", 0, range(each)) + references("0.0", 1, range(each))
    findings, gallery = triage_photos(pool(0, 1), known)
    assert set(statuses(gallery)) == {"disputed"}
    assert gallery.not_searched == ("0.0",)
    assert {finding.verdict for finding in findings} == {"inconclusive"}


def test_wrong_reference_that_only_a_later_photo_exposes_gives_no_match():
    known = references("0.0", 0, [0], flat=True) + references("0.0", 1, [0], flat=True)
    _, gallery = triage_photos(pool(2), known)
    assert {finding.verdict for finding in judge(pool(1), gallery)} == {"inconclusive"}


def test_reference_filed_under_another_known_camera_harms_neither():
    known = references("0.0", 0, range(3)) + references("1.0", 1, range(3))
    findings, gallery = triage_photos(pool(0, 1), known + references("0.0", 1, [4]))
    assert statuses(gallery)[-1] == "disputed"
    assert [f.camera for f in findings] == ["0.0"] * 6 + ["1.0"] * 6
    used = {m.path for e in gallery.entries for m in e.fingerprint.members}
    assert gallery.references[-1].path not in used


def test_one_camera_under_two_names_is_reported_with_both():
    known = references("work", 0, [0, 1]) + references("home", 0, [2, 3])
    findings, gallery = triage_photos(pool(0), known)
    assert gallery.aliases == [("home", "work")]
    assert all(f.verdict == "inconclusive" and "home and work" in f.reason for f in findings)


def test_one_file_under_two_names_is_reported_with_both():
    _, gallery = triage_photos(pool(0), references("a", 0, [0]) + references("b", 0, [0]))
    assert gallery.aliases == [("a", "b")]


def test_camera_without_a_usable_reference_is_not_searched_and_the_rest_are():
    known = [*references("0.0", 0, range(3)), ("lost", measure(b"notes", "notes.txt"))]
    findings, gallery = triage_photos(pool(0, 1), known)
    assert gallery.not_searched == ("lost",)
    assert statuses(gallery)[-1] == "unusable"
    assert_safe(findings)
    assert [f.verdict for f in findings] == ["match"] * 6 + ["no_match"] * 6


def test_references_stored_at_different_turns_make_one_fingerprint():
    known = [("0.0", photo(0, n, reference=True, turn=n)) for n in range(4)]
    findings, gallery = triage_photos([photo(0, 50 + t, turn=t) for t in range(4)], known)
    assert set(statuses(gallery)) == {"confirmed"}
    assert [(f.camera, f.rotation) for f in findings] == [("0.0", 90 * t) for t in range(4)]
