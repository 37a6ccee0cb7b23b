"""Numba's cache of machine code, made such that its failure costs only the time to compile.

This leans on Numba's internals, hence the upper bound on its version.
"""

import pickle
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from cogdiag.errors import CogdiagWarning


def keep_on_disk(compiled: Any, function: Callable[..., Any]) -> None:
    """Do for a function that Numba `compiled` what ``cache=True`` does."""
    try:
        compiled._cache = _Cache(function)
    except (RuntimeError, OSError):  # no folder can be written
        compiled._cache = _NoCache()


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all that it can compile, which takes longer than most fits.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError:
            _warn_once()


class _CheckedFiles:
    """One function's index and code files. What is damaged counts as absent."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            checksum, content = self._files.load(key)
            if checksum == _checksum(key, content):
                return pickle.loads(content)
        return None

    def save(self, key: Any, data: Any) -> None:
        content = dumps(data)
        entry = _checksum(key, content), content
        try:
            self._files.save(key, entry)
        except Exception:  # saving reads the index, which may be damaged
            self._files.flush()
            self._files.save(key, entry)


def _checksum(key: Any, content: bytes) -> int:
    # Wrong machine code would crash. The key counts too: when two kinds of processor save at
    # once, the index can come to name the other's file.
    return zlib.crc32(content, zlib.crc32(repr((key, numba.__version__)).encode()))


class _NoCache(NullCache):
    def save_overload(self, signature: Any, result: Any) -> None:
        _warn_once()


@cache
def _warn_once() -> None:
    warnings.warn(
        "The compiled engine cannot be saved, so every run compiles it again. "
        "Set NUMBA_CACHE_DIR to a folder that can be written and has room.",
        CogdiagWarning,
        stacklevel=1,
    )
