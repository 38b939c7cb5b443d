import gzip
import io
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cgap_jobs
from cgap.errors import CgapError
from cgap_jobs.storage import archives
from cgap_jobs.storage.archives import open_file
from cgap_jobs.triaging.pool import list_files, measure_file
from files import zipped


def tarred(members, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, data in members:
            entry = tarfile.TarInfo(name)
            if isinstance(data, str):
                entry.type, entry.linkname, data = tarfile.SYMTYPE, data, b""
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def contents(folder):
    return {
        file.path.removeprefix(f"{folder}/"): file.problem or open_file(file.path).read()
        for file in list_files([folder])
    }


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_archive_gives_the_results_of_its_folder(collection, finished_case, tmp_path, kind):
    archive = shutil.move(
        shutil.make_archive(tmp_path / "a", kind, collection[0]), tmp_path / "seized"
    )
    rows = cgap_jobs.triage(archive, tmp_path / "case", known=collection[1]).results.to_pylist()
    expected = cgap_jobs.identify(finished_case, collection[0])
    assert [(r["sha256"], r["camera"], r["md5"]) for r in rows] == [
        (finding.sha256, finding.camera, finding.md5) for finding in expected
    ]
    assert rows[0]["path"] == f"{archive}!/camera0_0.jpg"
    assert cgap_jobs.verify(tmp_path / "case").changes == []


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_odd_members_are_listed_and_lead_nowhere(tmp_path):
    (tmp_path / "Wow!").mkdir()
    (tmp_path / "Wow!/a").write_bytes(b"plain")
    (tmp_path / "fake.zip").write_bytes(b"no archive")
    (tmp_path / "a.zip").write_bytes(zipped([("../up", b"1"), ("x!/y", b"2"), ("x!/y", b"3")]))
    (tmp_path / "b.tar").write_bytes(tarred([("link", "../Wow!/a"), ("/abs", b"4")]))
    assert contents(tmp_path) == {
        "Wow!/a": b"plain",
        "fake.zip": b"no archive",
        "a.zip!/../up": b"1",
        "a.zip!/x!/y": b"2",
        "a.zip!/x!/y;2": b"3",
        "b.tar!//abs": b"4",
        "b.tar!/link": "not a regular file",
    }


def test_nesting_stops_at_its_limit(tmp_path):
    third = zipped([("c", b"3"), ("d.zip", zipped([("d", b"4")]))])
    (tmp_path / "a.zip").write_bytes(zipped([("b.tgz", tarred([("c.zip", third)], "w:gz"))]))
    assert contents(tmp_path) == {
        "a.zip!/b.tgz!/c.zip!/c": b"3",
        "a.zip!/b.tgz!/c.zip!/d.zip": "archives are opened only 3 deep",
    }


def test_archive_that_grows_too_much_is_refused_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "SPARE_BYTES", 100_000)
    zeros = [("zeros", bytes(1_000_000))]
    (tmp_path / "a.zip").write_bytes(zipped(zeros))
    (tmp_path / "b.tar.gz").write_bytes(tarred(zeros, "w:gz"))
    inner = zipped([("zeros", bytes(90_000))])
    (tmp_path / "c.zip").write_bytes(zipped([(f"{n}.zip", inner) for n in range(3)]))
    found = contents(tmp_path)
    assert all("its limit" in found[name] for name in ("a.zip", "b.tar.gz", "c.zip!/2.zip"))


def test_archive_that_is_cut_short_keeps_its_whole_members_and_gets_a_row(tmp_path):
    data = tarred([("a", b"1" * 600), ("b", b"2" * 5000)])
    (tmp_path / "a.tar").write_bytes(data[:3000])
    rows = {file.path.rpartition("/")[2]: measure_file(file) for file in list_files([tmp_path])}
    assert rows["a"].sha256 and "damaged" in rows["b"].reason and "damaged" in rows["a.tar"].reason


@pytest.mark.parametrize("mode", ["plain", "gzip"])
@pytest.mark.parametrize("lost", [0, 2, 9])
def test_damaged_tar_header_costs_one_file_and_gives_a_row(tmp_path, lost, mode):
    data = bytearray(tarred([(str(n), b"%d" % n * 600) for n in range(10)]))
    data[lost * 1536 + 3] ^= 1
    (tmp_path / "a.tar").write_bytes(gzip.compress(data) if mode == "gzip" else data)
    found = contents(tmp_path)
    assert f"first at byte {lost * 1536:,}" in found.pop("a.tar")
    assert found == {f"a.tar!/{n}": b"%d" % n * 600 for n in range(10) if n != lost}


def test_tar_that_is_cut_between_two_files_gets_a_row(tmp_path):
    (tmp_path / "a.tar").write_bytes(tarred([("a", b"1"), ("b", b"2")])[:1024])
    assert "files may be lost" in contents(tmp_path)["a.tar"]


def test_full_temporary_folder_stops_the_run(tmp_path, monkeypatch):
    (tmp_path / "a.tgz").write_bytes(tarred([("a", b"1" * 9000)], "w:gz"))
    monkeypatch.setattr(archives, "IN_MEMORY_BYTES", 100)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("w+b"))  # noqa: SIM115
    with pytest.raises(CgapError, match="temporary folder: No space left"):
        cgap_jobs.triage(tmp_path / "a.tgz", tmp_path / "case")


@given(st.sampled_from(["zip", "tgz", "tar"]), st.integers(2, 10**6), st.integers(0, 255))
def test_damage_anywhere_gives_rows_not_errors(tmp_path_factory, kind, place, value):
    members = [("a", b"first" * 50), ("b", b"second" * 50)]
    made = {"zip": zipped(members), "tgz": tarred(members, "w:gz"), "tar": tarred(members)[:2048]}
    data = bytearray(made[kind])
    data[place % len(data)] = value
    (file := tmp_path_factory.mktemp("damaged") / f"a.{kind}").write_bytes(data)
    photos = [measure_file(member) for member in list_files([file])]
    assert photos and all(photo.failure == "unreadable" and photo.reason for photo in photos)
