"""The numbers that are fitted on real cameras. `benchmarks/fit_predictor.py` refits them."""

# Measured impostor scores reach this much further out than Gaussian ones.
TAIL_ALLOWANCE = 1.05
# A block's signal grows with this power of its energy, and falls at this rate with its detail.
ENERGY_POWER, DETAIL_LOSS = 1.25, 1.0
# The strength of the median camera, and one that few exceed.
USUAL_CAMERA, STRONG_CAMERA = 0.25, 0.8
# Of its predicted score: what nearly every true photo reaches, and what most do.
LEAST_SHARE, USUAL_SHARE = 0.35, 0.55
# The least of a true photo's score that lies in the low band.
LOW_BAND_SHARE = 0.24
# The least that a photo's sharpest blocks hold of its correlation, relative to the others.
DETAIL_SHARE = 0.5
# Of a true score: the most by which the scores one value across and one down differ.
MOST_STREAKINESS = 0.6
