import pytest

import cgap_jobs
from cgap.errors import CgapError
from cgap_serve.snapshot import Snapshot


def test_a_half_written_case_is_never_taken(own_case, collection):
    serving = Snapshot(str(own_case))
    assert serving.latest() is serving
    manifest = own_case / "manifest.json"
    before = manifest.read_bytes()
    cgap_jobs.triage(collection[0] / "camera0_0.jpg", own_case, known=collection[1], replace=True)
    after = manifest.read_bytes()

    manifest.write_bytes(before)  # as if the run had not yet written its last file
    assert serving.latest() is serving
    with pytest.raises(CgapError, match=r"fingerprints\.arrow is not the file"):
        Snapshot(str(own_case))

    manifest.write_bytes(after)
    assert serving.latest().version != serving.version


def test_edited_results_do_not_stop_it(own_case):
    (own_case / "results.csv").write_text("saved again by a spreadsheet")
    cameras = Snapshot(str(own_case)).describe()["cameras"]
    assert cameras == [{"camera": f"camera{n}", "searched": True, "references": 3} for n in (0, 1)]
