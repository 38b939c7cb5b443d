"""Whole frames: resized and cropped copies, and a second look at borderline photos."""
