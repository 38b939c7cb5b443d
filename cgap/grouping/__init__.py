"""Fingerprints: building them from photos, and the rules under which two are linked."""
