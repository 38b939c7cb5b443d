"""The far side of `isolation`: answer calls until the caller is gone."""

import ctypes
import faulthandler
import io
import os
import pickle
import signal
import sys
import traceback
from typing import Any

IDLE_SECONDS = 60
PR_SET_PDEATHSIG = 1


def serve() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # Whatever a decoder prints must not mix with the replies.
    replies, nowhere = os.fdopen(os.dup(1), "wb"), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)

    def exit_after(seconds: float) -> None:
        # Its watchdog is a native thread, which a decoder that holds the GIL cannot block.
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)

    _load_kernels()
    reply: Any = True
    try:
        while True:
            exit_after(IDLE_SECONDS)
            pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
            function, seconds = pickle.load(sys.stdin.buffer)
            exit_after(seconds)
            try:
                reply = function(), None
            except Exception as error:
                error.add_note(traceback.format_exc())
                reply = None, error
            del function
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        os._exit(0)


def _load_kernels() -> None:
    """Now, so that compiling them counts against no file's time limit."""
    import numpy as np
    from PIL import Image

    from cgap.reading.window import SIDES
    from cgap.residuals.photo import measure

    noise = np.random.default_rng(0).integers(120, 136, (SIDES[0], SIDES[0], 3), np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "JPEG", quality=95)
    measure(file.getvalue())


if __name__ == "__main__":
    serve()
