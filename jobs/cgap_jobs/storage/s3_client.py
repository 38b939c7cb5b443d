"""The boto3 client, and what its errors mean to a user."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from cgap_jobs.storage.interface import S3_SCHEME, StoreError

ATTEMPTS = 5
CONNECT_SECONDS = 5
CONNECTIONS = 64
# These concern one object. Any other error says nothing about the file, and stops the run.
FILE_ERRORS = {
    "NoSuchKey": errno.ENOENT,
    "404": errno.ENOENT,
    "AccessDenied": errno.EACCES,
    "403": errno.EACCES,
    "InvalidObjectState": errno.EIO,
    # Under a customer's key. The reply to HEAD has only the status.
    "InvalidRequest": errno.EACCES,
    "400": errno.EACCES,
    "KMS.AccessDeniedException": errno.EACCES,
    "KMS.DisabledException": errno.EACCES,
    "KMS.KMSInvalidStateException": errno.EACCES,
    "KMS.NotFoundException": errno.EACCES,
}
REFUSED_KEY = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")

_making = Lock()


def client() -> Any:
    settings = frozenset((name, os.environ[name]) for name in os.environ if name[:4] == "AWS_")
    with _making:
        return _client(os.getpid(), settings)


@cache
def _client(process: int, settings: frozenset[tuple[str, str]]) -> Any:
    """The arguments only tell clients apart: boto3 finds its settings by itself."""
    retries: dict[str, Any] = {"mode": "standard"}
    if "AWS_MAX_ATTEMPTS" not in os.environ:
        retries["total_max_attempts"] = ATTEMPTS
    config = Config(
        retries=retries, connect_timeout=CONNECT_SECONDS, max_pool_connections=CONNECTIONS
    )
    try:
        return boto3.Session().client("s3", config=config)
    except ValueError as error:
        raise StoreError(f"the S3 settings are wrong: {error}") from error


def address(location: str) -> dict[str, str]:
    bucket, _, key = location.removeprefix(S3_SCHEME).partition("/")
    return {"Bucket": bucket, "Key": key}


def error_code(error: exceptions.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def explained(action: str, location: str, *, one_file: bool = False) -> Iterator[None]:
    """Raises `StoreError`, or with `one_file` an `OSError` where only that object is at fault."""
    failed = f"cannot {action} {location}"
    try:
        yield
    except exceptions.ClientError as error:
        code = error_code(error)
        cause = f"{error.response.get('Error', {}).get('Message') or 'refused'} ({code})"
        if one_file and code in FILE_ERRORS:
            raise OSError(FILE_ERRORS[code], cause) from error
        if code == "NoSuchBucket":
            cause = f"the bucket {address(location)['Bucket']} does not exist"
        elif code in REFUSED_KEY:
            cause = f"the access key was refused ({code})"
        raise StoreError(f"{failed}: {cause}") from error
    except exceptions.NoCredentialsError as error:
        raise StoreError(
            f"{failed}: no access key; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "or AWS_PROFILE"
        ) from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise StoreError(f"{failed}: the endpoint cannot be reached: {error}") from error
    except (exceptions.BotoCoreError, UnicodeError) as error:
        raise StoreError(f"{failed}: {' '.join(str(error).split())}") from error
