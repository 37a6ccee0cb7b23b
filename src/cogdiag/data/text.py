"""Delimited text: finding the delimiter and the header, then reading in pieces."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from cogdiag.data.cells import is_blank, number
from cogdiag.data.names import ID_HEADING, ITEM_HEADING, is_heading
from cogdiag.data.table import Table, from_frame
from cogdiag.errors import InputError

SAMPLE_ROWS = 200
_ENCODING = "utf-8-sig"
_DELIMITERS = ("\t", ";", ",", "|", " ")


@dataclass(frozen=True)
class Shape:
    """Where the table lies in a sheet of cells."""

    first_row: int  # of the data, from 0
    header: tuple[str, ...] | None
    width: int


def read_text(path: Path, rows: int | None) -> Iterator[Table]:
    """The cells of a text file as text, ``rows`` lines at a time."""
    with path.open(encoding=_ENCODING, newline="") as file:
        lines = list(islice(file, SAMPLE_ROWS))
    if any("\0" in line for line in lines):
        raise UnicodeError
    delimiter = _delimiter(lines)
    sample = _split(lines, delimiter)
    shape = find_shape(sample, str(path))
    body = sample[shape.first_row :]
    # One spare column catches a row that is too long, which pandas can cut short in silence.
    kinds = {
        column: "category" if _repeats(body, column) else str for column in range(shape.width + 1)
    }
    with pd.read_csv(
        path,
        sep=r"\s+" if delimiter == " " else delimiter,
        encoding=_ENCODING,
        header=None,
        names=list(kinds),
        dtype=kinds,
        skiprows=shape.first_row,
        skip_blank_lines=False,
        skipinitialspace=True,
        na_filter=False,
        chunksize=rows,
        iterator=True,
    ) as reader:
        for frame in reader:
            table = tidy(frame, shape, str(path))
            if delimiter == " ":
                _require_full_rows(table)
            yield replace(table, decimal_comma=delimiter == ";")


def find_shape(sample: Sequence[Sequence[str]], origin: str) -> Shape:
    """Find the header, if there is one, below any title."""
    filled = [sum(map(bool, row)) for row in sample]
    if not any(filled):
        raise InputError(f"{origin} is empty.")
    top = next((at for at in range(len(sample)) if filled[at] and not _is_title(sample, at)), 0)
    first, body = sample[top], [row for row in sample[top + 1 :] if any(row)]
    width = _usual([len(row) for row in body]) if body else len(first)
    if not _is_header(first, body):
        return Shape(top, None, max(width, len(first)))
    if width == len(first) + 1 and any(row[-1] for row in body if len(row) == width):
        first = ["", *first]  # R's write.table gives its row names no heading
    return Shape(top + 1, tuple(first), len(first))


def tidy(frame: pd.DataFrame, shape: Shape, origin: str) -> Table:
    """Rows of text, indexed from 0 at the first row of data, as a table without empty rows."""
    if not pd.api.types.is_integer_dtype(frame.index):
        raise _too_long(origin, shape.first_row + 1, shape.width)
    lines = frame.index.to_numpy() + shape.first_row + 1
    columns = list(from_frame(frame, origin).columns)
    for spare in columns[shape.width :]:
        if not (unused := _empty(spare)).all():
            raise _too_long(origin, lines[unused.argmin()], shape.width)
    columns = columns[: shape.width]
    empty = np.arange(len(frame))
    for column in reversed(columns):
        if len(empty):
            empty = empty[_empty(column[empty])]
    if len(empty):
        kept = np.delete(np.arange(len(frame)), empty)
        columns, lines = [column[kept] for column in columns], lines[kept]
    return Table(columns, shape.header, len(lines), origin, lines=lines, from_text=True)


def _empty(column: pd.api.extensions.ExtensionArray) -> np.ndarray:
    return np.asarray(pd.isna(column) | (column == ""))


def _too_long(origin: str, line: int, width: int) -> InputError:
    return InputError(
        f"{origin}, row {line} has more than the {width} cells of the other rows. "
        "Remove the extra cells, or put quotes around a cell that holds the delimiter."
    )


def _require_full_rows(table: Table) -> None:
    if (short := _empty(table.columns[-1])).any():
        raise InputError(
            f"{table.place(int(short.argmax()))} has fewer than {len(table.columns)} values. "
            "Where spaces separate the values, write a missing one as '.' or '*'."
        )


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _delimiter(lines: Sequence[str]) -> str:
    """The first delimiter that splits most lines; a comma comes after those it may lie within."""
    lines = [line for line in lines if line.strip()]
    for delimiter in _DELIMITERS:
        split = [len(row) > 1 for row in _split(lines, delimiter)]
        if 2 * sum(split) > len(split) or (len(split) > 2 and all(split[-2:])):
            return delimiter
    return ","


def _usual(counts: Sequence[int]) -> int:
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))


def _repeats(body: Sequence[Sequence[str]], column: int) -> bool:
    return len({row[column] for row in body if column < len(row)}) <= 20


def _is_title(sample: Sequence[Sequence[str]], at: int) -> bool:
    """Whether a row is a few words above a table."""
    cells = [cell for cell in sample[at] if cell]
    below = [row for row in sample[at + 1 :] if any(row)]
    if not below or all(number(cell) is not None for cell in cells):
        return False
    if cells[0].startswith("#") and cells[0] != "#":
        return True
    width = max(sum(map(bool, row)) for row in below)
    if _is_header(below[0], below[1:]) and len(below) > 1 and sum(map(bool, below[0])) == width:
        return len(cells) != width or _is_header(sample[at], below[1:]) is False
    # A sparse first row of data also has few cells, but they are an id and scores.
    return 2 * len(cells) <= width and all(number(cell) is None for cell in cells[1:2])


def _is_header(first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether a row is unlike the rows below it. Items may well be named by numbers."""
    cells = [cell for cell in first if not is_blank(cell)]
    if any(is_heading(cell, ID_HEADING) or is_heading(cell, ITEM_HEADING) for cell in cells[:1]):
        return not any(cells[0] in row[:1] for row in body)
    unseen = 0
    for column, cell in enumerate(first):
        below = {row[column] for row in body if column < len(row) and not is_blank(row[column])}
        if is_blank(cell) or cell in below or number(cell) in (0, 1):
            continue
        if number(cell) is None and below and all(number(other) is not None for other in below):
            return True
        unseen += 1
    if len(cells) > 2 and unseen and cells == [str(n) for n in range(len(cells))]:
        return True
    repeated = len(set(cells)) < len(cells) and any(re.fullmatch(r"\d|\w", c) for c in cells)
    return 2 * unseen > len(cells) and not repeated
