"""Multi-DS and its supervised baseline, as scikit-learn classifiers of the 834 features."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from cgap.errors import CgapError
from cgap.methods.features import FEATURE_COUNT, Family, select_family
from cgap.methods.inputs import UNLABELLED, check_labels
from cgap.methods.votes import vote_labels

# Gamma times the summed feature variance. A wide kernel suits few shots in many dimensions.
_RELATIVE_GAMMA = 0.25


class FeatureSVM(ClassifierMixin, BaseEstimator):
    """A one-against-rest RBF SVM on one `family` of features, with error penalty `C`.

    `X` is (n, 834) and `y` is (n,) integers. Rows labelled -1 only help to scale the features.

    Attributes:
        classes_: The cameras, sorted.
        pseudo_labels_: (n,), all -1 here, so that every method can be scored alike.
    """

    def __init__(self, *, family: Family = "multi", C: float = 100.0) -> None:
        self.family = family
        self.C = C

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features = select_family(X, self.family)
        labels = check_labels(y, rows=len(features))
        cameras = np.unique(labels[labels != UNLABELLED])
        if len(cameras) < 2:
            raise CgapError(f"need references from at least 2 cameras, got {len(cameras)}")
        if not self.C > 0:
            raise CgapError(f"C must be positive, got {self.C}")
        self.classes_ = cameras
        self.n_features_in_ = FEATURE_COUNT
        self._scaler = MinMaxScaler()
        scaled = self._scaler.fit_transform(features)
        self._gamma = _RELATIVE_GAMMA / (scaled.var(axis=0).sum() or 1.0)
        self._learn(scaled, labels)
        return self

    def margins(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the (n, cameras) margin of each camera's machine."""
        return self._margins(self._scale(X))

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return (n, cameras) margins; for two cameras, (n,) in favour of the second."""
        margins = self.margins(X)
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """Return the (n,) likeliest cameras."""
        return self._classify(self._scale(X))

    def _learn(self, scaled: NDArray[np.float64], labels: NDArray[np.int64]) -> None:
        self.pseudo_labels_ = np.full_like(labels, UNLABELLED)
        self._train(scaled, labels, np.full(len(labels), self.C))

    def _train(
        self, scaled: NDArray[np.float64], labels: NDArray[np.int64], penalties: NDArray[np.float64]
    ) -> None:
        # One kernel matrix serves every camera's machine; OneVsRestClassifier would also need
        # global metadata routing to pass the per-row penalties on.
        used = labels != UNLABELLED
        self._training_rows = scaled[used]
        kernel = rbf_kernel(self._training_rows, gamma=self._gamma)
        self._dual_weights = np.zeros((len(kernel), len(self.classes_)))
        self._intercepts = np.zeros(len(self.classes_))
        for column, camera in enumerate(self.classes_):
            machine = SVC(kernel="precomputed", C=1.0)
            machine.fit(kernel, labels[used] == camera, sample_weight=penalties[used])
            self._dual_weights[machine.support_, column] = machine.dual_coef_[0]
            self._intercepts[column] = machine.intercept_[0]

    def _scale(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self._scaler.transform(select_family(X, self.family))

    def _margins(self, scaled: NDArray[np.float64]) -> NDArray[np.float64]:
        kernel = rbf_kernel(scaled, self._training_rows, gamma=self._gamma)
        return kernel @ self._dual_weights + self._intercepts

    def _classify(self, scaled: NDArray[np.float64]) -> NDArray[np.int64]:
        return self.classes_[self._margins(scaled).argmax(axis=1)]


class MultiDS(FeatureSVM):
    """Multi-DS: distance votes pseudo-label rows marked -1, and an SVM corrects them until stable.

    Args:
        family: The features to use: "cfa", "lbp" or "multi" for both.
        neighbours: The paper's distance threshold; see `vote_labels`.
        min_votes: Its count threshold; None for `vote_threshold` of each camera's shots.
        C: The SVM's error penalty on references.
        pseudo_C: The penalty on pseudo-labels. At `C` the SVM would memorise them and so correct
            none.
        retest_all: Let self-correction label the whole pool, not just the photos voted for.
        max_rounds: The most SVMs to train; reaching it unstable gives a `ConvergenceWarning`.

    Attributes:
        classes_: The cameras, sorted.
        voted_labels_: (n,) pseudo-labels from the votes; -1 for references and photos not chosen.
        pseudo_labels_: The same after self-correction; the final SVM was trained on them.
        n_iter_: The number of SVMs trained.
    """

    def __init__(
        self,
        *,
        family: Family = "multi",
        neighbours: int = 10,
        min_votes: int | None = None,
        C: float = 100.0,
        pseudo_C: float = 3.0,
        retest_all: bool = False,
        max_rounds: int = 30,
    ) -> None:
        super().__init__(family=family, C=C)
        self.neighbours = neighbours
        self.min_votes = min_votes
        self.pseudo_C = pseudo_C
        self.retest_all = retest_all
        self.max_rounds = max_rounds

    def _learn(self, scaled: NDArray[np.float64], labels: NDArray[np.int64]) -> None:
        if not self.pseudo_C > 0:
            raise CgapError(f"pseudo_C must be positive, got {self.pseudo_C}")
        if self.max_rounds < 1:
            raise CgapError(f"max_rounds must be at least 1, got {self.max_rounds}")
        self.voted_labels_ = vote_labels(
            scaled, labels, neighbours=self.neighbours, min_votes=self.min_votes
        )
        in_pool = labels == UNLABELLED
        retested = in_pool if self.retest_all else self.voted_labels_ != UNLABELLED
        penalties = np.where(in_pool, self.pseudo_C, self.C)
        corrected = self.voted_labels_.copy()
        for rounds in range(1, self.max_rounds + 1):
            self.pseudo_labels_, self.n_iter_ = corrected, rounds
            self._train(scaled, np.where(in_pool, self.pseudo_labels_, labels), penalties)
            corrected = np.where(retested, self._classify(scaled), UNLABELLED)
            if np.array_equal(corrected, self.pseudo_labels_):
                return
        warnings.warn(
            f"pseudo-labels still changed after {self.max_rounds} rounds",
            ConvergenceWarning,
            stacklevel=3,
        )
