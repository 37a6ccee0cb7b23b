"""Several floats as one value: a vector, each of whose *lanes* holds one of them.

Most models have 8 to 64 classes. On loops that short, an automatically vectorised loop spends
its time in set-up, so the E-step names its vectors itself. LLVM maps them to whatever the
processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from cogdiag.arrays import Floats

# Lanes per vector: a cache line of doubles for few classes; for many, four share a loop's cost.
NARROW, MEDIUM, WIDE = 8, 16, 32
_CACHE_LINE = 64
_INDEX = ir.IntType(32)
_ELEMENTS = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}


class _Lanes(types.Type):
    """Numba's type for a vector."""

    def __init__(self, count: int, element: types.Float) -> None:
        super().__init__(f"lanes{count}x{element}")
        self.count, self.element, self.alignment = count, element, element.bitwidth // 8
        self.vector = ir.VectorType(_ELEMENTS[element], count)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def aligned(size: int, dtype: type = np.float64) -> Floats:
    """An uninitialised array that starts on a cache line."""
    raw: Floats = np.empty(size + WIDE, dtype)
    skip = -raw.ctypes.data % _CACHE_LINE // raw.itemsize
    return raw[skip : skip + size]


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    # LLVM does not unroll a loop around a convergent call, and these loops are too short to gain.
    nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
    builder.call(nothing, [], attrs=["convergent", "nounwind"])
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def _spread(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), value, _INDEX(0))
    return _shuffle(builder, first, [0] * vector.count)


@intrinsic
def load(typing: Any, array: Any, offset: Any, like: Any) -> Any:
    """Read as many values as `like` has, from ``array[offset]`` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _pointer(context, builder, signature, arguments, like.vector)
        return builder.load(pointer, align=like.alignment)

    return (like(array, types.intp, like), emit) if array.dtype == like.element else None


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector from ``array[offset]`` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _pointer(context, builder, signature, arguments, vector.vector)
        builder.store(arguments[2], pointer, align=vector.alignment)

    return (types.none(array, types.intp, vector), emit) if array.dtype == vector.element else None


def _repeating(count: int) -> Any:
    @intrinsic
    def repeat(typing: Any, value: Any) -> Any:
        """The same value in every lane: in single precision if it is, and else in double."""
        lanes = _Lanes(count, value if value == types.float32 else types.float64)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _spread(builder, arguments[0], lanes.vector)

        return lanes(lanes.element), emit

    return repeat


narrow, medium, wide = _repeating(NARROW), _repeating(MEDIUM), _repeating(WIDE)


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    """Add lane by lane."""
    return left(left, right), lambda context, builder, _, pair: builder.fadd(*pair)


@intrinsic
def multiply(typing: Any, left: Any, right: Any) -> Any:
    """Multiply lane by lane."""
    return left(left, right), lambda context, builder, _, pair: builder.fmul(*pair)


@intrinsic
def times(typing: Any, vector: Any, factor: Any) -> Any:
    """Multiply every lane by one number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(arguments[0], _spread(builder, arguments[1], vector.vector))

    return vector(vector, vector.element), emit


@intrinsic
def only(typing: Any, codes: Any, offset: Any, code: Any, vector: Any) -> Any:
    """Keep the lanes that have `code`, in ``codes[offset:]``, and make the others zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        run = ir.VectorType(context.get_value_type(codes.dtype), vector.count)
        own = builder.load(_pointer(context, builder, signature, arguments, run), align=1)
        equal = builder.icmp_unsigned("==", own, _spread(builder, arguments[2], run))
        return builder.select(equal, arguments[3], vector.vector(None))

    return vector(codes, types.intp, codes.dtype, vector), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        partial, half = arguments[0], vector.count // 2
        while half:
            halves = (_shuffle(builder, partial, [*range(at, at + half)]) for at in (0, half))
            partial, half = builder.fadd(*halves), half // 2
        return builder.extract_element(partial, _INDEX(0))

    return vector.element(vector), emit
