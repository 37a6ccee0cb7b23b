"""Options in messages, which the interface in use puts into its own words.

A message never spells an option itself. It says ``f"Give {option('seed', 1)}."``, which reads
``seed=1`` unless an interface has set another wording.
"""

import csv
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

Value = str | float | list[str] | None


class Option(NamedTuple):
    """A keyword of the library, and the value to give it, if the advice goes that far."""

    name: str
    value: Value = None


Wording = Callable[[Option], str]


def as_keyword(given: Option) -> str:
    """The wording for Python."""
    return f"{given.name}=" if given.value is None else f"{given.name}={given.value!r}"


def as_flag(given: Option) -> str:
    """The wording for a shell."""
    name, value = given.name.replace("_", "-"), given.value
    if value is None or isinstance(value, bool):
        return f"--{'no-' if value is False else ''}{name}"
    text = ",".join(map(_as_part, value)) if isinstance(value, list) else str(value)
    return f"--{name} {quoted(text)}"


def quoted(text: str) -> str:
    """Text as one argument of a command."""
    if re.fullmatch(r"[\w.,=:/+-]+", text):
        return text
    # Every shell takes double quotes, but some look into them.
    return shlex.quote(text) if re.search(r'["$`!\\]', text) else f'"{text}"'


def comma_separated(text: str) -> list[str]:
    """The parts of a typed list. As in CSV, one that holds a comma stands in double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [part.strip() for row in rows for part in row if part.strip()]


def _as_part(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if "," in text or text.startswith('"') else text


_wording: ContextVar[Wording] = ContextVar("wording of options", default=as_keyword)


def option(name: str, value: Value = None) -> str:
    """An option, in the words of the interface in use."""
    return _wording.get()(Option(name, value))


@contextmanager
def wording(words: Wording) -> Iterator[None]:
    """Word the options of the messages that are made within this block."""
    token = _wording.set(words)
    try:
        yield
    finally:
        _wording.reset(token)


def renaming(**names: str) -> AbstractContextManager[None]:
    """For a caller that offers a function's options under other names, as `analyze` does."""
    outer = _wording.get()
    return wording(lambda given: outer(given._replace(name=names.get(given.name, given.name))))
