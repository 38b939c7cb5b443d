"""The findings of files that a run could not read: nothing that was known of them is lost."""

from collections.abc import Iterator
from dataclasses import replace

from cgap.matching.decision import Reason
from cgap.verdicts.findings import Finding
from cgap_jobs.triaging.earlier import Earlier
from cgap_jobs.triaging.evidence import with_note
from cgap_jobs.triaging.indexing import PoolIndex

OUT_OF_REACH = "the file was out of reach in this run"
CARRIED_OVER = "this finding is that of an earlier run"
EARLIER_DETECTOR = "an earlier detector made it, which could name the wrong phone"


def with_absent_files(
    judged: Iterator[Finding], index: PoolIndex, earlier: Earlier
) -> Iterator[Finding]:
    """A finding for every path. `judged` has one for each record."""
    before = earlier.findings(index.absent)
    for file in index:
        if not file.is_absent:
            yield next(judged)
        elif file.record:
            old = next(before)
            yield with_note(replace(next(judged), md5=old.md5, sha1=old.sha1), OUT_OF_REACH)
        else:
            yield _carried(next(before), earlier)


def _carried(old: Finding, earlier: Earlier) -> Finding:
    finding = replace(old, reason_code=Reason.CARRIED_OVER.value)
    finding = with_note(with_note(finding, OUT_OF_REACH), CARRIED_OVER)
    return with_note(finding, EARLIER_DETECTOR) if earlier.is_outdated else finding
