"""Bound the memory that fingerprints' sums take."""

from threading import Lock

from cgap.grouping.fingerprint import Fingerprint

MOST_BYTES = 1 << 29
BYTES_PER_CELL = 4400


class SumCache:
    """Releases the sums of the fingerprints that were used longest ago."""

    def __init__(self) -> None:
        self._sizes: dict[Fingerprint, int] = {}
        self._bytes = 0
        self._lock = Lock()

    def keep(self, *used: Fingerprint) -> None:
        """Call it after each use, which may have built their sums."""
        with self._lock:
            for fingerprint in used:
                if fingerprint.holds_sums:
                    size = fingerprint.cells * BYTES_PER_CELL
                    self._bytes += size - self._sizes.pop(fingerprint, 0)
                    self._sizes[fingerprint] = size
            while self._bytes > MOST_BYTES:
                self.release(next(iter(self._sizes)))

    def release(self, fingerprint: Fingerprint) -> None:
        self._bytes -= self._sizes.pop(fingerprint, 0)
        fingerprint.release()
