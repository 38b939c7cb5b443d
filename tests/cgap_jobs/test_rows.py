import os
import pickle
import tracemalloc

import pytest

from cgap_jobs.case.index import Record
from cgap_jobs.rows import Rows, in_path_order
from cgap_jobs.storage import FileInfo
from cgap_jobs.triaging.indexing import PoolIndex

FILES = [FileInfo(path, 1, "v") for path in ("b", os.fsdecode(b"\xe9"), "\uffff", "a", "é")]


def test_rows_behave_as_a_list_and_a_slice_travels_alone():
    rows = Rows(FileInfo._make, FILES)
    assert list(rows) == FILES and rows[-1].path == "é" and list(rows[1:][::2]) == FILES[1::2]
    assert pickle.loads(pickle.dumps(rows[1:3])) == FILES[1:3]
    with pytest.raises(IndexError):
        rows[len(FILES)]


def test_the_last_row_of_a_path_counts():
    newer = FileInfo("b", 2, "w")
    assert list(in_path_order(FileInfo._make, [*FILES, newer])) == sorted([*FILES[1:], newer])


def test_an_index_holds_under_800_bytes_for_a_file():
    def record(file):
        facts = f"{file.size:064x}", 4000, 3000, "", "", "Model X100"
        return Record(*file[:3], *facts, "0" * 16, file.size, 9000, 9100, file.size)

    listing = (FileInfo(f"/evidence/drive/{n:040}.jpg", n, f"{n:039}") for n in range(5000))
    tracemalloc.start()
    try:
        files = in_path_order(FileInfo._make, listing)
        stored = Rows(Record._make, map(record, files))
        index = PoolIndex(None, files, stored, Rows(tuple, ((r.path, r.sha256) for r in stored)))
        assert tracemalloc.get_traced_memory()[0] < 800 * len(index)
    finally:
        tracemalloc.stop()
