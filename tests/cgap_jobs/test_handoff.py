"""Verification and match sheets."""

import os
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

import cgap_jobs
from cgap.errors import CgapError
from simulated import jpeg, picture, run_cgap, saved, write_collection


def test_verify_names_every_file_that_changed(tmp_path):
    pool, known = write_collection(tmp_path, cameras=2, photos=2)
    case = tmp_path / "case"
    cgap_jobs.triage(pool, case, known=known)
    assert "no changes" in run_cgap("verify", case).stdout
    edited, shard = pool / "camera0_0.jpg", next((case / "index").glob("*.codes"))
    for file in (edited, known / "camera1/0.jpg", case / "results.csv", shard):
        facts, data = file.stat(), bytearray(file.read_bytes())
        data[100] ^= 1
        file.write_bytes(data)
        os.utime(file, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    (pool / "camera1_1.jpg").rename(pool / "renamed.jpg")
    (case / "results.parquet").unlink()
    done = run_cgap("verify", case, check=False)
    assert done.returncode == 1
    assert set(done.stdout.splitlines()[:-2]) == {
        f"evidence {edited}: changed",
        f"evidence {pool}/camera1_1.jpg: missing",
        f"evidence {pool}/renamed.jpg: new",
        f"reference {known}/camera1/0.jpg: changed",
        f"output {case}/results.csv: changed",
        f"output {case}/results.parquet: missing",
        f"output {shard}: changed",
    }


@pytest.fixture(scope="module")
def signed_case(collection, tmp_path_factory):
    root = tmp_path_factory.mktemp("signed")
    pool = shutil.copytree(collection[0], root / "pool")
    (pool / "<img src=x onerror=alert(1)>.jpg").write_bytes(jpeg(0, 60))
    (pool / "<b>bad.jpg").write_bytes(b"")
    shrunk = picture(0, 61, flat=True).resize((420, 420), Image.Resampling.LANCZOS)
    (pool / "shrunk.jpg").write_bytes(saved(shrunk))
    options = {"known": collection[1], "case_number": "2027/14", "examiner": "A. <i>Okafor"}
    cgap_jobs.triage(pool, root / "case", **options)
    cgap_jobs.triage(pool, root / "case", known=collection[1])  # a rerun keeps the signature
    return root / "case"


def test_report_works_in_a_browser_keeps_names_as_text_and_prints(signed_case, page):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.goto((signed_case / "report.html").as_uri())
    assert "Case 2027/14 · Examiner A. <i>Okafor" in page.inner_text("body")
    assert page.locator("#photos tr").count() == 21
    assert "<b>bad.jpg" in page.inner_text("#unusable")
    page.fill("#filter", "onerror")
    assert "<img src=x onerror=alert(1)>.jpg" in page.inner_text("#photos")
    assert page.locator("#photos tr").count() == 1 and page.locator("img").count() == 0
    assert 1 <= len(re.findall(rb"/Type /Page\b", page.pdf())) <= 4
    assert len(requests) == 1 and not errors


def test_sheet_shows_the_peak_and_the_other_photos_behind_the_fingerprint(signed_case, page):
    sheets = {
        Path(sheet).name.split(".")[0]: Path(sheet) for sheet in cgap_jobs.write_sheets(signed_case)
    }
    assert len(sheets) == 14
    for name, behind in (("camera0_0", 9), ("shrunk", 10)):
        page.goto(sheets[name].as_uri())
        assert page.locator("#members tbody tr").count() == behind
        assert name not in page.inner_text("#members")
        tops = page.eval_on_selector_all("path", "paths => paths.map(p => p.getBBox().y)")
        assert tops.index(min(tops)) == len(tops) // 2
    with pytest.raises(CgapError, match="not a match"):
        cgap_jobs.write_sheets(signed_case, [signed_case.parent / "pool/camera2_0.jpg"])


@pytest.mark.parametrize("folder", ["case/sheets", "elsewhere"])
def test_sheets_that_no_longer_hold_are_removed_and_no_other_file(tmp_path, folder):
    pool, known = write_collection(tmp_path, cameras=2, photos=1)
    (pool / "camera0_0.jpg").rename(photo := pool / ("\U00020000" * 60 + ".jpg"))
    case, out = tmp_path / "case", tmp_path / folder
    cgap_jobs.triage(pool, case, known=known)
    kept, stale = map(Path, cgap_jobs.write_sheets(case, out=out))
    (theirs := out / "notes.0123abcd.html").write_text("notes")
    photo.write_bytes(jpeg(2, 99))
    cgap_jobs.triage(pool, case)
    outdated = [("output", str(stale), "no longer holds")] if out.parent == case else []
    assert cgap_jobs.verify(case).changes == outdated
    cgap_jobs.write_sheets(case, out=out)
    assert set(out.glob("*.html")) == {kept, theirs}
    assert cgap_jobs.verify(case).changes == []


def test_verify_covers_the_sheets_also_after_a_later_run(own_case, collection):
    edited, lost, *_ = map(Path, cgap_jobs.write_sheets(own_case))
    edited.write_text("edited")
    lost.unlink()
    cgap_jobs.triage(collection[0], own_case)
    assert cgap_jobs.verify(own_case).changes == [
        ("output", str(edited), "changed"),
        ("output", str(lost), "missing"),
    ]
