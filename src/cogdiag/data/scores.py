"""From the cells of the item columns to checked scores."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.data.cells import Column, distinct, is_blank, is_numeric, label, number
from cogdiag.data.matching import Match
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.responses import MISSING
from cogdiag.data.table import Table
from cogdiag.errors import InputError

_BLOCK_CELLS = 1 << 18  # a block and its temporaries stay in the cache
_INVALID = -2


@dataclass(frozen=True)
class Coding:
    """How cells become scores: the declared missing codes, and the key by item position."""

    missing: frozenset[str | float]
    key: Mapping[int, str | float]


def meaning(text: str) -> str | float:
    """A form of a label in which ``b`` equals ``B`` and ``9`` equals ``9.0``."""
    value = number(text)
    return text.casefold() if value is None or math.isnan(value) else value


def missing_codes(missing: Any) -> frozenset[str | float]:
    """Declared codes, from one code, several, or text such as ``"9,99"``."""
    if isinstance(missing, str):
        missing = missing.split(",")
    elif missing is None:
        missing = ()
    codes = missing if isinstance(missing, Iterable) else [missing]
    return frozenset(meaning(label(code)) for code in codes)


def read_scores(table: Table, match: Match, q: QMatrix, coding: Coding) -> Ints:
    """Respondents by items; an invalid cell is an error that names it."""
    columns = _item_columns(table, match, q, coding)
    tops = q.max_scores[:, None] if q.graded else 1
    codes = [code for code in coding.missing if isinstance(code, float)]
    scores = np.empty((table.n_rows, len(q.items)), np.int8)
    step = max(_BLOCK_CELLS // len(q.items), 256)
    for start in range(0, table.n_rows, step):
        block = _block(columns, slice(start, start + step), codes)
        if not _store(block, tops, scores[start : start + step].T):
            valid = np.isnan(block) | ((block >= 0) & (block <= tops) & (block == np.floor(block)))
            row, item = np.argwhere(~valid.T)[0]
            raise _invalid(table, match, q, coding, start + row, item)
    return frozen(scores)


def _item_columns(table: Table, match: Match, q: QMatrix, coding: Coding) -> Any:
    """Each item's cells as numbers, copied only if they need interpreting."""
    in_order = match.items == list(range(len(table.columns)))
    if in_order and is_numeric(table.columns) and not coding.key:
        return table.columns
    columns = []
    for item, position in enumerate(match.items):
        cells = (
            np.broadcast_to(np.nan, table.n_rows) if position is None else table.columns[position]
        )
        if item in coding.key or not is_numeric(cells):
            cells = _interpret(cells, item, coding)
        columns.append(cells)
    return columns


@dataclass(frozen=True)
class _Coded:
    """A column kept as small codes, and turned into numbers a block at a time."""

    codes: Ints
    values: Floats

    def __getitem__(self, rows: slice) -> Floats:
        return self.values.take(self.codes[rows])


def _interpret(cells: Column, item: int, coding: Coding) -> _Coded:
    codes, labels = distinct(cells)
    values = np.array([_score(text, item, coding) for text in labels], float)
    small = codes.astype(np.min_scalar_type(len(labels)))
    return _Coded(small, values.clip(_INVALID, 1e9).astype(np.float32))


def _score(text: str, item: int, coding: Coding) -> float:
    value = meaning(text)
    if is_blank(text) or value in coding.missing:
        return math.nan
    if item in coding.key:
        return float(value == coding.key[item]) if _is_option(value, item, coding) else _INVALID
    return _INVALID if isinstance(value, str) else value


def _is_option(value: str | float, item: int, coding: Coding) -> bool:
    """Whether a response could be a choice, so that a missing code is never marked wrong."""
    right = coding.key[item]
    if isinstance(right, str):
        return isinstance(value, str) and (value.isalpha() or not right.isalpha())
    numbered = all(each in range(9) for each in coding.key.values() if isinstance(each, float))
    return not numbered or value in range(9)


def _block(columns: Any, rows: slice, codes: list[float]) -> np.ndarray:
    """Items by rows, with NaN for the declared codes."""
    if isinstance(columns, np.ndarray):
        block = columns[:, rows]
    else:
        block = np.concatenate([column[rows] for column in columns]).reshape(len(columns), -1)
    if codes and not isinstance(columns, np.ndarray):
        declared = np.isin(block, codes)
        declared[[isinstance(column, _Coded) for column in columns]] = False  # already applied
        return np.where(declared, np.nan, block)
    return np.where(np.isin(block, codes), np.nan, block) if codes else block


def _store(block: np.ndarray, tops: Ints | int, out: Ints) -> bool:
    """Copy a block into ``out`` if all of it is valid."""
    if block.dtype.kind == "f":
        if np.fmin.reduce(block, axis=None) < 0 or np.fmax.reduce(block, axis=None) > 127:
            return False
        absent = np.isnan(block)
        with np.errstate(invalid="ignore"):
            small = block.astype(np.int8)
        if not ((small == block) | absent).all():
            return False
        small |= absent.view(np.int8) * np.int8(MISSING)
    else:
        if not 0 <= np.bitwise_or.reduce(block, axis=None) <= 127:
            return False
        small = block.astype(np.int8)
    out[...] = small
    return bool((small <= tops).all())


def _invalid(
    table: Table, match: Match, q: QMatrix, coding: Coding, row: int, item: int
) -> InputError:
    column = match.items[item]
    assert column is not None
    cell, top = table.cell(row, column), q.max_scores[item]
    value = number(cell)
    expected = "a score of 0 or 1" if top == 1 else f"a score from 0 to {top}"
    code = repr(cell) if value is None else cell
    advice = f"If it means no response, declare it with missing=[{code}] (--missing {cell})."
    if item in coding.key:
        expected = "an option like those in the key"
    elif value is None or value in range(2, 9):
        if value is not None:
            advice += " If the item is graded, declare its top score with graded= (--graded)."
        advice += " If it is a chosen option, give the answers with key= (--key)."
    return InputError(f"{table.place(row, column, match.id)}: '{cell}' is not {expected}. {advice}")
