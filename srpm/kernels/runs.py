"""Lanes at any place in an array, for kernels that work along the rows of a picture.

A *run* starts at a flat index of a contiguous array. Its count is how many numbers are left in the
row: of fewer than LANES only so many are touched, and the other lanes read as zero. The loop
vectoriser would finish each row one number at a time, which in a short row is most of the work.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from srpm.arrays import Float32
from srpm.kernels.jit import instruction
from srpm.kernels.simd import FLOATS, INTEGERS, LANES, LANES_TYPE, Lanes, call, splat

INDEX = ir.IntType(32)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """The run's address, whether it is whole, and its mask."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start, count = (
        context.cast(builder, arguments[at], signature.args[at], types.intp) for at in (1, 2)
    )
    address = builder.bitcast(builder.gep(array.data, [start]), FLOATS.as_pointer())
    counts = splat(builder, builder.trunc(count, INDEX))
    mask = builder.icmp_signed("<", INTEGERS(list(range(LANES))), counts)
    return address, builder.icmp_signed(">=", count, count.type(LANES)), mask


def _declare_read(_context: Any, array: Any, start: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, is_whole, mask = _locate(context, builder, signature, arguments)
        # Masks are free on some processors and very slow on others.
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                plain = builder.load(address, align=1), builder.block
            with part:
                operands = [address, INDEX(1), mask, FLOATS(None)]
                masked = (
                    call(builder, f"masked.load.v{LANES}f32.p0", FLOATS, operands),
                    builder.block,
                )
        found = builder.phi(FLOATS)
        found.add_incoming(*plain)
        found.add_incoming(*masked)
        return found

    readable = array.dtype == types.float32 and array.layout == "C"
    return (LANES_TYPE(array, start, count), generate) if readable else None


def _declare_write(_context: Any, array: Any, start: Any, count: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, is_whole, mask = _locate(context, builder, signature, arguments)
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(arguments[3], address, align=1)
            with part:
                operands = [arguments[3], address, INDEX(1), mask]
                call(builder, f"masked.store.v{LANES}f32.p0", ir.VoidType(), operands)

    writable = array.dtype == types.float32 and array.layout == "C" and array.mutable
    return (types.void(array, start, count, lanes), generate) if writable else None


def _read(array: Float32, start: int, count: int) -> Lanes:
    lanes, count = np.zeros(LANES, np.float32), min(count, LANES)
    lanes[:count] = array.reshape(-1)[start : start + count]
    return lanes


def _write(array: Float32, start: int, count: int, lanes: Lanes) -> None:
    array.reshape(-1)[start : start + min(count, LANES)] = lanes[:count]


read = instruction(_read, _declare_read)
write = instruction(_write, _declare_write)
