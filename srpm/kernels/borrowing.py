"""Arrays without their counts of references.

numba updates those atomically at each call of a helper, which in the samplers' inner loops costs
several times the arithmetic.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import carray, types
from numba.extending import intrinsic, overload

Value = TypeVar("Value")


def borrowed(argument: Value) -> Value:
    """An array, or any tuple of them. Only for arguments, whose memory the caller keeps alive."""
    return argument


def _declare_pointer(_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


def _implementation(argument: Any) -> Callable[[Any], Any]:
    if isinstance(argument, types.Array) and argument.layout == "C":
        return lambda argument: carray(
            _pointer(argument.ctypes.data), argument.shape, argument.dtype
        )
    if isinstance(argument, types.BaseNamedTuple):
        kind = argument.instance_class
        return lambda argument: kind(*borrowed(argument[:]))
    if isinstance(argument, types.BaseTuple) and len(argument):
        return lambda argument: (borrowed(argument[0]),) + borrowed(argument[1:])  # noqa: RUF005
    return lambda argument: argument


_pointer = intrinsic(_declare_pointer)
overload(borrowed, strict=False, jit_options={"forceinline": True})(_implementation)
