"""Two bodies of one model stay apart, also when only one is known."""

import pytest

from cgap.pipeline import triage_photos
from cgap.verdicts.judging import judge
from simulated import photo
from situations import assert_safe, matched_share

LARGE = (1024, 1024)


def known(count, **options):
    return [("5.0", photo(5, scene, reference=True, **options)) for scene in range(count)]


def test_fifty_photos_of_each_body_form_two_groups():
    pool = [photo(5, 100 + 50 * body + n, body=body) for body in (0, 1) for n in range(50)]
    findings, _ = triage_photos(pool, known(3))
    assert_safe(findings)
    assert matched_share(findings, {"5.0"}) >= 0.95
    assert {f.verdict for f in findings[50:]} == {"no_match"}
    assert sum(f.group == "g2" for f in findings[50:]) >= 47


@pytest.mark.parametrize("references", [1, 5])
def test_unknown_body_alone_in_the_pool_is_not_drawn_to_the_known_one(references):
    findings, _ = triage_photos([photo(5, 150 + n, body=1) for n in range(50)], known(references))
    assert all(finding.verdict != "match" for finding in findings)


def test_lone_photo_over_the_threshold_is_held_back_by_its_expected_score():
    twin = photo(5, 30, body=1, size=LARGE, flat=True)
    (finding,), gallery = triage_photos([twin], known(5, size=LARGE, flat=True))
    assert finding.pce > gallery.thresholds.match**2
    assert finding.verdict == "inconclusive"
    assert "second body" in finding.reason


@pytest.mark.parametrize("model", [0, 4])
def test_one_bright_reference_does_not_match_one_bright_photo_of_its_twin(model):
    def judged(body, scene):
        known = [("own", photo(model, 0, reference=True, size=LARGE, flat=True))]
        (finding,), _ = triage_photos(
            [photo(model, scene, body=body, size=LARGE, flat=True)], known
        )
        return finding.verdict

    assert judged(0, 1) == "match"
    assert {judged(1, scene) for scene in range(50, 54)} == {"inconclusive"}


def test_two_known_bodies_each_get_their_own_photos():
    second = [("5.1", photo(5, 10 + n, body=1, reference=True)) for n in range(3)]
    pool = [photo(5, 100 + 50 * body + n, body=body) for body in (0, 1) for n in range(6)]
    findings, _ = triage_photos(pool, known(3) + second)
    assert [f.camera for f in findings] == ["5.0"] * 6 + ["5.1"] * 6


@pytest.mark.parametrize("flat_references", [True, False])
@pytest.mark.parametrize("references", [1, 2, 4])
def test_bright_flat_fields_of_the_unknown_body_do_not_start_an_avalanche(
    references, flat_references
):
    twins = [photo(0, 300 + n, body=1, flat=n % 3 == 0) for n in range(24)]
    own = [("0.0", photo(0, n, reference=True, flat=flat_references)) for n in range(references)]
    findings, _ = triage_photos(twins, own)
    assert all(finding.verdict != "match" for finding in findings)


@pytest.mark.parametrize("model", [0, 7])
def test_lone_flat_field_of_the_twin_does_not_match_a_lone_flat_reference(model):
    def flat(body, number):
        return photo(model, 100 * model + 10 * body + number, body=body, flat=True)

    for reference in range(3):
        pool = [flat(0, 3), *(flat(1, number) for number in range(4))]
        gallery = triage_photos([], [("known", flat(0, reference))])[1]
        assert [finding.camera for finding in judge(pool, gallery)] == ["known", "", "", "", ""]
