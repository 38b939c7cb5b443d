"""Caches that threads can share."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property
from operator import attrgetter
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")

if TYPE_CHECKING:
    cached = cached_property
else:

    class cached(cached_property):
        """Python 3.11 has one lock for all instances, so only one thread computes at a time."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value


class Key(tuple[object, ...]):
    """A tuple that is hashed once."""

    @cached
    def _hash(self) -> int:
        return tuple.__hash__(self)

    def __hash__(self) -> int:
        return self._hash


class BoundedCache:
    """Keeps the values that were used last, up to a total of their `nbytes`."""

    def __init__(self, most_bytes: int) -> None:
        self._values: LRUCache[Hashable, Any] = LRUCache(most_bytes, attrgetter("nbytes"))
        self._lock = Lock()
        _bounded_caches.append(self)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            value = self._values.get(key)
        if value is None:
            value = make()
            with self._lock, suppress(ValueError):  # it is larger than the whole cache
                self._values[key] = value
        return value

    def clear(self) -> None:
        with self._lock:
            self._values.clear()


_bounded_caches: list[BoundedCache] = []


def clear_caches() -> None:
    for cache in _bounded_caches:
        cache.clear()
