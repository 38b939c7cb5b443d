"""Defaults that the command's help shows, kept apart so that it need not import NumPy."""

FALSE_MATCH_RATE = 0.001
# The most photos of one case that are searched as crops, at every shift.
CROP_BUDGET = 200
# Raised whenever a photo would be measured differently. Two versions never mix.
FILTER_VERSION = 3
