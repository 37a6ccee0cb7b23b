"""Eight doubles as one value.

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

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    """Numba's type for the vector."""


_lanes = _Lanes(name="lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def aligned(size: int) -> Floats:
    """An uninitialised array that starts on a vector boundary."""
    raw = np.empty(size + LANES)
    skip = -(raw.ctypes.data // raw.itemsize) % LANES
    return raw[skip : skip + size]


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), order))


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Read ``array[offset:offset + LANES]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _lanes(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write ``array[offset:offset + LANES]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.none(array, types.intp, _lanes), emit


@intrinsic
def repeat(typing: Any, value: Any) -> Any:
    """The same value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], _INDEX(0))
        return _shuffle(builder, first, [0] * LANES)

    return _lanes(types.float64), emit


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    """Add lane by lane."""
    return _lanes(_lanes, _lanes), lambda context, builder, _, pair: builder.fadd(*pair)


@intrinsic
def multiply(typing: Any, left: Any, right: Any) -> Any:
    """Multiply lane by lane."""
    return _lanes(_lanes, _lanes), lambda context, builder, _, pair: builder.fmul(*pair)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        partial = arguments[0]
        for half in (4, 2, 1):
            swapped = _shuffle(builder, partial, [lane ^ half for lane in range(LANES)])
            partial = builder.fadd(partial, swapped)
        return builder.extract_element(partial, _INDEX(0))

    return types.float64(_lanes), emit
