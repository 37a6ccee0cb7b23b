"""Finding the table in a grid of text: its title, its header and its empty rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import TypeAlias

import numpy as np
import pandas as pd

from cogdiag.data.cells import Column, is_blank, number
from cogdiag.data.names import numbered, plain
from cogdiag.data.options import FileOptions
from cogdiag.data.tables.table import RawTable, from_frame
from cogdiag.data.words import ID_HEADING, ITEM_HEADING, SKILL_HEADING, is_heading
from cogdiag.errors import InputError

SAMPLE_ROWS = 200  # the layout is judged on these, so that a long file costs no more
_MOST_TITLE_ROWS = 20
Rows: TypeAlias = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Shape:
    """Where the table lies in a grid."""

    first_row: int  # of the data, from 0
    header: tuple[str, ...] | None
    width: int
    notes: tuple[str, ...]


def find_shape(sample: Rows, origin: str, options: FileOptions) -> Shape:
    """Find the header, if there is one, below any title."""
    filled = [at for at, row in enumerate(sample) if any(row)]
    if not filled:
        raise InputError(f"{origin} is empty.")
    rows, headed = [sample[at] for at in filled], options.header
    if isinstance(headed, bool | None):
        top = filled[_below_title(rows, headed is False)]
    elif (top := int(headed) - 1) not in filled:
        raise InputError(f"{origin} has no header in row {top + 1}: that row is empty.")
    if headed is None and (known := _known_header(rows, options.expected)) is not None:
        top, headed = filled[known], True
    first, body = sample[top], [sample[at] for at in filled if at > top]
    guessed = headed is None
    headed = _is_header(first, body) if guessed else headed
    notes = []
    if title := [_quoted(at, sample[at]) for at in filled if at < top]:
        notes.append(f"{origin}: left out above the table: {', '.join(title)}.")
    if guessed and _counts_columns(first):
        other = options.option("header", "none" if headed else str(top + 1))
        role = "the header" if headed else "data"
        notes.append(f"{origin}: {_quoted(top, first)} was read as {role}. If not, give {other}.")
    width = usual([len(row) for row in body]) if body else len(first)
    if not headed:
        return Shape(top, None, max(width, len(first)), tuple(notes))
    if width == len(first) + 1 and any(row[-1] for row in body if len(row) == width):
        first = ["", *first]  # R's write.table gives its row names no heading
    header = tuple(" ".join(name.split()) if "\n" in name else name for name in first)
    return Shape(top + 1, header, len(header), tuple(notes))


def tidy(frame: pd.DataFrame, shape: Shape, origin: str) -> RawTable:
    """Rows of text, indexed from 0 at the first row of data, as a table without empty rows."""
    if not pd.api.types.is_integer_dtype(frame.index):
        raise too_long(origin, shape.first_row + 1, shape.width)
    lines = frame.index.to_numpy() + shape.first_row + 1
    columns = list(from_frame(frame, origin).columns)
    for spare in columns[shape.width :]:
        if not (unused := is_empty(spare)).all():
            raise too_long(origin, lines[unused.argmin()], shape.width)
    return without_empty_rows(columns[: shape.width], lines, shape, origin)


def without_empty_rows(
    columns: list[Column], lines: np.ndarray, shape: Shape, origin: str
) -> RawTable:
    """Columns of text, whose rows have these numbers in their file, as a table."""
    empty = np.flatnonzero(is_empty(columns[-1]))
    for column in reversed(columns[:-1]):
        if len(empty):
            empty = empty[is_empty(column[empty])]
    table = RawTable(
        columns,
        shape.header,
        len(lines),
        origin,
        lines=lines,
        from_text=True,
        notes=shape.notes,
        empty_lines=tuple(lines[empty].tolist()),
    )
    return table.take(np.delete(np.arange(len(lines)), empty)) if len(empty) else table


def is_empty(column: pd.api.extensions.ExtensionArray) -> np.ndarray:
    """Which cells of a column of text hold nothing."""
    return np.asarray(pd.isna(column) | (column == ""))


def too_long(origin: str, line: int, width: int) -> InputError:
    """The error for a row with more cells than the table has columns."""
    return InputError(
        f"{origin}, row {line} has more than the {width} cells of the other rows. "
        "Remove the extra cells, or put quotes around a cell that holds the separator."
    )


def usual(counts: Sequence[int]) -> int:
    """The commonest count, and of several the largest."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))


def _quoted(at: int, row: Sequence[str]) -> str:
    return f"row {at + 1} ('{shorten(' '.join(row), 50, placeholder='...')}')"


def _counts_columns(row: Sequence[str]) -> bool:
    return len(row) > 1 and tuple(row) == numbered("", len(row))


def _known_header(rows: Rows, items: tuple[str, ...]) -> int | None:
    """The first row that names most of the items or, above several entries, their column."""
    names = {plain(item) for item in items if len(item) > 1}  # 1 and A may as well be answers
    for at, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if 2 * len(names.intersection(map(plain, row))) > max(len(items), 2):
            return at
    for at, row in enumerate(rows[:_MOST_TITLE_ROWS] if not items else ()):
        cells = [cell for cell in row if cell]
        if len(cells) > 2 and is_heading(cells[0], ITEM_HEADING) and len(row) == len(rows[-1]):
            return at if all(number(cell) is None for cell in cells) else None
    return None


def _below_title(rows: Rows, headless: bool) -> int:
    """The position of the table's first row among rows that are not empty."""
    width = max(sum(map(bool, row)) for row in rows[len(rows) // 2 :])
    for at, row in enumerate(rows[:-1]):
        sparse = 2 * sum(map(bool, row)) <= width and not (len(row) > 1 and all(row[1:]))
        # Spaces or commas cut a title into cells, but seldom into as many as the header has.
        cut = len(row) != len(rows[at + 1]) and _is_header(rows[at + 1], rows[at + 2 :])
        if not (sparse or cut or row[0].startswith("# ")):
            break
    else:
        at = len(rows) - 1
    if not headless and _is_header(rows[at], rows[at + 1 :]):
        return at
    # Without a header, a sparse row may be a respondent who answered little.
    text_ids = number(rows[at][0]) is None
    for above, row in enumerate(rows[:at]):
        scores = row[1:] if text_ids and len(row) == len(rows[at]) else row
        if all(number(cell) is not None for cell in scores):
            return above
    return at


def _is_header(first: Sequence[str], body: Rows) -> bool:
    """Whether a row is a header. Items may well be named by numbers."""
    cells = [cell for cell in first if not is_blank(cell)]
    if not cells or (len(cells) == 1 and len(first) > 3):
        return False  # too few names
    if cells.count("0") > 1 or cells.count("1") > 1:
        return False  # scores
    if is_heading(cells[0], ID_HEADING, ITEM_HEADING, SKILL_HEADING):
        return True
    if 2 * max(Counter(cells).values()) > max(len(cells), 2):
        return False  # a missing code, over and over
    columns = [
        {row[column] for row in body if column < len(row) and not is_blank(row[column])}
        for column in range(len(first))
    ]
    if _counts_columns(first) and body and set().union(*columns) <= {"0", "1"}:
        return True  # 1, 2, ... above scores
    if not first[0] and _counts_columns(first[1:]) and len(columns[0]) == len(body):
        return True  # the same beside row names
    return _is_unlike(first, columns)


def _is_unlike(first: Sequence[str], columns: Sequence[set[str]]) -> bool:
    """Whether a word stands above numbers, or most cells occur nowhere below."""
    cells, unseen = [cell for cell in first if not is_blank(cell)], 0
    for cell, below in zip(first, columns, strict=True):
        if is_blank(cell) or cell in below or number(cell) in (0, 1):
            continue
        if number(cell) is None and below and all(number(other) is not None for other in below):
            return True
        packed = len(cell) > 2 and {len(other) for other in below} == {len(cell)}
        unseen += not packed
    if len(cells) > 2 and unseen and cells == [str(n) for n in range(len(cells))]:
        return True  # as pandas numbers its columns
    short = [cell for cell in cells if len(cell) == 1]
    return 2 * unseen > len(cells) and len(set(short)) == len(short)
