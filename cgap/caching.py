"""A cached property that threads can share."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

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
