from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgap.clustering.clusters import Clustering
from cgap.errors import CgapError
from cgap.matching.comparison import compare
from cgap.matching.fingerprint import MOST_MEMBERS, Fingerprint
from cgap.matching.thresholds import Thresholds, raised
from cgap.matching.transform import Transform
from cgap.residuals.photo import measure
from cgap.simulation.camera import CameraModel, Shot
from simulated import photo
from situations import truth

THRESHOLDS = Thresholds(5.9, 6.2, 0.001, 1, 1)


def singles(model, count, **options):
    return [Fingerprint.of(photo(model, 100 * model + 50 + n, **options)) for n in range(count)]


def cameras_by_group(clustering):
    return sorted(sorted({truth(m.path) for m in held.members}) for held in clustering.fingerprints)


@settings(max_examples=8)
@given(st.permutations(range(12)), st.integers(1, 12))
def test_any_order_batching_and_turns_give_the_same_groups(order, batch):
    photos = [photo(model, 100 * model + 50 + n, turn=n) for model in range(3) for n in range(4)]
    clustering = Clustering(THRESHOLDS)
    for start in range(0, 12, batch):
        clustering.add([Fingerprint.of(photos[n]) for n in order[start : start + batch]])
    assert cameras_by_group(clustering) == [["0.0"], ["1.0"], ["2.0"]]
    assert all({m.turn for m in held.members} == {0, 1, 2, 3} for held in clustering.fingerprints)


def test_groups_of_separate_workers_merge():
    parts = [Clustering(THRESHOLDS), Clustering(THRESHOLDS)]
    for number, part in enumerate(parts):
        part.add(singles(0, 6)[number::2] + singles(1, 2)[number::2])
    whole = Clustering(THRESHOLDS)
    for part in parts:
        whole.add(part.fingerprints, settled=True)
    assert sorted(held.size for held in whole.fingerprints) == [2, 6]


def test_buffer_drops_its_oldest_photos():
    clustering = Clustering(THRESHOLDS, most_unlinked=2)
    for model in range(4):
        clustering.add(singles(model, 1))
    assert cameras_by_group(clustering) == [["2.0"], ["3.0"]]


def test_full_fingerprint_goes_on_counting():
    clustering = Clustering(THRESHOLDS)
    clustering.add(singles(0, MOST_MEMBERS + 9, size=(256, 256), flat=True))
    (group,) = clustering.fingerprints
    assert (len(group.members), group.size) == (MOST_MEMBERS, MOST_MEMBERS + 9)


def test_faint_camera_is_grouped_though_no_two_photos_link():
    faint = CameraModel(9, (256, 256), prnu=0.0049).body(0)
    photos = [measure(Shot(faint, n, flat=True).jpeg(), f"faint/{n}") for n in range(30)]
    strangers = [one for model in range(10, 22) for one in singles(model, 1, size=(256, 256))]
    clustering = Clustering(replace(THRESHOLDS, link=7.0))
    clustering.add([*map(Fingerprint.of, photos), *strangers])
    assert max(held.size for held in clustering.fingerprints) == 1
    clustering.link_faint()
    largest = max(clustering.fingerprints, key=lambda held: held.size)
    assert largest.size >= 20 and Counter(truth(m.path) for m in largest.members).keys() == {
        "faint"
    }


def test_impostor_scores_have_unit_deviation():
    scores = [
        compare(first, second, Transform(turn)).score
        for first in singles(0, 6) + singles(1, 6)
        for second in singles(2, 6)
        for turn in range(4)
    ]
    assert abs(np.mean(scores)) < 0.2 and 0.85 < np.std(scores) < 1.12


@given(st.integers(1, 10**8), st.integers(0, 1000))
def test_thresholds_rise_with_comparisons_and_with_a_stricter_rate(photos, cameras):
    usual = Thresholds.for_case(photos, cameras, partners=2048)
    assert usual.link >= usual.match >= 5.8
    assert Thresholds.for_case(photos * 10**5, cameras + 1, partners=2048).match > usual.match
    strict = Thresholds.for_case(photos, cameras, partners=2048, false_match_rate=1e-6)
    assert strict.match > usual.match


@pytest.mark.parametrize("rate", [0, -1, 0.5, float("nan")])
def test_impossible_rate_is_refused(rate):
    with pytest.raises(CgapError, match="false-match rate"):
        Thresholds.for_case(10, 1, partners=10, false_match_rate=rate)


def test_threshold_rises_with_the_tries():
    thresholds = [raised(5.9, tries) for tries in (1, 2, 10**3, 10**6)]
    assert thresholds[0] == 5.9 and np.all(np.diff(thresholds) > 0)
