"""Search a batch of codes: roughly against every fingerprint, then exactly against a shortlist."""

from typing import NamedTuple

import numpy as np

from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.linking import ROUGH_THRESHOLD
from cgap.index.rescoring import Codes
from cgap.index.search import rough_scores, shortlist
from cgap.residuals.cells import TURNS
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.leads import ROUGH_SHARE

# On real photos near the threshold, a true pair's rough score is this share of the exact one,
# and the margin is three times its scatter.
TRUE_ROUGH_SHARE, ROUGH_MARGIN = 0.73, 2.7
SHORTLIST_OF_CAMERAS = 12
SHORTLIST_OF_GROUPS = 4


class Searched(NamedTuple):
    """Both are shaped (photos, entries, 4 turns), or lack the first axis for one photo."""

    scores: np.ndarray  # where not exact, the likeliest score given the rough one
    is_exact: np.ndarray


def search(codes: Codes, catalogue: Catalogue) -> Searched:
    fingerprints = [entry.fingerprint for entry in catalogue.entries]
    shape = len(codes.starts), len(fingerprints), TURNS
    found = Searched(np.empty(shape, np.float32), np.zeros(shape, bool))
    for batch in codes.batches():
        rough = rough_scores(batch.signs(), [fingerprint.signs for fingerprint in fingerprints])
        found.scores[batch.rows] = rough * np.float32(ROUGH_SHARE)
        chosen, places, turns = worth_scoring(rough, catalogue).T
        exact = np.empty(len(chosen), np.float32)
        # One fingerprint at a time, so that its sums are built once and stay in the CPU's cache.
        for place in np.unique(places).tolist():
            own = places == place
            exact[own] = batch.scores(chosen[own], turns[own], *_summed(fingerprints[place]))
            catalogue.sums.keep(fingerprints[place])
        found.scores[batch.rows[chosen], places, turns] = exact
        found.is_exact[batch.rows[chosen], places, turns] = True
    return found


def worth_scoring(rough: np.ndarray, catalogue: Catalogue) -> np.ndarray:
    """Rows of (photo, entry, turn). Known cameras do not compete with groups for a place."""
    claimed = catalogue.claimed[: rough.shape[1], None]
    cut = TRUE_ROUGH_SHARE * catalogue.thresholds.match - ROUGH_MARGIN
    kinds = (claimed, cut, SHORTLIST_OF_CAMERAS), (~claimed, ROUGH_THRESHOLD, SHORTLIST_OF_GROUPS)
    return np.concatenate(
        [shortlist(np.where(among, rough, -np.inf), above, most) for among, above, most in kinds]
    )


def _summed(fingerprint: Fingerprint) -> tuple[np.ndarray, np.ndarray]:
    return fingerprint.sums.residual, fingerprint.energy
