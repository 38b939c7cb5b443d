"""One file-system interface for pool, references and case, wherever they lie."""

from cgap_jobs.storage.interface import FileInfo, Store
from cgap_jobs.storage.local import LocalStore

__all__ = ["FileInfo", "Store", "store_for"]


def store_for(location: str) -> Store:
    return LocalStore()
