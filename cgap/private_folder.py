"""A place for caches where the home folder cannot be written."""

import os
import stat
import tempfile
from pathlib import Path


def private_folder(name: str) -> Path:
    """A folder in the temporary one that lasts between runs. Raises `OSError`.

    What is cached there gets unpickled, so nobody else may have made it or be able to write to it.
    """
    root = Path(tempfile.gettempdir()) / f"cgap-{os.getuid()}"
    root.mkdir(mode=0o700, exist_ok=True)
    facts = root.lstat()
    if not stat.S_ISDIR(facts.st_mode) or facts.st_uid != os.getuid() or facts.st_mode & 0o077:
        raise PermissionError(f"{root} is not private")
    (root / name).mkdir(exist_ok=True)
    return root / name
