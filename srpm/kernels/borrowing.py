"""Inline helpers that take arrays without counting references to them."""

from typing import cast

import numba

from srpm.kernels.jit import FAST_MATH, Function


def borrowing(function: Function) -> Function:
    """Like `inline`, for a helper that neither makes nor returns an array.

    numba otherwise counts references to every array of a tuple atomically on each call, which
    costs several times the arithmetic in the samplers' inner loops.
    """
    compiler = numba.njit(
        forceinline=True, _nrt=False, nogil=True, fastmath=FAST_MATH, error_model="numpy"
    )
    return cast(Function, compiler(function))
