"""Delimited text: finding the delimiter and the header, then reading in pieces."""

import csv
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
        column: "category" if _holds_scores(body, column) else str
        for column in range(shape.width + 1)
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
    filled = [at for at, row in enumerate(sample) if any(row)]
    if not filled:
        raise InputError(f"{origin} is empty.")
    top = filled[_below_title([sample[at] for at in filled])]
    first, body = sample[top], [sample[at] for at in filled if at > top]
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


def _holds_scores(body: Sequence[Sequence[str]], column: int) -> bool:
    """Whether a column may be read as categories, which is fast but can turn 007 into 7."""
    cells = {row[column] for row in body if column < len(row)}
    return all(len(cell) == 1 or is_blank(cell) or cell in ("99", "-9", "-99") for cell in cells)


def _below_title(rows: Sequence[Sequence[str]]) -> int:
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
    if _is_header(rows[at], rows[at + 1 :]):
        return at
    # Without a header, a sparse row may be a respondent who answered little.
    text_ids = number(rows[at][0]) is None
    for above, row in enumerate(rows[:at]):
        scores = row[1:] if text_ids and len(row) == len(rows[at]) else row
        if all(number(cell) is not None for cell in scores):
            return above
    return at


def _is_header(first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether a row is unlike the rows below it. Items may well be named by numbers."""
    cells = [cell for cell in first if not is_blank(cell)]
    if cells.count("0") > 1 or cells.count("1") > 1:
        return False
    if any(is_heading(cell, ID_HEADING) or is_heading(cell, ITEM_HEADING) for cell in cells[:1]):
        return True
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
    short = [cell for cell in cells if len(cell) == 1]
    return 2 * unseen > len(cells) and len(set(short)) == len(short)
