"""Send photos through the decoders and scorers, within a bounded queue and a deadline."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import ray
from ray.exceptions import RayActorError, RayTaskError
from ray.serve.exceptions import DeploymentUnavailableError
from ray.serve.handle import DeploymentHandle
from starlette.exceptions import HTTPException

from cgap.errors import CgapError
from cgap_serve import settings
from cgap_serve.contents import TooMuch
from cgap_serve.responses import unavailable
from cgap_serve.snapshot import Json
from cgap_serve.uploads import Upload

SECONDS_TO_DESCRIBE = 10


class Dispatcher:
    def __init__(self, decoder: DeploymentHandle, scorer: DeploymentHandle) -> None:
        self._measure, self._judge = decoder.measure, scorer.judge
        self._measure_contents, self._describe = decoder.measure_contents, scorer.describe
        self.photos_under_way = 0

    async def identify(self, uploads: Sequence[Upload]) -> list[Json]:
        with self._counting(len(uploads)):
            tasks = [asyncio.create_task(self._identify(upload)) for upload in uploads]
            try:
                async with _in_time(settings.SECONDS_TO_ANSWER):
                    return await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

    async def identify_contents(self, upload: Upload) -> list[Json]:
        """Its pictures are judged in turn, so it takes one place in the queue."""
        answers = []
        with self._counting(1):
            async with _in_time(settings.SECONDS_TO_ANSWER):
                pictures = await _call(self._measure_contents, upload.data, upload.name)
            for photo, data in pictures:
                async with _in_time(settings.SECONDS_TO_ANSWER):
                    answers.append(await _call(self._judge, photo, data))
        return answers

    async def describe(self) -> Json:
        async with _in_time(SECONDS_TO_DESCRIBE):
            return await _call(self._describe)

    @contextmanager
    def _counting(self, photos: int) -> Iterator[None]:
        if self.photos_under_way + photos > settings.MOST_PHOTOS:
            raise unavailable("too many photos are waiting")
        self.photos_under_way += photos
        try:
            yield
        finally:
            self.photos_under_way -= photos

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
        if isinstance(error.cause, TooMuch):
            raise HTTPException(413, str(error.cause)) from None
        if isinstance(error.cause, CgapError):  # the case's trouble: a bad photo is a verdict
            raise unavailable(str(error.cause)) from None
        raise
