"""Millions of probabilities as text, since JSON's own numbers are slow to write and read."""

from base64 import b64decode, b64encode

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.errors import InputError

MOST_NUMBERS_UNPACKED = 500_000
_DOUBLE = np.dtype("<f8")


def packed(rows: Floats, order: Ints) -> list[str]:
    """Each row, in this order, as base 64 of little-endian doubles."""
    return [b64encode(row[order].astype(_DOUBLE).tobytes()).decode() for row in rows]


def unpacked(texts: list[str], count: int, order: Ints, name: str) -> Floats:
    """The `count` rows that `packed` wrote."""
    rows = np.empty((len(texts), len(order)))
    for row, text in zip(rows, texts, strict=True):
        try:
            content = b64decode(text, validate=True)
        except ValueError:
            raise InputError(f"{name} is not base 64.") from None
        if len(content) != row.nbytes:
            raise InputError(f"{name} lacks some values, or has too many.")
        row[order] = np.frombuffer(content, _DOUBLE)
    if len(rows) != count or not 0 <= rows.min() <= rows.max() <= 1:
        raise InputError(f"{name} must hold {count} draws of numbers from 0 to 1.")
    return rows
