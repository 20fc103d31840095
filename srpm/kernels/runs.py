"""Lanes at any place in an array, for kernels that work along the rows of a picture.

A *run* starts at a flat index of a contiguous array. Its count is how many numbers are left in the
row: of fewer than LANES only so many are touched, and the other lanes read as zero. The loop
vectoriser would finish each row one number at a time, which in a short row is most of the work.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from srpm.kernels.simd import (
    INTEGERS,
    LANES,
    LANES_TYPE,
    call,
    splat,
)

INDEX = ir.IntType(32)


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
        return builder.load(found)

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


read = intrinsic(_declare_read)
write = intrinsic(_declare_write)
