"""A lock on S3: an object that only conditional writes make, renew and take over.

Its holder also locks a local file, so that a run on the same machine can tell at once whether
the holder lives. A run elsewhere watches whether the object is still renewed.
"""

import json
import secrets
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from threading import Event, Lock, Thread
from typing import NamedTuple

import filelock
from botocore.exceptions import ClientError

from cgap.errors import CgapError
from cgap_jobs.storage.interface import StoreError
from cgap_jobs.storage.s3_client import address, client, error_code, explained

RENEW_SECONDS = 5.0
LEASE_SECONDS = 45.0
CONDITION_FAILED = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")

_held: dict[str, "Lease"] = {}


class Holder(NamedTuple):
    run: str
    host: str
    etag: str
    age: float  # by the server's clock alone


class Lease:
    def __init__(self, location: str) -> None:
        self.location, self.folder = location, location.rpartition("/")[0]
        self.run = secrets.token_hex(16)
        self._etag, self._renewed, self._renewing = "", 0.0, Lock()

    def acquire(self) -> None:
        watched = ""
        while not self._write(IfNoneMatch="*"):
            holder = self._holder()
            if holder is None:
                time.sleep(RENEW_SECONDS / 10)
                continue
            witness = _witness(holder.run)
            if holder.run == self.run:
                is_free = True  # the reply to our own write was lost
            else:
                is_free = holder.age > LEASE_SECONDS or _is_abandoned(witness)
            if is_free:
                if self._write(IfMatch=holder.etag):
                    return
            elif witness.exists() or watched not in ("", holder.etag):
                raise CgapError(f"another run, on {holder.host}, is writing to {self.folder}")
            watched = holder.etag
            time.sleep(RENEW_SECONDS / 10)
        if self._write(IfNoneMatch="*"):
            client().delete_object(**address(self.location))
            raise StoreError(
                f"cannot lock {self.folder}: the server ignores conditional writes; "
                "upgrade it, or keep the case in a folder"
            )

    def renew(self, *, older_than: float = 0) -> None:
        with self._renewing, explained("lock", self.folder):
            if time.time() - self._renewed < older_than or self._write(IfMatch=self._etag):
                return
            holder = self._holder()
            if not (holder and holder.run == self.run and self._write(IfMatch=holder.etag)):
                raise StoreError(f"this run stalled, and another took over {self.folder}")

    def _write(self, **condition: str) -> bool:
        started = time.time()
        # Each body differs, so that each renewal has an ETag of its own.
        body = {"run": self.run, "host": socket.gethostname(), "renewal": secrets.token_hex(8)}
        try:
            reply = client().put_object(
                **address(self.location), Body=json.dumps(body).encode(), **condition
            )
        except ClientError as error:
            if error_code(error) in CONDITION_FAILED:
                return False
            raise
        self._etag, self._renewed = reply["ETag"], started
        return True

    def _holder(self) -> Holder | None:
        try:
            reply = client().get_object(**address(self.location))
        except ClientError as error:
            if error_code(error) == "NoSuchKey":
                return None
            raise
        try:
            body = json.loads(reply["Body"].read())
            run, host = bytes.fromhex(body["run"])[:16].hex(), str(body["host"])
        except (ValueError, KeyError, TypeError):  # such as the lock of a case copied from a folder
            run, host = "", "an unknown machine"
        now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
        return Holder(run, host, reply["ETag"], (now - reply["LastModified"]).total_seconds())


@contextmanager
def hold_lock(location: str) -> Iterator[None]:
    lease, done = Lease(location), Event()

    def keep_renewing() -> None:
        while not done.wait(RENEW_SECONDS):
            with suppress(StoreError):  # the next write raises it, if it lasts
                lease.renew()

    try:
        with filelock.FileLock(_witness(lease.run)):
            with explained("lock", lease.folder):
                lease.acquire()
            _held[lease.folder] = lease
            renewer = Thread(target=keep_renewing, daemon=True)
            renewer.start()
            try:
                yield
            finally:
                done.set()
                renewer.join()
                del _held[lease.folder]
                with suppress(StoreError), explained("unlock", lease.folder):
                    lease.renew()
                    client().delete_object(**address(location))
    finally:
        _witness(lease.run).unlink(missing_ok=True)


def confirm_lock(location: str) -> None:
    """Before a change at `location`: a holder that slept past its lease must not write."""
    for folder, lease in list(_held.items()):
        if location.startswith(f"{folder}/"):
            lease.renew(older_than=LEASE_SECONDS / 3)


def _witness(run: str) -> Path:
    return Path(tempfile.gettempdir()) / f"cgap-run-{run}.lock"


def _is_abandoned(witness: Path) -> bool:
    if not witness.exists():
        return False
    try:
        with filelock.FileLock(witness).acquire(blocking=False):
            witness.unlink(missing_ok=True)
    except (filelock.Timeout, PermissionError):
        return False
    return True
