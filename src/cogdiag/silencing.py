"""Ignore warnings in one thread. The standard library's way changes the filters of all threads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

_ignored: ContextVar[tuple[type, ...]] = ContextVar("ignored warnings", default=())
_lock = Lock()


class _AskingTheContext(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return category in _ignored.get()


class _IgnoredHere(Warning, metaclass=_AskingTheContext):
    """A filter for this category matches only within `ignoring`, so it can stay in place."""


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """Ignore warnings of exactly this category, in this block and the threads that work for it."""
    with _lock:
        if not warnings.filters or warnings.filters[0][2] is not _IgnoredHere:
            warnings.simplefilter("ignore", _IgnoredHere)
    token = _ignored.set((*_ignored.get(), category))
    try:
        yield
    finally:
        _ignored.reset(token)
