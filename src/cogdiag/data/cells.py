"""What a cell means: a number, a label or nothing."""

import math
import re
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from cogdiag.arrays import Flags, Floats, Ints

Column: TypeAlias = Any  # a one-dimensional NumPy or pandas array

_BLANKS = frozenset({"", ".", "*", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!"})
_TRUTHS = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), 1.0),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), 0.0),
}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
UNSAVED = "=formula in "  # stands for a formula whose workbook does not hold its value
TEXT = pd.Index(["text"]).dtype


def label(cell: object) -> str:
    """A cell as text. Whole numbers lose the ``.0`` that a float column gave them."""
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace").strip()
    return str(cell)


def is_blank(text: str) -> bool:
    """Whether a label is one of the usual spellings of "no value"."""
    return text.casefold() in _BLANKS


def number(text: str) -> float | None:
    """The number that a label spells: NaN if it is blank, None if it is other text."""
    text = text.casefold()
    if text in _BLANKS:
        return math.nan
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else _TRUTHS.get(text)


@lru_cache(maxsize=4096)
def meaning(text: str) -> str | float:
    """A form of a label in which ``b`` equals ``B`` and ``9`` equals ``9.0``."""
    value = number(text)
    return text.casefold() if value is None or math.isnan(value) else value


def is_numeric(column: Column) -> bool:
    """Whether NumPy can do arithmetic on a column as it is."""
    return isinstance(column, np.ndarray) and column.dtype.kind in "biuf"


def distinct(column: Column) -> tuple[Ints, list[str]]:
    """A code per cell and a label per code, so that each spelling is interpreted only once."""
    try:
        codes, values = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # cells that hold lists
        codes, values = pd.factorize(np.array([str(cell) for cell in column], dtype=object))
    return codes, [label(value) for value in values.tolist()]


def coded(column: Column) -> tuple[Ints, list[str]]:
    """Like `distinct`, but quicker and smaller: labels come in any order, and may be unused."""
    if isinstance(column, pd.Categorical):
        return column.codes, [*labels_of(column.categories), ""]  # -1 is an empty cell
    is_whole = is_numeric(column) and column.dtype.kind in "iu" and len(column)
    if is_whole and (least := column.min()) >= 0 and (most := column.max()) <= 9:
        return column.astype(np.int8) - np.int8(least), [*map(str, range(least, most + 1))]
    codes, labels = distinct(column)
    return codes.astype(np.min_scalar_type(-len(labels) - 1)), labels


def numbers(column: Column) -> tuple[Floats, Flags]:
    """A column's numbers, NaN where blank, and which cells hold other text."""
    if is_numeric(column):
        return column.astype(float), np.zeros(len(column), bool)
    codes, labels = distinct(column)
    values = [number(text) for text in labels]
    return np.array(values, float)[codes], np.array([v is None for v in values], bool)[codes]


def texts(column: Column, name: str | None = None) -> pd.Index:
    """A column as an index of labels."""
    if is_numeric(column) and column.dtype.kind in "iu":
        digits = pa.array(column).cast(pa.large_string())
        return pd.Index(pd.array(digits, dtype=TEXT), name=name, copy=False)
    if isinstance(column.dtype, pd.StringDtype):
        return pd.Index(column, dtype=TEXT, name=name).fillna("").str.strip()
    return pd.Index(labels_of(column), dtype=TEXT, name=name)


def labels_of(column: Column) -> list[str]:
    """Every cell's label."""
    return [label(cell) for cell in column.tolist()]
