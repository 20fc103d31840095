"""Giving freed memory back to the system, which glibc's allocator does only when told to."""

import ctypes
import gc
import os
import sys

M_ARENA_MAX = -8  # From malloc.h.


def share_one_heap() -> None:
    """Call before threads start. Each would get a heap of its own, whose end cannot be released."""
    if "MALLOC_ARENA_MAX" not in os.environ:
        _tell_allocator("mallopt", M_ARENA_MAX, 1)


def release_memory() -> None:
    """Learning frees several times as much as scoring needs."""
    gc.collect()
    _tell_allocator("malloc_trim", 0)


def _tell_allocator(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*map(ctypes.c_long, arguments))
