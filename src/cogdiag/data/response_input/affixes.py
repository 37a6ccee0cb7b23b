"""Occasions in the names of item columns, as in ``pre_q1`` and ``q1.post``."""

import re
from collections.abc import Sequence

from cogdiag.data.names import plain

_SEPARATOR = re.compile(r"[\W_]+")
# Two digits side by side are one number: t10_q1 does not begin with t1.
_JOINT = r"(?:[\W_]+|(?<!\d)|(?!\d))"


def without_affix(name: str, affix: str) -> str | None:
    """What is left of a name that begins or ends with the affix."""
    escaped = re.escape(affix)
    for pattern in (rf"{escaped}{_JOINT}(.+)", rf"(.+?){_JOINT}{escaped}\)?"):
        if found := re.fullmatch(pattern, name, re.IGNORECASE):
            return found[1]
    return None


def affixes(names: Sequence[str], items: Sequence[str]) -> list[str]:
    """What stands before or after an item's name in these names, in order of appearance."""
    known, found = set(map(plain, items)), []
    for name in names:
        for gap in _SEPARATOR.finditer(name):
            before, after = name[: gap.start()], name[gap.end() :]
            if plain(after) in known:
                found.append(before)
            elif plain(before) in known:
                found.append(after.removesuffix(")"))
    return list(dict.fromkeys(filter(None, found)))
