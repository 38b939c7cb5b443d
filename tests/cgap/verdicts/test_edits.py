"""Mirrored, zoomed, straightened and otherwise edited copies."""

from functools import cache

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps

from cgap.index.edits import Edit, Effort, Search
from cgap.matching.comparison import compare
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.transform import Transform
from cgap.pipeline import compare_photos, triage_photos
from cgap.residuals.grid import Frame
from cgap.residuals.photo import measure
from cgap.verdicts.judging import judge
from cgap.verdicts.packing import pack_gallery, unpack_gallery
from simulated import photo, picture, saved

SIZE = (1024, 768)
BOX = (201, 57, 900, 660)


def scene(number, body=0, model=5):
    return picture(model, number, body=body, size=SIZE)


def known(model=5, count=5):
    return [(f"c{model}", photo(model, n, size=SIZE, reference=True)) for n in range(count)]


@cache
def gallery():
    return triage_photos([], known())[1]


def measured(image, path=""):
    return measure(saved(image), path)


def zoomed(image, zoom=1.37):
    half = np.divide(image.size, 2)
    box = *(half - half / zoom), *(half + half / zoom)
    return image.resize(image.size, Image.Resampling.BICUBIC, box)


def straightened(image, angle=1.7):
    return image.rotate(angle, Image.Resampling.BICUBIC).crop((41, 30, 984, 738))


def square(image):
    return image.crop((128, 0, 896, 768)).resize((640, 640), Image.Resampling.LANCZOS)


def cropped_and_resized(image):
    return image.crop(BOX).resize((583, 503), Image.Resampling.LANCZOS)


def in_a_screenshot(image):
    screen = Image.new("RGB", (860, 1500), "white")
    ImageDraw.Draw(screen).text((30, 40), "09:41   Messages", "black", font_size=40)
    screen.paste(image.resize((820, 615), Image.Resampling.LANCZOS), (20, 333))
    return screen


def lens_corrected(image):
    lens = np.array([[640, 0, 511.5], [0, 640, 383.5], [0, 0, 1]])
    maps = cv2.initUndistortRectifyMap(lens, (-0.05, 0, 0, 0), None, lens, SIZE, cv2.CV_32FC1)
    return Image.fromarray(cv2.remap(np.asarray(image), *maps, cv2.INTER_LANCZOS4))


def drifted(image, zoom=1.004, shift=(2.3, -1.6)):
    """As a stabiliser and a change of focus leave it."""
    matrix = cv2.getRotationMatrix2D((511.5, 383.5), 0, zoom)
    matrix[:, 2] += shift
    options = {"flags": cv2.INTER_LANCZOS4, "borderMode": cv2.BORDER_REFLECT}
    return Image.fromarray(cv2.warpAffine(np.asarray(image), matrix, SIZE, **options))


def upright(edit):
    return lambda image: edit(image).rotate(90, expand=True)


@pytest.mark.parametrize(
    ("edit", "facts"),
    [
        (ImageOps.mirror, {"mirrored": True, "rotation": 0}),
        (upright(lambda image: ImageOps.mirror(square(image))), {"mirrored": True, "rotation": 90}),
        (square, {"scale": 640 / 768, "offset_x": 128, "mirrored": False}),
        (drifted, {"scale": 1.004, "offset_x": 0, "offset_y": 3}),
        (lambda image: drifted(image).rotate(180), {"scale": 1.004, "rotation": 180}),
        (zoomed, {"scale": 1.37}),
        (upright(lambda image: zoomed(image, 1.08)), {"scale": 1.08, "rotation": 90}),
        (straightened, {"scale": 1, "angle": 1.7}),
        (upright(lambda image: straightened(image, -2.9)), {"angle": -2.9, "rotation": 90}),
        (cropped_and_resized, {"scale": 583 / 699, "offset_x": 201, "offset_y": 57}),
        (in_a_screenshot, {"scale": 820 / 1024, "offset_x": -25, "offset_y": -416}),
        (lens_corrected, {"scale": 1}),
    ],
)
def test_edited_copy_matches_as_it_lies_and_its_twin_does_not(edit, facts):
    own, twin = judge([measured(edit(scene(10 + body, body))) for body in (0, 1)], gallery())
    assert (own.reason_code, twin.camera) == ("match", "")
    assert own.pce > own.threshold and "." not in own.support_map
    margins = {"scale": 0.01, "angle": 0.15, "offset_x": 2, "offset_y": 2}
    for name, value in facts.items():
        assert getattr(own, name) == pytest.approx(value, abs=margins.get(name, 0))


@pytest.mark.parametrize("edit", [zoomed, straightened, cropped_and_resized])
def test_search_that_lines_up_a_references_scene_makes_no_match(edit):
    stranger, own = judge([measured(edit(scene(0, model=m))) for m in (1, 5)], gallery())
    assert (stranger.camera, own.camera) == ("", "c5")


@pytest.mark.parametrize(("body", "status"), [(0, "confirmed"), (1, "disputed")])
def test_drifted_reference_is_not_disputed_but_a_drifted_twin_is(body, status):
    moved = measured(drifted(scene(9, body)), "moved")
    assert triage_photos([], [*known(), ("c5", moved)])[1].references[-1].status == status


def test_lone_reference_that_has_drifted_names_its_group():
    pool = [measured(scene(10 + n, n // 4), f"p{n}") for n in range(8)]
    _, grown = triage_photos(pool, [("c5", measured(drifted(scene(0)), "moved"))])
    paths = sorted(member.path for member in grown.known[0].fingerprint.members)
    assert paths == ["moved", "p0", "p1", "p2", "p3"]


def test_stated_zoom_steers_the_search_and_makes_no_match():
    def stating(zoom, image):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DigitalZoomRatio] = zoom
        return measure(saved(image, exif=exif))

    own, twin = (zoomed(drifted(scene(10, body), 1), 1.4) for body in (0, 1))
    pool = [stating(1.403, own), stating(1.2, own), stating(1.403, twin), stating(1.4, scene(10))]
    findings = judge(pool, gallery(), search=Search(True, (), ()))
    assert [finding.camera for finding in findings] == ["c5", "", "", "c5"]
    assert findings[0].scale == pytest.approx(1.4, abs=0.002)


def test_shrunk_and_coarse_copies_do_not_dilute_a_fingerprint():
    def copy(number):
        return measure(saved(scene(number).resize((640, 480)), quality=75)).residual

    camera, later = gallery().known[0].fingerprint, photo(5, 20, size=SIZE).residual
    shrunk = Transform(scale=(0.625, 0.625))
    grown = camera.joined([Member(copy(10 + n), transform=shrunk) for n in range(5)], 5)
    assert compare(later, grown).score > 0.97 * compare(later, camera).score


def test_threshold_rises_with_the_transforms_tried():
    edits = (lambda image: image, ImageOps.mirror, zoomed, straightened, in_a_screenshot)
    findings = judge([measured(edit(scene(10))) for edit in edits], gallery())
    thresholds = [finding.threshold for finding in findings]
    assert thresholds == sorted(set(thresholds))


def test_triage_without_a_budget_finds_the_cheap_edits_and_names_the_others():
    pool = [measured(edit(scene(10))) for edit in (ImageOps.mirror, zoomed, cropped_and_resized)]
    mirror, zoom, crop = judge(pool, gallery(), search=Search(True, (), ()))
    assert (mirror.camera, zoom.camera, mirror.not_searched) == ("c5", "c5", "")
    assert crop.reason_code == "not_searched"
    assert crop.not_searched == "crop, straightening, lens correction, resized crop or screenshot"


@pytest.mark.parametrize("edit", [ImageOps.mirror, zoomed, lambda image: image.crop(BOX)])
def test_set_that_is_edited_alike_joins_its_camera_and_its_twins_set_does_not(edit):
    pool = [measured(edit(scene(10 + n, n // 4)), f"p{n}") for n in range(8)]
    findings, grown = triage_photos(pool, known())
    assert [(f.camera, f.group) for f in findings] == [("c5", "g1")] * 4 + [("", "g2")] * 4
    stored, later = unpack_gallery(pack_gallery(grown)), measured(edit(scene(20)))
    assert judge([later], stored, search=Search(False))[0].camera == "c5"


def test_crop_is_sought_in_every_camera():
    cameras = [pair for model in range(6) for pair in known(model, 2)]
    pool = [measured(scene(10 + n, model=n).crop((90 + n, 57, 900, 660))) for n in range(6)]
    assert [f.camera for f in triage_photos(pool, cameras)[0]] == [f"c{n}" for n in range(6)]


def test_frame_with_a_raw_files_border_matches():
    inner = [("c", measured(scene(n).crop((6, 10, 1010, 760)), f"r{n}")) for n in range(3)]
    own, twin = triage_photos([measured(scene(10 + n, n)) for n in (0, 1)], inner)[0]
    assert (own.camera, own.offset_x, own.offset_y, twin.camera) == ("c", -6, -10, "")


def test_budget_goes_to_the_rarest_sizes_and_its_slowest_search_to_odd_shapes():
    camera = Fingerprint.of(photo(5, 0, size=SIZE))
    odd, usual, common = Frame(900, 700), Frame(800, 600), Frame(4000, 3000)
    pool = [common] * 50 + [odd, usual, usual, camera.frame]
    assert Effort(10).search(pool, [camera]) == Search(True, {odd, usual}, {odd})
    assert Effort(2).search(pool, [camera]).deep == {odd}
    assert Effort(2).search(pool, [camera] * 9).edits(odd) == (Edit.MIRROR, Edit.DRIFT, Edit.ZOOM)


def pasted(image, box):
    image.paste(scene(30, model=1).crop(box), box[:2])
    return image


@pytest.mark.parametrize("edit", [lambda image: image, ImageOps.mirror, upright(ImageOps.flip)])
def test_map_shows_a_pasted_tenth_where_it_is_in_the_photo(edit):
    box, mask = (128, 192, 448, 448), Image.new("L", SIZE)
    mask.paste(1, box)
    bright = picture(5, 10, size=SIZE, flat=True)
    (finding,) = judge([measured(edit(pasted(bright, box)))], gallery())
    marks = np.array([*map(list, finding.support_map.split("/"))])
    inside = np.asarray(edit(mask).resize(marks.shape[::-1], Image.Resampling.NEAREST)) > 0
    assert finding.reason_code == "partial_match"
    assert (marks[inside] == ".").mean() > 0.7 and (marks[~inside] == "#").mean() > 0.7


def test_reference_with_something_pasted_over_it_is_no_plain_copy():
    pool = [measured(scene(0)), measured(pasted(scene(0), (640, 64, 768, 192)))]
    plain, edited = judge(pool, gallery())
    assert (plain.reason_code, edited.reason_code) == ("copy", "edited_copy")
    assert edited.support_map.split("/")[1][10:12] == ".." and edited.support_map.count(".") == 4


@pytest.mark.parametrize("order", [1, -1])
def test_two_photos_are_compared_whichever_is_the_edited_one(order):
    flats = [picture(5, n, body=n // 2, size=SIZE, flat=True) for n in range(3)]
    whole = measured(flats[0], "whole")
    own, twin = (
        compare_photos(*[whole, measured(zoomed(flat, 1.5), "zoomed")][::order])
        for flat in flats[1:]
    )
    assert (own.verdict, own.path, own.closest) == ("match", "zoomed", "whole")
    assert own.scale == pytest.approx(1.5, abs=0.01)
    assert twin.verdict != "match"
