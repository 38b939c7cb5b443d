import random
import socket

import pytest

from cgap.errors import CgapError
from cgap_jobs.storage import StoreError, s3, s3_reading, store_for
from cgap_jobs.storage.s3_client import address, client


@pytest.fixture(params=["local", "s3"])
def root(request, tmp_path):
    return str(tmp_path) if request.param == "local" else request.getfixturevalue("bucket")


def test_files_and_folders(root, put):
    store = store_for(root)
    names = ["a/1", "a/b/é +%20&#?.jpg", "a/case/x", "a/cases", "a/empty", "ab"]
    for name in names:
        put(f"{root}/{name}", b"" if name == "a/empty" else b"12345")
    assert store.children(f"{root}/a") == ["1", "b", "case", "cases", "empty"]
    assert store.children(f"{root}/none") == []
    kinds = [
        (store.is_file(p), store.is_folder(p)) for p in (f"{root}/{n}" for n in ["a", "ab", "x"])
    ]
    assert kinds == [(False, True), (True, False), (False, False)]
    found = sorted(store.walk(f"{root}/a", skip=f"{root}/a/case"))
    assert [file.path for file in found] == [f"{root}/{names[n]}" for n in (0, 1, 3, 4)]
    assert [len(store.read(file.path)) for file in found] == [5, 5, 5, 0]
    assert list(store.walk(found[0].path)) == found[:1]
    put(found[0].path, b"54321")
    assert next(store.walk(found[0].path)).version != found[0].version
    store.delete(found[0].path)
    store.delete(found[0].path)
    with pytest.raises(FileNotFoundError):
        store.open(found[0].path)


def test_any_range_reads_like_bytes(root, put, monkeypatch):
    monkeypatch.setattr(s3_reading, "RANGE_BYTES", 64)
    rng = random.Random(0)
    data, store = rng.randbytes(300), store_for(root)
    with store.open(path := put(f"{root}/file", data)) as file:
        for _ in range(20):
            start, length = rng.randrange(330), rng.choice([0, 1, rng.randrange(200)])
            file.seek(start)
            assert file.read(length) == data[start : start + length]
            assert store.read(path, start, length).to_pybytes() == data[start : start + length]
            part = store.read(path, start, length, uncached=True)
            assert part.to_pybytes() == data[start : start + length]
            assert store.read(path, start).to_pybytes() == data[start:]
        assert file.seek(-7, 2) == file.tell() == 293


def test_a_failed_write_keeps_the_old_file(root, put):
    store, path = store_for(root), put(f"{root}/file", b"old")
    with pytest.raises(ZeroDivisionError), store.create(path) as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert [store.read(file.path).to_pybytes() for file in store.walk(root)] == [b"old"]


def test_a_large_file_goes_up_in_parts(bucket, put):
    data = random.Random(0).randbytes(s3.PART_BYTES + 1000)
    store, path = store_for(bucket), put(f"{bucket}/large", data)
    assert next(store.walk(path)).version.endswith('-2"')
    assert store.read(path).to_pybytes() == data


def test_listings_go_past_one_page(bucket, put):
    client().put_object(**address(f"{bucket}/pool/"), Body=b"")
    names = [f"{number:04}" for number in range(1003)]
    for name in names:
        put(f"{bucket}/pool/{name}", b"1")
    assert store_for(bucket).children(f"{bucket}/pool") == names
    assert [file.path[-4:] for file in store_for(bucket).walk(f"{bucket}/pool")] == names


def test_a_file_replaced_while_it_is_read_is_not_mixed(bucket, put, monkeypatch):
    monkeypatch.setattr(s3_reading, "RANGE_BYTES", 4)
    file = store_for(bucket).open(put(f"{bucket}/file", b"aaaaaaaa"))
    put(f"{bucket}/file", b"bbbbbbbb")
    with pytest.raises(OSError, match="changed"):
        file.read()


@pytest.mark.parametrize("fault", [(503, "SlowDown"), "cut"])
def test_a_read_is_retried(bucket, put, inject, fault):
    path, faults = put(f"{bucket}/file", b"12345678"), [fault]
    inject(lambda request: faults.pop() if faults else None)
    assert store_for(bucket).read(path).to_pybytes() == b"12345678"
    assert not faults


def test_errors_name_their_cause(bucket, monkeypatch):
    store = store_for(bucket)
    with pytest.raises(StoreError, match="the bucket absent does not exist"):
        store.children("s3://absent/case")
    with pytest.raises(CgapError, match="names no bucket"):
        store.absolute("s3://")
    with pytest.raises(StoreError, match="Invalid bucket name"):
        store.is_file("s3://no good/x")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(StoreError, match="endpoint cannot be reached"):
            store.is_file(f"{bucket}/x")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        with pytest.raises(StoreError, match="no access key"):
            store.is_file(f"{bucket}/x")


def test_a_refused_key_is_named(bucket, inject):
    inject(lambda request: (403, "InvalidAccessKeyId"))
    with pytest.raises(StoreError, match="access key was refused"):
        store_for(bucket).is_file(f"{bucket}/x")
