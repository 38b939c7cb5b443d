import json
import runpy
import shutil
from argparse import Namespace

import numpy as np
import pytest

from cgap.errors import CgapError
from cgap.evaluation.draws import Protocol, draw
from cgap.evaluation.method import Task
from cgap.evaluation.prnu_method import Prnu
from cgap_jobs.evaluation.dataset import open_dataset
from cgap_jobs.evaluation.job import evaluate
from printing import assert_numbered, assert_whole, fits_a_phone, printed
from simulated import jpeg, picture, read_rows, run_cgap, saved

NAMES = ("=1+1", "<img src=x>", "plain")
GRID = {"method": ["default", "prnu", "multi-ds"], "shots": [2, 3], "draws": 2, "side": 256}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("labelled")
    for model, name in enumerate(NAMES):
        (root / name).mkdir()
        for number in range(6):
            (root / name / f"{number}.jpg").write_bytes(jpeg(model, 100 * model + 50 + number))
    return root


@pytest.fixture(scope="module")
def finished(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("evaluation")
    return out, evaluate(photos, out, options=GRID)


def stamps(out):
    return {path: path.stat().st_mtime_ns for path in (out / "cache").rglob("*.*")}


def test_methods_find_simulated_cameras(finished):
    out, evaluation = finished
    rows = {(row["method"], row["shots"]): row for row in evaluation["experiments"][0]["rows"]}
    assert all(row["accuracy"] > 60 for row in rows.values())
    default = rows["default", 3]
    assert (default["accuracy"], default["false_matches"], default["tested"]) == (100, 0, 9)
    assert default["true_match_rate"] > 50
    assert default["pseudo_label_precision"] == 100
    assert json.loads((out / "evaluation.json").read_text()) == evaluation
    assert [float(row["accuracy"]) for row in read_rows(out / "summary.csv")] == [
        row["accuracy"] for row in rows.values()
    ]
    assert len(read_rows(out / "draws.csv")) == 12
    assert {row["true"] for row in read_rows(out / "confusion.csv")} == {"'=1+1", *NAMES[1:]}


def test_the_page_plots_and_keeps_names_as_text(finished, page):
    page.goto((finished[0] / "evaluation.html").as_uri())
    assert page.locator(".sweep polyline").count() == 3
    assert page.locator("img").count() == 0
    assert page.locator(".roc polyline").count() == 6
    papers = printed(page)
    headings = page.locator("table").first.locator("th:not(.screen-only)").all_inner_texts()
    assert "Photos tested" in headings
    assert_whole(papers, [word for heading in headings for word in heading.split()])
    assert_whole(papers, [f"1. {NAMES[1]} 6 6", "18 photos"])  # its photos, and those named rightly
    assert_numbered(papers, "Method evaluation")
    assert fits_a_phone(page)


def test_each_photos_scores_agree_with_the_figures(finished):
    out, evaluation = finished
    scores = read_rows(out / "scores.csv")
    for row in evaluation["experiments"][0]["rows"]:
        own = [s for s in scores if (s["method"], int(s["shots"])) == (row["method"], row["shots"])]
        assert len(own) == 2 * row["tested"]
        right = np.mean([photo["closest"] == photo["true"] for photo in own])
        assert 100 * right == pytest.approx(row["accuracy"])
        true, other = (
            np.array([float(photo[name]) for photo in own])
            for name in ("true_score", "best_other_score")
        )
        wins = np.sign(true[:, None] - other).mean() / 2 + 0.5
        assert row["auc"] == pytest.approx(100 * wins) and row["auc"] > 70
        assert (row["roc"][0], row["roc"][-1]) == ([0, 0], [100, 100])
    assert {point["method"] for point in read_rows(out / "roc.csv")} == set(GRID["method"])


def test_prnu_sees_the_whole_frame_also_of_an_upright_photo():
    def features(model, scene, turn=0):
        image = picture(model, scene, size=(384, 256), flat=True)
        image.paste((128, 128, 128), (64, 0, 320, 256))  # no central crop holds any noise
        (feature,) = Prnu().features(reference=False)
        return feature.extract(saved(image.rotate(turn, expand=True), "PNG"))

    photos = [features(model, scene) for model in (0, 1) for scene in (1, 2)]
    photos += [features(0, 3), features(1, 4, 90), features(1, 5, 270)]
    task = Task(dict(enumerate("aabb")), [], [4, 5, 6], lambda _, row: photos[row])
    assert Prnu().answer(task).matches == {4: "a", 5: "b", 6: "b"}


def test_a_run_redoes_only_what_is_missing_or_asked_for(photos, finished, tmp_path):
    out = shutil.copytree(finished[0], tmp_path / "out")
    before = stamps(out)
    lost = next(path for path in before if path.parent.name == "prnu")
    lost.unlink()
    assert evaluate(photos, out, options=GRID, recompute="multi-ds") == finished[1]
    redone = {path for path, stamp in stamps(out).items() if stamp != before[path]}
    assert redone == {lost} | {path for path in before if "multi-ds" in path.parts}


def test_a_damaged_photo_is_listed_and_counts_as_an_error(photos, tmp_path):
    copy = shutil.copytree(photos, tmp_path / "set")
    options = {"method": "multi-svm", "shots": 2, "draws": 1}
    whole = evaluate(copy, copy / "out", options=options)
    dataset = open_dataset(copy, skip=str(copy / "out"))
    path = dataset.files[draw(dataset.samples, Protocol(shots=2), 0).test[0]].path
    (copy / path).write_bytes(b"")
    damaged = evaluate(copy, copy / "out", options=options)
    assert damaged["dataset"]["unusable"] == {path: "the file is empty"}
    assert (whole["unanswered"], damaged["unanswered"], damaged["tested"]) == (0, 1, 12)


def test_held_out_photos_are_judged_but_never_pseudo_labelled(photos, finished, tmp_path):
    out = shutil.copytree(finished[0], tmp_path / "out")
    found = evaluate(photos, out, options={"shots": 3, "draws": 1, "held_out": 0.6, "unknown": 0.3})
    assert (found["tested"], found["accuracy"], found["false_matches"]) == (4, 100, 0)
    assert 0 < found["pseudo_labels"] <= 2


def test_networks_train_on_algorithm_1s_labels_up_to_the_step_limit(photos, tmp_path):
    small = {"side": 128, "width": 4, "depth": 1, "batch": 4, "step_limit": 2}
    options = {"method": ["paper", "vim"], "shots": 2, "draws": 1, "candidates": 4, "threshold": -1}
    paper, vim = evaluate(photos, tmp_path, options=options | small)["experiments"][0]["rows"]
    assert (paper["pseudo_labels"], paper["steps"], paper["full_steps"]) == (6, 2, 300)
    assert (vim["pseudo_labels"], vim["full_steps"], vim["unanswered"]) == (None, 200, 0)


def test_the_command_on_ray_prints_the_same_figures(photos, finished, tmp_path):
    arguments = "--method", "multi-ds", "--shots", 3, "--draws", 2, "--json", "--ray", "local"
    said = json.loads(run_cgap("evaluate", photos, "--out", tmp_path, *arguments).stdout)
    expected = finished[1]["experiments"][0]["rows"][-1]
    assert {name: said[name] for name in expected} == expected


def test_a_folder_of_other_files_is_left_alone(photos, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(CgapError, match="holds no evaluation"):
        evaluate(photos, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["summary.csv"]


@pytest.mark.parametrize(
    "options", [{}, {"one_scene": True}, {"unknown": 0.3, "siblings_unknown": True}]
)
def test_draws_are_those_of_the_outside_scorer(shared, options):
    scorer = runpy.run_path(str(shared / "tools" / "score.py"))
    rows = scorer["read_csv"](shared / "photos" / "crops" / "manifest.csv")
    protocol = Protocol(shots=10, **options)
    ours = draw(open_dataset(shared / "photos" / "crops").samples, protocol, 1)
    theirs = scorer["split"](rows, 10, 1, Namespace(**dict(protocol)))
    assert tuple([rows[row] for row in part] for part in ours[:2]) == theirs


def test_figures_are_those_of_the_outside_scorer(shared, tmp_path):
    scorer, crops = runpy.run_path(str(shared / "tools" / "score.py")), shared / "photos" / "crops"
    # Every third photo and one shot: quick, and hard enough for errors to tell runs apart.
    rows = scorer["read_csv"](crops / "manifest.csv")[::3]
    lines = [f"{crops / row['file']},{row['camera']},{row['scene']}" for row in rows]
    (tmp_path / "set.csv").write_text("\n".join(["file,camera,scene", *lines]))
    ours = evaluate(tmp_path / "set.csv", tmp_path / "out", options={"shots": 1, "seeds": [0]})

    known, pool = scorer["split"](rows, 1, 0, Namespace(**dict(Protocol())))
    results = scorer["triage"](known, pool, lambda row, to: shutil.copy(crops / row["file"], to))
    theirs = scorer["measure"](known, pool, results)
    names = {"closest": "accuracy", "matched": "true_match_rate", "wrong": "false_matches"}
    for name in (*names, "other_scene"):
        assert ours[names.get(name, name)] == pytest.approx(theirs[name])
