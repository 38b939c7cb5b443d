"""Pictures for a report that was asked to hold them."""

from collections.abc import Sequence

import pyarrow as pa

from cgap.errors import CgapError
from cgap.report.listing import Thumbnails
from cgap.report.thumbnail import thumbnail
from cgap.text import unspelled
from cgap_jobs.case.roots import Roots
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.triaging.evidence import decode_apart, read_evidence


def thumbnails_of(results: pa.Table, today: Roots) -> Thumbnails:
    """A file that is gone, has changed or cannot be decoded gets none."""

    def of_row(number: int) -> str:
        path, sha256 = (results[name][number].as_py() for name in ("path", "sha256"))
        try:
            return decode_apart(thumbnail, read_evidence(today(unspelled(path)), sha256))
        except CgapError:
            return ""

    def of_rows(numbers: Sequence[int]) -> list[str]:
        return list(InProcess().map(of_row, numbers))

    return of_rows
