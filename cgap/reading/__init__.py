"""Bytes to a window of pixels."""
