"""A vector of 16 floats for Numba kernels.

Loops over a few dozen channels are too short for the auto-vectoriser to pay off. An explicit
vector type always compiles to SIMD, and LLVM splits it to fit AVX2 or NEON.

Numba's cache does not watch this file: after an edit, delete `__pycache__` beside it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 16

# Numba's own annotations would ask callers for the typing context too.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FUSABLE = ("contract",)
# Taylor series of 2**x; for |x| <= 1/2 its error is at the level of float32 rounding.
_EXP2_SERIES = [math.log(2) ** power / math.factorial(power) for power in range(7)]
# Adding this leaves the nearest integer, plus the exponent bias, in a float's lowest bits.
_ROUNDER = 1.5 * 2**23 + 127
# Far below any effect on the state, yet high enough to keep products off slow subnormals.
_LOWEST_EXPONENT = -60.0


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_lanes = _LanesType()


def _constant(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, part, part_type, types.intp) for part, part_type in parts]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """The 16 values of a contiguous float32 array that start at an index tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_FLOATS)

    return _lanes(array, index), generate


@intrinsic
def store(_typing: Any, array: Any, index: Any, values: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, index, values), generate


@intrinsic
def spread(_typing: Any, value: Any) -> Any:
    """One number in every lane."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_constant(0.0), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, [0] * LANES))

    return _lanes(types.float32), generate


@intrinsic
def total(_typing: Any, values: Any) -> Any:
    """The sum of the lanes."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        sums, distance = arguments[0], LANES // 2
        while distance:
            partners = ir.Constant(_INTEGERS, [lane ^ distance for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
            distance //= 2
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(values), generate


@intrinsic
def exp2(_typing: Any, exponents: Any) -> Any:
    """2**x for x <= 0, inlined: a call into the C library would work on one lane at a time."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        lowest = _constant(_LOWEST_EXPONENT)
        too_low = builder.fcmp_ordered("<", arguments[0], lowest)
        exponent = builder.select(too_low, lowest, arguments[0])
        rounded = builder.fadd(exponent, _constant(_ROUNDER))
        fraction = builder.fsub(exponent, builder.fsub(rounded, _constant(_ROUNDER)))
        series = _constant(_EXP2_SERIES[-1])
        for coefficient in reversed(_EXP2_SERIES[:-1]):
            product = builder.fmul(series, fraction, flags=_FUSABLE)
            series = builder.fadd(product, _constant(coefficient), flags=_FUSABLE)
        mantissa_bits = ir.Constant(_INTEGERS, [23] * LANES)
        whole_power = builder.shl(builder.bitcast(rounded, _INTEGERS), mantissa_bits)
        return builder.fmul(series, builder.bitcast(whole_power, _FLOATS))

    return _lanes(exponents), generate


def _define_operator(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=_FUSABLE)

        return _lanes(left, right), generate

    # Numba compares this signature with the lambda's, annotations included.
    def choose(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None

    for python_operator in operators:
        extending.overload(python_operator)(choose)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fmul", operator.mul)
