import os

import pytest

from simulated import jpeg

# Every new interpreter gets a JPEG decoder with two bugs, set off by a file's last bytes.
BUGGY_DECODER = """
import ctypes, os, resource
from PIL import JpegImagePlugin

def buggy(image, real=JpegImagePlugin.JpegImageFile._open):
    data = image.fp.getvalue()
    if data.endswith(b"crash"):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    if data.endswith(b"hang"):
        open(os.path.dirname(__file__) + f"/hung-{os.getpid()}", "w").close()
        while True:
            ctypes.PyDLL(None).pause()  # holds the GIL
    real(image)

JpegImagePlugin.JpegImageFile._open = buggy
"""


@pytest.fixture
def buggy(tmp_path):
    """The environment for a process with that decoder; `crash.jpg` and `hang.jpg` lie in `bad`."""
    (tmp_path / "sitecustomize.py").write_text(BUGGY_DECODER)
    (tmp_path / "bad").mkdir()
    for bug in ("crash", "hang"):
        (tmp_path / "bad" / f"{bug}.jpg").write_bytes(jpeg(2, 250) + bug.encode())
    return os.environ | {"PYTHONPATH": str(tmp_path)}
