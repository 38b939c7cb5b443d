"""`cgap compare`: two photos, and no case."""

from functools import partial

from cgap.defaults import FALSE_MATCH_RATE
from cgap.errors import CgapError
from cgap.pipeline import compare_photos
from cgap.verdicts.findings import Finding
from cgap_jobs.case.folder import Location
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.storage import FileInfo
from cgap_jobs.triaging.pool import list_files, measure_file


def compare(
    first: Location, second: Location, *, false_match_rate: float = FALSE_MATCH_RATE
) -> Finding:
    """Did one camera take both? `path` is one of them, and lies in the other, `closest`."""
    files = [_only_file(first), _only_file(second)]
    one, other = InProcess().map(partial(measure_file, reference=True), files)
    return compare_photos(one, other, false_match_rate)


def _only_file(location: Location) -> FileInfo:
    files = list(list_files([location], confined=True))
    if len(files) != 1:
        raise CgapError(f"{location} holds {len(files)} files; name one photo")
    return files[0]
