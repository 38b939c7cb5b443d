import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cgap.report.listing import MOST_ROWS
from cgap.report.page import render_report
from cgap.report.wording import in_words, score_text
from cgap.verdicts.findings import Finding
from cgap.verdicts.packing import unpack_gallery


def report_of(case, rows, folder, **changed):
    """Of the case's results at these rows, each as a file of its own."""
    results = pq.read_table(case / "results.parquet").take(rows)
    names = pa.array(np.arange(len(rows))).cast(pa.string())
    hashes = pa.compute.utf8_lpad(names, 64, "f")
    for name, column in ({"path": names, "sha256": hashes} | changed).items():
        results = results.set_column(results.schema.get_field_index(name), name, pa.array(column))
    gallery = unpack_gallery(pa.py_buffer((case / "fingerprints.arrow").read_bytes()))
    facts = json.loads((case / "manifest.json").read_text())
    (report := folder / "report.html").write_text(render_report(results, gallery, facts))
    return report


def test_report_of_a_million_rows_stays_small_and_keeps_a_rare_camera(
    finished_case, tmp_path, page
):
    # A crowd of matches for the first camera and of strangers, and one match for the second.
    report = report_of(finished_case, np.append(np.resize([0, 1, 2, 12, 13], 999_999), 6), tmp_path)
    assert report.stat().st_size < 2_000_000
    page.goto(report.as_uri())
    assert "600,001" in page.inner_text(".tiles")
    assert page.inner_text("#place") == f"1 to 50 of {MOST_ROWS}"
    page.click("#next")
    assert page.inner_text("#place") == f"51 to 100 of {MOST_ROWS}"
    page.fill("#filter", "camera1")
    assert page.locator("#photos .name").all_inner_texts() == ["999999"]
    page.fill("#filter", "g3")
    assert page.inner_text("#photos h3") == "Unknown camera g3 · 50 of 399,999 files"
    assert page.inner_text("#place") == "1 to 50 of 200"


def test_a_group_is_filtered_by_its_whole_name_and_copies_chain(finished_case, tmp_path, page):
    changed = {"group": ["g1", "g10", "g1", "g1"], "same_picture_as": ["", "", "0", "2"]}
    page.goto(report_of(finished_case, [0, 12, 0, 0], tmp_path, **changed).as_uri())
    page.fill("#filter", "g1")
    assert page.locator("#photos .name").all_inner_texts() == ["0", "2", "3"]
    assert page.locator(".copies .name").all_inner_texts() == ["2", "3"]


MATCH = Finding("", "", "match", "A", reason_code="match", threshold=50.0, scale=1.0)


@pytest.mark.parametrize(
    ("pce", "strength"),
    [(50, "moderate"), (149, "moderate"), (150, "strong"), (500, "very strong")],
)
def test_strength_follows_the_threshold_that_was_applied(pce, strength):
    assert in_words(replace(MATCH, pce=pce).row()).strength == strength


def test_a_transform_and_a_map_are_put_in_words():
    edited = replace(MATCH, pce=60, mirrored=True, rotation=90, scale=0.5, offset_x=4, offset_y=0)
    assert in_words(edited.row()).transform == (
        "mirrored; turned by 90°; scaled to 50%; cut at 4, 0 px from the top left"
    )
    partial = replace(MATCH, reason_code="partial_match", reason="only ?#??/..../..../....")
    assert "# carries it" in in_words(partial.row()).reason
    assert score_text(-0.04) == "0.0"
