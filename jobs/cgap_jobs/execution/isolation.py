"""Call a function in a process of its own, so that a crash or a hang in it spares the caller.

Decoders are fresh interpreters: a fork could inherit a held lock, and `multiprocessing` would run
the user's script again. This module imports none of the science, so that a decoder can be started
while its caller still loads.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Condition, Thread
from typing import Any, TypeVar

from cgap.errors import CgapError
from cgap_jobs.execution.memory import KEEP_BUFFERS

if sys.platform == "linux":
    import fcntl

Result = TypeVar("Result")

PIPE_BYTES = 1 << 20
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


class Stopped(Exception):
    """The decoder did not survive the call; the message says how it ended."""


class Decoder:
    def __init__(self) -> None:
        # With -P, no file in the current folder, which may be evidence, can pose as a module.
        command = [sys.executable, "-P", "-m", "cgap_jobs.execution.decoder_process"]
        modules = {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        settings = os.environ | ONE_THREAD | KEEP_BUFFERS | modules
        pipe = subprocess.PIPE
        start: Any = partial(subprocess.Popen, command, stdin=pipe, stdout=pipe, env=settings)
        self.process = _launcher.submit(start).result()
        self._is_ready = False
        if sys.platform == "linux":
            with suppress(PermissionError):  # a user's pipes share a quota
                fcntl.fcntl(self.process.stdin, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def wait_until_ready(self) -> None:
        # Not through the buffer, whose lock a waiting thread would hold at exit.
        self._is_ready = self._is_ready or bool(os.read(self.process.stdout.fileno(), PIPE_BYTES))

    def call(self, function: Callable[[], Any], seconds: float) -> tuple[Any, Exception | None]:
        self.wait_until_ready()
        started = time.monotonic()
        try:
            pickle.dump((function, seconds), self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = self.stop()
        if code == -signal.SIGINT:
            raise KeyboardInterrupt
        ending = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        if not self._is_ready:
            raise CgapError(f"cannot start a process to decode photos: {ending}")
        if time.monotonic() - started >= seconds:
            raise TimeoutError
        raise Stopped(f"crashed ({ending})")

    def stop(self) -> int:
        self.process.kill()
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(OSError):
                pipe.close()
        return self.process.wait()


class Decoders:
    """One for each caller at a time. A caller takes whichever is free first, so that a small job
    does not wait for one that still loads."""

    def __init__(self) -> None:
        self._idle: list[Decoder] = []
        self._loading = self._waiting = 0
        self._changed = Condition()

    def start_one(self) -> None:
        with self._changed:
            if not self._idle and self._loading < max(self._waiting, 1):
                Thread(target=self._admit, args=[Decoder()], daemon=True).start()
                self._loading += 1

    def take(self) -> Decoder:
        with self._changed:
            self._waiting += 1
            try:
                while not self._idle:
                    self.start_one()
                    self._changed.wait()
                return self._idle.pop()
            finally:
                self._waiting -= 1

    def call(
        self, decoder: Decoder, function: Callable[[], Any], seconds: float
    ) -> tuple[Any, Exception | None]:
        try:
            outcome = decoder.call(function, seconds)
        except BaseException:
            decoder.stop()
            raise
        self._give_back(decoder)
        return outcome

    def stop_idle(self) -> None:
        with self._changed:
            while self._idle:
                self._idle.pop().stop()

    def _admit(self, decoder: Decoder) -> None:
        decoder.wait_until_ready()
        with self._changed:
            self._loading -= 1
            self._give_back(decoder)

    def _give_back(self, decoder: Decoder) -> None:
        with self._changed:
            self._idle.append(decoder)
            self._changed.notify_all()


_kinds: dict[str, Decoders] = {}
# Linux ends a decoder with the thread that started it, so that thread must last.
_launcher = ThreadPoolExecutor(1)


def start_decoder() -> None:
    """Have a decoder loading by the time that one is needed."""
    _kinds.setdefault("", Decoders()).start_one()


def isolated(function: Callable[[], Result], *, seconds: float, kind: str = "") -> Result:
    """The result of `function`, or its error, or `Stopped`. Each `kind` has its own decoders."""
    decoders = _kinds.setdefault(kind, Decoders())
    try:
        try:
            result, error = decoders.call(decoders.take(), function, seconds)
        except Stopped:
            # The cause may have been an earlier call, a long idle time, or something outside.
            result, error = decoders.call(Decoder(), function, seconds)
    except TimeoutError:
        raise Stopped(f"did not finish in {seconds:.0f} s") from None
    if error:
        raise error
    return result


@atexit.register
def stop_decoders() -> None:
    """Free the memory of the decoders that are not at work."""
    for decoders in list(_kinds.values()):
        decoders.stop_idle()


def _forget_decoders() -> None:
    global _launcher
    _kinds.clear()
    _launcher = ThreadPoolExecutor(1)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_decoders)
