"""The tables of a case, as CSV for spreadsheets and as Parquet for programs."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cgap.text import printable
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.findings import COLUMNS, Finding
from cgap_jobs.case.folder import Case

RESULTS_CSV = "results.csv"
RESULTS_PARQUET = "results.parquet"
MEMBERS_CSV = "fingerprints.csv"
NUMBERS = dict.fromkeys(("pce", "scale"), pa.float64()) | dict.fromkeys(
    ("rotation", "offset_x", "offset_y", "width", "height"), pa.int32()
)
SCHEMA = pa.schema([(column, NUMBERS.get(column, pa.string())) for column in COLUMNS])
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
ROW_GROUP = 65_536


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
            rows.append([printable(v) if isinstance(v, str) else v for v in finding.row().values()])
            if len(rows) == ROW_GROUP:
                flush()
        flush()


def read_results(case: Case) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(case.read(RESULTS_PARQUET))).read()


def write_members(case: Case, catalogue: Catalogue) -> None:
    """Which photos stand behind each fingerprint, so that every match can be traced."""
    header = ("group", "camera", "role", "round", "rotation", "path", "sha256")
    with csv_table(case, MEMBERS_CSV, header) as table:
        for entry in catalogue.entries:
            names = " / ".join(entry.fingerprint.cameras)
            table.write(
                (entry.group, names, m.role(bool(names)), m.round, 90 * m.turn, m.path, m.sha256)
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
