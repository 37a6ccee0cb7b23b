"""The compiler settings that all kernels share."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.extending import intrinsic

from cogdiag.engine.caching import keep_on_disk

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts on their arrays.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def _checksum(folder: Path) -> int:
    """Of the sources that a kernel in `folder` can call: that folder's, and the engine's own."""
    sources = {*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")}
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(sources))))


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and keep its machine code on disk."""
    # Numba's cache watches a kernel's own file, not its callees'; the name covers those.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    compiled = njit(**_OPTIONS)(function)
    keep_on_disk(compiled, function)
    return cast(_Function, compiled)


def routine(function: _Function) -> _Function:
    """Compile a function that only kernels call."""
    return cast(_Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def summing(function: _Function) -> _Function:
    """Compile a routine whose sums may be taken in any order, so that LLVM vectorises them."""
    compiler = njit(no_cpython_wrapper=True, fastmath={"reassoc", "contract"}, **_OPTIONS)
    return cast(_Function, compiler(function))


def inlined(function: _Function) -> _Function:
    """Compile a function into each of its callers."""
    return cast(_Function, njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


@intrinsic
def loops_are_short(typing: Any) -> Any:
    """Keep LLVM from unrolling and vectorising the calling function's loops.

    On the handful of latent groups that most items have, that set-up costs more than the loop does.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.none(), emit
