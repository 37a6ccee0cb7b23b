"""Matching the names that people type."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from numbers import Integral

from cogdiag.errors import InputError
from cogdiag.interface import comma_separated


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without case, stray spaces or a spreadsheet's leading apostrophe."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold().removeprefix("'")


@lru_cache(maxsize=64)
def numbered(stem: str, count: int) -> tuple[str, ...]:
    """Default names: ``item1``, ``item2`` and so on."""
    return tuple(f"{stem}{number}" for number in range(1, count + 1))


def listing(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, quoted, for a message."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def suggestion(name: str, known: Sequence[str]) -> str:
    """A sentence that offers the known names closest to ``name``."""
    spelling = {plain(each): each for each in known}
    close = difflib.get_close_matches(plain(name), spelling, n=3)
    if close:
        return f"Did you mean {listing(spelling[each] for each in close)}?"
    return f"The names are {listing(known)}."


def matches(wanted: Sequence[str], known: Sequence[str]) -> list[list[int]]:
    """For each wanted name, its positions among the known; exact spelling wins."""
    places: dict[str, list[int]] = {}
    for position, name in enumerate(known):
        places.setdefault(plain(name), []).append(position)
    found = [places.get(plain(name), []) for name in wanted]
    return [
        hits if len(hits) < 2 else [hit for hit in hits if known[hit] == name] or hits
        for name, hits in zip(wanted, found, strict=True)
    ]


def find(wanted: str | int | Iterable[str | int], known: Sequence[str], what: str) -> list[int]:
    """Positions among ``known`` of names, or of 0-based positions."""
    entries = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else [*wanted]
    positions = []
    for entry, hits in zip(entries, matches([str(each) for each in entries], known), strict=True):
        if isinstance(entry, Integral) and not isinstance(entry, bool):
            if not 0 <= int(entry) < len(known):
                raise InputError(
                    f"There is no {what} at position {entry}: positions run from 0 to "
                    f"{len(known) - 1}. Give a name as text."
                )
            hits = [int(entry)]
        if not hits:
            raise InputError(f"Unknown {what} '{entry}'. {suggestion(str(entry), known)}")
        if len(hits) > 1:
            raise InputError(f"The {what} '{entry}' occurs {len(hits)} times; rename all but one.")
        positions.append(hits[0])
    return positions


def pick(wanted: str | Iterable[object], known: Sequence[str], what: str) -> list[int]:
    """Positions among ``known`` of names, patterns such as ``after_*`` and ranges ``a:b``."""
    if isinstance(wanted, str):
        wanted = [wanted] if matches([wanted], known)[0] else comma_separated(wanted) or [wanted]
    positions: list[int] = []
    for entry in (str(each).strip() for each in wanted):
        literal = bool(matches([entry], known)[0])
        if "*" in entry and not literal:
            pattern = re.compile(".*".join(map(re.escape, plain(entry).split("*"))))
            hits = [at for at, name in enumerate(known) if pattern.fullmatch(plain(name))]
            positions += hits or find(entry, known, what)
        elif entry.count(":") == 1 and not literal:
            first, last = find(entry.split(":"), known, what)
            if first > last:
                raise InputError(f"The range '{entry}' runs backwards.")
            positions += range(first, last + 1)
        else:
            positions += find(entry, known, what)
    return list(dict.fromkeys(positions))


def require_distinct(names: Sequence[str], what: str, origin: str) -> None:
    """Refuse names that repeat, case and spaces aside."""
    seen = set()
    for name in names:
        if plain(name) in seen:
            raise InputError(f"{origin}: the {what} '{name}' appears twice; rename or remove one.")
        seen.add(plain(name))
