"""From the cells of the item columns to checked scores."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cogdiag.arrays import Ints, frozen
from cogdiag.data.cells import Column, coded, is_blank, is_numeric, meaning, number
from cogdiag.data.options import Reading
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.responses import MISSING
from cogdiag.data.tables.table import RawTable

INVALID = -2
_BLOCK_CELLS = 1 << 18  # a block and its temporaries stay in the cache
# Not yes and no, which may as well be the options of a question.
_VERDICTS = {
    **dict.fromkeys(["correct", "right", "richtig", "juste", "correcto", "correcta"], 1.0),
    **dict.fromkeys(["incorrect", "wrong", "incorrecto", "incorrecta", "not correct"], 0.0),
    **dict.fromkeys("✓✔✅", 1.0),
    **dict.fromkeys("✗✘❌", 0.0),
}
_OUT_OF = re.compile(r"([\d.,]+)\s*(?:/|out of)\s*([\d.,]+)")
_NO_OPTION = re.compile("blank|omit(ted)?|mult(iple)?|abs(ent)?|missing|skipped|-+|\\?")
_LETTERS = frozenset("abcdefghij")


@dataclass(frozen=True)
class Coding:
    """How cells become scores: by the options, and by the key of each item's position."""

    reading: Reading
    key: Mapping[int, str | float] = field(default_factory=dict)

    def score(self, text: str, item: int, top: int) -> int:
        """The score of one cell, `MISSING` or `INVALID`."""
        value = meaning(text)
        if value in self.reading.missing_codes:
            return MISSING
        if is_blank(text):
            return 0 if self.reading.blanks == "wrong" else MISSING
        if value in self.reading.recoded:
            points = self.reading.recoded[value]
        elif item in self.key:
            return int(value == self.key[item]) if self._is_option(value, item) else INVALID
        else:
            points = value if isinstance(value, float) else _points(value, top)
        if math.isnan(points):
            return MISSING
        return int(points) if points in range(top + 1) else INVALID

    @cached_property
    def _is_numbered(self) -> bool:
        return all(each in range(9) for each in self.key.values() if isinstance(each, float))

    def _is_option(self, value: str | float, item: int) -> bool:
        """Whether a response could be a choice, so that a missing code is never marked wrong."""
        right = self.key[item]
        if value == right:
            return True
        if isinstance(right, float):
            return value in range(9) if self._is_numbered else not _NO_OPTION.fullmatch(str(value))
        if not isinstance(value, str):
            return False
        if _LETTERS.issuperset(self.key.values()) and set(self.key.values()) != {"f"}:  # or T
            return value in _LETTERS
        if len(right) == 1 and right.isalpha():
            return len(value) == 1 and value.isalpha()
        return not _NO_OPTION.fullmatch(value)


def out_of(text: str) -> tuple[float, float] | None:
    """The two numbers of ``1.00 / 2``."""
    found = _OUT_OF.fullmatch(text)
    got, most = (number(found[1]), number(found[2])) if found else (None, None)
    return (got, most) if got is not None and most else None


def _points(text: str, top: int) -> float:
    if (share := out_of(text)) is None:
        return _VERDICTS.get(text.removesuffix("\ufe0f"), INVALID) * top
    got, most = share
    if got == most:
        return top
    return got if got == 0 or most == top else INVALID


def read_scores(table: RawTable, columns: list[int | None], q: QMatrix, coding: Coding) -> Ints:
    """Respondents by items, from each item's column; a cell that is no score is `INVALID`."""
    cells, interpreted = _item_cells(table, columns, q, coding)
    tops = q.max_scores[:, None] if q.graded else 1
    codes = [code for code in coding.reading.missing_codes if isinstance(code, float)]
    scores = np.empty((table.n_rows, len(q.items)), np.int8)
    step = max(_BLOCK_CELLS // len(q.items), 256)
    for start in range(0, table.n_rows, step):
        rows = slice(start, start + step)
        if isinstance(cells, np.ndarray):
            block = cells[:, rows]
        else:
            block = np.concatenate([each[rows] for each in cells]).reshape(len(cells), -1)
        scores[rows] = (block if interpreted else _checked(block, codes, tops)).T
    return frozen(scores)


def _item_cells(
    table: RawTable, columns: list[int | None], q: QMatrix, coding: Coding
) -> tuple[Any, bool]:
    """Each item's cells, and whether they are scores already. Plain numbers are not copied."""
    as_they_are = not (coding.key or coding.reading.recoded or coding.reading.blanks == "wrong")
    if as_they_are and is_numeric(table.columns) and columns == list(range(len(table.columns))):
        return table.columns, False
    cells = [None if column is None else table.columns[column] for column in columns]
    if as_they_are and all(each is None or is_numeric(each) for each in cells):
        absent = np.broadcast_to(np.nan, table.n_rows)
        return [absent if each is None else each for each in cells], False
    unanswered = np.broadcast_to(np.int8(MISSING), table.n_rows)
    return [
        unanswered if each is None else _interpreted(each, item, int(top), coding)
        for item, (each, top) in enumerate(zip(cells, q.max_scores, strict=True))
    ], True


def _interpreted(cells: Column, item: int, top: int, coding: Coding) -> Ints:
    codes, labels = coded(cells)
    return np.array([coding.score(text, item, top) for text in labels], np.int8).take(codes)


def _checked(block: np.ndarray, codes: list[float], tops: Ints | int) -> Ints:
    """A block of numbers, items by rows, as scores."""
    if codes:
        block = np.where(np.isin(block, codes), np.nan, block)
    with np.errstate(invalid="ignore"):
        small = block.astype(np.int8)
    valid = (small == block) & (small >= 0) & (small <= tops)
    if valid.all():
        return small
    absent = np.isnan(block)
    small |= absent.view(np.int8) * np.int8(MISSING)
    if not (valid := valid | absent).all():
        small[~valid] = INVALID
    return small
