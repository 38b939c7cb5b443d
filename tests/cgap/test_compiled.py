import os
import subprocess
import sys

import pytest

MODULE = """
from cgap.compiled import kernel

@kernel
def twice(x):
    return 2 * x

print(twice(21))
"""


@pytest.mark.parametrize("mode", [0o700, 0o777])
def test_kernels_run_where_neither_installation_nor_home_can_be_written(tmp_path, mode):
    (module := tmp_path / "module.py").write_text(MODULE)
    # A file in the place of a folder also stops root.
    (blocked := tmp_path / "__pycache__").touch()
    (private := tmp_path / f"cgap-{os.getuid()}").mkdir()
    private.chmod(mode)
    settings = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    settings = os.environ | settings | {"TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, module], env=settings) == b"42\n"
    assert any(private.rglob("*.nbi")) == (mode == 0o700)
