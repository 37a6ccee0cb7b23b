"""Several doubles as one value: a vector, each of whose *lanes* holds one of them.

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

# Lanes per vector: one cache line for few classes, and four for many, which share a loop's cost.
NARROW, WIDE = 8, 32
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    """Numba's type for a vector."""

    def __init__(self, count: int) -> None:
        super().__init__(f"lanes{count}")
        self.count = count


def _vector(count: int) -> ir.VectorType:
    return ir.VectorType(ir.DoubleType(), count)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _vector(lanes.count))


def aligned(size: int) -> Floats:
    """An uninitialised array that starts on a vector boundary."""
    raw = np.empty(size + NARROW)
    skip = -(raw.ctypes.data // raw.itemsize) % NARROW
    return raw[skip : skip + size]


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    # LLVM does not unroll a loop around a convergent call, and these loops are too short to gain.
    nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
    builder.call(nothing, [], attrs=["convergent", "nounwind"])
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _vector(count).as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


@intrinsic
def load(typing: Any, array: Any, offset: Any, like: Any) -> Any:
    """Read as many values as `like` has, from ``array[offset]`` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, like.count), align=8)

    return like(array, types.intp, like), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector from ``array[offset]`` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _pointer(context, builder, signature, arguments, vector.count)
        builder.store(arguments[2], pointer, align=8)

    return types.none(array, types.intp, vector), emit


def _repeating(count: int) -> Any:
    @intrinsic
    def repeat(typing: Any, value: Any) -> Any:
        """The same value in every lane."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first = builder.insert_element(_vector(count)(None), arguments[0], _INDEX(0))
            return _shuffle(builder, first, [0] * count)

        return _Lanes(count)(types.float64), emit

    return repeat


narrow, wide = _repeating(NARROW), _repeating(WIDE)


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    """Add lane by lane."""
    return left(left, right), lambda context, builder, _, pair: builder.fadd(*pair)


@intrinsic
def multiply(typing: Any, left: Any, right: Any) -> Any:
    """Multiply lane by lane."""
    return left(left, right), lambda context, builder, _, pair: builder.fmul(*pair)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        partial, half = arguments[0], vector.count // 2
        while half:
            halves = (_shuffle(builder, partial, [*range(at, at + half)]) for at in (0, half))
            partial, half = builder.fadd(*halves), half // 2
        return builder.extract_element(partial, _INDEX(0))

    return types.float64(vector), emit
