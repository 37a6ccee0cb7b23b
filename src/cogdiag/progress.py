"""How long work tells of its progress. It is silent unless an interface listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]


def ignore(done: int) -> None:
    """Take no note of progress."""


def silent(description: str, total: int | None) -> AbstractContextManager[Advance]:
    """The listener that shows nothing."""
    return nullcontext(ignore)


_listener: ContextVar[Listener] = ContextVar("progress listener", default=silent)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce a piece of work; call what this yields with the number of units just done."""
    return _listener.get()(description, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the tasks that start inside this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
