"""The order in time that the names of occasions, or the stamps of attempts, imply."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.data.cells import is_blank, number
from cogdiag.data.names import plain

_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%b %Y", "%B %Y")
_OTHER_DATES = ("%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y")
_WORDED_DATES = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_STAGES = (
    "baseline",
    "pre|before|start|vor(her)?|prä",
    "mid(dle|term)?|during|interim",
    "post|after|end(line)?|final|nach(her)?",
    "follow ?up|fu|delayed( post)?|retention",
)
_SCHOOL_YEAR = ("autumn|fall", "winter", "spring", "summer")
# The winter of 2024 may be at either end of that year.
_CALENDAR_YEAR = ("spring", "summer", "autumn|fall")


def by_value(names: Sequence[str]) -> list[str] | None:
    """Numbers or dates in order. Dates count only if every way to read them gives one order."""
    numbers = {name: value for name in names if (value := number(name)) is not None}
    if len(numbers) == len(names):
        return sorted(names, key=numbers.__getitem__)
    orders = set()
    for pattern in (None, *_DATES):
        try:
            dates = {name: _date(name, pattern) for name in names}
        except ValueError:
            continue
        orders.add(tuple(sorted(names, key=dates.__getitem__)))
    return list(orders.pop()) if len(orders) == 1 else None


def as_moments(stamps: Sequence[str]) -> list[Floats]:
    """Numbers that rise with time, NaN where blank: an array for each way to read the stamps."""
    if all(number(stamp) is not None for stamp in stamps):
        return [np.array([number(stamp) for stamp in stamps])]
    texts, ways = pd.Series([None if is_blank(stamp) else stamp for stamp in stamps]), []
    dates = (*_DATES, *_OTHER_DATES, *_WORDED_DATES)
    for pattern in ("ISO8601", *(date + clock for date in dates for clock in _CLOCKS)):
        with suppress(ValueError):
            ways.append(pd.to_datetime(texts, format=pattern, utc=True).rank().to_numpy())
        if ways and pattern == "ISO8601":
            break
    return ways


def by_wording(names: Sequence[str]) -> list[str] | None:
    """Names in order, if they are like t1 and t10, pre and post, or autumn and spring."""
    digits = [[int(each) for each in re.findall(r"\d+", name)] for name in names]
    words = [" ".join(re.findall(r"[^\W\d_]+", plain(name))) for name in names]
    if max(map(len, digits)) > 1:  # nothing says which number counts for more
        return None
    keys: list[tuple[list[int], ...]]
    if len(set(words)) == 1 and all(digits):
        keys = [(each,) for each in digits]
    elif ranks := _ranks(words, _STAGES):
        keys = list(zip(ranks, digits, strict=True))
        if any(each and each[0] >= 10 for each in digits):  # years, which outrank the stage
            keys = list(zip(digits, ranks, strict=True))
    elif all(digits) and (ranks := _ranks(words, _CALENDAR_YEAR)):
        keys = list(zip(digits, ranks, strict=True))
    elif not any(digits) and (ranks := _ranks(words, _SCHOOL_YEAR)):
        keys = [(rank,) for rank in ranks]
    else:
        return None
    if any(keys.count(key) > 1 for key in keys):
        return None
    return [name for _, name in sorted(zip(keys, names, strict=True))]


def _date(name: str, pattern: str | None) -> datetime:
    date = datetime.strptime(name, pattern) if pattern else datetime.fromisoformat(name)
    return date.replace(tzinfo=None)


def _ranks(words: list[str], sequence: Sequence[str]) -> list[list[int]] | None:
    """Each word's place in the sequence, if all have one."""
    ranks = [
        [rank for rank, each in enumerate(sequence) if re.fullmatch(f"({each})( ?test)?", word)]
        for word in words
    ]
    return ranks if all(ranks) else None
