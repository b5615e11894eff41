"""Sixteen floats as one value inside a kernel, for loops that LLVM will not vectorise.

Lanes add, subtract, multiply and divide; those loaded from a uint32 array are bits, for &, | and ^.
They have 32 bits each, or 64 if they came from a float64 array, and the two do not mix. LLVM fits
them to the processor's registers. Nothing checks bounds. Outside a kernel the same functions work
on NumPy arrays.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from evoloom.core.arrays import Array, Floats

WIDTH = 16
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_LAYOUTS = {_FLOATS: (32, 23, 127), _DOUBLES: (64, 52, 1023)}  # bits, those of the fraction, bias


def load(array: Array, start: int) -> Array:
    """The lanes that begin at `start`, counted through a contiguous array."""
    return array.reshape(-1)[start : start + WIDTH].copy()


def store(array: Array, start: int, lanes: Array) -> None:
    array.reshape(-1)[start : start + WIDTH] = lanes


def spread(number: float) -> Floats:
    """The same number in every lane."""
    return np.full(WIDTH, number, np.float32)


def spread_double(number: float) -> Floats:
    """As `spread`, with 64 bits."""
    return np.full(WIDTH, number, float)


def larger(first: Floats, second: Floats) -> Floats:
    return np.maximum(first, second)


def where_positive(test: Floats, chosen: Floats, other: Floats) -> Floats:
    return np.where(test > 0, chosen, other)


def root(lanes: Floats) -> Floats:
    return np.sqrt(lanes)


def signed(lanes: Floats, like: Floats) -> Floats:
    """The sizes of `lanes` with the signs of `like`."""
    return np.copysign(lanes, like)


def power_of_two(lanes: Floats) -> Floats:
    """Of 32-bit numbers between -126 and 127, to within a few units in the last place."""
    return np.exp2(lanes)


def shifted(lanes: Floats) -> Floats:
    """Each number moved to the next lane, with 0 in the first."""
    return np.append(np.float32(0), lanes[:-1])


def running_largest(lanes: Floats) -> Floats:
    """The largest number up to each lane."""
    return np.maximum.accumulate(lanes)


def largest(lanes: Floats) -> float:
    return float(lanes.max())


def exponent(lanes: Floats) -> Floats:
    """floor(log₂) of positive numbers."""
    return (np.frexp(lanes)[1] - 1).astype(lanes.dtype)


def normaliser(lanes: Floats) -> Floats:
    """The power of 2 that brings each positive number into [1, 2), so without rounding."""
    return np.exp2(-exponent(lanes))


def total(lanes: Floats) -> float:
    """The sum, in double precision."""
    return float(lanes.sum(dtype=float))


def bit_count(lanes: Array) -> int:
    return int(np.unpackbits(lanes.view(np.uint8)).sum())


def zeros(*shape: int, dtype: type = np.float32) -> Floats:
    """An array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    padded: Floats = np.zeros(size + WIDTH, dtype)
    start = -padded.ctypes.data // padded.itemsize % WIDTH
    return padded[start : start + size].reshape(shape)


class _Lanes(types.Type):
    pass


_LANES, _DOUBLE_LANES = _Lanes("Lanes"), _Lanes("DoubleLanes")
_VECTORS = {_LANES: _FLOATS, _DOUBLE_LANES: _DOUBLES}
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTORS[kind]))
Emitter = Callable[..., Any]


def _compile_as(function: Any, result: Any, *kinds: Any) -> Callable[[Emitter], Emitter]:
    """Teach numba `function`. The emitter gets a builder, and arrays as pointers to their data.

    A `result` of `_Lanes` stands for lanes as precise as the arguments.
    """

    def declare(emit: Emitter) -> Emitter:
        def typed(*given: Any) -> Any:
            if not all(map(isinstance, given, kinds)):
                return None
            double = {kind == _DOUBLE_LANES for kind in given if isinstance(kind, _Lanes)}
            double |= {k.dtype == types.float64 for k in given if isinstance(k, types.Array)}
            if len(double) > 1:
                return None
            return (_DOUBLE_LANES if True in double else _LANES) if result is _Lanes else result

        typers: list[Any] = [
            lambda a: typed(a),
            lambda a, b: typed(a, b),
            lambda a, b, c: typed(a, b, c),
        ]
        type_callable(function)(lambda context: typers[len(kinds) - 1])

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def plain(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                return value

            return emit(builder, *map(plain, signature.args, values)) or context.get_dummy_value()

        lower_builtin(function, *kinds)(lower)
        return emit

    return declare


def _address(builder: Any, data: Any, start: Any) -> Any:
    vector = _DOUBLES if data.type.pointee == _DOUBLES.element else _FLOATS
    return builder.bitcast(builder.gep(data, [start], inbounds=True), vector.as_pointer())


def _integers(value: int, bits: int = 32) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(bits), WIDTH), [value] * WIDTH)


@_compile_as(load, _Lanes, types.Array, types.Integer)
def _load(builder: Any, data: Any, start: Any) -> Any:
    return builder.load(_address(builder, data, start), align=4)


@_compile_as(store, types.none, types.Array, types.Integer, _Lanes)
def _store(builder: Any, data: Any, start: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, data, start), align=4)


def _spread(vector: Any) -> Emitter:
    def emit(builder: Any, number: Any) -> Any:
        number = (builder.fpext if vector is _DOUBLES else builder.fptrunc)(number, vector.element)
        first = builder.insert_element(ir.Constant(vector, None), number, cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, _integers(0))

    return emit


_compile_as(spread, _LANES, types.Float)(_spread(_FLOATS))
_compile_as(spread_double, _DOUBLE_LANES, types.Float)(_spread(_DOUBLES))


@_compile_as(larger, _Lanes, _Lanes, _Lanes)
def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@_compile_as(where_positive, _Lanes, _Lanes, _Lanes, _Lanes)
def _where_positive(builder: Any, test: Any, chosen: Any, other: Any) -> Any:
    positive = builder.fcmp_ordered(">", test, ir.Constant(test.type, None))
    return builder.select(positive, chosen, other)


def _intrinsic(name: str) -> Emitter:
    def emit(builder: Any, *operands: Any) -> Any:
        vector = operands[0].type
        kind = ir.FunctionType(vector, [vector] * len(operands))
        full_name = f"llvm.{name}.v{WIDTH}f{_LAYOUTS[vector][0]}"
        declared = cgutils.get_or_insert_function(builder.module, kind, full_name)
        return builder.call(declared, operands)

    return emit


_compile_as(root, _Lanes, _Lanes)(_intrinsic("sqrt"))
_compile_as(signed, _Lanes, _Lanes, _Lanes)(_intrinsic("copysign"))


@_compile_as(power_of_two, _LANES, _Lanes)
def _power_of_two(builder: Any, lanes: Any) -> Any:
    whole = _intrinsic("rint")(builder, lanes)
    rest = builder.fsub(lanes, whole)
    # The series of exp(rest × log 2), from its eighth term to its first.
    terms = np.append(1, np.cumprod(np.log(2) / np.arange(1, 8)))[::-1].tolist()
    series, *lower = (ir.Constant(_FLOATS, [term] * WIDTH) for term in terms)
    for term in lower:
        series = _intrinsic("fmuladd")(builder, series, rest, term)
    biased = builder.add(builder.fptosi(whole, _INTEGERS), _integers(127))
    return builder.fmul(series, builder.bitcast(builder.shl(biased, _integers(23)), _FLOATS))


@_compile_as(shifted, _LANES, _Lanes)
def _shifted(builder: Any, lanes: Any) -> Any:
    earlier = ir.Constant(_INTEGERS, [WIDTH, *range(WIDTH - 1)])
    return builder.shuffle_vector(lanes, ir.Constant(_FLOATS, None), earlier)


@_compile_as(running_largest, _LANES, _Lanes)
def _running_largest(builder: Any, lanes: Any) -> Any:
    for reach in 1, 2, 4, 8:
        earlier = ir.Constant(_INTEGERS, [max(lane - reach, 0) for lane in range(WIDTH)])
        lanes = _larger(builder, lanes, builder.shuffle_vector(lanes, lanes, earlier))
    return lanes


@_compile_as(largest, types.float32, _Lanes)
def _largest(builder: Any, lanes: Any) -> Any:
    return builder.extract_element(_running_largest(builder, lanes), cgutils.int32_t(WIDTH - 1))


@_compile_as(exponent, _Lanes, _Lanes)
def _exponent(builder: Any, lanes: Any) -> Any:
    bits, fraction, bias = _LAYOUTS[lanes.type]
    shift = _integers(fraction, bits)
    biased = builder.lshr(builder.bitcast(lanes, shift.type), shift)
    return builder.sitofp(builder.sub(biased, _integers(bias, bits)), lanes.type)


@_compile_as(normaliser, _Lanes, _Lanes)
def _normaliser(builder: Any, lanes: Any) -> Any:
    bits, fraction, bias = _LAYOUTS[lanes.type]
    mask = _integers(2 * bias + 1 << fraction, bits)
    power = builder.and_(builder.bitcast(lanes, mask.type), mask)
    return builder.bitcast(builder.sub(_integers(2 * bias << fraction, bits), power), lanes.type)


@_compile_as(total, types.float64, _Lanes)
def _total(builder: Any, lanes: Any) -> Any:
    wide, width = builder.fpext(lanes, _DOUBLES), WIDTH
    while width := width // 2:
        upper = ir.Constant(_INTEGERS, [(lane + width) % WIDTH for lane in range(WIDTH)])
        wide = builder.fadd(wide, builder.shuffle_vector(wide, wide, upper))
    return builder.extract_element(wide, cgutils.int32_t(0))


@_compile_as(bit_count, types.int64, _Lanes)
def _bit_count(builder: Any, lanes: Any) -> Any:
    bits = builder.bitcast(lanes, ir.IntType(32 * WIDTH))
    return builder.trunc(builder.ctpop(bits), ir.IntType(64))


def _bitwise(instruction: str) -> Emitter:
    def emit(builder: Any, *operands: Any) -> Any:
        bits = (builder.bitcast(lanes, _INTEGERS) for lanes in operands)
        return builder.bitcast(getattr(builder, instruction)(*bits), _FLOATS)

    return emit


def _arithmetic(instruction: str) -> Emitter:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _compile_as(getattr(operator, _name), _Lanes, _Lanes, _Lanes)(_arithmetic(_instruction))
for _name in ("and_", "or_", "xor"):
    _compile_as(getattr(operator, _name), _LANES, _Lanes, _Lanes)(_bitwise(_name))
