"""How long a decoder or a parser may take."""

import os

from cgap.errors import CgapError

SLOWEST_BYTES_PER_SECOND = 500_000


def decoding_seconds(size: int) -> float:
    setting = os.environ.get("CGAP_DECODE_SECONDS", "60")
    if not (setting.isdecimal() and 0 < int(setting) <= 86_400):
        raise CgapError(f"CGAP_DECODE_SECONDS must be a whole number from 1 to 86400: {setting}")
    return int(setting) + size // SLOWEST_BYTES_PER_SECOND
