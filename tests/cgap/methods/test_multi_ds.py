import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from cgap.errors import CgapError
from cgap.methods.classifiers import FeatureSVM, MultiDS
from cgap.methods.registry import METHOD_NAMES, make_classifier


def clusters(*, sizes=(30, 30, 30), shots=2, spread=1.0, informative=slice(None)):
    """Features, labels and truth for cameras 10, 20, ..., which differ in some columns only."""
    rng = np.random.default_rng(0)
    centres = np.zeros((len(sizes), 834))
    centres[:, informative] = rng.normal(size=centres.shape)[:, informative]
    camera = np.repeat(np.arange(len(sizes)), sizes)
    features = 100 + centres[camera] + spread * rng.normal(size=(len(camera), 834))
    truth = 10 * (camera + 1)
    is_reference = np.concatenate([np.arange(size) < shots for size in sizes])
    return features, np.where(is_reference, truth, -1), truth


@pytest.mark.parametrize("name", METHOD_NAMES)
@pytest.mark.parametrize(("family", "columns"), [("cfa", slice(480)), ("lbp", slice(480, None))])
def test_each_method_learns_from_its_own_columns_only(name, family, columns):
    features, labels, truth = clusters(informative=columns, spread=0.5)
    classifier = clone(make_classifier(name)).fit(features, labels)
    accuracy = classifier.score(features, truth)
    assert accuracy == 1 if name.startswith((family, "multi")) else accuracy < 0.6
    assert (classifier.pseudo_labels_ != -1).any() == name.endswith("-ds")


def test_pseudo_labels_raise_one_shot_accuracy():
    features, labels, truth = clusters(sizes=(40,) * 5, shots=1, spread=3.5)
    supervised = FeatureSVM().fit(features, labels).score(features, truth)
    assert MultiDS().fit(features, labels).score(features, truth) > supervised + 0.03


def test_self_correction_repairs_wrong_votes_and_ends_stable():
    # Camera 10 has fewer pool photos than votes to give, so it also claims those of others.
    features, labels, truth = clusters(sizes=(10, 60, 60), shots=3, spread=0.5)
    fitted = MultiDS().fit(features, labels)
    chosen = fitted.voted_labels_ != -1
    assert (fitted.voted_labels_ != truth)[chosen].any()
    np.testing.assert_array_equal(fitted.pseudo_labels_, np.where(chosen, truth, -1))
    np.testing.assert_array_equal(fitted.predict(features)[chosen], truth[chosen])
    with pytest.warns(ConvergenceWarning):
        MultiDS(max_rounds=fitted.n_iter_ - 1).fit(features, labels)


def test_retesting_all_labels_the_whole_pool():
    features, labels, truth = clusters()
    fitted = MultiDS(retest_all=True).fit(features, labels)
    np.testing.assert_array_equal(fitted.pseudo_labels_, np.where(labels == -1, truth, -1))


@pytest.mark.parametrize(("min_votes", "count"), [(1, 3), (4, 0)])
def test_both_thresholds_can_be_swept(min_votes, count):
    features, labels, _ = clusters(shots=1, spread=0)
    classifier = make_classifier("multi-ds", neighbours=1, min_votes=min_votes)
    assert (classifier.fit(features, labels).pseudo_labels_ != -1).sum() == count


def test_without_a_pool_multi_ds_is_the_plain_svm():
    features, _, truth = clusters()
    np.testing.assert_allclose(
        MultiDS().fit(features, truth).decision_function(features),
        FeatureSVM().fit(features, truth).decision_function(features),
    )


def test_two_cameras_give_one_margin_in_favour_of_the_second():
    features, labels, truth = clusters(sizes=(20, 20))
    margins = FeatureSVM().fit(features, labels).decision_function(features)
    np.testing.assert_array_equal(margins > 0, truth == 20)


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (np.ones((2, 480)), [0, 1], "834"),
        (np.full((2, 834), np.nan), [0, 1], "finite"),
        (-np.ones((2, 834)), [0, 1], "unscaled"),
        (np.ones((2, 834)), [0, -1], "2 cameras"),
        (np.ones((2, 834)), [0, 1, 2], "one per photo"),
        (np.ones((2, 834)), ["a", "b"], "integers"),
    ],
)
def test_bad_training_data_is_refused(features, labels, message):
    with pytest.raises(CgapError, match=message):
        MultiDS().fit(features, labels)


def test_unknown_names_and_settings_list_the_choices():
    with pytest.raises(CgapError, match="multi-ds"):
        make_classifier("ds")
    with pytest.raises(CgapError, match="no setting neighbours; it has C"):
        make_classifier("cfa-svm", neighbours=5)


def test_predicting_needs_a_fit():
    with pytest.raises(NotFittedError):
        MultiDS().predict(np.ones((1, 834)))
