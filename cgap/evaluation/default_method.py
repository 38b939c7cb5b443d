"""What `cgap triage` does, as a method to evaluate."""

from collections.abc import Sequence

from cgap.evaluation.features import Feature, as_photo
from cgap.evaluation.method import Answers, Method, Task
from cgap.pipeline import second_look_at, triage_photos
from cgap.residuals.photo import Photo
from cgap.verdicts.findings import judge

CODE, REFERENCE_CODE = Feature("code"), Feature("reference-code")


class Default(Method):
    def features(self, *, reference: bool) -> tuple[Feature, ...]:
        return (REFERENCE_CODE if reference else CODE,)

    def answer(self, task: Task) -> Answers:
        references = _as_files(task, REFERENCE_CODE, list(task.references), "known")
        known = [(task.references[row], photo) for row, photo in references.items()]
        pool = _as_files(task, CODE, task.pool, "pool")
        tested = pool if task.test == task.pool else _as_files(task, CODE, task.test, "test")
        row_of = {photo.sha256: row for row, photo in (references | pool | tested).items()}

        def read(sha256: str) -> bytes:
            return task.read(row_of[sha256])

        known.sort(key=lambda pair: pair[0])
        findings, catalogue = triage_photos(list(pool.values()), known, read=read)
        if tested is not pool:
            photos = list(tested.values())
            findings = judge(photos, catalogue, second_look=second_look_at(photos, catalogue, read))
        found = dict(zip(tested, findings, strict=True))
        row_at = {photo.path: row for row, photo in pool.items()}
        return Answers(
            closest={row: finding.closest for row, finding in found.items() if finding.closest},
            matches={row: finding.camera for row, finding in found.items() if finding.camera},
            pseudo_labels={
                row_at[member.path]: entry.fingerprint.cameras[0]
                for entry in catalogue.entries
                if len(entry.fingerprint.cameras) == 1
                for member in entry.fingerprint.members
                if member.path in row_at
            },
        )


def _as_files(task: Task, feature: Feature, rows: Sequence[int], folder: str) -> dict[int, Photo]:
    """Named by their place in the draw, and sorted by name as the command lists a folder."""
    paths = sorted((f"{folder}/{place}", row) for place, row in enumerate(rows))
    return {row: as_photo(task.load(feature, row), path) for path, row in paths}
