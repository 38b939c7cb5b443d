import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cgap.report.page import MOST_ROWS, render_report
from cgap.verdicts.packing import unpack_gallery


def test_report_of_a_million_rows_stays_small_and_keeps_a_rare_camera(
    finished_case, tmp_path, page
):
    results = pq.read_table(finished_case / "results.parquet")
    # A crowd of matches for the first camera and of strangers, and one match for the second.
    rows = np.append(np.resize([0, 1, 2, 12, 13], 999_999), 6)
    results = results.take(rows).set_column(0, "path", pa.array(np.arange(len(rows)).astype(str)))
    gallery = unpack_gallery(pa.py_buffer((finished_case / "fingerprints.arrow").read_bytes()))
    facts = json.loads((finished_case / "manifest.json").read_text())
    (report := tmp_path / "report.html").write_text(render_report(results, gallery, facts))
    assert report.stat().st_size < 2_000_000
    page.goto(report.as_uri())
    assert "600,001" in page.inner_text(".tiles")
    assert page.inner_text("#place") == f"1 to 50 of {MOST_ROWS}"
    page.click("#next")
    assert page.inner_text("#place") == f"51 to 100 of {MOST_ROWS}"
    page.fill("#filter", "camera1")
    assert page.inner_text("#photos td") == "999999"
