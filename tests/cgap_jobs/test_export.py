"""Fingerprints go to another case, and no picture goes with them."""

import json
import zipfile

import cv2
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image, ImageDraw, ImageFont

import cgap_jobs
from cgap.errors import CgapError
from cgap.matching.comparison import compare
from cgap.matching.decision import decide
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.predictor import predicted_signal
from cgap.residuals.concealing import concealed, tile_numbers
from cgap.residuals.grid import BLOCK
from cgap.residuals.photo import measure
from cgap.residuals.residual import on_grid
from cgap.simulation.scenes import flat_scene
from cgap.verdicts.packing import unpack_fingerprints
from cgap_jobs.case.measured import read_concealed
from simulated import camera, jpeg, photo, read_rows, run_cgap

SIZE = (768, 576)
BRIEF = cgap_jobs.TrainingOptions(preset="small", device="cpu", steps=2)
# In standard deviations. Each test takes the largest of about a thousand correlations.
CHANCE = 5


def put(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def writing(number, size=SIZE):
    """The ink on a page, from 0 to 1: a large word and lines of small print, in its own place."""
    random, page = np.random.default_rng(number), Image.new("L", size)
    draw, (left, top) = ImageDraw.Draw(page), random.integers(10, np.divide(size, 3))
    large, letters = size[1] // 4, list("ABEHKMNRSWXZ2358")
    draw.text((left, top), "".join(random.choice(letters, 4)), 255, ImageFont.load_default(large))
    for line in range(5):
        place, text = (left, top + 1.3 * large + 22 * line), "".join(random.choice(letters, 36))
        draw.text(place, text, 255, ImageFont.load_default(16))
    return np.asarray(page)


def page_photo(model, number, size=SIZE):
    body, ink = camera(model, 0, size), writing(number, size)[..., None] / np.float32(255)
    return body.save(body.capture(flat_scene(number, size) * (1 - 0.85 * ink), number))


def arrays_in(bundle):
    """Every plane that the file holds."""
    with zipfile.ZipFile(bundle) as file:
        stored = {name: file.read(name) for name in file.namelist()}
    del stored["contents.json"]
    groups, _ = unpack_fingerprints(pa.py_buffer(stored.pop("members.arrow")))
    residuals = [member.residual for group in groups for member in group.members]
    residuals += [read_concealed(data, name).residual for name, data in stored.items()]
    planes = [plane for residual in residuals for plane in planes_of(residual)]
    for levels in (group.summary.levels() for group in groups):
        planes += [levels.values(), *levels]
    return len(residuals), planes


def planes_of(residual):
    levels = residual.quantised.levels()
    return [residual.values(), *levels, residual.sketch(), residual.layout()]


def within_tiles(plane, tiles):
    means = np.bincount(tiles.ravel(), plane.ravel()) / np.bincount(tiles.ravel())
    return plane - means[tiles]


def trace_of(ink, plane):
    """The strongest correlation of a plane, or of its local energy, with the ink or its edges.

    Only what is finer than the tiles counts, and blank tiles do not dilute it.
    """
    plane, scores = plane.astype(np.float32), [0]
    lattice = tile_numbers(tuple(length // BLOCK for length in ink.shape))
    assert lattice.max() < 48
    for side in (side for side in (1, 4, 16) if len(plane) >= 16 * side):
        size = plane.shape[1] // side, len(plane) // side
        tiles = cv2.resize(lattice.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
        cover = cv2.resize(ink, size, interpolation=cv2.INTER_AREA)
        detail = cover - cv2.blur(cover, (3, 3))
        marks = [within_tiles(mark, tiles) for mark in (cover, detail, np.abs(detail))]
        for whole in (cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in (plane, plane**2)):
            seen = within_tiles(whole, tiles)
            power = (np.bincount(tiles.ravel(), seen.ravel() ** 2) / np.bincount(tiles.ravel()))[
                tiles
            ]
            if np.ptp(seen) > 1e-4 * np.abs(whole).max():
                scores += [
                    abs((seen * m).sum()) / np.sqrt((power * m**2).sum() + 1e-9) for m in marks
                ]
    return max(scores)


def test_writing_on_a_photographed_page_cannot_be_seen_in_the_file(tmp_path):
    pages = {f"pool/{n}.jpg": page_photo(n // 4, n) for n in range(8)}
    pages["known/phone/8.jpg"] = page_photo(0, 8)
    plain = {f"known/phone/{n}.jpg": jpeg(0, n, size=SIZE, flat=True) for n in (20, 21)}
    put(tmp_path, pages | plain)
    summary = cgap_jobs.triage(tmp_path / "pool", tmp_path / "case", known=tmp_path / "known")
    assert summary.results["group"].to_pylist() == ["g1"] * 4 + ["g2"] * 4
    cgap_jobs.export_fingerprints(tmp_path / "case", tmp_path / "out", ["phone"], groups=["g2"])
    count, planes = arrays_in(tmp_path / "out")
    assert count == 11
    for group in ("g1", "g2"):
        cgap_jobs.export_fingerprints(tmp_path / "case", tmp_path / f"{group}.npy", groups=[group])
        planes.append(np.load(tmp_path / f"{group}.npy"))
    for number, data in enumerate(pages.values()):
        residual = measure(data).residual
        ink = on_grid(writing(number), residual.frame, 0).astype(np.float32)
        assert min(trace_of(ink, plane) for plane in planes_of(residual)) > CHANCE
        assert max(trace_of(ink, plane) for plane in planes) < CHANCE


def test_array_and_picture_hold_the_cameras_noise(finished_case, tmp_path):
    for name in ("a.npy", "a.png"):
        cgap_jobs.export_fingerprints(finished_case, tmp_path / name, ["camera0"])
    array, grey = np.load(tmp_path / "a.npy"), np.asarray(Image.open(tmp_path / "a.png"))
    assert np.corrcoef(array.ravel(), grey.ravel())[0, 1] > 0.95
    own, other = (
        np.corrcoef(array.ravel(), photo(model, 70, flat=True).residual.values().ravel())[0, 1]
        for model in (0, 1)
    )
    assert abs(other) < CHANCE / array.size**0.5 < own
    with pytest.raises(CgapError, match="choose from camera0, camera1"):
        cgap_jobs.export_fingerprints(finished_case, tmp_path / "b.npy")


def covered_in_print(number, darkness=0.1):
    """So evenly that no part of the page is sharper than another."""
    random, page = np.random.default_rng(number), Image.new("L", SIZE)
    for top in range(0, SIZE[1], 40):
        text = "".join(random.choice(list("ABEHKMNRSWXZ2358"), 40))
        ImageDraw.Draw(page).text((0, top), text, 255, ImageFont.load_default(40))
    body, ink = camera(0, 0, SIZE), np.asarray(page)[..., None] / np.float32(255)
    return body.save(body.capture(flat_scene(number, SIZE) * (1 - darkness * ink), number))


def test_faint_print_that_fills_the_frame_is_left_out():
    residual = measure(covered_in_print(1)).residual
    assert not residual.focus().any()
    assert (concealed(residual, predicted_signal).scales > 0).mean() < 0.1


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("model", range(3))
def test_concealed_camera_predicts_its_scores_and_refuses_a_second_body(model, flat):
    residuals = [photo(model, n, flat=flat).residual for n in range(4)]
    whole = Fingerprint(residuals[0].frame, tuple(map(Member, residuals)))
    left = whole.only(Member(concealed(residual, predicted_signal)) for residual in residuals)
    own = [photo(model, n).residual for n in range(50, 54)]
    before, after = (np.mean([compare(one, f).strength for one in own]) for f in (whole, left))
    assert after == pytest.approx(before, rel=0.25)
    twins = [photo(model, n, body=1, flat=n % 2 == 0).residual for n in range(60, 64)]
    for fingerprint in (left, left.only(left.members[:1])):
        assert not any(decide(compare(twin, fingerprint), 5.5).is_match for twin in twins)


def test_export_names_a_camera_of_which_too_little_is_left(tmp_path):
    put(tmp_path, {f"known/phone/{n}.jpg": covered_in_print(n, 0.15) for n in range(3)})
    put(tmp_path, {"pool/0.jpg": jpeg(1, 0)})
    cgap_jobs.triage(tmp_path / "pool", tmp_path / "case", known=tmp_path / "known")
    with pytest.raises(CgapError, match=r"too little is left of phone.*--with-references"):
        cgap_jobs.export_fingerprints(tmp_path / "case", bundle := tmp_path / "out")
    assert not bundle.exists()
    assert cgap_jobs.export_fingerprints(tmp_path / "case", bundle, with_references=True)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The `case` of a `pool` and `known` with plain photos: two known cameras, and a third."""
    root = tmp_path_factory.mktemp("source")
    for model in range(3):
        names = [f"pool/camera{model}_{n}.jpg" for n in range(6)]
        names += [f"known/camera{model}/{n}.jpg" for n in range(3 * (model < 2))]
        put(root, {name: jpeg(model, 100 * model + n, flat=True) for n, name in enumerate(names)})
    cgap_jobs.triage(root / "pool", root / "case", known=root / "known")
    return root


@pytest.fixture
def pool(tmp_path):
    return put(tmp_path / "pool", {f"{model}.jpg": jpeg(model, 901 + model) for model in range(3)})


def cameras(summary):
    return summary.results["camera"].to_pylist()


def test_cameras_known_from_everyday_scenes_are_found_again(finished_case, pool, tmp_path):
    cgap_jobs.export_fingerprints(finished_case, bundle := tmp_path / "all.cgap")
    summary = cgap_jobs.triage(pool, tmp_path / "case", fingerprints=[bundle])
    assert cameras(summary) == ["camera0", "camera1", ""]


def test_reference_photos_go_along_only_on_request(source, pool, tmp_path):
    photos = {file.read_bytes() for file in (source / "known/camera0").iterdir()}
    (at_home,) = cgap_jobs.identify(source / "case", pool / "0.jpg")
    for name, options, held in (("a", [], set()), ("b", ["--with-references"], photos)):
        bundle, case = tmp_path / f"{name}.cgap", tmp_path / name
        run_cgap("export", source / "case", "--camera", "camera0", "--out", bundle, *options)
        with zipfile.ZipFile(bundle) as file:
            assert {d for d in map(file.read, file.namelist()) if d[:2] == b"\xff\xd8"} == held
        assert cameras(cgap_jobs.triage(pool, case, fingerprints=[bundle])) == ["camera0", "", ""]
        roles = [r["role"] for r in read_rows(case / "fingerprints.csv") if "camera0" in r["path"]]
        assert roles == ["pseudo-label"] * 6
        (origin,) = json.loads((case / "manifest.json").read_text())["inputs"]["fingerprints"]
        assert origin["case"] == str(source / "case")
    found = read_rows(case / "results.csv")[0]
    assert float(found["pce_references"]) == pytest.approx(at_home.pce_references, rel=0.02)


def test_concealed_references_serve_every_command(source, pool, tmp_path):
    bundle, case, expected = tmp_path / "all.cgap", tmp_path / "case", ["camera0", "camera1", ""]
    cgap_jobs.export_fingerprints(source / "case", bundle)
    put(pool, {f"more/{model}.jpg": jpeg(model, 911 + model) for model in range(3)})
    first = cgap_jobs.triage(pool, case, fingerprints=[bundle])
    assert cameras(first) == expected * 2 and not first.cautions
    assert [reference.status for reference in first.references] == ["confirmed"] * 6
    assert cgap_jobs.verify(case).changes == []
    bundle.unlink()
    assert cgap_jobs.triage(pool, case).results == first.results
    assert cameras(cgap_jobs.train(case, BRIEF)) == expected * 2
    assert cgap_jobs.verify(case).changes == []
    found = cgap_jobs.identify(case, [source / f"pool/camera{n}_0.jpg" for n in range(3)])
    assert [finding.camera for finding in found] == expected
    assert cgap_jobs.export_fingerprints(case, bundle, with_references=True) == expected[:2]
    assert (
        cameras(cgap_jobs.triage(pool, tmp_path / "third", fingerprints=[bundle]))[:3] == expected
    )


def test_photo_is_not_scored_against_its_own_concealed_residual(source, tmp_path):
    cgap_jobs.export_fingerprints(source / "case", bundle := tmp_path / "all.cgap")
    summary = cgap_jobs.triage(source / "known", tmp_path / "case", fingerprints=[bundle])
    assert summary.results["reason_code"].to_pylist() == ["copy"] * 6


def test_training_names_a_camera_of_which_it_has_no_picture(source, pool, tmp_path):
    cgap_jobs.export_fingerprints(source / "case", bundle := tmp_path / "all.cgap")
    cgap_jobs.triage(pool / "0.jpg", tmp_path / "case", fingerprints=[bundle])
    with pytest.raises(CgapError, match=r"needs a photo of camera1.*--with-references"):
        cgap_jobs.train(tmp_path / "case", BRIEF)


def test_unknown_group_becomes_a_camera_without_its_photos(source, pool, tmp_path):
    bundle = tmp_path / "g3.cgap"
    run_cgap("export", source / "case", "--group", "g3", "--with-references", "--out", bundle)
    assert arrays_in(bundle)[0] == 6
    *others, name = cameras(cgap_jobs.triage(pool, tmp_path / "case", fingerprints=[bundle]))
    assert others == ["", ""] and name.startswith("g3 of case (")


def test_export_and_import_refuse_what_they_cannot_do(source, tmp_path):
    bundle = tmp_path / "a"
    with pytest.raises(CgapError, match="no fingerprint for absent; it has camera0, camera1"):
        cgap_jobs.export_fingerprints(source / "case", bundle, ["absent"])
    with pytest.raises(CgapError, match="no fingerprint for g9; it has g1, g2, g3"):
        cgap_jobs.export_fingerprints(source / "case", bundle, groups=["g9"])
    cgap_jobs.export_fingerprints(source / "case", bundle)
    with pytest.raises(CgapError, match="exists"):
        cgap_jobs.export_fingerprints(source / "case", bundle)
    data = bundle.read_bytes()
    for place in (50_000, len(data) - 50_000):
        bundle.write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        with pytest.raises(CgapError, match="not an intact file"):
            cgap_jobs.triage(source / "pool", tmp_path / "case", fingerprints=[bundle])
