"""Turn a PDF or mail into a TAR of its files, in a process that may crash or hang."""

import errno
import io
import os
import re
import signal
import subprocess
import sys
import time
from tempfile import TemporaryFile
from typing import IO, BinaryIO

from cgap.reading.documents import MAIL, REFUSED
from cgap.reading.time_limit import decoding_seconds
from cgap_jobs.storage.spooling import CHUNK, spool

PARSER_MEMORY_BYTES = 2 << 30
IN_MEMORY_BYTES = 1 << 24
MAY_HOLD_A_FILE = re.compile(rb"name|image/|video/|application/|message/", re.IGNORECASE)


def as_tar(stream: IO[bytes], kind: str, allowance: int) -> BinaryIO | None:
    """None if it plainly holds no file. Raises `OSError` with the cause."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    # Most messages are text alone, and not worth a process.
    if kind == MAIL and size <= CHUNK and not MAY_HOLD_A_FILE.search(stream.read()):
        return None
    stream.seek(0)
    if isinstance(stream, io.FileIO):
        return _parse(stream, kind, decoding_seconds(size), allowance)
    with spool(stream, size, in_memory=1) as on_disk:
        return _parse(on_disk, kind, decoding_seconds(size), allowance)


def _parse(document: IO[bytes], kind: str, seconds: float, allowance: int) -> BinaryIO:
    # With -P, no file in the current folder, which may be evidence, can pose as a module.
    program = [sys.executable, "-P", "-m", "cgap.reading.documents"]
    command = [*program, kind, str(seconds), str(PARSER_MEMORY_BYTES)]
    settings = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    started = time.monotonic()
    with (
        TemporaryFile() as complaints,
        subprocess.Popen(
            command,
            stdin=document,
            stdout=subprocess.PIPE,
            stderr=complaints,
            env=os.environ | settings,
        ) as parser,
    ):
        assert parser.stdout
        try:
            tar = spool(parser.stdout, allowance, IN_MEMORY_BYTES)
            code = parser.wait()
        finally:
            parser.kill()
        if not code:
            return tar
        complaints.seek(max(complaints.seek(0, io.SEEK_END) - CHUNK, 0))
        last_words = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
    if code == -signal.SIGINT:
        raise KeyboardInterrupt
    if code == REFUSED:
        raise OSError(errno.EIO, last_words)
    if time.monotonic() - started >= seconds:
        raise OSError(errno.EIO, f"the parser did not finish in {seconds:.0f} s")
    ending = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    raise OSError(errno.EIO, f"the parser crashed ({ending})")
