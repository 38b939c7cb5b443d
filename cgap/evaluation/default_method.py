"""What `cgap triage` does, as a method to evaluate."""

from collections.abc import Sequence

from cgap.evaluation.features import Feature, as_photo
from cgap.evaluation.method import Answers, Method, Task
from cgap.pipeline import case_search, case_thresholds, enrol
from cgap.residuals.photo import Photo
from cgap.verdicts.judging import judge

RESIDUAL, REFERENCE_RESIDUAL = Feature("residual"), Feature("reference-residual")


class Default(Method):
    def features(self, *, reference: bool) -> tuple[Feature, ...]:
        return (REFERENCE_RESIDUAL if reference else RESIDUAL,)

    def answer(self, task: Task) -> Answers:
        references = _as_files(task, REFERENCE_RESIDUAL, list(task.references), "known")
        known = [(task.references[row], photo) for row, photo in references.items()]
        pool = _as_files(task, RESIDUAL, task.pool, "pool")
        tested = pool if task.test == task.pool else _as_files(task, RESIDUAL, task.test, "test")
        known.sort(key=lambda pair: pair[0])
        thresholds = case_thresholds(len(pool), len(task.classes))
        gallery, photos = enrol(known, list(pool.values()), thresholds), list(tested.values())
        search = case_search(((photo.width, photo.height) for photo in photos), gallery)
        findings = judge(photos, gallery, candidates=len(task.classes), search=search)
        found = dict(zip(tested, findings, strict=True))
        row_at = {photo.path: row for row, photo in pool.items()}
        return Answers(
            closest={row: finding.closest for row, finding in found.items() if finding.closest},
            matches={row: finding.camera for row, finding in found.items() if finding.camera},
            scores={
                row: {candidate.camera: candidate.pce for candidate in finding.candidates}
                for row, finding in found.items()
            },
            pseudo_labels={
                row_at[member.path]: entry.fingerprint.cameras[0]
                for entry in gallery.entries
                if len(entry.fingerprint.cameras) == 1
                for member in entry.fingerprint.members
                if member.path in row_at
            },
        )


def _as_files(task: Task, feature: Feature, rows: Sequence[int], folder: str) -> dict[int, Photo]:
    """Named by their place in the draw, and sorted by name as the command lists a folder."""
    paths = sorted((f"{folder}/{place}", row) for place, row in enumerate(rows))
    return {row: as_photo(task.load(feature, row), path) for path, row in paths}
