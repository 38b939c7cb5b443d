"""One file-system interface for pool, references and case, wherever they lie."""

from cgap_jobs.storage.interface import S3_SCHEME, FileInfo, Store, StoreError
from cgap_jobs.storage.local import LocalStore

__all__ = ["FileInfo", "Store", "StoreError", "store_for"]


def store_for(location: str) -> Store:
    if not location.startswith(S3_SCHEME):
        return LocalStore()
    from cgap_jobs.storage.s3 import S3Store  # boto3 is slow to import

    return S3Store()
