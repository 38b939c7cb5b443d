import numpy as np
import pytest

from cgap.hbsa import labels
from cgap.hbsa.examples import window_of
from cgap.hbsa.labels import Label, choose_labels, hold_out
from cgap.hbsa.pipeline import train_and_judge
from cgap.hbsa.settings import Architecture, Recipe
from cgap.pipeline import triage_photos
from cgap.residuals.photo import measure
from simulated import jpeg, picture, saved

FILES = {f"{model}/{n}": (model, 100 * model + n) for model in (0, 1) for n in range(6)}


@pytest.fixture(scope="module")
def triaged():
    photos = [measure(jpeg(*shot), path) for path, shot in FILES.items()]
    known = [(photo.path[0], photo) for photo in photos if photo.path[-1] in "01"]
    pool = [photo for photo in photos if photo.path[-1] not in "01"]
    return pool, *triage_photos(pool, known)


def test_labels_are_capped_and_keep_the_references(triaged):
    row = {
        "camera": "0",
        "path": "",
        "pce": 100.0,
        "reason": "",
        "reason_code": "match",
        "scale": 1,
    }
    rows = [row | {"sha256": f"{number % 900:064}"} for number in range(2000)]
    unfit = {"reason_code": "copy"}, {"reason": "the file is cut short"}, {"scale": 0.5}
    rows += [row | {"sha256": ""} | change for change in unfit]
    chosen = choose_labels(triaged[2], rows)
    assert np.bincount([label.camera for label in chosen]).tolist() == [labels.MOST_PER_CAMERA, 2]
    assert sum(label.is_reference for label in chosen) == 4
    assert len({label.sha256 for label in chosen} - {""}) == len(chosen)


def test_near_copies_stay_on_one_side(triaged):
    pool, findings, gallery = triaged
    chosen = choose_labels(gallery, (finding.row() for finding in findings))
    copies = [
        measure(saved(picture(*FILES[photo.path]).rotate(turn), quality=85), photo.path)
        for photo, turn in zip(pool, [0, 90] * 4, strict=True)
    ]
    chosen += [Label(int(copy.path[0]), copy.path, copy.sha256, 100.0) for copy in copies]
    paths, splits = np.array([label.path for label in chosen]), set()
    for seed in range(5):
        mask = hold_out(chosen, gallery, pool + copies, seed)
        assert mask.sum() == 4 and not set(paths[mask]) & set(paths[~mask])
        splits.add(mask.tobytes())
    assert len(splits) > 1


def test_training_in_memory_keeps_verdicts(triaged):
    settings = Architecture(depth=1, width=8), Recipe(patch=32, steps=80, learning_rate=0.006)
    fused, scores = train_and_judge(*triaged, lambda path: window_of(jpeg(*FILES[path])), *settings)
    assert [finding.camera for finding in fused] == [finding.camera for finding in triaged[1]]
    assert scores.argmax(axis=1).tolist() == [int(photo.path[0]) for photo in triaged[0]]
