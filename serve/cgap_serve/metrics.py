"""The gateway's Prometheus metrics."""

import time
from collections import Counter as Tally
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Metrics:
    def __init__(self, photos_under_way: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        self.verdicts = Counter("cgap_verdicts", "Photos judged.", ["verdict"], registry=registry)
        self.seconds = Histogram(
            "cgap_request_seconds", "Time to answer.", ["route", "status"], registry=registry
        )
        waiting = Gauge("cgap_photos_under_way", "Photos waiting or at work.", registry=registry)
        waiting.set_function(photos_under_way)
        self._refusals: Tally[int] = Tally()
        registry.register(self)

    def collect(self) -> list[CounterMetricFamily]:
        family = CounterMetricFamily("cgap_refusals", "Refused at the door.", labels=["status"])
        for status, count in sorted(self._refusals.items()):
            family.add_metric([str(status)], count)
        return [family]

    def render(self, refusals: Tally[int]) -> bytes:
        self._refusals = refusals
        return generate_latest(self.registry)

    def timing(self, app: ASGIApp) -> ASGIApp:
        """Middleware. It labels by route, so that clients' paths cannot add series."""

        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            started = time.perf_counter()

            async def observe(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = getattr(scope.get("route"), "path", "other")
                    seconds = time.perf_counter() - started
                    self.seconds.labels(route, message["status"]).observe(seconds)
                await send(message)

            await app(scope, receive, observe)

        return timed
