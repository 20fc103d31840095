"""A numba type for 64 float32 numbers that stay in vector registers.

The samplers loop over dimensions and clusters, whose counts are known only at run time. Left to
the loop vectoriser, each step of those loops would be a pass over memory. With this type it is
a few instructions, which LLVM fits to whatever vector width the processor has.

Lanes add, subtract, multiply and divide, with each other and with plain numbers. They are loaded
from and stored to arrays whose last axis has length LANES. Each operation is given twice: in NumPy,
which says what it means and runs when the JIT is off, and as LLVM instructions.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from srpm.arrays import Array, Float32
from srpm.kernels.jit import inline, instruction, kernel

LANES = 64
CACHE_LINE = 64
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)

Lanes = Any


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


LANES_TYPE = LanesType()
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


@kernel
def aligned_rows(rows: int) -> Float32:
    """Room of shape (rows, LANES), placed so that no vector straddles two cache lines."""
    room = np.empty(rows * LANES + CACHE_LINE // 4, np.float32)
    start = -np.int64(room.ctypes.data) % CACHE_LINE // 4
    return room[start : start + rows * LANES].reshape(rows, LANES)


def aligned_zeros(*rows: int) -> Float32:
    zeros = aligned_rows(math.prod(rows)).reshape(*rows, LANES)
    zeros.fill(0)
    return zeros


def splat(builder: Any, scalar: Any, width: int = LANES) -> Any:
    """Emit a vector that repeats one scalar."""
    empty = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), width)(None))


def _unpacked(builder: Any, values: Any) -> list[Any]:
    return [builder.extract_value(values, at) for at in range(len(values.type))]


def operation(
    meaning: Callable[..., Any], emit: Callable[..., Any], result: Any = LANES_TYPE
) -> Any:
    """Of `meaning(*lanes)` and `emit(builder, *vectors)`. Plain numbers fill every lane."""

    def interpret(*operands: Any) -> Any:
        return meaning(*(np.full(LANES, each, np.float32) for each in operands))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _unpacked(builder, arguments[0])
        vectors = [
            value
            if kind == LANES_TYPE
            else splat(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(operands, signature.args[0], strict=True)
        ]
        return emit(builder, *vectors)

    def declare(_context: Any, *operands: Any) -> Any:
        return result(types.StarArgTuple.from_types(operands)), generate

    return instruction(interpret, declare)


def _overload_arithmetic(symbols: tuple[Any, ...], name: str) -> None:
    apply = operation(
        symbols[0], lambda builder, *pair: getattr(builder, name)(*pair, flags=["contract"])
    )

    def choose(left: Any, right: Any) -> Any:
        def compute(left: Any, right: Any) -> Any:
            return apply(left, right)

        return compute if LANES_TYPE in (left, right) else None

    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(choose)


_overload_arithmetic((operator.add, operator.iadd), "fadd")
_overload_arithmetic((operator.sub, operator.isub), "fsub")
_overload_arithmetic((operator.mul, operator.imul), "fmul")
_overload_arithmetic((operator.truediv,), "fdiv")


def call(builder: Any, name: str, result: Any, arguments: list[Any], *flags: str) -> Any:
    """Emit a call to one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.declare_intrinsic(f"llvm.{name}", fnty=kind)
    return builder.call(function, arguments, fastmath=flags)


def _of_each(meaning: Callable[..., Any], name: str) -> Any:
    return operation(
        meaning, lambda builder, vector: call(builder, f"{name}.v{LANES}f32", FLOATS, [vector])
    )


def _of_all(meaning: Callable[..., Any], name: str, flag: str, *start: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        function = f"vector.reduce.{name}.v{LANES}f32"
        return call(builder, function, ir.FloatType(), [*start, vector], flag)

    return operation(meaning, emit, types.float32)


def _where_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


def _less_bits(builder: Any, left: Any, right: Any) -> Any:
    return builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(LANES))


def _power_of_two(builder: Any, whole: Any) -> Any:
    biased = builder.add(builder.fptosi(whole, INTEGERS), INTEGERS(127))
    return builder.bitcast(builder.shl(biased, INTEGERS(23)), FLOATS)


def _exponent(builder: Any, positive: Any) -> Any:
    biased = builder.lshr(builder.bitcast(positive, INTEGERS), INTEGERS(23))
    return builder.sitofp(builder.sub(biased, INTEGERS(127)), FLOATS)


fill = operation(np.asarray, lambda _builder, number: number)
where_less = operation(lambda left, right, *either: np.where(left < right, *either), _where_less)
# Both give their second argument where the first is NaN.
minimum = operation(
    lambda one, other: np.where(one < other, one, other),
    lambda builder, one, other: _where_less(builder, one, other, one, other),
)
maximum = operation(
    lambda one, other: np.where(other < one, one, other),
    lambda builder, one, other: _where_less(builder, other, one, one, other),
)
floor, root = _of_each(np.floor, "floor"), _of_each(np.sqrt, "sqrt")
# Bit i is set where lane i of the first argument is less than that of the second.
less_bits = operation(
    lambda left, right: np.packbits(left < right, bitorder="little").view("<u8")[0],
    _less_bits,
    types.uint64,
)
smallest = _of_all(np.min, "fmin", "nnan")
lane_sum = _of_all(np.sum, "fadd", "reassoc", ir.FloatType()(0))
power_of_two = operation(np.exp2, _power_of_two)
binary_exponent = operation(lambda positive: np.float32(np.frexp(positive)[1] - 1), _exponent)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Point at array[index], a row of LANES numbers. Indices are not checked or wrapped."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    several = isinstance(index_type, types.BaseTuple)
    values = _unpacked(builder, arguments[1]) if several else [arguments[1]]
    kinds = index_type if several else [index_type]
    index = [context.cast(builder, *pair, types.intp) for pair in zip(values, kinds, strict=True)]
    shape = _unpacked(builder, array.shape)
    row = index[0]
    for length, position in zip(shape[1:-1], index[1:], strict=True):
        row = builder.add(builder.mul(row, length), position)
    kind = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [row])


def _declare_load(_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row = builder.load(_row_pointer(context, builder, signature, arguments), align=1)
        return row if array.dtype == types.float32 else builder.sitofp(row, FLOATS)

    return (LANES_TYPE(array, index), generate) if _holds_lanes(array) else None


def _declare_store(_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row = arguments[2]
        if array.dtype != types.float32:
            row = builder.fptosi(row, ir.VectorType(context.get_data_type(array.dtype), LANES))
        builder.store(row, _row_pointer(context, builder, signature, arguments), align=1)

    return (types.void(array, index, lanes), generate) if _holds_lanes(array) else None


def _holds_lanes(array: Any) -> bool:
    return bool(array.layout == "C" and array.dtype in (types.float32, *types.signed_domain))


def _declare_count_bits(_context: Any, bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


def _declare_of_bits(_context: Any, bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), LANES))
        return builder.select(mask, FLOATS(1.0), FLOATS(0.0))

    return LANES_TYPE(types.int64), generate


def _lanes_of_bits(bits: int) -> Float32:
    return (np.int64(bits) >> np.arange(LANES) & 1).astype(np.float32)


def _store(array: Array, index: Any, lanes: Lanes) -> None:
    array[index] = lanes


_of_bits = instruction(_lanes_of_bits, _declare_of_bits)
count_bits = instruction(lambda bits: int(bits).bit_count(), _declare_count_bits)
load = instruction(lambda array, index: array[index].astype(np.float32), _declare_load)
store = instruction(_store, _declare_store)


@inline
def filled_bits(count: int) -> np.uint64:
    """The mask of the first `count` lanes, from 1 to LANES."""
    return ~np.uint64(0) >> np.uint64(LANES - count)


@inline
def lowest_bit(bits: np.uint64) -> int:
    return int(count_bits(~bits & (bits - np.uint64(1))))


@inline
def where_bits(bits: int | np.integer, then: Lanes, otherwise: Lanes) -> Lanes:
    return where_less(0.0, _of_bits(bits), then, otherwise)
