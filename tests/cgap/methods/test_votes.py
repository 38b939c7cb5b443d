import numpy as np
import pytest

from cgap.errors import CgapError
from cgap.methods.votes import vote_labels, vote_threshold


def test_threshold_gives_the_published_values_and_a_majority_for_one_shot():
    assert [vote_threshold(shots) for shots in (1, 5, 10, 15, 20, 25)] == [2, 3, 5, 6, 7, 8]


def test_each_distance_casts_its_own_vote():
    # Nearest to the origin by Manhattan, Euclidean and Chebyshev distance, then by none.
    features = np.array([[0, 0], [10, 0], [8.5, 3], [7, 7], [9, 9]])
    labels = [4, -1, -1, -1, -1]
    assert vote_labels(features, labels, neighbours=1, min_votes=1).tolist() == [-1, 4, 4, 4, -1]
    assert vote_labels(features, labels, neighbours=1, min_votes=2).tolist() == [-1] * 5


def test_a_reference_votes_for_its_ten_nearest():
    pseudo_labels = vote_labels(np.arange(15.0)[:, None], [0] + [-1] * 14)
    assert np.flatnonzero(pseudo_labels == 0).tolist() == list(range(1, 11))


def test_most_votes_win_and_a_tie_labels_nothing():
    assert vote_labels(np.array([[0.0], [1], [9], [8]]), [0, 0, 1, -1])[-1] == 0
    assert vote_labels(np.array([[0.0], [9], [8]]), [0, 1, -1])[-1] == -1


def test_each_camera_has_the_threshold_of_its_own_shots():
    # Three votes each for the last two photos: enough at one shot, too few at ten.
    features = np.array([0.0] * 9 + [50, 100] + [1, 51, 101])[:, None]
    labels = [0] * 10 + [1] + [-1] * 3
    assert vote_labels(features, labels, neighbours=1)[-3:].tolist() == [0, -1, 1]


@pytest.mark.parametrize("setting", ["neighbours", "min_votes"])
def test_thresholds_below_one_are_refused(setting):
    with pytest.raises(CgapError, match=setting):
        vote_labels(np.zeros((2, 1)), [0, -1], **{setting: 0})
