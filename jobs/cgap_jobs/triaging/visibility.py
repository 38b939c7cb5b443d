"""Make sure that workers see the case and the files that this process sees."""

import posixpath
import secrets
from collections.abc import Sequence
from functools import partial

from cgap.errors import CgapError
from cgap_jobs.case.folder import FORMAT, WORK, Case
from cgap_jobs.execution.runner import InProcess, Runner
from cgap_jobs.storage import FileInfo
from cgap_jobs.storage.archives import open_file

SAMPLED_FOLDERS = 16
ADVICE = "mount it at the same path on every node, or put it on S3"


def check_nodes(case: Case, files: Sequence[FileInfo], runner: Runner) -> None:
    """Before the work, with one file from each of some folders."""
    if isinstance(runner, InProcess):
        return
    folders = list({posixpath.dirname(f.path): f for f in files if not f.problem}.values())
    sample = folders[:: len(folders) // SAMPLED_FOLDERS + 1] + folders[-1:]
    # A fresh name tells the case itself from a copy at the same path.
    case.write(marker := f"{WORK}/{secrets.token_hex(8)}", b"")
    runner.on_other_nodes(partial(_check, case, marker, [f for f in sample if _opens(f)]))


def check_case(case: Case, name: str = FORMAT) -> None:
    """On a worker, also one that joined after the start."""
    # Listing first makes a network file system forget what it has cached of the folder.
    if posixpath.basename(name) not in case.names(posixpath.dirname(name)):
        raise CgapError(f"workers cannot see the case {case.location}; {ADVICE}")


def check_unopened(files: Sequence[FileInfo], runner: Runner) -> None:
    """Files that a worker could not open are `unreadable` only if this process fails too."""
    if not isinstance(runner, InProcess):
        for file in files:
            if not file.problem and _opens(file, whole=True):
                raise _unseen(file)


def _check(case: Case, marker: str, files: Sequence[FileInfo]) -> None:
    check_case(case, marker)
    for file in files:
        if not _opens(file):
            raise _unseen(file)


def _opens(file: FileInfo, *, whole: bool = False) -> bool:
    try:
        with open_file(file.path) as stream:
            while whole and stream.read(1 << 20):  # a bad sector may lie anywhere
                pass
    except OSError:
        return False
    return True


def _unseen(file: FileInfo) -> CgapError:
    return CgapError(f"workers cannot see {file.path}; {ADVICE}")
