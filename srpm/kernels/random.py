"""Counter-based random numbers: SplitMix64, read at any position.

A number is a function of (key, counter), so coupling from the past can read the same numbers again
without storing them, and no result depends on the order of the work. A *stream* is an array of
(key, next counter), for draws that use up a varying count of numbers.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from srpm.arrays import Array, Float32, Float64
from srpm.kernels.jit import inline, instruction, jitable
from srpm.kernels.simd import FLOATS, INTEGERS, LANES, LANES_TYPE, splat

WORD = ir.IntType(64)
STEP = 0x9E3779B97F4A7C15
MIXING = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)  # Shifts and factors.


def new_stream(seed: int, *purpose: int) -> Array:
    """Start the stream of `seed` for one purpose, such as a tile or a chain."""
    return np.array([_key_of(seed, purpose), 0])


@lru_cache(maxsize=64)
def _key_of(seed: int, purpose: tuple[int, ...]) -> int:
    key = np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64)
    return int(key.view(np.int64)[0])


def _state(builder: Any, key: Any, counter: Any) -> Any:
    return builder.add(key, builder.mul(counter, WORD(STEP)))


def _mix(builder: Any, state: Any) -> Any:
    constant = state.type
    for shift, factor in MIXING:
        state = builder.xor(state, builder.lshr(state, constant(shift)))
        state = builder.mul(state, constant(factor))
    return state


def _bits(key: int, counter: int) -> np.int64:
    state = (int(key) + int(counter) * STEP) % 2**64
    for shift, factor in MIXING:
        state = (state ^ state >> shift) * factor % 2**64
    return np.int64(state - (state >> 63 << 64))


def _declare_bits(_context: Any, key: Any, counter: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _mix(builder, _state(builder, *arguments))

    return types.int64(types.int64, types.int64), generate


def _lanes(key: int, counter: int) -> Float32:
    words = np.array([_bits(key, int(counter) * LANES // 2 + word) for word in range(LANES // 2)])
    return ((words.view(np.uint32) >> 8 | 1) * 2.0**-24).astype(np.float32)


def _declare_lanes(_context: Any, key: Any, counter: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        words = LANES // 2
        first = _state(builder, arguments[0], builder.mul(arguments[1], WORD(words)))
        steps = ir.VectorType(WORD, words)([word * STEP % 2**64 for word in range(words)])
        bits = _mix(builder, builder.add(splat(builder, first, words), steps))
        odd = builder.or_(builder.lshr(builder.bitcast(bits, INTEGERS), INTEGERS(8)), INTEGERS(1))
        return builder.fmul(builder.sitofp(odd, FLOATS), FLOATS(2.0**-24))

    return LANES_TYPE(types.int64, types.int64), generate


# 64 random bits of (key, counter), which also serve as a further key.
random_bits = instruction(_bits, _declare_bits)
# Lanes of (key, counter), uniform strictly between 0 and 1.
uniform_lanes = instruction(_lanes, _declare_lanes)


@inline
def uniform_at(key: int, counter: int) -> float:
    """A float64, uniform strictly between 0 and 1."""
    return float(((random_bits(key, counter) >> 11) | 1) * 2.0**-53 + 0.5)


@inline
def next_key(stream: Array) -> int:
    stream[1] += 1
    key: int = random_bits(stream[0], stream[1])
    return key


@inline
def uniform(stream: Array) -> float:
    return uniform_at(next_key(stream), 0)


def _ziggurat() -> Float64:
    """The widths of equal areas stacked under exp(−x²/2). The lowest takes in the tail."""
    height = math.exp(-(TAIL**2) / 2)
    area = TAIL * height + math.sqrt(math.pi / 2) * math.erfc(TAIL / math.sqrt(2))
    widths = [area / height, TAIL]
    while len(widths) < LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


# With so many layers, a tail from here makes the top one end at the peak.
LAYERS, TAIL = 256, 3.6541528853610088
WIDTHS = _ziggurat()


@inline
def _in_layer(bits: int) -> tuple[int, float]:
    layer = bits & (LAYERS - 1)
    return layer, (bits >> 11) * 2.0**-52 * WIDTHS[layer]


@jitable
def _normal_past_core(bits: int) -> float:
    while True:
        layer, deviate = _in_layer(bits)
        outer, inner = WIDTHS[layer], WIDTHS[layer + 1]
        if abs(deviate) < inner:
            return deviate
        counter = 1
        while layer == 0:
            excess = -math.log(uniform_at(bits, counter)) / TAIL
            if excess**2 < -2 * math.log(uniform_at(bits, counter + 1)):
                return math.copysign(TAIL + excess, deviate)
            counter += 2
        bottom, top = math.exp(-(outer**2) / 2), math.exp(-(inner**2) / 2)
        if bottom + uniform_at(bits, 1) * (top - bottom) < math.exp(-(deviate**2) / 2):
            return deviate
        bits = random_bits(bits, 2)


@inline
def normal_of(bits: int) -> float:
    """A standard normal, by Marsaglia and Tsang's ziggurat."""
    layer, deviate = _in_layer(bits)
    return deviate if abs(deviate) < WIDTHS[layer + 1] else _normal_past_core(bits)


@jitable
def gamma_of(key: int, shape: float) -> float:
    """A gamma variate of unit scale, by Marsaglia and Tsang's method."""
    boost = 1.0
    if shape < 1:
        boost = math.exp(math.log(uniform_at(key, 0)) / shape)
        shape += 1
    centre = shape - 1 / 3
    step = 1 / math.sqrt(9 * centre)
    counter = 1
    while True:
        deviate, chance = normal_of(random_bits(key, counter)), uniform_at(key, counter + 1)
        counter += 2
        root = 1 + step * deviate
        cube = root**3
        # The first test bounds the second's series, and nearly always spares the logarithms.
        if cube > 0 and (
            deviate**4 < (1 - chance) * 108 * centre * min(root, 1.0)
            or math.log(chance) < deviate**2 / 2 + centre * (1 - cube + math.log(cube))
        ):
            return centre * cube * boost


@inline
def normal(stream: Array) -> float:
    return normal_of(next_key(stream))


@inline
def gamma(stream: Array, shape: float) -> float:
    return gamma_of(next_key(stream), shape)
