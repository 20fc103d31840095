"""Giving freed memory back to the system."""

import ctypes
import gc
import sys


def release_memory() -> None:
    """glibc would keep what learning has freed, several times all that scoring needs."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
