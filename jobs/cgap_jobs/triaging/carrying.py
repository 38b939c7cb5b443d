"""The findings of files that a run could not read: nothing that was known of them is lost."""

from collections.abc import Container, Iterator
from dataclasses import replace

from cgap.verdicts.findings import Finding
from cgap_jobs.triaging.earlier import Earlier
from cgap_jobs.triaging.evidence import with_note
from cgap_jobs.triaging.indexing import PoolIndex

OUT_OF_REACH = "the file was out of reach in this run"
CARRIED_OVER = "this finding is that of an earlier run"


def with_absent_files(
    judged: Iterator[Finding], index: PoolIndex, earlier: Earlier, cameras: Container[str]
) -> Iterator[Finding]:
    """A finding for every path. `judged` has one for each record; `cameras` were searched."""
    for path in index.paths:
        finding = next(judged) if path in index.records else None
        if path in index.absent:
            finding = _kept(earlier.finding(path), finding, cameras)
        assert finding is not None
        yield finding


def _kept(before: Finding, now: Finding | None, cameras: Container[str]) -> Finding:
    # The index alone may not show what the whole file did.
    if now is None or (now.verdict == "no_match" and before.camera in cameras):
        return with_note(with_note(before, OUT_OF_REACH), CARRIED_OVER)
    return with_note(replace(now, md5=before.md5, sha1=before.sha1), OUT_OF_REACH)
