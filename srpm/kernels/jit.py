"""The one place that sets numba's options."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import intrinsic, register_jitable

from srpm.kernels.caching import cache_folder

Function = TypeVar("Function", bound=Callable[..., object])

# These let loops vectorise while NaN and infinity keep their meaning.
FAST_MATH = {"contract", "reassoc", "arcp", "afn", "nsz"}
OPTIONS = {"fastmath": FAST_MATH, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a serial, cached function that releases the GIL."""
    return _cached(function, releases=True)


def gil_kernel(function: Function) -> Function:
    """Like `kernel`, for work on a bounded sample. Getting the GIL back would take longer."""
    return _cached(function, releases=False)


def _cached(function: Function, releases: bool) -> Function:
    compiler = numba.njit(cache=True, nogil=releases, **OPTIONS)
    # The setting is global, and other users of numba in this process keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
    try:
        return cast(Function, compiler(function))
    finally:
        numba.config.CACHE_DIR = theirs


def jitable(function: Function) -> Function:
    """Leave a function as Python, and let kernels call it. It compiles faster than one of them."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def inline(function: Function) -> Function:
    """Like `jitable`, but compiled into its callers, so that their loops still vectorise."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def native(meaning: Callable[..., Any], compiled: Any) -> Any:
    """What exists only in compiled code or, with NUMBA_DISABLE_JIT, the same thing in Python."""
    return meaning if numba.config.DISABLE_JIT else compiled


def instruction(meaning: Callable[..., Any], declare: Callable[..., Any]) -> Any:
    return native(meaning, intrinsic(declare))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    announced = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.announced and module.startswith(("srpm.", "monitor.")):
            self.announced = True
            logging.getLogger("srpm").warning(
                "Compiling kernels. Later runs load them from a cache."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
