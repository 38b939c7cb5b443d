import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from cgap.errors import CgapError
from cgap_jobs.storage import StoreError, s3_lock, store_for

HOLD = """
import sys
from cgap_jobs.storage import store_for
with store_for(sys.argv[1]).lock(sys.argv[1]):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=["local", "s3"])
def lock(request, tmp_path):
    return (
        f"{tmp_path if request.param == 'local' else request.getfixturevalue('bucket')}/case/lock"
    )


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(s3_lock, "RENEW_SECONDS", 0.2)
    monkeypatch.setattr(s3_lock, "LEASE_SECONDS", 2.5)


def test_only_one_of_many_gets_it(lock):
    def attempt(_):
        with suppress(CgapError):
            held.enter_context(store_for(lock).lock(lock))
            return True

    with ExitStack() as held, ThreadPoolExecutor(6) as pool:
        assert list(pool.map(attempt, range(6))).count(True) == 1


def test_a_run_killed_on_this_machine_frees_it_at_once(lock, monkeypatch):
    monkeypatch.setattr(s3_lock, "LEASE_SECONDS", 1e9)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, lock], **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(CgapError, match="another run"), store_for(lock).lock(lock):
            pass
        holder.kill()
    for _ in range(2):
        with store_for(lock).lock(lock):
            assert store_for(lock).is_file(lock)


def test_a_live_run_elsewhere_keeps_it_past_the_lease(bucket, short_lease, monkeypatch, tmp_path):
    store, lock = store_for(bucket), f"{bucket}/case/lock"
    with store.lock(lock):
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        time.sleep(4)
        with pytest.raises(CgapError, match="another run"), store.lock(lock):
            pass
    assert not store.is_file(lock)


def test_a_silent_run_elsewhere_loses_it(bucket, short_lease):
    store, lock = store_for(bucket), f"{bucket}/case/lock"
    silent = s3_lock.Lease(lock)
    silent.acquire()
    with store.lock(lock), pytest.raises(StoreError, match="another took over"):
        silent.renew()


def test_a_run_that_lost_it_writes_nothing(bucket, put, monkeypatch):
    store, lock = store_for(bucket), f"{bucket}/case/lock"
    with store.lock(lock):
        put(lock, b"another run's")
        monkeypatch.setattr(s3_lock, "LEASE_SECONDS", 0)
        with pytest.raises(StoreError, match="another took over"):
            put(f"{bucket}/case/results.csv", b"stale")
    assert [store.read(file.path).to_pybytes() for file in store.walk(bucket)] == [b"another run's"]


def test_a_server_without_conditional_writes_is_refused(bucket, inject):
    inject(lambda request: request.pop("HTTP_IF_NONE_MATCH", None) and None)
    with pytest.raises(StoreError, match="conditional"), store_for(bucket).lock(f"{bucket}/c/lock"):
        pass
