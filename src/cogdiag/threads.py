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
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Event, Lock, local
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from cogdiag.errors import Cancelled, InputError

# The order of a matrix from which on BLAS's threads gain more than they can lose.
LARGE_ORDER = 2_000
_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_ACCELERATE_ONE_THREAD = 1

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class _ThreadState(local):
    is_worker = False  # true while the thread works for `map_in_threads`
    blas_limit: ExitStack | None = None  # set while it holds BLAS; closing it lets go


_current, _blas_lock = _ThreadState(), Lock()
_cancellations: ContextVar[tuple["Cancellation", ...]] = ContextVar("cancellations", default=())


class Cancellation:
    """A handle by which one thread stops the work of another.

    Work within ``with handle:`` raises `cogdiag.Cancelled` soon after any thread has called
    ``handle.cancel()``. No file is left half written, and a study keeps what it has finished.
    A fit samples its `mastery` when that is first asked for, so ask within the block.
    """

    def __init__(self) -> None:
        self._asked = Event()

    def cancel(self) -> None:
        """Ask the work to stop, and return at once. This cannot be undone."""
        self._asked.set()

    @property
    def cancelled(self) -> bool:
        """Whether `cancel` was called."""
        return self._asked.is_set()

    def __enter__(self) -> "Cancellation":
        _cancellations.set((*_cancellations.get(), self))
        return self

    def __exit__(self, *error: object) -> None:
        _cancellations.set(_cancellations.get()[:-1])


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
    if order < LARGE_ORDER or _current.is_worker or not (limit := _current.blas_limit):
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
    """Leave a long job that was cancelled, or whose caller has given up, as after Ctrl-C."""
    for each in _cancellations.get():
        if each.cancelled:
            raise Cancelled("The work was cancelled.")


def is_worker() -> bool:
    """Whether this thread is one of several that share a piece of work."""
    return _current.is_worker


@contextmanager
def as_worker() -> Iterator[None]:
    """Keep all work in the block to this thread, and its progress to itself."""
    before, _current.is_worker = _current.is_worker, True
    try:
        with one_blas_thread():  # some libraries have a limit per thread
            yield
    finally:
        _current.is_worker = before


def map_in_threads(
    function: Callable[[_Job], _Result], jobs: Sequence[_Job], n_threads: int
) -> list[_Result]:
    """Apply `function` to each job, in order; within a job, further calls use that one thread."""

    def run(job: _Job) -> _Result:
        stop_if_cancelled()
        return function(job)

    if min(n_threads, len(jobs)) <= 1 or _current.is_worker:
        return [run(job) for job in jobs]
    results: dict[int, _Result] = {}
    queue, given_up = iter(range(len(jobs))), Cancellation()

    def work() -> None:
        with as_worker(), given_up:
            for at in queue:
                results[at] = run(jobs[at])

    with one_blas_thread():
        pool, n_others = _pool(os.getpid()), min(n_threads, len(jobs)) - 1
        others = [pool.submit(copy_context().run, work) for _ in range(n_others)]
        try:
            work()
            for other in others:
                if not other.cancel():  # one that has yet to wake would find nothing left
                    other.result()
        finally:
            given_up.cancel()
    return [results[at] for at in range(len(jobs))]


def each_in_threads(
    function: Callable[[_Job], _Result], jobs: Sequence[_Job], n_threads: int
) -> Iterator[_Result]:
    """The same for results too large to hold all at once: one for each thread at a time."""
    for first in range(0, len(jobs), n_threads):
        yield from map_in_threads(function, jobs[first : first + n_threads], n_threads)
