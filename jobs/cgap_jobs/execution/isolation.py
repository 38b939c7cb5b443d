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
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from cgap.errors import CgapError

Result = TypeVar("Result")

PIPE_BYTES = 1 << 20
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Stopped(Exception):
    """The decoder did not survive the call; the message says how it ended."""


class Decoder:
    def __init__(self) -> None:
        # With -P, no file in the current folder, which may be evidence, can pose as a module.
        command = [sys.executable, "-P", "-m", "cgap_jobs.execution.decoder_process"]
        settings = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        pipe = subprocess.PIPE
        launch = _launcher.submit(subprocess.Popen, command, stdin=pipe, stdout=pipe, env=settings)
        self.process: Any = launch.result()
        self._is_ready = False
        if sys.platform == "linux":
            import fcntl

            with suppress(PermissionError):  # a user's pipes share a quota
                fcntl.fcntl(self.process.stdin, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def call(self, function: Callable[[], Any], seconds: float) -> tuple[Any, Exception | None]:
        started = time.monotonic()
        try:
            self._is_ready = self._is_ready or pickle.load(self.process.stdout)
            started = time.monotonic()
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


_idle: defaultdict[str, deque[Decoder]] = defaultdict(deque)
# Linux ends a decoder with the thread that started it, so that thread must last.
_launcher = ThreadPoolExecutor(1)


def start_decoder() -> None:
    """Have a decoder loading by the time that one is needed."""
    if not _idle[""]:
        _idle[""].append(Decoder())


def isolated(function: Callable[[], Result], *, seconds: float, kind: str = "") -> Result:
    """The result of `function`, or its error, or `Stopped`. Each `kind` has its own decoders."""
    try:
        try:
            result, error = _call(_take_decoder(kind), function, seconds, kind)
        except Stopped:
            # The cause may have been an earlier call, or something outside.
            result, error = _call(Decoder(), function, seconds, kind)
    except TimeoutError:
        raise Stopped(f"did not finish in {seconds:.0f} s") from None
    if error:
        raise error
    return result


def _take_decoder(kind: str) -> Decoder:
    with suppress(IndexError):
        while (decoder := _idle[kind].pop()).process.poll() is not None:
            decoder.stop()
        return decoder
    return Decoder()


def _call(
    decoder: Decoder, function: Callable[[], Any], seconds: float, kind: str
) -> tuple[Any, Exception | None]:
    try:
        outcome = decoder.call(function, seconds)
    except BaseException:
        decoder.stop()
        raise
    _idle[kind].append(decoder)
    return outcome


@atexit.register
def stop_decoders() -> None:
    """Free the memory of the decoders that are not at work."""
    for decoders in list(_idle.values()):
        with suppress(IndexError):
            while True:
                decoders.pop().stop()


def _forget_decoders() -> None:
    global _launcher
    _idle.clear()
    _launcher = ThreadPoolExecutor(1)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_decoders)
