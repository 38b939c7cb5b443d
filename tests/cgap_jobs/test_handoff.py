"""Verification, the report and the sheets."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import cgap_jobs
from cgap.errors import CgapError
from cgap.verdicts.peaks import RADIUS
from printing import assert_numbered, assert_whole, fits_a_phone, printed
from simulated import jpeg, picture, read_rows, run_cgap, saved, write_collection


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


CASE_NUMBER = '2027/14 "</style>\\'
LONG = "exhibits_from_the_search_of_the_second_floor_" * 3
MARKUP = "<img src=x onerror=alert(1)>.jpg"


@pytest.fixture(scope="module")
def signed_case(collection, tmp_path_factory):
    """With long paths, edited photos, a misfiled reference and one of another size."""
    root = tmp_path_factory.mktemp("signed")
    pool = shutil.copytree(collection[0], root / "pool")
    known = shutil.copytree(collection[1], root / LONG / "known")
    (known / "camera0/misfiled.jpg").write_bytes(jpeg(2, 200))
    (known / "camera1/wide.jpg").write_bytes(jpeg(1, 103, size=(640, 256)))
    shrunk = picture(0, 61, flat=True).resize((420, 420), Image.Resampling.LANCZOS)
    collage, exif = picture(0, 62, flat=True), Image.Exif()
    collage.paste(picture(7, 63).crop((0, 0, 256, 512)))
    exif[ExifTags.Base.Model] = "Snap 7"
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2026:03:14 09:26:53"}
    files = {
        MARKUP: jpeg(0, 60),
        "<b>bad.jpg": b"",
        "shrunk.jpg": saved(shrunk, exif=exif),
        "crop.png": saved(picture(1, 64, flat=True).crop((40, 24, 488, 440)), "PNG"),
        "collage.png": saved(collage, "PNG"),
        f"{LONG}.jpg": (known / "camera0/0.jpg").read_bytes(),
        "twin.jpg": (pool / "camera1_0.jpg").read_bytes(),
        "stranger.jpg": jpeg(7, 902),
    }
    for name, data in files.items():
        (pool / name).write_bytes(data)
    options = {"known": known, "case_number": CASE_NUMBER, "examiner": "A. <i>Okafor"}
    cgap_jobs.triage(pool, root / "case", **options)
    cgap_jobs.triage(pool, root / "case")  # a rerun keeps the signature
    assert len(cgap_jobs.write_sheets(root / "case", every_verdict=True)) == 26
    return root / "case"


@pytest.fixture(scope="module")
def rows(signed_case):
    return {Path(row["path"]).name: row for row in read_rows(signed_case / "results.csv")}


def listed(page):
    return set(page.locator("#photos .name").all_text_contents())


def test_report_lists_photos_under_their_camera_and_prints_them_whole(signed_case, rows, page):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.goto((signed_case / "report.html").as_uri())
    text = page.inner_text("body")
    assert f"Case {CASE_NUMBER} · Examiner A. <i>Okafor" in text
    assert not re.search(r"(?i)pseudo|\bround\b|-0\.0\b|\dT\d\d:", text)
    assert listed(page) == set(rows) and page.locator("img").count() == 0
    assert "8 files carry its sensor noise (7 distinct pictures)" in page.inner_text("#cameras")
    assert "1 file is a copy of its references" in page.inner_text("#cameras")
    assert "EXIF 2026-03-14 09:26:53 · Snap 7" in text
    assert page.locator(".copies:not([open]) .name").all_text_contents() == ["twin.jpg"]

    unknown = page.locator("#photos section", has_text="Unknown camera g3")
    assert set(unknown.locator(".name").all_inner_texts()) == {f"camera2_{n}.jpg" for n in range(6)}
    groups = [row.split()[:2] for row in page.locator("#groups tbody tr").all_inner_texts()]
    assert sorted(groups) == [["g1", "camera0"], ["g2", "camera1"], ["g3", "unknown"]]
    assert page.locator("#references .entry", has_text="Accepted: confirmed").count() == 6
    assert "Not accepted" in page.locator("#references .entry", has_text="misfiled").inner_text()

    papers = printed(page)
    assert LONG in rows[f"{LONG}.jpg"]["reason"]
    assert_whole(papers, [*rows, *(row[c] for row in rows.values() for c in ("reason", "sha256"))])
    assert_numbered(papers, f"Case {CASE_NUMBER}")
    assert fits_a_phone(page) and len(requests) == 1 and not errors


def test_a_filter_is_exact_shows_in_print_and_outlasts_a_visit_to_a_sheet(signed_case, rows, page):
    page.goto((signed_case / "report.html").as_uri())
    page.fill("#filter", "onerror")
    assert listed(page) == {MARKUP}
    page.fill("#filter", "Camera1")
    matches = {name for name, row in rows.items() if row["camera"] == "camera1"}
    assert listed(page) == matches
    assert_whole(printed(page)[:1], [f"{len(rows) - len(matches)} of 26 files are left out"])
    page.locator(".entry", has_text="crop.png").get_by_role("link").click()
    assert page.inner_text("h1") == "Match: camera1"
    page.go_back()
    assert page.input_value("#filter") == "Camera1" and listed(page) == matches


def open_sheet(page, case, stem):
    (sheet,) = (case / "sheets").glob(f"{stem}*.html")
    page.goto(sheet.as_uri())
    return page.inner_text("h1")


def test_sheet_shows_the_peak_and_the_other_photos_behind_the_fingerprint(signed_case, page):
    members = read_rows(signed_case / "fingerprints.csv")
    own = {row["path"] for row in members if row["camera"] == "camera0"}
    for name in ("camera0_0", "shrunk"):
        assert open_sheet(page, signed_case, name) == "Match: camera0"
        behind = {text.split("\n")[0] for text in page.locator("#members td").all_inner_texts()}
        assert behind == {path for path in own if name not in path}
        tops = page.eval_on_selector_all("path", "paths => paths.map(p => p.getBBox().y)")
        assert tops.index(min(tops)) == RADIUS
    with pytest.raises(CgapError, match="not in this case"):
        cgap_jobs.write_sheets(signed_case, [signed_case.parent / "pool/other.jpg"])


def test_sheets_of_every_verdict_print_whole(signed_case, rows, page):
    headlines = {
        "camera2_0.jpg": "Inconclusive",
        f"{LONG}.jpg": "Not scored: a copy",
        "stranger.jpg": "No match",
        "<b>bad.jpg": "Unreadable",
    }
    for name, headline in headlines.items():
        assert open_sheet(page, signed_case, re.sub("[<>]", "_", name)[:20]) == headline
        is_scored, papers = headline in ("Inconclusive", "No match"), printed(page)
        assert page.locator("#scores p").count() == 2 * is_scored
        assert_whole(papers, [rows[name]["path"], rows[name]["reason"], "Limits", "Signature"])
        assert_numbered(papers, f"Case {CASE_NUMBER}")
    assert open_sheet(page, signed_case, LONG[:20]) and fits_a_phone(page)


def test_sheets_show_a_raised_threshold_and_where_the_fingerprint_lacks(signed_case, rows, page):
    open_sheet(page, signed_case, "crop")
    crop, usual = rows["crop.png"], rows["camera1_1.jpg"]["threshold"]
    assert page.inner_text("#threshold").startswith(f"{crop['threshold']}, raised from")
    assert float(crop["threshold"]) > float(usual)
    assert f"{float(crop['pce_references']):,} (no other" in page.inner_text("#photo")
    open_sheet(page, signed_case, "collage")
    for mark, is_left in (("lacks", True), ("carries", False)):
        places = page.eval_on_selector_all(
            f"#map .{mark}",
            "all => all.map(r => (r.getBBox().x + 0.5) / r.ownerSVGElement.viewBox.baseVal.width)",
        )
        assert (np.median(places) < 0.5) == is_left and places


def test_without_cameras_photos_are_grouped_and_pictures_come_on_request(
    collection, tmp_path, page
):
    pool, case = sorted(collection[0].glob("camera0_*")), tmp_path / "case"
    said = run_cgap("triage", *pool, "--out", case, "--thumbnails").stdout
    page.goto((case / "report.html").as_uri())
    for text in (said, page.inner_text("body")):
        assert "Grouped; no camera was given" in text
    assert "no_match" not in said
    assert "no match" not in (page.inner_text(".tiles") + page.inner_text("#photos")).lower()
    cgap_jobs.write_sheets(case, pool[:1])
    page.reload()
    widths = page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
    assert widths == [192] * 6 and page.locator("a.sheet").count() == 1
    cgap_jobs.triage(pool, case, thumbnails=False)
    assert "data:image" not in (case / "report.html").read_text()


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


def test_sheets_do_not_hide_a_change_to_the_report(own_case, collection):
    (report := own_case / "report.html").write_text("edited")
    cgap_jobs.write_sheets(own_case, [collection[0] / "camera0_0.jpg"])
    assert cgap_jobs.verify(own_case).changes == [("output", str(report), "changed")]
