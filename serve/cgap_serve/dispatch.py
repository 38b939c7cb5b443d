"""Send photos through the decoders and scorers, within a bounded queue and a deadline."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import ray
from ray.exceptions import RayActorError, RayTaskError
from ray.serve.exceptions import DeploymentUnavailableError
from ray.serve.handle import DeploymentHandle

from cgap.errors import CgapError
from cgap_serve import settings
from cgap_serve.responses import unavailable
from cgap_serve.snapshot import Json
from cgap_serve.uploads import Upload

SECONDS_TO_DESCRIBE = 10


class Dispatcher:
    def __init__(self, decoder: DeploymentHandle, scorer: DeploymentHandle) -> None:
        self._measure, self._judge = decoder.measure, scorer.judge
        self._describe = scorer.describe
        self.photos_under_way = 0

    async def identify(self, uploads: Sequence[Upload]) -> list[Json]:
        if self.photos_under_way + len(uploads) > settings.MOST_PHOTOS:
            raise unavailable("too many photos are waiting")
        self.photos_under_way += len(uploads)
        tasks = [asyncio.create_task(self._identify(upload)) for upload in uploads]
        try:
            async with _in_time(settings.SECONDS_TO_ANSWER):
                return await asyncio.gather(*tasks)
        finally:
            self.photos_under_way -= len(uploads)
            for task in tasks:
                task.cancel()

    async def describe(self) -> Json:
        async with _in_time(SECONDS_TO_DESCRIBE):
            return await _call(self._describe)

    async def _identify(self, upload: Upload) -> Json:
        data = ray.put(upload.data)  # once, in shared memory, for both steps
        return await _call(self._judge, await _call(self._measure, data, upload.name), data)


async def _call(method: DeploymentHandle, *arguments: object) -> Any:
    """Repeated if the replica dies, but only once: the file itself may be what kills it."""
    try:
        return await method.remote(*arguments)
    except RayActorError:
        return await method.remote(*arguments)


@asynccontextmanager
async def _in_time(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise unavailable(f"no replica answered within {seconds} seconds") from None
    except (RayActorError, DeploymentUnavailableError):
        raise unavailable("a replica stopped before it answered") from None
    except RayTaskError as error:
        if isinstance(error.cause, CgapError):  # the case's trouble: a bad photo is a verdict
            raise unavailable(str(error.cause)) from None
        raise
