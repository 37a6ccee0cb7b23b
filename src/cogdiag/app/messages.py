"""The library's messages, with the options that they name turned into the page's own fields."""

import logging
import re
from pathlib import Path

from cogdiag.errors import CogdiagError
from cogdiag.interface import Option, as_flag

_log = logging.getLogger(__name__)


class Wording:
    """Words options as flags, so that a report is the one that its command gives.

    It remembers each, so that a page can find them again.
    """

    def __init__(self, folder: Path) -> None:
        self._options: dict[str, Option] = {}
        self._folders = re.compile(rf"{re.escape(str(folder))}[\\/](uploads|\d+[\\/]\w+)[\\/]")

    def __call__(self, given: Option) -> str:
        flag = as_flag(given)
        self._options[flag] = given
        return flag

    def pieces(self, message: str) -> list[str | Option]:
        """The message as text and options, with files under their names alone."""
        message, options = self._folders.sub("", message), dict(self._options)
        if not options:
            return [message]
        flags = "|".join(map(re.escape, sorted(options, key=len, reverse=True)))
        parts = re.split(rf"({flags})(?![\w-])", message)
        return [options[part] if at % 2 else part for at, part in enumerate(parts)]

    def named(self, message: str) -> list[str]:
        """The names of the options in the message."""
        return [each.name for each in self.pieces(message) if isinstance(each, Option)]


def explained(error: Exception) -> str:
    """What to tell the user of an error."""
    if isinstance(error, CogdiagError):
        return str(error)
    _log.error("An unexpected error:", exc_info=error)
    return (
        f"cogdiag ran into a fault of its own ({type(error).__name__}: {error}). "
        "What you entered is still here."
    )
