"""Let a network move `closest`, and nothing else in the results."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from cgap.verdicts.findings import Finding
from cgap_jobs.case.finished import Pool
from cgap_jobs.case.folder import Case
from cgap_jobs.case.model import StoredModel
from cgap_jobs.case.tables import ROW_GROUP, finding_in
from cgap_jobs.execution.runner import Runner
from cgap_jobs.progress import progress_bar
from cgap_jobs.triaging.judging import find_leads

OF_CLOSEST = ("closest", "pce", "rotation", "pce_references")


def with_new_leads(
    case: Case, results: pa.Table, pool: Pool, model: StoredModel, runner: Runner, *, progress: bool
) -> Iterator[Finding]:
    """Where sensor noise names a camera, even a disputed one, that stays the closest."""
    verdicts = results["verdict"].to_pylist()
    open_ = [r if v == "no_match" else None for r, v in zip(pool.records, verdicts, strict=True)]
    records = list(filter(None, open_))
    rows = (row for batch in results.to_batches(ROW_GROUP) for row in batch.to_pylist())
    with (
        progress_bar("Closest", len(records), show=progress) as advance,
        closing(find_leads(case, records, model, runner, advance)) as leads,
    ):
        for row, path, record in zip(rows, pool.paths, open_, strict=True):
            finding, lead = finding_in(row, path), next(leads) if record else None
            if lead and lead.closest not in ("", finding.closest):
                finding = replace(finding, **{name: getattr(lead, name) for name in OF_CLOSEST})
            yield finding
