"""Defaults that the command's help shows, kept apart so that it need not import NumPy."""

FALSE_MATCH_RATE = 0.001
