"""Answers that cost a photo's decoding, which a case keeps from one run to the next."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol


class Memory(Protocol):
    def __call__(
        self, sha256: str, question: tuple[object, ...], work_out: Callable[[], Sequence[Any]]
    ) -> Sequence[Any]:
        """`question` holds all that the answer depends on besides the photo with this hash.

        An answer is a sequence of numbers and text.
        """


def no_memory(
    sha256: str, question: tuple[object, ...], work_out: Callable[[], Sequence[Any]]
) -> Sequence[Any]:
    return work_out()
