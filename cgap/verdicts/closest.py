"""Weigh a photo's scores as evidence for `closest`."""

import numpy as np

from cgap.index.proposals import ROUGH_SHARE, Screening
from cgap.matching import fitted
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.predictor import predicted_signal
from cgap.matching.self_agreement import own_measure
from cgap.residuals.grid import BLOCK
from cgap.residuals.quantising import SCALES
from cgap.verdicts.gallery import Gallery

# What a true photo reaches, as a share of the predicted score, and how often.
SHARES = np.array([0.0, 0.06, 0.15, 0.4, 0.7, 1.0, 1.5, 2.5])
SHARE_ODDS = np.log([0.04, 0.02, 0.04, 0.1, 0.22, 0.36, 0.16, 0.06])
# Against a photo that lies as the references do: turned, and of another size.
TURNED_ODDS, RESIZED_ODDS = -2.5, -2.5
INCOMPARABLE_ODDS = -6.0
RESCORED_CAMERAS = 3
# Plain scores scatter more widely than this model has it.
TRUST = 0.7


def sensitivity(fingerprint: Fingerprint) -> float:
    """A true photo's score against it, for each unit of that photo's `gain`."""
    sums, (energy, strength, _) = fingerprint.sums, own_measure(fingerprint)
    trust = 1 / (1 + (strength.deviation / fitted.USUAL_CAMERA) ** 2)
    likely = trust * max(strength.value, 0) + (1 - trust) * fitted.USUAL_CAMERA
    return likely * float(sums.signal.mean() / np.sqrt(energy.mean() + 1e-20)) * BLOCK**2


def gain(seeker: Fingerprint) -> float:
    members = seeker.counted
    signal = sum(float(predicted_signal(member.residual).sum()) for member in members)
    return signal / float(np.sqrt(np.square(SCALES.take(seeker.summary.scales)).sum() + 1e-20))


def noise_evidence(found: Screening, gallery: Gallery, other: np.ndarray) -> np.ndarray:
    """(cameras,): the log-likelihood ratio of the sensor noise for each camera.

    The cameras that lead, with the `other` evidence added, are scored exactly.
    """
    seeker, places = found.seeker, np.array([query.place for query in found.queries], int)
    odds, predicted = np.zeros((2, len(places)))
    for number, query in enumerate(found.queries):
        entry, transform = gallery.entries[query.place], query.transform
        is_resized = entry.fingerprint.frame != seeker.frame
        is_turned = transform.rotation != entry.anchor.transform.rotation
        odds[number] = TURNED_ODDS * is_turned + RESIZED_ODDS * is_resized
        predicted[number] = entry.sensitivity * query.warp.bandwidth
    predicted *= gain(seeker)
    claims = gallery.claims[:, places]

    def ratios() -> np.ndarray:
        # A rough score carries only part of the signal, for or against.
        means = (predicted * np.where(found.is_exact, 1, ROUGH_SHARE))[:, None] * SHARES
        terms = found.scores[:, None] * means - means**2 / 2 + SHARE_ODDS
        each = np.where(claims, np.logaddexp.reduce(terms, axis=1) + odds, -np.inf)
        return TRUST * np.logaddexp.reduce(each, axis=1, initial=INCOMPARABLE_ODDS)

    leading = np.argsort(-(ratios() + other), kind="stable")[:RESCORED_CAMERAS]
    found.rescore(np.flatnonzero(claims[leading].any(axis=0)).tolist())
    return ratios()
