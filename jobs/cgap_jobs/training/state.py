"""Where Ray keeps a run's checkpoints. It unpickles what it finds there, so never in a case."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pyarrow import ArrowException
from pyarrow.fs import FileSystem

from cgap.errors import CgapError
from cgap.private_folder import private_folder
from cgap_jobs.case.folder import Case

RETRIES = 3


class RunState(NamedTuple):
    root: str
    name: str

    @property
    def location(self) -> str:
        return f"{self.root}/{self.name}"

    def failure(self, error: BaseException) -> CgapError:
        """Ray's messages hold a worker's whole traceback, which ends with the cause."""
        cause = str(error).strip().splitlines()[-1:] or [type(error).__name__]
        return CgapError(
            f"training failed: {cause[0]}; the same command goes on from {self.location}"
        )


@contextmanager
def run_state(case: Case, root: str | None, identity: object) -> Iterator[RunState]:
    """The same case and `identity` find an unfinished run again. A finished one is deleted."""
    root = (root or str(_default_root())).rstrip("/")
    root = root if "://" in root else str(Path(root).resolve())
    inside = case.location if "://" in case.location else str(Path(case.location).resolve())
    if f"{root}/".startswith(f"{inside}/"):
        raise CgapError(f"{root} lies inside the case; name a folder outside it with `--state`")
    digest = hashlib.sha256(ascii((case.location, identity)).encode()).hexdigest()
    state = RunState(root, f"cgap-{digest[:16]}")
    try:
        if "://" not in root:
            Path(state.location).mkdir(mode=0o700, parents=True, exist_ok=True)
        filesystem, path = FileSystem.from_uri(state.location)
    except (OSError, ArrowException) as error:
        raise CgapError(f"cannot keep checkpoints in {root}: {error}") from error
    yield state
    filesystem.delete_dir(path)


def _default_root() -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cgap" / "runs"
    with suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        return root if os.access(root, os.W_OK) else private_folder("runs")
    return root
