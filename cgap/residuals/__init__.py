"""A window of pixels to its stored code and processing traces."""
