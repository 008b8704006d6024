"""Keeping Python's garbage collector out of work that makes many objects and keeps them all."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS = 200_000  # made between two collections, where Python's default is 2,000 at most


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """For imports and for a large corpus's utterances, which the collector would search often.

    It is not for encoding or metrics, where large arrays would wait to be freed.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
