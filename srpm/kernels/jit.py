"""The one place that sets numba's options."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# These let loops vectorise while NaN and infinity keep their meaning.
FAST_MATH = {"contract", "reassoc", "arcp", "afn", "nsz"}


def kernel(function: Function) -> Function:
    """Compile a serial, cached function that releases the GIL."""
    compiler = numba.njit(cache=True, nogil=True, fastmath=FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


def inline(function: Function) -> Function:
    """Compile a small helper into its callers, so that their loops still vectorise."""
    compiler = numba.njit(forceinline=True, nogil=True, fastmath=FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))
