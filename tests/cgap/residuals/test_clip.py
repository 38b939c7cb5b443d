import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgap.matching.comparison import compare
from cgap.matching.decision import decide
from cgap.matching.fingerprint import Fingerprint
from cgap.pipeline import triage_photos
from cgap.reading import video
from cgap.reading.decoding import open_clip, read_window
from cgap.residuals.photo import measure
from cgap.residuals.registration import Anchor, Pose
from cgap.residuals.residual import Residual
from cgap.simulation.clips import Take, encode
from cgap.simulation.scenes import natural_scene
from cgap_jobs.triaging import pool
from simulated import camera, photo

SIZE = 512, 384


@cache
def clip(scene, *, model=0, body=0, **take):
    frames = Take(camera(model, body), scene, SIZE, 12, **take).frames()
    return encode(frames, bit_rate=12_000_000, key_interval=4)


def findings(clips, references=None):
    references = references or [photo(0, scene, reference=True) for scene in range(5)]
    photos = [
        measure(one, str(n)) if isinstance(one, bytes) else one for n, one in enumerate(clips)
    ]
    return triage_photos(photos, [("a", one) for one in references])[0]


@cache
def counting(length, **options):
    """Each frame's brightness tells its number."""
    noise = np.random.default_rng(0).integers(0, 9, (length, 128, 160))
    frames = (noise + 20 + np.arange(length)[:, None, None] * 200 // length).astype(np.uint8)
    return encode(frames, bit_rate=1_000_000, **options)


@pytest.mark.parametrize("stabilised", [False, True])
def test_clip_matches_its_camera_and_not_a_second_body(stabilised):
    own, other = (clip(60 + body, body=body, stabilised=stabilised) for body in (0, 1))
    assert [findings([one])[0].camera for one in (own, other)] == ["a", ""]


def test_static_scene_of_a_reference_makes_no_match():
    clips = clip(2, model=1, pan=False), clip(2, body=1, pan=False), clip(62, pan=False)
    assert [findings([one])[0].camera for one in clips] == ["", "", "a"]


def test_clip_is_held_to_more_than_a_photo():
    (found,) = findings([clip(62, pan=False)])
    evidence = compare(photo(0, 50).residual, Fingerprint.of(photo(0, 0, flat=True)))
    with_scene = replace(evidence, shared_detail=0.45 * evidence.score)
    assert found.camera and decide(with_scene, 6).is_match
    assert decide(replace(with_scene, has_clip=True), 6).reason == "shared_content"
    assert findings([clip(2, model=1, pan=False)])[0].reason_code != "absent"


def test_clips_serve_as_references():
    references = [measure(clip(scene), f"{scene}.mp4", reference=True) for scene in (60, 63, 64)]
    found = findings([photo(0, 50), photo(0, 51, body=1), photo(1, 150)], references)
    assert [finding.camera for finding in found] == ["a", "", ""]


def test_clip_without_noise_says_so():
    found = measure(encode(np.full((3, 256, 256), 90, np.uint8), bit_rate=100_000))
    assert found.failure == "not_assessable" and "too little signal" in found.reason


@pytest.mark.parametrize(
    ("container", "codec"),
    [("mp4", "libx265"), *((kind, "libx264") for kind in ("mov", "3gp", "avi", "matroska"))],
)
def test_frames_come_from_all_over_a_long_clip_at_a_capped_cost(container, codec, monkeypatch):
    monkeypatch.setattr(video, "MOST_KEPT", 12)
    monkeypatch.setattr(video, "MOST_DECODED", 24)
    data = counting(60, container=container, codec=codec, key_interval=10)
    with open_clip(io.BytesIO(data)) as opened:
        assert sum(map(len, opened._runs())) <= 24
        levels = [frame.luma.mean() for frame in opened.frames()]
    assert 6 <= len(levels) <= 12 and levels == sorted(set(levels)) and not opened.is_damaged
    assert levels[0] < 30 and levels[-1] > 170
    assert read_window(data).width == 160


def test_long_clip_is_measured_in_place_like_a_short_one(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(clip(60, body=0, stabilised=False))
    monkeypatch.setattr(pool, "LONGEST_HELD_CLIP_BYTES", 1000)
    found = pool.load_file(*pool.list_files([tmp_path]))
    expected = measure((tmp_path / "a").read_bytes())
    assert found.sha256 == expected.sha256
    assert Residual.from_bytes(found.residual.to_bytes()).is_clip
    assert not Residual.from_bytes(photo(0, 0).residual.to_bytes()).is_clip
    assert np.corrcoef(found.residual.values().flat, expected.residual.values().flat)[0, 1] > 0.99


def test_clip_that_is_cut_short_is_judged_with_a_note_or_refused():
    frames = Take(camera(0), 60, SIZE, 6).frames()
    data = encode(frames, bit_rate=12_000_000, container="avi")
    found = measure(data[: len(data) * 2 // 3])
    assert found.residual and "cut short" in found.note and not measure(data).note
    assert "cut short" in measure(counting(8)[:3000]).reason


@settings(max_examples=25)
@given(st.sampled_from(["mp4", "avi", "matroska"]), st.integers(0, 10**6), st.binary(max_size=8))
def test_damage_anywhere_gives_a_record_not_an_error(container, place, junk):
    data = bytearray(counting(4, container=container))
    data[place % len(data) : place % len(data) + len(junk)] = junk
    found = measure(bytes(data))
    assert found.residual or found.reason


@settings(max_examples=8)
@given(st.floats(6, 40), st.floats(-40, 40), st.floats(-0.01, 0.01))
def test_registration_finds_the_sensor_and_ignores_a_stronger_scene(down, across, angle):
    sensor, leak, noise = np.random.default_rng(0).standard_normal((3, 480, 640), np.float32)
    plane = 255 * natural_scene(0, (640, 480))[..., 1] ** 0.45
    anchor, pose = Anchor(plane, sensor + 3 * leak), Pose(down, across, angle)
    moved = Pose().relative_to(pose).undo(sensor)
    scene = np.roll(plane, -8, 0), np.roll(3 * leak, -8, 0) + noise
    found = anchor.locate(scene[0], scene[1] + moved)
    assert found[:2] == pytest.approx(pose[:2], abs=0.4)
    assert found.angle == pytest.approx(angle, abs=0.002)
    assert anchor.locate(*scene) is None
