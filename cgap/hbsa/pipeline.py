"""`triage --train` over photos that are already measured and in memory."""

from collections.abc import Callable, Sequence

import numpy as np

from cgap.hbsa.examples import Examples
from cgap.hbsa.fusion import as_evidence
from cgap.hbsa.inference import log_probabilities
from cgap.hbsa.labels import choose_labels, hold_out
from cgap.hbsa.patches import Pixels
from cgap.hbsa.settings import Architecture, Recipe
from cgap.hbsa.training import fit
from cgap.residuals.photo import Photo
from cgap.verdicts.findings import Finding
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.judging import judge


def train_and_judge(
    pool: Sequence[Photo],
    findings: Sequence[Finding],
    gallery: Gallery,
    window_at: Callable[[str], Pixels],
    architecture: Architecture,
    recipe: Recipe,
    *,
    device: str = "cpu",
) -> tuple[list[Finding], np.ndarray]:
    """The findings with a fused `closest`, and the network's (photos, cameras) log-probabilities.

    `findings` and `gallery` come from `cgap.pipeline.triage_photos`. `window_at` gives the
    window for the path of a pool photo or a reference; `examples.window_of` makes one.
    """
    labels = choose_labels(gallery, (finding.row() for finding in findings))
    held_out = hold_out(labels, gallery, (photo for photo in pool if photo.residual), recipe.seed)
    windows = [window_at(label.path) for label in labels]
    examples = Examples(gallery.cameras, labels, windows, held_out)
    network = fit(*examples.training_set(0), architecture, recipe, device=device)
    scores = np.zeros((len(pool), len(gallery.cameras)), np.float32)
    for row, photo in zip(scores, pool, strict=True):
        if photo.residual:
            row[:] = log_probabilities(network, recipe, [window_at(photo.path)])[0]
    evidence = as_evidence(scores, examples.assess(network, recipe).weight)
    return judge(pool, gallery, extra_evidence=evidence), scores
