"""One finished version of a case, in memory, and the answers that it gives."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from cgap.errors import CgapError
from cgap.report.wording import in_words, unknown_group
from cgap.residuals.photo import Photo, measure
from cgap.simulation.camera import CameraModel, Shot
from cgap.text import printable
from cgap_jobs.case.folder import MANIFEST, RUNS, SHEETS, Case
from cgap_jobs.case.references import REFERENCES
from cgap_jobs.case.tables import MEMBERS_CSV, RESULTS_CSV, RESULTS_PARQUET
from cgap_jobs.identification import Identifier
from cgap_jobs.triaging.outputs import REPORT

# No answer depends on these, so a spreadsheet that saves one again does not stop the endpoint.
FOR_READERS = {MEMBERS_CSV, REPORT, RESULTS_CSV, RESULTS_PARQUET, RUNS, SHEETS}

Json = dict[str, Any]


def case_version(manifest: Json) -> str:
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()[:12]


def check_outputs(case: Case, manifest: Json) -> None:
    for name, sha256 in manifest["outputs"].items():
        is_needed = name.partition("/")[0] not in FOR_READERS
        if is_needed and not (case.has(name) and case.sha256(name) == sha256):
            raise CgapError(
                f"{case.path(name)} is not the file that {MANIFEST} lists: "
                "a run is writing to the case, or it is damaged"
            )


def simulated_photo() -> bytes:
    return Shot(CameraModel.random(0).body(0), scene=0).jpeg()


class Snapshot:
    def __init__(self, location: str) -> None:
        """Raises `CgapError` if what it loaded is not what the manifest lists."""
        case = Case.open(location)
        manifest = case.manifest()
        self.identifier = Identifier(location)
        self.version = case_version(manifest)
        self.stamp: Json = {
            "case": printable(case.location.rpartition("/")[2]),
            "case_number": manifest.get("case_number"),
            "case_version": self.version,
            "model_version": self.identifier.model_version,
            "threshold": round(self.identifier.gallery.thresholds.match**2, 1),
        }
        # A reference takes the path of a match, and so loads kernels that a stranger does not.
        references = [name for name in manifest["outputs"] if name.startswith(f"{REFERENCES}/")]
        files = [simulated_photo(), *(case.read(name).to_pybytes() for name in references[:1])]
        self.answer([measure(file) for file in files], files)
        # Last, so that it also catches a file that was replaced while it was being loaded.
        check_outputs(case, manifest)
        if case.manifest() != manifest:
            raise CgapError(f"{case.location} changed while it was being loaded; try again")

    def answer(self, photos: Sequence[Photo], files: Sequence[bytes]) -> list[Json]:
        findings = self.identifier.judge(photos, list(files))
        return [self._stamped(finding.as_json()) for finding in findings]

    def _stamped(self, answer: Json) -> Json:
        """A photo that was not scored gets the case's threshold."""
        own = {
            "threshold": answer["threshold"] or self.stamp["threshold"],
            "unknown_group": unknown_group(answer, self.identifier.gallery),
            "words": in_words(answer)._asdict(),
        }
        return answer | self.stamp | own

    def describe(self) -> Json:
        gallery = self.identifier.gallery
        cameras = [
            {
                "camera": camera,
                "searched": camera in gallery.searched,
                "references": sum(r.camera == camera for r in gallery.references),
            }
            for camera in sorted({reference.camera for reference in gallery.references})
        ]
        return self.stamp | {"cameras": cameras}

    def latest(self) -> "Snapshot":
        """Itself, or the version that a run has finished since."""
        case = self.identifier.case
        return self if case_version(case.manifest()) == self.version else Snapshot(case.location)
