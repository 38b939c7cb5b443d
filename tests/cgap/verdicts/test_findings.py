import pyarrow as pa
import pytest
from PIL import Image

from cgap.errors import CgapError
from cgap.matching.decision import Reason
from cgap.pipeline import case_search, triage_photos
from cgap.residuals.photo import measure
from cgap.simulation.camera import CameraModel, Shot
from cgap.verdicts.judging import judge
from cgap.verdicts.packing import pack_gallery, unpack_gallery
from simulated import photo, picture, saved


@pytest.fixture(scope="module")
def case():
    known = [(f"{m}.0", photo(m, 100 * m + n, reference=True)) for m in (0, 1) for n in range(2)]
    pool = [photo(m, 100 * m + 50 + n) for m in range(3) for n in range(4)] + [measure(b"")]
    return pool, *triage_photos(pool, known)


def test_verdicts_groups_and_leads(case):
    _, findings, _ = case
    assert [f.camera for f in findings] == ["0.0"] * 4 + ["1.0"] * 4 + [""] * 5
    assert [f.group for f in findings] == ["g1"] * 4 + ["g2"] * 4 + ["g3"] * 4 + [""]
    assert all(f.closest and f.pce is not None for f in findings[:-1])
    assert (findings[-1].verdict, findings[-1].closest) == ("unreadable", "")


def test_each_photo_alone_against_the_stored_gallery_gets_the_same_finding(case):
    pool, findings, gallery = case
    stored = unpack_gallery(pack_gallery(gallery))
    search = case_search([(512, 512)], gallery)
    assert [judge([one], stored, search=search)[0] for one in pool] == findings


def test_member_is_scored_without_itself(case):
    pool, findings, gallery = case
    assert pool[0].path in {member.path for member in gallery.entries[0].fingerprint.members}
    assert findings[0].pce < 3 * judge([photo(0, 55)], gallery)[0].pce


def test_damaged_gallery_is_named(case):
    with pytest.raises(CgapError, match="damaged"):
        unpack_gallery(pa.py_buffer(pack_gallery(case[2]).to_pybytes()[:-100]))


def test_lone_photo_without_references_is_no_match():
    (finding,), _ = triage_photos([photo(0, 50)])
    assert (finding.verdict, finding.group, finding.closest) == ("no_match", "", "")


def test_traces_give_the_lead_where_there_is_no_fingerprint_and_never_a_match():
    models = [CameraModel(n, prnu=0, quality=85 + 6 * n, sharpening=n / 2) for n in range(3)]

    def shot(model, scene):
        return measure(Shot(models[model].body(0), 10 * model + scene).jpeg(), f"{model}-{scene}")

    known = [(str(model), shot(model, scene)) for model in range(3) for scene in range(2)]
    findings, _ = triage_photos([shot(model, 5) for model in range(3)], known)
    assert [(f.verdict, f.closest) for f in findings] == [("no_match", str(m)) for m in range(3)]


def test_exif_neither_makes_nor_stops_a_match_but_its_disagreement_is_shown():
    def tagged(model, scene, name):
        exif = Image.Exif()
        exif[272] = name
        return measure(saved(picture(model, scene), exif=exif), f"{model}-{scene}")

    known = [("known", tagged(0, scene, "Phone A")) for scene in range(2)]
    (forged, renamed), _ = triage_photos([tagged(1, 150, "Phone A"), tagged(0, 50, "B")], known)
    assert (forged.verdict, renamed.verdict) == ("no_match", "match")
    assert renamed.disagreement == "EXIF names B, the references Phone A"


def test_only_a_plain_match_has_no_reason(case):
    assert {f.reason_code for f in case[1] if not f.reason} == {"match"}
    assert all(Reason(f.reason_code) for f in case[1]) and len(case[1][-2].reason) > 20


def test_score_against_the_references_ignores_the_rest_of_the_pool(case):
    pool, findings, _ = case
    known = [("0.0", photo(0, n, reference=True)) for n in range(2)]
    (alone,), _ = triage_photos(pool[:1], known)
    assert findings[0].pce_references == pytest.approx(alone.pce, rel=0.01)
    assert findings[0].pce > 1.3 * alone.pce
