import json
import random
import resource
from contextlib import contextmanager

import pytest

import cgap_jobs
from cgap.errors import CgapError


@contextmanager
def largest_file(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[random.Random(0).randrange(len(data))] ^= 1
    file.write_bytes(data)


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-20])


@pytest.mark.parametrize("damage", [flip_a_bit, cut_short, lambda file: file.unlink()])
@pytest.mark.parametrize("part", [".codes", ".json"])
def test_only_the_damaged_shard_is_rebuilt(collection, finished_case, own_case, part, damage):
    listing = min((own_case / "index").glob("*.json"))
    photos = len(json.loads(listing.read_text())["records"])
    damage(listing.with_suffix(part))
    cgap_jobs.triage(collection[0], own_case, known=collection[1])
    assert (own_case / "results.csv").read_bytes() == (finished_case / "results.csv").read_bytes()
    assert json.loads((own_case / "manifest.json").read_text())["inputs"]["files_read"] == photos
    assert not list((own_case / "index").glob(f"{listing.stem}*"))


def test_a_full_disk_is_named_and_running_again_finishes(collection, finished_case, tmp_path):
    case = tmp_path / "case"
    shard = max(file.stat().st_size for file in (finished_case / "index").iterdir())
    for size, failing in ((1000, "references"), (shard // 2, "index"), (shard, "work")):
        with pytest.raises(CgapError, match=f"cannot write .*/{failing}/.*: File too large"):  # noqa: SIM117
            with largest_file(size):
                cgap_jobs.triage(collection[0], case, known=collection[1])
        assert not list(case.rglob("*.partial"))
    cgap_jobs.triage(collection[0], case, known=collection[1])
    assert (case / "results.csv").read_bytes() == (finished_case / "results.csv").read_bytes()
    assert json.loads((case / "manifest.json").read_text())["inputs"]["files_read"] == 0
