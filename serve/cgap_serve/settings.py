"""Limits, and the settings that every process of the endpoint takes from its environment."""

import os

from cgap.errors import CgapError

TOKEN_VARIABLE = "CGAP_TOKEN"
UPLOAD_VARIABLE = "CGAP_MAX_UPLOAD_MB"
DEFAULT_UPLOAD_MB = 128

MOST_UPLOADS = 64  # under way at once
MOST_PHOTOS_PER_REQUEST = 64
MOST_UNPACKED = 4  # times the upload limit
MOST_PHOTOS = 128  # under way at once
SECONDS_TO_UPLOAD = 120
SECONDS_TO_ANSWER = 120
SECONDS_TO_RETRY = 1


def bearer_token() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def most_upload_bytes() -> int:
    text = os.environ.get(UPLOAD_VARIABLE, str(DEFAULT_UPLOAD_MB))
    if not text.isdecimal() or int(text) == 0:
        raise CgapError(f"{UPLOAD_VARIABLE} must be a whole number above 0, not {text!r}")
    return int(text) * 1_000_000
