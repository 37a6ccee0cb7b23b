"""How long work tells of its progress. It is silent unless an interface listens."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from math import inf, log
from typing import TypeVar

from cogdiag.threads import is_worker, stop_if_cancelled

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]
_Unit = TypeVar("_Unit")
_PARTS, _NEARLY_ALL = 1000, 0.99  # of a task whose length is a guess


def ignore(done: float) -> None:
    """Take no note of progress."""


def silent(description: str, total: int | None) -> AbstractContextManager[Advance]:
    """The listener that shows nothing."""
    return nullcontext(ignore)


_listener: ContextVar[Listener] = ContextVar("progress listener", default=silent)


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Advance]:
    """Announce a piece of work; call what this yields with the number of units just done.

    Each call is also a point at which cancelled work stops.
    """
    stop_if_cancelled()
    listener = silent if is_worker() else _listener.get()
    with listener(description, total) as tell:

        def advance(done: int) -> None:
            tell(done)
            stop_if_cancelled()

        yield advance


@contextmanager
def estimating(description: str) -> Iterator[Callable[[float], None]]:
    """A task of unknown length; call what this yields with the share that seems to be done."""
    with task(description, _PARTS) as advance:
        told = 0

        def reach(share: float) -> None:
            nonlocal told
            before, told = told, max(told, int(_PARTS * min(share, _NEARLY_ALL)))
            advance(told - before)

        yield reach


@contextmanager
def converging(description: str, goal: float) -> Iterator[Callable[[float], None]]:
    """A task that ends when its changes fall to `goal`; call what this yields with each one."""
    with estimating(description) as reach:
        largest = goal

        def hear(change: float) -> None:
            nonlocal largest
            if not goal < change < inf:
                return reach(0)
            largest = max(largest, change)
            # The first orders of magnitude go much faster than the last.
            return reach((log(largest / change) / log(largest / goal)) ** 2)

        yield hear


def each(description: str, units: Collection[_Unit]) -> Iterator[_Unit]:
    """Yield the units of a task, for a loop that works on one after the other."""
    with task(description, len(units)) as advance:
        for unit in units:
            yield unit
            advance(1)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the tasks that start inside this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
