"""Lanes at any place in an array, for kernels that work along the rows of a picture.

A *run* starts at a flat index of a contiguous array. Its count is how many numbers are left in the
row: of fewer than LANES only so many are touched, and the other lanes read as zero. The loop
vectoriser would finish each row one number at a time, which in a short row is most of the work.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from srpm.arrays import Array, Float32
from srpm.kernels.jit import borrowing, kernel
from srpm.kernels.lanes import (
    CACHE_LINE,
    FLOATS,
    INTEGERS,
    LANES,
    LANES_TYPE,
    Lanes,
    call,
    operation,
    splat,
)

INDEX = ir.IntType(32)
AHEAD = 4 * LANES


@kernel
def to_bfloat(values: Float32) -> Array:
    """Round to the upper half of the bits: float32's range with 8 binary digits, in half the room.

    `read` takes an int16 array for such numbers.
    """
    halves, bits = np.empty(values.shape, np.int16), values.view(np.int32)
    for row in range(len(bits)):
        for i in range(bits.shape[1]):
            halves[row, i] = (bits[row, i] + 0x8000) >> 16
    return halves


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """The run's address, whether it is whole, and its mask."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start, count = (
        context.cast(builder, arguments[at], signature.args[at], types.intp) for at in (1, 2)
    )
    kind = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    address = builder.bitcast(builder.gep(array.data, [start]), kind.as_pointer())
    counts = splat(builder, builder.trunc(count, INDEX))
    mask = builder.icmp_signed("<", INTEGERS(list(range(LANES))), counts)
    return address, builder.icmp_signed(">=", count, count.type(LANES)), mask


def _declare_read(_context: Any, array: Any, start: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, is_whole, mask = _locate(context, builder, signature, arguments)
        kind = ir.VectorType(context.get_data_type(array.dtype), LANES)
        found = cgutils.alloca_once(builder, kind)
        # Masks are free on some processors and very slow on others.
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=1), found)
            with part:
                operands = [address, INDEX(1), mask, kind(None)]
                name = f"masked.load.v{LANES}{kind.element.intrinsic_name}.p0"
                builder.store(call(builder, name, kind, operands), found)
        run = builder.load(found)
        if array.dtype == types.int16:
            return builder.bitcast(builder.shl(builder.zext(run, INTEGERS), INTEGERS(16)), FLOATS)
        return run

    readable = array.dtype in (types.float32, types.int16)
    return (LANES_TYPE(array, start, count), generate) if readable and array.layout == "C" else None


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


def _declare_prefetch(_context: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        for lane in range(0, LANES, CACHE_LINE * 8 // array.dtype.bitwidth):
            address = builder.gep(data, [builder.add(arguments[1], arguments[1].type(lane))])
            # To be read, kept in every cache, as data.
            operands = [builder.bitcast(address, cgutils.voidptr_t), INDEX(0), INDEX(3), INDEX(1)]
            call(builder, "prefetch.p0", ir.VoidType(), operands)

    return types.void(array, types.intp), generate


def _shuffle(places: Array) -> Any:
    """An operation that picks these places from two lanes laid end to end."""
    picks = INTEGERS(places.tolist())
    return operation(lambda builder, one, other: builder.shuffle_vector(one, other, picks))


read = intrinsic(_declare_read)
write = intrinsic(_declare_write)
_prefetch = intrinsic(_declare_prefetch)


@borrowing
def read_ahead(array: Array, start: int, count: int) -> Lanes:
    """`read`, and ask for a later run, which may lie outside the array.

    Left to itself, the processor fetches a dozen arrays side by side at half its speed.
    """
    _prefetch(array, start + AHEAD)
    return read(array, start, count)


evens, odds = _shuffle(2 * np.arange(LANES)), _shuffle(2 * np.arange(LANES) + 1)
