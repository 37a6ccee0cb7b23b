"""Threads for kernels, which release the interpreter lock."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Event, local
from typing import TypeVar

from cogdiag.errors import InputError

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_current = local()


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
    if (cancelled := getattr(_current, "cancelled", None)) and cancelled.is_set():
        raise KeyboardInterrupt


def map_in_threads(
    function: Callable[[_Job], _Result], jobs: Sequence[_Job], n_threads: int
) -> list[_Result]:
    """Apply `function` to each job, in order; within a job, further calls use that one thread."""
    if min(n_threads, len(jobs)) <= 1 or getattr(_current, "cancelled", None):
        return [function(job) for job in jobs]
    results: dict[int, _Result] = {}
    cancelled = Event()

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
            other.result()
    finally:
        cancelled.set()
    return [results[at] for at in range(len(jobs))]
