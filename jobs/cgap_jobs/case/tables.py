"""The tables of a case, as CSV for spreadsheets and as Parquet for programs."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq

from cgap.text import printable, spelled, unspelled
from cgap.verdicts.findings import COLUMNS, Finding
from cgap.verdicts.gallery import Gallery
from cgap_jobs.case.folder import Case

RESULTS_CSV = "results.csv"
RESULTS_PARQUET = "results.parquet"
MEMBERS_CSV = "fingerprints.csv"
NUMBERS = {float | None: pa.float64(), int | None: pa.int32(), bool | None: pa.bool_()}
TYPES = get_type_hints(Finding)
SCHEMA = pa.schema([(column, NUMBERS.get(TYPES[column], pa.string())) for column in COLUMNS])
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
ROW_GROUP = 16_384


def write_results(case: Case, findings: Iterable[Finding]) -> None:
    with (
        csv_table(case, RESULTS_CSV, COLUMNS) as table,
        case.create(RESULTS_PARQUET) as file,
        pq.ParquetWriter(file, SCHEMA) as parquet,
    ):
        rows: list[list[Any]] = []

        def flush() -> None:
            table.write(rows)
            columns = [[row[place] for row in rows] for place in range(len(COLUMNS))]
            parquet.write_table(pa.table(columns, schema=SCHEMA))
            rows.clear()

        for finding in findings:
            row = finding.row() | {"path": spelled(finding.path)}
            rows.append([printable(v) if isinstance(v, str) else v for v in row.values()])
            if len(rows) == ROW_GROUP:
                flush()
        flush()


def read_results(case: Case) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(case.read(RESULTS_PARQUET))).read()


def result_batches(
    case: Case, name: str, columns: Sequence[str] | None = None
) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(pa.BufferReader(case.read(name)))
    return file.iter_batches(ROW_GROUP, columns=columns, use_threads=False)


def hashed_paths(
    results: Iterable[pa.RecordBatch], indexed: Iterable[str] = ()
) -> Iterator[tuple[str, str]]:
    """Each row's file and hash. The index knows best: formats before 3 spelled some names alike."""
    odd = [path for path in indexed if printable(path) != path or "\\" in path]
    exact = {spell(path): path for spell in (printable, spelled) for path in odd}
    for batch in results:
        for text, sha256 in zip(
            batch["path"].to_pylist(), batch["sha256"].to_pylist(), strict=True
        ):
            yield exact.get(text) or unspelled(text), sha256


def finding_in(row: Mapping[str, Any], path: str) -> Finding:
    """The row may have the columns of another version."""
    return replace(Finding(**{name: row[name] for name in COLUMNS if name in row}), path=path)


def read_members(case: Case, name: str) -> list[dict[str, str]]:
    text = case.read(name).to_pybytes().decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def write_members(case: Case, gallery: Gallery) -> None:
    """Which photos stand behind each fingerprint, so that every match can be traced."""
    header = ("group", "camera", "role", "round", "rotation", "path", "sha256")
    with csv_table(case, MEMBERS_CSV, header) as table:
        for entry in gallery.entries:
            names = " / ".join(entry.fingerprint.cameras)
            own = entry.group, names
            table.write(
                (*own, m.role(bool(names)), m.round, 90 * m.turn, spelled(m.path), m.sha256)
                for m in entry.fingerprint.members
            )


class CsvTable:
    def __init__(self, text: io.TextIOWrapper) -> None:
        self._writer = csv.writer(text)

    def write(self, rows: Iterable[Sequence[object]]) -> None:
        self._writer.writerows([_as_text(value) for value in row] for row in rows)


@contextmanager
def csv_table(case: Case, name: str, header: Sequence[str]) -> Iterator[CsvTable]:
    with case.create(name) as file:
        # Without the byte order mark, Excel misreads every name that is not ASCII.
        text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
        try:
            table = CsvTable(text)
            table.write([header])
            yield table
        finally:
            text.detach()


def _as_text(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    is_formula = isinstance(value, str) and value.startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value
