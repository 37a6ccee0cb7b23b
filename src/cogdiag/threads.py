"""Threads for kernels and matrix products, which release the interpreter lock.

BLAS has threads of its own, which wait for each other at every call: when another program has a
core, a millisecond's job takes a hundred. So we hold BLAS to one thread and share out the work
ourselves.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Event, Lock, local
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from cogdiag.errors import InputError

# The order of a matrix from which on BLAS's threads gain more than they can lose.
LARGE_ORDER = 2_000
_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_ACCELERATE_ONE_THREAD = 1

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class _ThreadState(local):
    cancelled: Event | None = None  # set while the thread works for `map_in_threads`
    blas_limit: ExitStack | None = None  # set while it holds BLAS; closing it lets go


_current, _blas_lock = _ThreadState(), Lock()


@cache
def _blas_libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it loads a BLAS of its own, which must be found too)

    return ThreadpoolController().select(user_api="blas")


@cache
def _accelerate() -> ctypes.CDLL | None:
    """Apple's BLAS, which threadpoolctl cannot reach. From macOS 15 it has a switch per thread."""
    library = ctypes.CDLL(_ACCELERATE) if sys.platform == "darwin" else None
    return library if hasattr(library, "BLASSetThreading") else None


def _limit_blas(limit: ExitStack) -> None:
    if accelerate := _accelerate():
        limit.callback(accelerate.BLASSetThreading, accelerate.BLASGetThreading())
        accelerate.BLASSetThreading(_ACCELERATE_ONE_THREAD)
    # Only the thread that set a limit can undo it, so a limit that is in force is left alone.
    with _blas_lock:
        if any(library.num_threads != 1 for library in _blas_libraries().lib_controllers):
            limit.enter_context(_blas_libraries().limit(limits=1))


def _restore_blas(limit: ExitStack) -> None:
    with _blas_lock:
        limit.close()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread within a block or a decorated function."""
    if _current.blas_limit:
        yield
        return
    _current.blas_limit = limit = ExitStack()
    try:
        _limit_blas(limit)
        yield
    finally:
        _current.blas_limit = None
        _restore_blas(limit)


@contextmanager
def blas_threads_for(order: int) -> Iterator[None]:
    """Give BLAS its threads back for a large matrix, unless ours are at work."""
    if order < LARGE_ORDER or _current.cancelled or not (limit := _current.blas_limit):
        yield
        return
    _restore_blas(limit)
    try:
        # BLAS counts the machine's cores, which may be many more than a container's share.
        own = [library.num_threads for library in _blas_libraries().lib_controllers]
        with _blas_libraries().limit(limits=min([_usable_cores(), *own])):
            yield
    finally:
        _limit_blas(limit)


@cache
def _usable_cores() -> int:
    from loky import cpu_count  # it heeds affinity and a container's quota

    return cpu_count()


def count_threads(requested: int | None) -> int:
    """The requested number of threads, or else one per core that this process may use."""
    if requested is None:
        return _usable_cores()
    if requested < 1:
        raise InputError(f"At least one thread or worker is needed, not {requested}.")
    return requested


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child has the pool but not its threads.
    return ThreadPoolExecutor(max(count_threads(None), 8))


def stop_if_cancelled() -> None:
    """Leave a long job whose caller has given up, as after Ctrl-C."""
    if _current.cancelled and _current.cancelled.is_set():
        raise KeyboardInterrupt


def map_in_threads(
    function: Callable[[_Job], _Result], jobs: Sequence[_Job], n_threads: int
) -> list[_Result]:
    """Apply `function` to each job, in order; within a job, further calls use that one thread."""
    if min(n_threads, len(jobs)) <= 1 or _current.cancelled:
        return [function(job) for job in jobs]
    results: dict[int, _Result] = {}
    cancelled = Event()

    @one_blas_thread()  # some libraries have a limit per thread
    def work(queue: Iterator[int]) -> None:
        _current.cancelled = cancelled
        try:
            for at in queue:
                if cancelled.is_set():
                    return
                results[at] = function(jobs[at])
        finally:
            _current.cancelled = None

    queue = iter(range(len(jobs)))
    with one_blas_thread():
        pool = _pool(os.getpid())
        others = [pool.submit(work, queue) for _ in range(min(n_threads, len(jobs)) - 1)]
        try:
            work(queue)
            for other in others:
                if not other.cancel():  # one that has yet to wake would find nothing left
                    other.result()
        finally:
            cancelled.set()
    return [results[at] for at in range(len(jobs))]
