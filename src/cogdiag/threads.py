"""Threads for kernels and matrix products, which release the interpreter lock.

BLAS has threads of its own, which wait for each other at every call: when another program has a
core, a millisecond's job takes a hundred. So we hold BLAS to one thread and share out the work
ourselves.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from threading import Event, Lock, local
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from cogdiag.errors import InputError

# The order of a matrix from which on BLAS's threads gain more than they can lose.
LARGE_ORDER = 2_000

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class _ThreadState(local):
    cancelled: Event | None = None  # set while the thread works for `map_in_threads`
    holds_blas = False


class _BlasLimit:
    """The process's limit: the first holder sets it, and the last one takes it away."""

    def __init__(self) -> None:
        self._lock, self._n_holders, self._undo = Lock(), 0, ExitStack()

    def add_holders(self, count: int) -> None:
        with self._lock:
            self._n_holders += count
            if not self._n_holders:
                self._undo.close()
            elif self._n_holders == count:
                self._undo.enter_context(_blas_libraries().limit(limits=1))


_current, _blas_limit = _ThreadState(), _BlasLimit()


@cache
def _blas_libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it loads a BLAS of its own, which must be found too)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread(hold: bool = True) -> Iterator[None]:
    """Hold BLAS to one thread within a block, or a decorated function; or let go of it there."""
    if not (change := hold - _current.holds_blas):
        yield
        return
    try:
        _current.holds_blas = hold
        _blas_limit.add_holders(change)
        yield
    finally:
        _current.holds_blas = not hold
        _blas_limit.add_holders(-change)


def blas_threads_for(order: int) -> AbstractContextManager[None]:
    """Give BLAS its threads back for a large matrix, unless ours are at work."""
    alone = order >= LARGE_ORDER and not _current.cancelled
    return one_blas_thread(hold=False) if alone else nullcontext()


def count_threads(requested: int | None) -> int:
    """The requested number of threads, or else one per core that this process may use."""
    if requested is None:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        return len(usable) or os.cpu_count() or 1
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

    @one_blas_thread()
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
    others = [_pool(os.getpid()).submit(work, queue) for _ in range(min(n_threads, len(jobs)) - 1)]
    try:
        work(queue)
        for other in others:
            if not other.cancel():  # one that has yet to wake would find nothing left
                other.result()
    finally:
        cancelled.set()
    return [results[at] for at in range(len(jobs))]
