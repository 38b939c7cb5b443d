"""From a finished case to its labelled windows."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from cgap.hbsa.examples import Examples, window_of
from cgap.hbsa.labels import check_coverage, choose_labels, hold_out, trusted_references
from cgap.hbsa.patches import Pixels
from cgap.verdicts.gallery import Gallery
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import Record, load_photos
from cgap_jobs.case.measured import is_concealed
from cgap_jobs.case.references import REFERENCES, read_reference
from cgap_jobs.execution.runner import Runner
from cgap_jobs.progress import progress_bar
from cgap_jobs.triaging.evidence import is_within_reach, read_evidence
from cgap_jobs.triaging.extraction import batch_size, in_batches


def gather_examples(
    case: Case,
    gallery: Gallery,
    results: pa.Table,
    records: Sequence[Record],
    runner: Runner,
    *,
    seed: int,
    progress: bool,
) -> Examples:
    matches = results.filter(pc.field("verdict") == "match").to_batches(4096)
    rows = (row for batch in matches for row in batch.to_pylist())
    hashes = {member.sha256 for member in trusted_references(gallery)}
    concealed = {one for one in hashes if is_concealed(read_reference(case, one))}
    labels = choose_labels(gallery, rows, concealed)
    wanted = {label.sha256 for label in labels if not label.is_reference}
    sources = {record.sha256: record for record in records if record.sha256 in wanted}
    sources = {sha256: one for sha256, one in sources.items() if is_within_reach(one.path)}
    labels = [label for label in labels if label.is_reference or label.sha256 in sources]
    check_coverage(labels, gallery)
    photos = load_photos(case, sorted(sources.values(), key=lambda record: record.shard))
    held_out = hold_out(labels, gallery, photos, seed)
    files = [
        (sources[sha256].path if sha256 in sources else case.path(f"{REFERENCES}/{sha256}"), sha256)
        for sha256 in (label.sha256 for label in labels)
    ]
    windows: list[Pixels] = []
    with progress_bar("Labels", len(files), show=progress) as advance:
        for batch in runner.map(_windows, in_batches(files, batch_size(len(files), runner))):
            windows += batch
            advance(len(batch))
    return Examples(gallery.cameras, labels, windows, held_out)


def _windows(files: Sequence[tuple[str, str]]) -> list[Pixels]:
    return [window_of(read_evidence(*file)) for file in files]
