"""A compile makes millions of small objects and almost no cycles. Left on, Python's cycle collector takes 40% of it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Of overlapping pauses in several threads, the first one decides: the collector is never left off."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
