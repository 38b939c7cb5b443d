"""Fingerprints, the one comparison of a residual with them, and the one decision on it."""
