"""How much memory is left, so that work can be refused before it runs out.

Python and NumPy raise `MemoryError`. Polars and LLVM abort the process instead, and a container
kills it.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

ADVICE = (
    "there is not enough memory. Use fewer rows, with Read's `sample`, or raise the memory cap."
)
_M_ARENA_MAX = -8
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_memory() -> int:
    """The bytes that this process can still take, within any cap of its container or `ulimit`."""
    import psutil

    free = [psutil.virtual_memory().available, *_left_under_ulimit()]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limit = int(Path(file).read_text(encoding="ascii"))
            free.append(limit - psutil.Process().memory_info().rss)
    return max(min(free), 0)


def is_capped() -> bool:
    return bool(list(_left_under_ulimit()))


def demand(size: int) -> None:
    """Raise `MemoryError` if `ulimit` leaves fewer bytes than this."""
    if any(left < size for left in _left_under_ulimit()):
        raise MemoryError


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def _left_under_ulimit() -> Iterator[int]:
    if sys.platform == "linux":  # other systems lack these caps, or do not enforce them
        import resource

        for kind, measure in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
            if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                import psutil

                _share_one_arena()
                yield cap - getattr(psutil.Process().memory_info(), measure)


@cache
def _share_one_arena() -> None:
    """glibc reserves 64 MB of addresses for each new thread, which soon uses up a cap on those."""
    import ctypes

    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
