"""One file-system interface for pool, references and case, wherever they lie."""

from cgap_jobs.storage.interface import S3_SCHEME, FileInfo, Store, StoreError
from cgap_jobs.storage.local import LocalStore

__all__ = ["FileInfo", "Store", "StoreError", "is_inside", "location_exists", "store_for"]


def store_for(location: str) -> Store:
    if not location.startswith(S3_SCHEME):
        return LocalStore()
    from cgap_jobs.storage.s3 import S3Store  # boto3 is slow to import

    return S3Store()


def location_exists(location: str) -> bool:
    store = store_for(location)
    return store.is_file(location) or store.is_folder(location)


def is_inside(location: str, folder: str) -> bool:
    """Also if it is the folder itself, or gets there through a link."""
    inner, outer = (store_for(one).resolved(one).rstrip("/") for one in (location, folder))
    return f"{inner}/".startswith(f"{outer}/")
