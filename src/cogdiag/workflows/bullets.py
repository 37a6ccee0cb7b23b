"""Sentences as a list for a terminal."""

from collections.abc import Iterable
from textwrap import TextWrapper

_BULLET = TextWrapper(100, "- ", "  ", break_long_words=False, break_on_hyphens=False)


def bulleted(title: str, sentences: Iterable[str]) -> str:
    """A title, and a wrapped entry for each sentence."""
    return "\n".join([title, *map(_BULLET.fill, sentences)])
