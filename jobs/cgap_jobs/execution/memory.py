"""Otherwise glibc returns each plane's buffer to the system, which must clear it for the next."""

import ctypes
import platform

KEPT_BYTES = 1 << 28
LARGEST_BUFFER = 1 << 25  # the most that glibc allows
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
# For a process that is yet to start.
KEEP_BUFFERS = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(KEPT_BYTES))


def keep_buffers() -> None:
    """In this process."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_BUFFER)
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(M_ARENA_MAX, 1)  # or what one thread frees of a cache is of no use to the next
