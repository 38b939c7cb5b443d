"""How much of the expected score a resized copy keeps after it is saved as JPEG."""

from cgap.reading.decoding import luma_quantisation_step

# The mean step of libjpeg's quality 92, down to which little is lost.
HARMLESS_STEP = 9.2
# Measured on real and simulated photos: 0.85 at quality 90, and 0.5 at quality 80.
DECAY = 0.75
# A second body's score must stay clear of a true one even if nothing was lost after all.
LEAST_SURVIVAL = 0.5


def survival(data: bytes) -> float:
    step = max(luma_quantisation_step(data), HARMLESS_STEP)
    return max((HARMLESS_STEP / step) ** DECAY, LEAST_SURVIVAL)
